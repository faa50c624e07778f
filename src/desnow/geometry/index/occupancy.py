"""Which places are near some of a scan's points. A coarse grid rules most out without a search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.places import find_nearest, transform
from desnow.geometry.index.tree import Nodes
from desnow.geometry.scan import Scan

_SIDE = 128  # Cells. What lies farther out falls into the border's.
_LEVELS = 32  # Cells: the bits of a column.


class _Grid(NamedTuple):
    columns: NDArray[np.uint32]
    """(side, side), around the origin. Each bit is a cell, twice the radius wide."""
    origin: Origin
    radius: float


class Occupancy:
    """Some of a scan's points, for many questions with one radius."""

    def __init__(self, scan: Scan, points: PointIndices, radius: float) -> None:
        self.points, self._tree = np.zeros(len(scan), np.bool_), scan.tree
        self.points[points] = True
        self._grid = _Grid(np.zeros((_SIDE, _SIDE), np.uint32), scan.origin, radius)
        _mark(self._grid, scan.coordinates, points)

    def mark_near(self, places: Doubles, motion: Doubles, near: Mask) -> None:
        """Mark the places that a 4×4 motion brings within the radius of one of the points."""
        _mark_near(self._grid, self._tree.nodes, self.points, places, motion, near)


@inline
def _cell(offset: float, radius: float, cells: int) -> int:
    return int(np.uint32(min(max(offset * (0.5 / radius) + cells // 2, 0.0), cells - 1.0)))


@kernel
def _mark_near(
    grid: _Grid, nodes: Nodes, points: Mask, places: Doubles, motion: Doubles, near: Mask
) -> None:
    columns, origin, radius = grid
    places, doubtful, count = transform(places.copy(), motion), np.empty(len(places), np.intp), 0
    for index in range(len(places)):
        row = _cell(places[index, 0] - origin[0] - radius, radius, _SIDE - 1)
        column = _cell(places[index, 1] - origin[1] - radius, radius, _SIDE - 1)
        level = _cell(places[index, 2] - origin[2] - radius, radius, _LEVELS - 1)
        bits = columns[row, column] | columns[row, column + 1]
        bits |= columns[row + 1, column] | columns[row + 1, column + 1]
        if bits >> level & 3 and not near[index]:
            for axis in range(3):
                places[count, axis] = places[index, axis]
            doubtful[count], count = index, count + 1
    found, _ = find_nearest(nodes, points, places[:count], 1, radius)
    for index in range(count):
        near[doubtful[index]] = found[index, 0] >= 0


@kernel
def _mark(grid: _Grid, xyz: Doubles, points: PointIndices) -> None:
    columns, origin, radius = grid
    for point in points:
        row = _cell(xyz[0, point] - origin[0], radius, _SIDE - 1)
        column = _cell(xyz[1, point] - origin[1], radius, _SIDE - 1)
        columns[row, column] |= 1 << _cell(xyz[2, point] - origin[2], radius, _LEVELS - 1)
