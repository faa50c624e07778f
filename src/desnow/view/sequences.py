"""The frames of a source, each judged after the scans before it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from desnow.cleaning.steps import CleanerSettings
from desnow.compute.threads import Once
from desnow.errors import DesnowError, concerning
from desnow.stream.sources import Entry, Source
from desnow.view.assembly import frame_of
from desnow.view.frames import Frame
from desnow.view.judgements import JudgedStream
from desnow.view.labels import Labelling


@dataclass
class Framer:
    """Makes the frames of one source."""

    settings: Mapping[str, CleanerSettings]
    labelling: Labelling | None = None
    objects: bool = False
    for_page: bool = False
    failures: list[str] = field(default_factory=list)
    """Why each of the chosen scans that cannot be shown was left out."""

    def frames(self, source: Source, shown: Collection[int]) -> Iterator[Frame]:
        """For the scans with these numbers. One that fails stops no other."""
        objects, tracks = self.objects, self.objects and source.total > 1
        streams = {
            name: JudgedStream(each, shown, for_page=self.for_page, objects=objects, tracks=tracks)
            for name, each in self.settings.items()
        }
        start = None
        for entry in islice(source.entries, max(shown) + 1):
            entry = entry._replace(read=Once(entry.read))
            if source.topic and entry.time is not None:
                start = entry.time if start is None else start
                name = f"{source.topic}, scan {entry.number} at {entry.time - start:.1f} s"
                entry = entry._replace(name=name)
            for stream in streams.values():
                with suppress(DesnowError):
                    stream.add(entry)
            try:
                if entry.number in shown:
                    yield self._frame(entry, streams)
            except DesnowError as error:
                self.failures.append(str(error))

    def _frame(self, entry: Entry, streams: Mapping[str, JudgedStream]) -> Frame:
        with concerning(entry):
            cloud = entry.read()
        labels = self.labelling.of(entry, len(cloud)) if self.labelling else None
        with concerning(entry):
            judged = {name: stream.judgement(entry) for name, stream in streams.items()}
            frame = frame_of(entry.name, cloud, judged, labels)
        return replace(frame, number=entry.number, has_time=entry.time is not None)
