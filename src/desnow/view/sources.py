"""The scans of a file, a folder or a recording, a few of which are to be shown."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from desnow.batch.job import TopicChoice
from desnow.cloud import as_cloud
from desnow.datasets.semantic_kitti import has_class, labels_path, snow_class_in, spread_over
from desnow.errors import DesnowError, concerning
from desnow.io.folders import find_scans
from desnow.io.formats import read
from desnow.io.labels import read_labels
from desnow.io.ros.recording import is_recording, open_recording
from desnow.view.frames import Source


@dataclass
class Selection:
    """At most so many scans, evenly spread over a span of them."""

    most: int
    start: int = 0
    stop: int | None = None
    available: int = field(default=0, init=False)
    """Known once reading has begun."""

    def places(self) -> list[int]:
        return spread_over(range(self.available)[self.start : self.stop], self.most)

    def among(self, available: int) -> list[int]:
        self.available = available
        if not self.places():
            raise DesnowError(f"`start=` and `stop=` leave none of the {available:,} scans")
        return self.places()


@dataclass(frozen=True)
class Reading:
    choice: TopicChoice = field(default_factory=TopicChoice)
    columns: str | None = None
    labels: Path | None = None
    """One scan's. Otherwise, those that lie where a data set has them."""
    snow_classes: Sequence[int] = ()
    find_labels: bool = True

    def sources(self, path: Path, selection: Selection) -> Iterator[Source]:
        if self.labels and (path.is_dir() or is_recording(path)):
            raise DesnowError("`labels=` is for one scan; a folder's are found beside its scans")
        if is_recording(path):
            with concerning(path):
                yield from self._messages(path, selection)
            return
        scans = find_scans(path)
        for scan in (scans[index] for index in selection.among(len(scans))):
            yield self._scan(scan, str(scan.relative_to(path)) if path.is_dir() else scan.name)

    def _scan(self, path: Path, name: str) -> Source:
        cloud = read(path, columns=self.columns, origin=self.choice.origin)
        beside = labels_path(path)
        fit = self.find_labels and beside.is_file() and beside.stat().st_size == 4 * len(cloud)
        if not (self.labels or fit):  # Those of the scan before it was cleaned are no error.
            return Source(name, cloud)
        labels = read_labels(self.labels or beside, len(cloud))
        snow = has_class(labels, self.snow_classes or [snow_class_in(path.parent)])
        return Source(name, cloud, labels, snow)

    def _messages(self, path: Path, selection: Selection) -> Iterator[Source]:
        """Of the first LiDAR topic, unless one is chosen."""
        recording = open_recording(path)
        from desnow.batch import topics  # Opening has shown that the ros extra is there.
        from desnow.io.ros import decoding

        surveys = topics.survey_topics(recording, self.choice)
        lidar = next((each for each in surveys if each.topic.count and not each.objection), None)
        if not lidar:
            raise topics.nothing_to_clean(recording, surveys)
        wanted, start, shown = set(selection.among(lidar.topic.count)), None, 0
        messages = islice(recording.messages([lidar.topic.name]), max(wanted) + 1)
        for index, message in enumerate(messages):
            start = message.time if start is None else start
            if index not in wanted:
                continue
            name = f"{message.topic}, scan {index} at {(message.time - start) / 1e9:.1f} s"
            try:
                cloud = decoding.decode_cloud(lidar.topic, message.data).cloud
            except DesnowError as error:
                logging.getLogger(__name__).warning("%s is left out: %s", name, error)
                continue
            shown += 1
            yield Source(name, as_cloud(cloud, lidar.origin), centred=True)
        if not shown:
            raise DesnowError("none of the chosen scans can be read; choose others with `start=`")
