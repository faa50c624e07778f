"""The scans of a folder, a recording or a list, in order and not yet read."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from desnow.batch.job import TopicChoice
from desnow.cloud import CloudLike, Doubles, PointCloud, as_cloud
from desnow.errors import DesnowError
from desnow.io.folders import find_scans
from desnow.io.formats import read
from desnow.io.ros.recording import is_recording, open_recording


class Entry(NamedTuple):
    name: str
    read: Callable[[], PointCloud]
    """Gives the cloud with the origin that the user stated, if any."""
    pose: Doubles | None = None
    """By an outside source. Registration checks it."""


class Entries(NamedTuple):
    each: Iterable[Entry]
    total: int
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SequenceReader:
    """What the user says of a sequence: how to read it, and which part."""

    choice: TopicChoice = field(default_factory=TopicChoice)
    columns: str | None = None
    units: str | None = None
    span: slice = field(default_factory=lambda: slice(None))

    def of_path(self, path: Path) -> Entries:
        path.stat()
        if is_recording(path):
            return self._of_recording(path)
        if self.choice.topics or self.choice.sensor_frames:
            raise DesnowError("is no recording, so `topic=` and `sensor_frame=` do not apply")
        scans = sorted(find_scans(path), key=_natural_order)[self.span]
        reader = partial(read, columns=self.columns, origin=self.choice.origin, units=self.units)
        entries = [
            Entry(scan.relative_to(path).as_posix(), partial(reader, scan)) for scan in scans
        ]
        return Entries(entries, len(entries))

    def of_clouds(self, clouds: Sequence[CloudLike]) -> Entries:
        entries = [
            Entry(f"scan {number}", partial(as_cloud, cloud, self.choice.origin, self.units))
            for number, cloud in enumerate(clouds)
        ][self.span]
        return Entries(entries, len(entries))

    def _of_recording(self, path: Path) -> Entries:
        recording = open_recording(path)
        from desnow.batch import topics  # Opening has shown that the ros extra is there.
        from desnow.io.ros.decoding import decode_cloud

        surveys = topics.survey_topics(recording, self.choice)
        lidars = [each for each in surveys if each.topic.count and not each.objection]
        if not lidars:
            raise topics.nothing_to_clean(recording, surveys)
        lidar, *others = sorted(lidars, key=lambda each: bool(each.first_returns))
        numbers = range(lidar.topic.count)[self.span]

        def decoded(data: bytes | memoryview) -> PointCloud:
            return as_cloud(decode_cloud(lidar.topic, data).cloud, lidar.origin, self.units)

        def entries() -> Iterator[Entry]:
            messages = islice(recording.messages([lidar.topic.name]), numbers.start, numbers.stop)
            for number, message in enumerate(messages, numbers.start):
                yield Entry(f"scan {number} of {message}", partial(decoded, message.data))

        names = ", ".join(each.topic.name for each in others)
        note = f"only {lidar.topic.name} is audited, and not {names}; choose with `topic=`"
        return Entries(entries(), len(numbers), [note] * bool(others))


def _natural_order(path: Path) -> list[tuple[str, int]]:
    """Puts 9.pcd before 10.pcd."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]
