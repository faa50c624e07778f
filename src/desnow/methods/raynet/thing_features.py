"""A point as part of a thing. A dark thing stands in a thin slab, and casts a shadow."""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute.sampling import quantile
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.plan_grid import Ellipsoids, PlanGrid, places_in
from desnow.geometry.levelling import level_axes
from desnow.geometry.scan import Scan
from desnow.methods.raynet import features
from desnow.methods.raynet.batches import ScanArrays
from desnow.methods.raynet.brightness import Brightness
from desnow.methods.raynet.shadows import Shadows

_NEARBY = Ellipsoids.of(features.NEARBY.values())
_AROUND = Ellipsoids.of([*features.AROUND.values(), *features.PANES])
_SOLID = Ellipsoids.of(features.SOLID.values())
_WINDOWS = np.array(list(features.WINDOWS.values()), np.float32)
_FAR_WINDOWS = np.array(list(features.FAR_WINDOWS.values()), np.float32)

NO_POINTS = 0.25  # What an empty ellipsoid counts as, so that it has a logarithm.
_GROUND_SAMPLE = 512  # Points.
_GROUND_RANGE = 30.0  # Metres, within which a road's slope adds little.
_GROUND_SHARE = 0.1  # Of those points lie below what counts as the ground.
_FLAKE = 0.9  # The score above which a point adds too little that is solid to be counted.


class Level:
    """A scan's frame with z up, around its first sensor."""

    def __init__(self, scan: Scan) -> None:
        turn = level_axes(scan.up)
        self.scan = scan
        self.frame: Doubles = np.vstack(
            [np.column_stack([turn, -turn @ scan.origin]), (0, 0, 0, 1)]
        )
        self._origins = places_in(scan.origins.T.copy(), np.arange(len(scan.origins)), self.frame)

    def places(self, points: PointIndices) -> Singles:
        return places_in(self.scan.coordinates, points, self.frame)

    def views(self, points: PointIndices, places: Singles) -> Singles:
        """The ways from the points' sensors to their places."""
        if len(self.scan.origins) == 1:
            return places
        return places - self._origins.take(self.scan.sensors[points], axis=1)

    def grid(self, points: PointIndices, weights: Singles | None = None) -> PlanGrid:
        return PlanGrid.of(
            self.places(points), np.ones(len(points), "f4") if weights is None else weights
        )


class Surroundings:
    """What is known around any point before a network has seen the scan."""

    def __init__(self, scan: Scan, arrays: ScanArrays, isolated: PointIndices) -> None:
        self.arrays, self.level = arrays, Level(scan)
        is_isolated = np.zeros(len(scan), np.bool_)
        is_isolated[isolated] = True
        self.shadows = Shadows.of(arrays, self.level.frame, is_isolated)
        self._isolated = self.level.grid(isolated)
        some = np.arange(0, len(scan), len(scan) // _GROUND_SAMPLE + 1)
        heights = self.level.places(some[scan.ranges[some] < _GROUND_RANGE])[2]
        self._ground = quantile(heights, _GROUND_SHARE) if len(heights) else 0.0

    def describe(self, points: PointIndices, rows: Singles) -> None:
        """Fill the rows of `features.SURROUNDINGS`."""
        places = self.level.places(points)
        views, windows = self.level.views(points, places), 2 + len(features.NEARBY)
        rows[0] = views[2] / np.maximum(self.arrays.ranges[points], 1e-3)
        rows[1] = (places[2] - self._ground).clip(-1, 4)
        np.log(self._isolated.counts(places, views, _NEARBY) + NO_POINTS, out=rows[2:windows])
        self.shadows.describe(self.arrays, points, _WINDOWS, rows[windows:])


class Things:
    """What is known around any point once the shape network has given some their scores."""

    def __init__(
        self,
        surroundings: Surroundings,
        seen: PointIndices,
        scores: Singles,
        brightness: Brightness | None,
    ) -> None:
        self._surroundings, self._brightness, level = surroundings, brightness, surroundings.level
        self._seen = level.grid(seen)
        self._solid = level.grid(seen[scores < _FLAKE], 1 - scores[scores < _FLAKE])
        self.bright = seen[brightness.of_points[seen] > brightness.dark] if brightness else seen[:0]
        """Those of the seen points that are brighter than nearly all the flakes."""
        self._bright = level.grid(self.bright)

    def plainly_real(self) -> PointIndices:
        """Those of the bright points that are too bright to be flakes at all."""
        if not self._brightness:
            return self.bright
        ranges = self._surroundings.arrays.ranges
        return self.bright[self._brightness.are_plainly_real(self.bright, ranges)]

    def describe(self, points: PointIndices, rows: Singles) -> None:
        """Fill the rows of `features.THINGS`."""
        known, level, windows = self._surroundings, self._surroundings.level, 4 * len(_FAR_WINDOWS)
        known.shadows.describe(known.arrays, points, _FAR_WINDOWS, rows[:windows])
        places = level.places(points)
        views = level.views(points, places)
        around, panes = np.split(self._seen.counts(places, views, _AROUND), [len(features.AROUND)])
        solid = self._solid.counts(places, views, _SOLID)
        counts = np.vstack([around, panes.max(axis=0), panes.mean(axis=0), solid])
        rest = rows[windows:]
        np.log(counts + NO_POINTS, out=rest[: len(counts)])
        rest[len(counts) :] = 0
        if brightness := self._brightness:
            own = np.flatnonzero(brightness.of_points[points] > brightness.dark)
            bright = self._bright.counts(places.take(own, 1), views.take(own, 1), _SOLID)
            rest[len(counts) :, own] = *brightness.ranks(points[own]), *np.log1p(bright / NO_POINTS)


def warm_up_things(arrays: ScanArrays) -> None:
    """Load or compile the kernels, given the arrays of no points."""
    points, frame, rows = np.zeros(0, np.intp), np.eye(4), np.zeros((4 * len(_WINDOWS), 0), "f4")
    places = places_in(arrays.coordinates, points, frame)
    PlanGrid.of(places, arrays.score).counts(places, places, _NEARBY)
    Shadows.of(arrays, frame, arrays.score > 0).describe(arrays, points, _WINDOWS, rows)
