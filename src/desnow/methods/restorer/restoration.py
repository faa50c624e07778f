"""Restored points, and how they join a cleaned cloud."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from desnow.cloud import Floats, Mask, PointCloud
from desnow.fields import AXES, BRIGHTNESS
from desnow.geometry.neighbours import Points
from desnow.geometry.scan import Scan

FLAG = "restored"


@dataclass(frozen=True)
class Restoration:
    rows: Points
    """The flakes' rows, in order."""
    cloud: PointCloud
    """For each, the point behind it. Its ring, time and the like are those of the flake's ray."""

    @classmethod
    def along_rays(
        cls, scan: Scan, points: Points, ranges: Floats, witnesses: Points | None = None
    ) -> "Restoration":
        """Move points to new ranges. Each takes its witness's intensity."""
        first_rows = scan.first_rows()
        order = np.argsort(first_rows[points])
        points, stretch = points[order], (ranges / scan.ranges[points])[order]
        cloud = scan.cloud[first_rows[points]]
        for axis, centre in zip(AXES, cloud.origin, strict=True):
            cloud[axis][:] = centre + (cloud[axis] - np.float64(centre)) * stretch
        if "range" in cloud:  # In whatever unit the sensor's driver uses.
            cloud["range"][:] = cloud["range"] * stretch
        if witnesses is not None:
            for name in filter(cloud.__contains__, BRIGHTNESS):
                cloud[name][:] = scan.cloud[name][first_rows[witnesses[order]]]
        return cls(first_rows[points], cloud)

    def put_into(
        self, cloud: PointCloud, snow: Mask, *, flatten: bool = False
    ) -> tuple[PointCloud, Mask]:
        """The cloud less its snow, with each point in its flake's row; and which rows those are."""
        joined, restored = cloud.copy(), np.zeros(len(cloud), np.bool_)
        joined.rows[self.rows], restored[self.rows] = self.cloud.rows, True
        unwanted = snow & ~restored
        kept = joined.without(unwanted, flatten=flatten)
        return kept, restored if kept.grid else restored[~unwanted]


def flagged(cloud: PointCloud, restored: Mask) -> PointCloud:
    """With a field that is 1 in the restored rows, and in any that an earlier run restored."""
    marked = cloud.copy() if FLAG in cloud else cloud.with_field(FLAG, restored.astype(np.uint8))
    marked[FLAG][restored] = 1
    return marked


@runtime_checkable
class Restores(Protocol):
    """The default restorer, or a GAN."""

    def restore_points(self, scan: Scan, snow: Mask) -> Restoration: ...
