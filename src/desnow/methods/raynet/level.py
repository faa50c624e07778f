"""A scan's points with z up, in single precision, as the grids take them."""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.plan_grid import places_in
from desnow.geometry.levelling import level_axes
from desnow.geometry.scan import Scan


class Level:
    """A scan's frame with z up, around its first sensor."""

    def __init__(self, scan: Scan) -> None:
        self.scan, turn = scan, level_axes(scan.up)
        self.frame: Doubles = np.eye(4)
        self.frame[:3, :3], self.frame[:3, 3] = turn, -turn @ scan.origin

    def places(self, points: PointIndices | None = None) -> Singles:
        """(3, points), or of all the points."""
        xyz = self.scan.coordinates
        if points is None:
            return places_in(xyz, len(self.scan), self.frame)
        return places_in(xyz.take(points, axis=1), len(points), self.frame)

    def views(self, points: PointIndices | slice, places: Singles) -> Singles:
        """The ways from the points' sensors to their places."""
        if (count := len(self.scan.origins)) == 1:
            return places
        origins = places_in(self.scan.origins.T.copy(), count, self.frame)
        return places - origins.take(self.scan.sensors[points], axis=1)
