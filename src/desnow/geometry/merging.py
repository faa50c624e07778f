"""One cloud from several sensors' scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from desnow.cloud import Origin, PointCloud


@dataclass(frozen=True, eq=False, repr=False)
class MergedCloud(PointCloud):
    origins: tuple[Origin, ...] = ()


def merge(scans: Sequence[PointCloud]) -> PointCloud:
    """The rows of scans that share their fields and frame, with a `sensor` field and the origins."""
    sensors = np.repeat(np.arange(len(scans), dtype=np.uint8), [len(scan) for scan in scans])
    joined = PointCloud(np.concatenate([scan.rows for scan in scans])).with_field("sensor", sensors)
    origins = tuple(scan.origin for scan in scans)
    return MergedCloud(joined.rows, origins[0], origin_is_given=True, origins=origins)
