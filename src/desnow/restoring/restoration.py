"""Restored points, and how they join a cleaned cloud."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from desnow.cloud import Floats, Mask, PointCloud
from desnow.fields import RESTORED, SURFACE
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.position_fields import set_positions
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan


@dataclass(frozen=True)
class Restoration:
    rows: PointIndices
    """The flakes' rows, in order."""
    cloud: PointCloud
    """For each, the point behind it. Its ring, time and the like are those of the flake's ray."""

    @classmethod
    def along_rays(
        cls, scan: Scan, points: PointIndices, ranges: Floats, sources: PointIndices | None = None
    ) -> "Restoration":
        """Move points to new ranges. Each takes the intensity, colour and normal of a source."""
        first_rows = scan.first_rows()
        order = np.argsort(first_rows[points])
        points, stretch = points[order], (ranges / scan.ranges[points])[order]
        cloud = scan.cloud[first_rows[points]]
        origins = scan.origins_of(points)
        set_positions(
            cloud, slice(None), origins + (cloud.xyz - origins) * stretch[:, None], scan, origins
        )
        if sources is not None:
            for name in filter(cloud.__contains__, SURFACE):
                cloud[name][:] = scan.cloud[name][first_rows[sources[order]]]
        return cls(first_rows[points], cloud)

    def within(self, rows: slice) -> "Restoration":
        """For one of the clouds that were joined."""
        start, stop = np.searchsorted(self.rows, (rows.start, rows.stop))
        return Restoration(self.rows[start:stop] - rows.start, self.cloud[start:stop])

    def put_into(self, cloud: PointCloud, snow: Mask, *, flatten: bool = False) -> PointCloud:
        """The cloud less its snow, with each point flagged in its flake's row."""
        joined, unwanted = cloud.copy(), snow.copy()
        joined.rows[self.rows], unwanted[self.rows] = self.cloud.rows, False
        if RESTORED not in joined:
            joined = joined.with_field(RESTORED, np.zeros(len(cloud), np.uint8))
        joined[RESTORED][self.rows] = 1
        return joined.without(unwanted, flatten=flatten)


@runtime_checkable
class Restores(Protocol):
    """The default restorer, or a GAN."""

    def restore_points(
        self, scan: Scan, snow: Mask, earlier: Sequence[Registered] = ()
    ) -> Restoration: ...
