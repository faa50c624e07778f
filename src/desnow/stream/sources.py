"""What every source gives: its scans in order, each with its time and pose, and not yet read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from desnow.cloud import CloudLike, Placement, PointCloud, as_cloud
from desnow.datasets.semantic_kitti import spread_over
from desnow.errors import DesnowError

EVERY_TOPIC = ""
"""The key, in a choice's mappings, that stands for every topic and every file."""
SAMPLES = 3  # A stream's first clouds, so that one odd scan settles nothing.

Read = Callable[[], PointCloud]
"""Gives a cloud with the origin and the units that the user stated."""


@dataclass(frozen=True)
class TopicChoice:
    """What the user says of a recording's topics."""

    topics: tuple[str, ...] = ()
    origins: Mapping[str, Placement] = field(default_factory=dict)
    sensor_frames: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def origin(self) -> Placement | None:
        """The one that was given for every topic and every file."""
        return self.origins.get(EVERY_TOPIC)


@dataclass(frozen=True, eq=False)
class Stream:
    """What the scans of one topic, or of one folder, have in common."""

    samples: Sequence[Read]
    may_be_unrelated: bool = False


class Entry(NamedTuple):
    name: str
    number: int
    """Its place in the whole source, from 0."""
    stream: Stream
    read: Read
    time: float | None = None
    """In seconds."""
    pose: ArrayLike | None = None
    """By an outside source. Registration checks it."""
    path: Path | None = None
    """Of a scan that is a file."""
    partners: tuple[PointCloud, ...] = ()
    """The same scan's other returns, if they came on a topic of their own."""
    in_map: Callable[[], tuple[NDArray[np.intp], int]] | None = None
    """For a slice: gives its rows' places in its map, and how many rows that has."""

    def __str__(self) -> str:
        return str(self.path or self.name)


class Source(NamedTuple):
    entries: Iterable[Entry]
    """Stream by stream."""
    total: int
    notes: Sequence[str] = ()
    topic: str | None = None

    def between(self, start: int, stop: int | None) -> "Source":
        total = len(range(self.total)[start:stop])
        return self._replace(entries=islice(self.entries, start, stop), total=total)


def in_runs(total: int, runs: int, length: int) -> set[int]:
    """The numbers of some scans, in runs that are spread evenly over so many."""
    starts = spread_over(range(max(total - length, 0) + 1), runs)
    return {start + step for start in starts for step in range(length)}


def of_clouds(
    clouds: Sequence[CloudLike],
    poses: Sequence[ArrayLike] | None = None,
    origin: Placement | None = None,
    units: str | None = None,
) -> Source:
    given: Sequence[ArrayLike | None] = [None] * len(clouds) if poses is None else poses
    if len(given) != len(clouds):
        raise DesnowError(f"`poses=` has {len(given):,} poses for {len(clouds):,} clouds")
    reads = [partial(as_cloud, cloud, origin, units) for cloud in clouds]
    stream = Stream(reads[:SAMPLES])
    entries = [Entry(f"scan {n}", n, stream, read, pose=given[n]) for n, read in enumerate(reads)]
    return Source(entries, len(entries))
