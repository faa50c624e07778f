"""Each point's height above the ground, which is the lowest surface that is nowhere steep."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import Strided, inline, kernel
from desnow.geometry.index.tree import Indices

REACH = 100.0
"""Metres from the origin, along x and y, that the ground's map covers."""

_CELL = 0.5  # Metres: narrower than a car, so that ground shows beside it.
_SIDE = int(2 * REACH / _CELL)  # Cells.
_SLOPE = 0.2  # Metres of rise in a metre: steeper than roads are.
_ROUGHNESS = 0.1  # Metres by which ground may exceed that, as at a kerb.
_PITS = ((1, 0.4), (5, 1.5))
"""Every how many cells to look, and how far below nearly all of those a pit lies, in metres."""
_PIT_WINDOW = 4  # Cells that are looked at on each side.
_BLOCK = 8  # Cells along a block's side.
_DEEP_PIT = 3.0  # Metres below nearly all the blocks around, at which a cell is a reflection.
_BLOCK_WINDOW = 2  # Blocks that are looked at on each side.
_FEWEST_BLOCKS = 4  # That show a level to be real.


def heights_above_ground(xyz: Doubles) -> Singles:
    """For points around (0, 0, 0), with z up. It is NaN beyond `REACH`."""
    cells, lowest = _lowest(xyz)
    for stride, depth in _PITS:
        lowest = _without_pits(lowest, stride, depth)
    return _heights(xyz, cells, _ground(_without_deep_pits(lowest)).ravel())


@kernel
def _lowest(xyz: Strided) -> tuple[Indices, Singles]:
    cells, lowest = np.full(len(xyz), -1, np.int32), np.full((_SIDE, _SIDE), np.inf, np.float32)
    for point in range(len(xyz)):
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        if max(abs(x), abs(y), abs(z)) < REACH - 1e-6:
            row, column = int((x + REACH) / _CELL), int((y + REACH) / _CELL)
            cells[point], lowest[row, column] = row * _SIDE + column, min(lowest[row, column], z)
    return cells, lowest


@kernel
def _without_pits(lowest: Singles, stride: int, depth: float) -> Singles:
    """Wet roads and paintwork mirror things to below the ground, and would drag it down."""
    kept, reach = lowest.copy(), _PIT_WINDOW * stride
    for row in range(_SIDE):
        for column in range(_SIDE):
            own = lowest[row, column]
            if own == np.inf:
                continue
            left = column - reach if column >= reach else column % stride
            level = seen = 0
            for step in range(1, 2 * _PIT_WINDOW + 2):  # The nearest rows first.
                other = row + step // 2 * (stride if step % 2 else -stride)
                if 0 <= other < _SIDE:
                    for beside in range(left, min(column + reach + 1, _SIDE), stride):
                        value = lowest[np.uint64(other), np.uint64(beside)]
                        level, seen = level + (abs(value - own) < depth), seen + (value < np.inf)
                if 6 * level >= (2 * _PIT_WINDOW + 1) ** 2:  # The rest cannot outvote them.
                    break
            if seen > 6 * level or (level == stride == 1):  # Or it is all alone.
                kept[row, column] = np.inf
    return kept


def _without_deep_pits(lowest: Singles) -> Singles:
    """A sparse scan has too few cells near a reflection to outvote it, so blocks of cells vote."""
    side, window = _SIDE // _BLOCK, 2 * _BLOCK_WINDOW + 1
    strips = lowest.reshape(side, _BLOCK, _SIDE).min(axis=1)
    blocks = np.ascontiguousarray(strips.T).reshape(side, _BLOCK, side).min(axis=1).T
    padded = np.pad(blocks, _BLOCK_WINDOW, constant_values=np.inf)
    around = np.sort(sliding_window_view(padded, (window, window)).reshape(side, side, -1))
    levels, seen = around[..., _FEWEST_BLOCKS - 1], np.sort(blocks[blocks < np.inf])
    levels[levels == np.inf] = seen[len(seen) // 4] if len(seen) else 0  # The scan's, where alone.
    floors = (levels - _DEEP_PIT).repeat(_BLOCK, 1)[:, None]
    lowest[(lowest.reshape(side, _BLOCK, _SIDE) < floors).reshape(_SIDE, _SIDE)] = np.inf
    return lowest


@inline
def _lower(ceiling: Singles, foot: Singles, row: int, other: int, across: int) -> None:
    """A row's cells, each by the one that is so far across from it in another row."""
    rise = np.float32(_SLOPE * _CELL * math.sqrt(1 + across**2))
    ours, our_feet = ceiling[row, max(-across, 0) :], foot[row, max(-across, 0) :]
    theirs, their_feet = ceiling[other, max(across, 0) :], foot[other, max(across, 0) :]
    for cell in range(_SIDE - abs(across)):
        allowed, own = theirs[cell] + rise, ours[cell]
        their_foot, our_foot = their_feet[cell], our_feet[cell]  # Without a branch, it vectorises.
        ours[cell] = allowed if allowed < own else own
        our_feet[cell] = their_foot if allowed < own else our_foot


@kernel
def _ground(lowest: Singles) -> Singles:
    """No ground rises faster than `_SLOPE` from any cell's lowest point, which sets a ceiling.

    A cell whose lowest point is above that shows an object's underside, or nothing. Its ground is
    level with the foot of the slope that set its ceiling.
    """
    ceiling, foot = lowest.copy(), lowest.copy()
    for step in (-1, 1):
        for row in range(_SIDE) if step < 0 else range(_SIDE - 1, -1, -1):
            for across in range(-1, 2 if 0 <= row + step < _SIDE else -1):
                _lower(ceiling, foot, row, row + step, across)
            allowed = level = np.float32(np.inf)
            for index in range(_SIDE):
                cell = np.uint64(row), np.uint64(index if step < 0 else _SIDE - 1 - index)
                if allowed < ceiling[cell]:
                    ceiling[cell], foot[cell] = allowed, level
                allowed, level = ceiling[cell] + np.float32(_SLOPE * _CELL), foot[cell]
    for row in range(_SIDE):
        for column in range(_SIDE):
            own, level = lowest[row, column], foot[row, column]
            is_ground = own < min(ceiling[row, column], level + 2 * _ROUGHNESS) + _ROUGHNESS
            foot[row, column] = own if is_ground else level
    return foot


@kernel
def _heights(xyz: Strided, cells: Indices, ground: Singles) -> Singles:
    heights = np.empty(len(xyz), np.float32)
    for point, cell in enumerate(cells):
        heights[point] = xyz[point, 2] - ground[cell] if cell >= 0 else np.nan
    return heights
