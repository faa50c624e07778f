"""From a scan to its things: level it, find the ground, and divide what stands there."""

from dataclasses import dataclass

import numpy as np

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import kernel
from desnow.geometry.boxes import Box
from desnow.geometry.ground import heights_above_ground
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.levelling import level_axes
from desnow.geometry.scan import Scan
from desnow.objects.classes import Numbers
from desnow.objects.finders import Finder, Things
from desnow.objects.segmenting import LevelPoints, grouped
from desnow.sensors.plausibility import check_centred


@dataclass(frozen=True)
class Survey:
    scan: Scan
    points: LevelPoints
    things: Things
    rows: list[PointIndices]
    """Of each thing."""
    ranges: Doubles
    """Of each thing's nearest point."""

    @classmethod
    def of(
        cls, scan: Scan, kept: Mask, finder: Finder, confidence: float, threads: int
    ) -> "Survey":
        check_centred(scan)
        chosen, axes = np.flatnonzero(kept), level_axes(scan.up)
        centred = _centred(scan.coordinates, chosen, scan.origin, axes).T
        points = LevelPoints(centred, axes @ scan.origin, heights_above_ground(centred))
        things = finder.find(points, confidence, threads)
        if not things.groups:
            return cls(scan, points, things, [], np.zeros(0))

        counts = np.array([len(group) for group in things.groups])
        members, number_of_point = (
            chosen[np.concatenate(things.groups)],
            np.zeros(len(scan), np.int32),
        )
        number_of_point[members] = np.arange(1, len(counts) + 1).repeat(counts)
        numbers = scan.to_rows(number_of_point)
        rows = np.flatnonzero(numbers > 0)
        ranges = np.minimum.reduceat(scan.ranges[members], counts.cumsum() - counts)
        return cls(scan, points, things, grouped(rows, numbers[rows]), ranges)

    @property
    def nearest_first(self) -> Numbers:
        return self.ranges.argsort(kind="stable")

    def examine(self, some: Numbers) -> tuple[list[Box], Doubles]:
        """As for `Things`, with the boxes in the cloud's frame."""
        boxes, shares = self.things.examine(some)
        return [box.tilted(self.scan.up) for box in boxes], shares


@kernel
def _centred(xyz: Doubles, chosen: PointIndices, origin: Origin, axes: Doubles) -> Doubles:
    centred = np.empty((3, len(chosen)))
    for index in range(len(chosen)):
        point = np.uint64(chosen[index])
        x, y, z = xyz[0, point] - origin[0], xyz[1, point] - origin[1], xyz[2, point] - origin[2]
        for axis in range(3):
            centred[axis, index] = axes[axis, 0] * x + axes[axis, 1] * y + axes[axis, 2] * z
    return centred
