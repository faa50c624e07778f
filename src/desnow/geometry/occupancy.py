"""A coarse grid of where a scan has points, which rules most places out without a search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.scan import Scan

_SIDE = 128  # Cells. What lies farther out falls into the border's.
_LEVELS = 32  # Cells: the bits of a column.

Columns = NDArray[np.uint32]


class Occupancy(NamedTuple):
    columns: Columns
    """(side, side), around the origin. Each bit is a cell, twice the radius wide."""
    origin: Origin
    radius: float

    @classmethod
    def of(cls, scan: Scan, points: Mask, radius: float) -> "Occupancy":
        grid = cls(np.zeros((_SIDE, _SIDE), np.uint32), scan.origin, radius)
        _mark(grid, scan.tree.nodes.coordinates, points)
        return grid


@inline
def _cell(offset: float, radius: float, cells: int) -> int:
    return int(np.uint32(min(max(offset * (0.5 / radius) + cells // 2, 0.0), cells - 1.0)))


@inline
def may_be_near(grid: Occupancy, x: float, y: float, z: float) -> bool:
    """False only if the grid has no point within its radius of the place."""
    columns, origin, radius = grid
    row = _cell(x - origin[0] - radius, radius, _SIDE - 1)
    column = _cell(y - origin[1] - radius, radius, _SIDE - 1)
    level = _cell(z - origin[2] - radius, radius, _LEVELS - 1)
    bits = columns[row, column] | columns[row, column + 1]
    bits |= columns[row + 1, column] | columns[row + 1, column + 1]
    return bool(bits >> level & 3)


@kernel
def _mark(grid: Occupancy, xyz: Doubles, points: Mask) -> None:
    columns, origin, radius = grid
    cells, bits = np.empty(len(points), np.uint16), np.empty(len(points), np.uint32)
    for point in range(len(points)):  # Apart from the scattering, this loop vectorises.
        row = _cell(xyz[0, point] - origin[0], radius, _SIDE - 1)
        cells[point] = row * _SIDE + _cell(xyz[1, point] - origin[1], radius, _SIDE - 1)
        bits[point] = points[point] << _cell(xyz[2, point] - origin[2], radius, _LEVELS - 1)
    flat = columns.ravel()
    for point in range(len(points)):
        flat[cells[point]] |= bits[point]
