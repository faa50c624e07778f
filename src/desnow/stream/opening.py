"""From a path that a user names to its source."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from desnow.cleaning.maps.slices import Map
from desnow.cloud import CloudLike, PlacementLike, PointCloud, as_placement, as_units
from desnow.compute.threads import Once
from desnow.errors import DesnowError
from desnow.io.folders import find_scans
from desnow.io.formats import read
from desnow.io.other_sensors import other_sensors
from desnow.io.recordings import open_recording
from desnow.io.ros.recording import is_recording
from desnow.stream.files import of_files
from desnow.stream.maps import of_map, open_map
from desnow.stream.sources import EVERY_TOPIC, Read, Source, TopicChoice, of_clouds


@dataclass(frozen=True)
class SourceReader:
    """What the user says of a source that it does not say itself."""

    choice: TopicChoice = field(default_factory=TopicChoice)
    columns: str | None = None
    units: str | None = None

    @classmethod
    def of_arguments(
        cls,
        topic: str | None,
        sensor_frame: str | None,
        origin: PlacementLike | None,
        units: str | None,
        columns: str | None,
    ) -> "SourceReader":
        """From those of a public call."""
        choice = TopicChoice(
            (topic,) if topic else (),
            {} if origin is None else {EVERY_TOPIC: as_placement(origin)},
            {EVERY_TOPIC: (sensor_frame,)} if sensor_frame else {},
        )
        return cls(choice, columns, units and as_units(units))

    def open(self, path: Path | Sequence[CloudLike], topic: str | None = None) -> Source:
        """A scan, a map, a tree of folders, a recording's first LiDAR or `topic`, or clouds."""
        if not isinstance(path, Path):
            return of_clouds(path, None, self.choice.origin, self.units)
        path.stat()
        if is_recording(path):
            recording = open_recording(path)
            from desnow.stream.recordings import of_recording  # The ros extra is there.

            return of_recording(recording, self.choice, self.units, topic)
        self.check_no_topics(path)
        if not path.is_dir():
            read = Once(partial(self.read, path))
            with suppress(DesnowError):  # Its scan's turn reports it.
                if sliced := self.open_map(path, read):
                    return of_map(sliced)
            return of_files([path], lambda _: read())
        found = find_scans(path)
        others = {file for files, _ in other_sensors(found, path, self.columns) for file in files}
        return of_files(set(found) - others or found, self.read, path)

    def open_map(self, path: Path, read: Read, scratch: Path | None = None) -> Map | None:
        return open_map(path, read, self.choice.origin, self.units, scratch)

    def check_no_topics(self, path: Path) -> None:
        if self.choice.topics or self.choice.sensor_frames:
            raise DesnowError(
                f"{path}: is no recording, so `topic=` and `sensor_frame=` do not apply"
            )

    def read(self, path: Path) -> PointCloud:
        return read(path, columns=self.columns, origin=self.choice.origin, units=self.units)
