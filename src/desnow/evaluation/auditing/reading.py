"""The scans of a folder, a recording or a list, in order and not yet read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from desnow.batch.job import TopicChoice
from desnow.batch.windows import windows_of
from desnow.cloud import CloudLike, PointCloud, as_cloud
from desnow.errors import DesnowError
from desnow.io.folders import find_scans
from desnow.io.formats import read
from desnow.io.ros.recording import Message, is_recording, open_recording


class Entry(NamedTuple):
    name: str
    read: Callable[[], PointCloud]
    """Gives the cloud with the origin that the user stated, if any."""
    pose: ArrayLike | None = None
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
        notes: list[str] = []
        files = [own for own, *_ in windows_of(find_scans(path), 1, notes).values()][self.span]
        reader = partial(read, columns=self.columns, origin=self.choice.origin, units=self.units)
        entries = [
            Entry(scan.relative_to(path).as_posix(), partial(reader, scan), pose)
            for scan, pose in files
        ]
        return Entries(entries, len(entries), notes)

    def of_clouds(self, clouds: Sequence[CloudLike], poses: Sequence[ArrayLike] | None) -> Entries:
        given: Sequence[ArrayLike | None] = [None] * len(clouds) if poses is None else poses
        if len(given) != len(clouds):
            raise DesnowError(f"`poses=` has {len(given):,} poses for {len(clouds):,} clouds")
        entries = [
            Entry(f"scan {number}", partial(as_cloud, cloud, self.choice.origin, self.units), pose)
            for number, (cloud, pose) in enumerate(zip(clouds, given, strict=True))
        ][self.span]
        return Entries(entries, len(entries))

    def _of_recording(self, path: Path) -> Entries:
        recording = open_recording(path)
        from desnow.batch import topics  # Opening has shown that the ros extra is there.
        from desnow.io.ros.decoding import decode_cloud, stamp_of
        from desnow.io.ros.odometry import Odometry

        surveys = topics.survey_topics(recording, self.choice)
        lidars = [each for each in surveys if each.topic.count and not each.objection]
        if not lidars:
            raise topics.nothing_to_clean(recording, surveys)
        lidar, *others = sorted(lidars, key=lambda each: bool(each.first_returns))
        numbers = range(lidar.topic.count)[self.span]
        odometry, frame = (
            Odometry(recording.topics()),
            lidar.samples[0].frame if lidar.samples else "",
        )

        def decoded(data: bytes | memoryview) -> PointCloud:
            return as_cloud(decode_cloud(lidar.topic, data).cloud, lidar.origin, self.units)

        def scans() -> Iterator[Message]:
            for message in recording.messages([lidar.topic.name, *odometry.topics]):
                odometry.add(message)
                if message.topic == lidar.topic.name:
                    yield message

        def entries() -> Iterator[Entry]:
            for number, message in islice(enumerate(scans()), numbers.start, numbers.stop):
                pose = odometry.pose(frame, stamp_of(lidar.topic, message.data))
                yield Entry(f"scan {number} of {message}", partial(decoded, message.data), pose)

        names = ", ".join(each.topic.name for each in others)
        note = f"only {lidar.topic.name} is audited, and not {names}; choose with `topic=`"
        return Entries(entries(), len(numbers), [note] * bool(others))
