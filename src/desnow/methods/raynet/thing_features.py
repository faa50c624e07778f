"""A point as part of a thing. A dark thing stands in a thin slab, and casts a shadow."""

from collections.abc import Mapping

import numpy as np

from desnow.cloud import Singles
from desnow.compute.sampling import quantile
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.plan_grid import Ellipsoids, PlanGrid
from desnow.geometry.index.totals import Totals, as_table
from desnow.methods.raynet import features
from desnow.methods.raynet.brightness import Brightness
from desnow.methods.raynet.level import Level

_AROUND = Ellipsoids.of(features.AROUND.values())
_SOLID = Ellipsoids.of(features.SOLID.values())
_WINDOWS, _FAR_WINDOWS = (
    {grid: as_table(windows.values()) for grid, windows in each.items()}
    for each in (features.WINDOWS, features.FAR_WINDOWS)
)

NO_POINTS = 0.25  # What an empty ellipsoid counts as, so that it has a logarithm.
_GROUND_SAMPLE = 512  # Points.
_GROUND_RANGE = 30.0  # Metres, within which a road's slope adds little.
_GROUND_SHARE = 0.1  # Of those points lie below what counts as the ground.
_FLAKE = 0.9  # The score above which a point adds too little that is solid to be counted.


class Surroundings:
    """What is known around any point before a network has seen the scan."""

    def __init__(self, level: Level, places: Singles, isolated: PointIndices) -> None:
        scan, self.level, self.places = level.scan, level, places
        self.views, count = level.views(slice(None), places), len(scan.origins)
        is_dense = np.ones(len(scan), np.bool_)
        is_dense[isolated] = False
        lone = self.views.take(isolated, axis=1), scan.sensors[isolated], count, ~is_dense[isolated]
        self._grids = {
            "dense": Totals.of(self.views, scan.sensors, count, is_dense, by_elevation=True),
            "isolated": Totals.of(*lone, by_elevation=True),
            "plan": Totals.of(*lone, by_elevation=False),
        }
        some = slice(None, None, len(scan) // _GROUND_SAMPLE + 1)
        heights = places[2, some][scan.ranges[some] < _GROUND_RANGE]
        self._ground = quantile(heights, _GROUND_SHARE) if len(heights) else 0.0

    def describe(self, points: PointIndices, rows: Singles) -> Singles:
        """Fill the rows of `features.SURROUNDINGS`, and give the rest."""
        views = self.views.take(points, axis=1)
        rows[0] = views[2] / np.maximum(self.level.scan.ranges[points], 1e-3)
        rows[1] = np.minimum(np.maximum(self.places[2].take(points) - self._ground, -1), 4)
        return self.in_windows(points, views, _WINDOWS, rows[2:])

    def of_points(self, points: PointIndices) -> tuple[Singles, Singles]:
        """Their places, and the ways to those from their sensors."""
        return self.places.take(points, axis=1), self.views.take(points, axis=1)

    def in_windows(
        self, points: PointIndices, views: Singles, windows: Mapping[str, Singles], rows: Singles
    ) -> Singles:
        """Fill two rows for each window, and give the rest."""
        sensors = self.level.scan.sensors[points]
        for grid, own in windows.items():
            self._grids[grid].describe(views, sensors, own, rows)
            rows = rows[2 * len(own) :]
        return rows


class Things:
    """What is known around any point once the first network has given some their scores."""

    def __init__(self, surroundings: Surroundings, seen: PointIndices, scores: Singles) -> None:
        self.surroundings = surroundings
        places, is_solid = surroundings.places.take(seen, axis=1), scores < _FLAKE
        self._seen = PlanGrid.of(places)
        self._solid = PlanGrid.of(places.compress(is_solid, axis=1), 1 - scores[is_solid])

    def describe(self, points: PointIndices, rows: Singles) -> None:
        """Fill the rows of `features.THINGS`."""
        at = self.surroundings.of_points(points)
        rows = self.surroundings.in_windows(points, at[1], _FAR_WINDOWS, rows)
        counts = np.vstack([self._seen.counts(*at, _AROUND), self._solid.counts(*at, _SOLID)])
        np.log(counts + NO_POINTS, out=rows)


class BrightThings:
    """A lone bright echo may still be a flake, while a row of them is a pole."""

    def __init__(self, things: Things, brightness: Brightness, bright: PointIndices) -> None:
        self._surroundings, self._brightness = things.surroundings, brightness
        self._grid = PlanGrid.of(self._surroundings.places.take(bright, axis=1))

    def describe(self, points: PointIndices) -> Singles:
        """The rows of `features.BRIGHT`."""
        counts = self._grid.counts(*self._surroundings.of_points(points), _SOLID)
        rows = np.log1p(counts / NO_POINTS), *self._brightness.ranks(points)
        return np.vstack(rows, dtype=np.float32)
