"""Each point's height above the ground, which is the lowest surface that is nowhere steep."""

import math

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.tree import Indices

REACH = 100.0
"""Metres from the origin, along x and y, that the ground's map covers."""

_CELL = 0.5  # Metres: narrower than a car, so that ground shows beside it.
_SIDE = int(2 * REACH / _CELL) + 1  # Cells.
_SLOPE = 0.2  # Metres of rise in a metre: steeper than roads are.
_ROUGHNESS = 0.1  # Metres by which ground may exceed that, as at a kerb.
_PITS = ((1, 0.4), (5, 1.5))
"""Every how many cells to look, and how far below nearly all of those a pit lies, in metres."""
_PIT_WINDOW = 4  # Cells that are looked at on each side.


def heights_above_ground(xyz: Doubles) -> Singles:
    """For points around (0, 0, 0), with z up. It is NaN beyond `REACH`."""
    cells, lowest = _lowest(xyz)
    for stride, depth in _PITS:
        lowest = _without_pits(lowest, stride, depth)
    return _heights(xyz, cells, _ground(lowest).ravel())


@kernel
def _lowest(xyz: Doubles) -> tuple[Indices, Singles]:
    cells, lowest = np.full(len(xyz), -1, np.int32), np.full((_SIDE, _SIDE), np.inf, np.float32)
    for point in range(len(xyz)):
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        if max(abs(x), abs(y), abs(z)) < REACH:
            row, column = int((x + REACH) / _CELL), int((y + REACH) / _CELL)
            cells[point], lowest[row, column] = row * _SIDE + column, min(lowest[row, column], z)
    return cells, lowest


@kernel
def _without_pits(lowest: Singles, stride: int, depth: float) -> Singles:
    """Wet roads and paintwork mirror things to below the ground, and would drag it down."""
    kept = lowest.copy()
    for row, column in np.ndindex(_SIDE, _SIDE):
        if lowest[row, column] < np.inf:
            level = seen = 0
            for down, across in np.ndindex(2 * _PIT_WINDOW + 1, 2 * _PIT_WINDOW + 1):
                other = (
                    row + (down - _PIT_WINDOW) * stride,
                    column + (across - _PIT_WINDOW) * stride,
                )
                if 0 <= other[0] < _SIDE and 0 <= other[1] < _SIDE:
                    level += abs(lowest[other] - lowest[row, column]) < depth
                    seen += lowest[other] < np.inf
            if seen > 6 * level or (level == stride == 1):  # Or it is all alone.
                kept[row, column] = np.inf
    return kept


@inline
def _lower(ceiling: Singles, foot: Singles, row: int, column: int, down: int, across: int) -> None:
    other = row + down, column + across
    if 0 <= other[0] < _SIDE and 0 <= other[1] < _SIDE:
        allowed = ceiling[other] + np.float32(_SLOPE * _CELL * math.sqrt(down**2 + across**2))
        if allowed < ceiling[row, column]:
            ceiling[row, column], foot[row, column] = allowed, foot[other]


@kernel
def _ground(lowest: Singles) -> Singles:
    """No ground rises faster than `_SLOPE` from any cell's lowest point, which sets a ceiling.

    A cell whose lowest point is above that shows an object's underside, or nothing. Its ground is
    level with the foot of the slope that set its ceiling.
    """
    ceiling, foot = lowest.copy(), lowest.copy()
    for step in (-1, 1):
        for row in range(_SIDE) if step < 0 else range(_SIDE - 1, -1, -1):
            for index in range(_SIDE):
                column = index if step < 0 else _SIDE - 1 - index
                for down, across in ((step, -1), (step, 0), (step, 1), (0, step)):
                    _lower(ceiling, foot, row, column, down, across)
    for cell in np.ndindex(_SIDE, _SIDE):
        if lowest[cell] < min(ceiling[cell], foot[cell] + 2 * _ROUGHNESS) + _ROUGHNESS:
            foot[cell] = lowest[cell]
    return foot


@kernel
def _heights(xyz: Doubles, cells: Indices, ground: Singles) -> Singles:
    heights = np.empty(len(xyz), np.float32)
    for point, cell in enumerate(cells):
        heights[point] = xyz[point, 2] - ground[cell] if cell >= 0 else np.nan
    return heights
