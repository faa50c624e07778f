"""The scans of a file, a folder or a recording, a few of which are to be shown."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from numpy.typing import ArrayLike

from desnow.batch.sequences import Entries, Entry
from desnow.cloud import PointCloud
from desnow.datasets.semantic_kitti import (
    labels_path,
    snow_class_in,
    unjudged_class_in,
)
from desnow.errors import DesnowError, concerning
from desnow.io.labels import read_labels
from desnow.view.labels import Labels


@dataclass(frozen=True)
class Source:
    """A scan to show."""

    name: str
    cloud: PointCloud
    labels: Labels | None = None
    number: int = 0
    time: float | None = None
    pose: ArrayLike | None = None
    partner: PointCloud | None = None
    """The scan's other returns, which are judged with it but not shown."""


@dataclass(frozen=True)
class Labelling:
    """Where the labels of the shown scans come from."""

    file: Path | None = None
    """One scan's. Otherwise, those that lie where a data set has them."""
    snow_classes: Sequence[int] = ()
    given: Mapping[int, Labels] | None = None
    """By the scan's number, in place of any files."""

    def of(self, entry: Entry, rows: int) -> Labels | None:
        if self.given is not None or entry.path is None:
            return (self.given or {}).get(entry.number)
        beside, folder = labels_path(entry.path), entry.path.parent
        # Those of the scan before it was cleaned are no error.
        if not (self.file or (beside.is_file() and beside.stat().st_size == 4 * rows)):
            return None
        return Labels(
            read_labels(self.file or beside, rows),
            self.snow_classes or [snow_class_in(folder)],
            unjudged_class_in(folder),
        )


def entries_among(entries: Entries, wanted: Collection[int]) -> Iterator[Entry]:
    """Those with these numbers. A message is named by its time since the first."""
    start = None
    for entry in islice(entries.each, max(wanted) + 1):
        if entry.time is not None:
            start = entry.time if start is None else start
            name = f"{entries.topic}, scan {entry.number} at {entry.time - start:.1f} s"
            entry = entry._replace(name=name)
        if entry.number in wanted:
            yield entry


def read_source(entry: Entry, labelling: Labelling | None) -> Source:
    with concerning(entry.path or entry.name):
        cloud, partner = entry.read(), None
    with suppress(DesnowError):  # `clean` too judges a scan alone if its partner is damaged.
        partner = entry.read_partner() if entry.read_partner else None
    if partner is not None and partner.rows.dtype != cloud.rows.dtype:
        partner = None
    labels = labelling.of(entry, len(cloud)) if labelling else None
    return Source(entry.name, cloud, labels, entry.number, entry.time, entry.pose, partner)
