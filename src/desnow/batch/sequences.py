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
from desnow.io.ros.opening import open_recording
from desnow.io.ros.recording import Message, is_recording


class Entry(NamedTuple):
    name: str
    number: int
    """Its place in the whole sequence, from 0."""
    read: Callable[[], PointCloud]
    """Gives the cloud with the origin that the user stated, if any."""
    pose: ArrayLike | None = None
    """By an outside source. Registration checks it."""
    path: Path | None = None
    """Of a scan that is a file."""
    time: float | None = None
    """Of a message, in seconds."""
    read_partner: Callable[[], PointCloud] | None = None
    """Gives the same scan's other returns, if they came on a topic of their own."""


class Entries(NamedTuple):
    each: Iterable[Entry]
    total: int
    notes: Sequence[str] = ()
    topic: str | None = None
    samples: Sequence[PointCloud] = ()
    """Some of a topic's first clouds, for `Cleaner.settle`."""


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
            return self.of_recording(path)
        if self.choice.topics or self.choice.sensor_frames:
            raise DesnowError("is no recording, so `topic=` and `sensor_frame=` do not apply")
        return self.of_files(find_scans(path), path if path.is_dir() else path.parent)

    def of_files(self, paths: Sequence[Path], root: Path) -> Entries:
        """Each is named by its path from `root`."""
        notes: list[str] = []
        files = [own for own, *_ in windows_of(paths, 1, notes).values()]
        reader = partial(read, columns=self.columns, origin=self.choice.origin, units=self.units)
        entries = [
            Entry(scan.relative_to(root).as_posix(), number, partial(reader, scan), pose, scan)
            for number, (scan, pose) in enumerate(files)
        ][self.span]
        return Entries(entries, len(entries), notes)

    def of_clouds(self, clouds: Sequence[CloudLike], poses: Sequence[ArrayLike] | None) -> Entries:
        given: Sequence[ArrayLike | None] = [None] * len(clouds) if poses is None else poses
        if len(given) != len(clouds):
            raise DesnowError(f"`poses=` has {len(given):,} poses for {len(clouds):,} clouds")
        placed = partial(as_cloud, origin=self.choice.origin, units=self.units)
        entries = [
            Entry(f"scan {number}", number, partial(placed, cloud), pose)
            for number, (cloud, pose) in enumerate(zip(clouds, given, strict=True))
        ][self.span]
        return Entries(entries, len(entries))

    def of_recording(self, path: Path, topic: str | None = None) -> Entries:
        """Of the first among the chosen LiDAR topics, unless `topic` is another of them."""
        recording = open_recording(path)
        from desnow.batch import topics  # Opening has shown that the ros extra is there.
        from desnow.batch.second_returns import with_partners
        from desnow.io.ros.decoding import decode_cloud, stamp_of
        from desnow.io.ros.transforms import Transforms

        surveys = topics.survey_topics(recording, self.choice)
        lidars = {
            each.topic.name: each for each in surveys if each.topic.count and not each.objection
        }
        if not lidars:
            raise topics.nothing_to_clean(recording, surveys)
        own = topic or min(lidars, key=lambda name: bool(lidars[name].first_returns))
        lidar, transforms = lidars[own], Transforms(recording.topics())
        frame = lidar.samples[0].frame if lidar.samples else ""
        firsts = {
            name: each.first_returns
            for name, each in lidars.items()
            if each.first_returns and own in (name, each.first_returns)
        }
        read_topics = list({own, *firsts, *firsts.values(), *transforms.topics})

        def decoded(message: Message) -> PointCloud:
            cloud = decode_cloud(lidars[message.topic].topic, message.data).cloud
            return as_cloud(cloud, lidar.origin, self.units)

        def scans() -> Iterator[list[Message]]:
            """The topic's own message comes first."""
            messages = ((message, 0) for message in recording.messages(read_topics))
            for (message, _), scan in with_partners(messages, firsts):
                transforms.add(message)
                if any(each.topic == own for each, _ in scan):
                    yield sorted((each for each, _ in scan), key=lambda each: each.topic != own)

        def entries() -> Iterator[Entry]:
            for number, (message, *other) in islice(enumerate(scans()), span.start, span.stop):
                yield Entry(
                    f"scan {number} of {message}",
                    number,
                    partial(decoded, message),
                    transforms.tree_of(own).pose(frame, stamp_of(lidar.topic, message.data)),
                    time=message.time / 1e9,
                    read_partner=partial(decoded, other[0]) if other else None,
                )

        span = range(lidar.topic.count)[self.span]
        others = ", ".join(name for name in lidars if name != own)
        notes = [f"only {own} is used, and not {others}; choose with `topic=`"] * bool(others)
        settling = lidars.get(lidar.first_returns or own, lidar).samples
        samples = [as_cloud(each.cloud, lidar.origin, self.units) for each in settling]
        return Entries(entries(), len(span), notes, own, samples)
