"""The points that stand alone, and what the first network reads of a point.

The others lie on a surface or in a gust, which settles most of a scan.
"""

from abc import ABC, abstractmethod

import numpy as np

from desnow.cloud import Doubles, Mask, Singles
from desnow.compute.jit import kernel
from desnow.compute.threads import share
from desnow.geometry.index.curve_neighbours import lone_points, nearest_on_curve
from desnow.geometry.index.neighbours import PointIndices, isolated_with_nearest, nearest
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan
from desnow.methods.raynet import gap_features, scan_features, shape_features
from desnow.methods.raynet.batches import ScanArrays
from desnow.methods.raynet.features import GAPS, SHAPE, SURROUNDINGS
from desnow.methods.raynet.level import Level
from desnow.methods.raynet.shape_features import NEIGHBOURS
from desnow.methods.raynet.thing_features import Surroundings

MAX_RANGE = 25.0
"""Metres beyond which nothing is snow: a flake there is too faint to echo."""

_SURFACE_NEIGHBOURS = 2  # A point with so many others close by is not isolated.
_SURFACE_ANGLE = 0.012  # Radians that count as close: two firings at steps of a third of a degree.
_SURFACE_RADIUS = 0.03  # Metres that count as close near the sensor, where range noise rules.
_GRAIN = 3_000  # Points worth a thread's waking.
_DENSE_STEP = 8  # A screen counts one in so many dense points, which is enough for their shares.


class Isolation(ABC):
    """A scan's points within `MAX_RANGE`, as isolated and dense ones."""

    surroundings: Surroundings | None = None

    def __init__(self, scan: Scan, isolated: PointIndices, dense_step: int) -> None:
        self.scan, self.isolated, ranges = scan, isolated, scan.ranges
        self.dense: Mask = ranges < MAX_RANGE
        self.dense[isolated] = False
        counted = dense_step * np.flatnonzero(self.dense[::dense_step])
        self._dense_counts = dense_step * scan_features.count_by_band(ranges, counted)
        self._by_band = self.odds_of(isolated)
        self._arrays = ScanArrays.of(scan, np.zeros(len(scan), np.float32))
        self._arrays.score[isolated] = 1

    def odds_of(self, points: PointIndices) -> Singles:
        """Of some points against the dense ones, by their band of range."""
        counts = scan_features.count_by_band(self.scan.ranges, points)
        return scan_features.of_isolation(counts, self._dense_counts)

    @abstractmethod
    def describe(self, points: PointIndices) -> tuple[Indices, Singles]:
        """Each point's neighbours, and the first network's features."""

    def describe_shape(self, points: PointIndices, rows: Singles) -> Indices:
        """Fill the rows of `features.SHAPE`, and give the exact neighbours that they rest on."""
        neighbours = self._nearest(points)
        shape_features.describe(self._arrays, self._by_band, points, neighbours, rows)
        return neighbours

    def _nearest(self, points: PointIndices) -> Indices:
        return nearest(self.scan.tree, points, NEIGHBOURS)


class Screen(Isolation):
    """It needs no search. In return, some points seem isolated that are not."""

    surroundings: Surroundings

    def __init__(self, scan: Scan) -> None:
        self._places = (level := Level(scan)).places()
        radii = _radii(scan.ranges, np.empty(len(scan), np.float32))
        super().__init__(scan, lone_points(self._places, radii, _SURFACE_NEIGHBOURS), _DENSE_STEP)
        self.surroundings = Surroundings(level, self._places, self.isolated)

    def describe(self, points: PointIndices) -> tuple[Indices, Singles]:
        neighbours = nearest_on_curve(self._places, points, gap_features.NEIGHBOURS)
        rows = np.empty((len(SURROUNDINGS) + len(GAPS), len(points)), np.float32)
        rest = self.surroundings.describe(points, rows)
        gap_features.describe(self._arrays, self._by_band, points, neighbours, rest)
        return neighbours, rows


class Search(Isolation):
    """With exact neighbours for every point, which the weights of the first two releases expect."""

    def __init__(self, scan: Scan) -> None:
        tree, ranges = scan.tree, scan.ranges
        radii = np.maximum(_SURFACE_ANGLE * ranges, _SURFACE_RADIUS)
        self._found = np.empty((len(scan), NEIGHBOURS), np.int32)
        self._is_found = np.zeros(len(scan), np.bool_)

        def find(start: int, stop: int) -> PointIndices:
            near = start + np.flatnonzero(ranges[start:stop] < MAX_RANGE)
            own, found = isolated_with_nearest(tree, near, radii, _SURFACE_NEIGHBOURS, NEIGHBOURS)
            self._found[own], self._is_found[own] = found, True
            return own

        super().__init__(scan, np.concatenate(share(find, len(scan), tree.threads, _GRAIN)), 1)

    def describe(self, points: PointIndices) -> tuple[Indices, Singles]:
        rows = np.empty((len(SHAPE), len(points)), np.float32)
        return self.describe_shape(points, rows), rows

    def _nearest(self, points: PointIndices) -> Indices:
        new = points[~self._is_found[points]]
        self._found[new], self._is_found[new] = super()._nearest(new), True
        return self._found.take(points, axis=0)


@kernel
def _radii(ranges: Doubles, radii: Singles) -> Singles:
    for point in range(len(ranges)):
        radius = max(_SURFACE_ANGLE * ranges[point], _SURFACE_RADIUS)
        radii[point] = radius if ranges[point] < MAX_RANGE else np.inf
    return radii
