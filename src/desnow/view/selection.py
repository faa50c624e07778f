"""What `desnow view` shows of a scan, a folder or a recording."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.steps import CleanerSettings
from desnow.cloud import AUTO, CloudLike
from desnow.errors import DesnowError, concerning
from desnow.methods.base import Method
from desnow.restoring.restorer import Restorer, weights_beside
from desnow.stream.opening import SourceReader
from desnow.stream.sources import Entry
from desnow.view.audited import audited
from desnow.view.frames import Frame
from desnow.view.labels import Labelling
from desnow.view.pages.viewer import fitted
from desnow.view.sequences import Framer

_MOST_FRAMES = 100  # Scans in one page, which holds all their points.
_MOST_PANELS = 9  # Methods side by side, three by three.

Progress = Callable[[Iterable[Entry], int], Iterable[Entry]]


class Shown(NamedTuple):
    frames: list[Frame]
    notes: list[str]
    """On the whole. Those on one scan are in its panels."""
    failures: list[str]
    """The files that were left out. As in `clean`, a damaged message is only a note."""

    @property
    def all_notes(self) -> list[str]:
        own = (f"{f.name}: {text}" for f in self.frames for each in f.panels for text in each.notes)
        return [*dict.fromkeys(own), *self.notes]


@dataclass(frozen=True, kw_only=True)
class Selection:
    methods: Mapping[str, Method]
    reader: SourceReader
    start: int = 0
    stop: int | None = None
    most: int
    """So many are spread evenly from `start` to `stop`."""
    labelling: Labelling = field(default_factory=Labelling)
    audit: bool = False
    """Whether an audit gives the labels instead, and chooses the scans that lost most."""
    memory: int | None = None
    restore: bool = False
    objects: bool = False
    for_page: bool = False

    def __post_init__(self) -> None:
        if not 1 <= len(self.methods) <= _MOST_PANELS:
            raise DesnowError(f"at most {_MOST_PANELS} methods fit side by side, and one is needed")
        if not 1 <= self.most <= _MOST_FRAMES or min(self.start, self.stop or 0) < 0:
            raise DesnowError(
                f"`frames=` must be from 1 to {_MOST_FRAMES}, and `start=` and `stop=` 0 or more"
            )

    def of(
        self,
        source: Path | Sequence[CloudLike],
        progress: Progress = lambda entries, total: entries,
    ) -> Shown:
        """`progress` sees the scans of an audit, which may take long."""
        with concerning(name := source if isinstance(source, Path) else "the clouds"):
            scans = self.reader.open(source)
            numbers = _from_end_to_end(range(scans.total)[self.start : self.stop], self.most)
            if not numbers:
                raise DesnowError(f"`start=` and `stop=` leave none of the {scans.total:,} scans")
            labelling, notes = self.labelling, list(scans.notes)
            if self.audit:
                own = self.reader.open(source).between(self.start, self.stop)
                own = own._replace(entries=progress(own.entries, own.total))
                audit, labels = audited(own, self.methods, numbers)
                labelling, numbers, notes = Labelling(given=labels), list(labels), audit.notes
            framer = Framer(self._settings(), labelling, self.objects, self.for_page)
            frames = [
                fitted(frame, len(numbers)) if self.most > 1 or self.for_page else frame
                for frame in framer.frames(scans, numbers)
            ]
        are_all = len(numbers) == scans.total
        if not frames:
            cause = framer.failures[0] if framer.failures else f"{name}: ends before these scans"
            raise DesnowError(cause if are_all else f"{cause}; choose other scans with `start=`")
        if len(frames) < scans.total:
            remedy = "" if are_all else "; see `frames=`, `start=` and `stop=`"
            notes.append(f"this shows {len(frames)} of {scans.total:,} scans{remedy}")
        if scans.topic:
            return Shown(frames, [*left_out(framer.failures), *notes], [])
        return Shown(frames, notes, framer.failures)

    def _settings(self) -> dict[str, CleanerSettings]:
        restore = self.restore and Restorer(weights=weights_beside(self.methods.values()))
        memory, origin, choice = self.memory, None, self.reader.choice
        if self.audit:  # It judges each scan alone, and finds the sensor for every method.
            memory, origin = memory or 0, None if choice.origins or choice.sensor_frames else AUTO
        return {
            name: Cleaner(method, origin=origin, restore=restore, memory=memory).settings
            for name, method in self.methods.items()
        }


def _from_end_to_end(numbers: range, most: int) -> list[int]:
    count = min(most, len(numbers))
    return [numbers[index * (len(numbers) - 1) // max(count - 1, 1)] for index in range(count)]


def left_out(failures: Sequence[str]) -> list[str]:
    return [f"left out: {failure}" for failure in failures]
