"""The frames of a folder or a recording, each judged after the scans before it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from desnow.batch.sequences import Entries, Entry
from desnow.errors import DesnowError, concerning
from desnow.view.frames import Frame
from desnow.view.framing import frame_of
from desnow.view.judging import Judge
from desnow.view.sources import Labelling, entries_among, read_source


@dataclass
class Framer:
    """Makes the frames of one sequence."""

    judges: Mapping[str, Judge]
    labelling: Labelling | None = None
    objects: bool = False
    failures: list[str] = field(default_factory=list)
    """Why each of the chosen scans that cannot be shown was left out."""

    def frames(self, entries: Entries, shown: Collection[int]) -> Iterator[Frame]:
        """For the scans with these numbers. One that fails stops no other."""
        needs = [(judge, judge.needs(shown)) for judge in self.judges.values()]
        last: Entry | None = None
        for entry in entries_among(entries, set(shown).union(*(own for _, own in needs))):
            for judge in self.judges.values():
                if last is None or _folder_of(entry) != _folder_of(last):
                    judge.start(entries.samples)
                elif entry.number != last.number + 1:
                    judge.forget()
            last = entry
            try:
                if entry.number in shown:
                    yield self._frame(entry)
                    continue
                source = read_source(entry, None)
                for judge, needed in needs:
                    if entry.number in needed:
                        judge.watch(source)
                    else:
                        judge.forget()
            except DesnowError as error:
                self.failures += [str(error)] * (entry.number in shown)
                for judge in self.judges.values():
                    judge.forget()

    def _frame(self, entry: Entry) -> Frame:
        source = read_source(entry, self.labelling)
        with concerning(entry.path or entry.name):
            judged = {name: judge(source) for name, judge in self.judges.items()}
            return frame_of(source, judged, objects=self.objects)


def _folder_of(entry: Entry) -> object:
    return entry.path and entry.path.parent
