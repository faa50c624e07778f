"""Each point's height above the ground, which is the lowest surface that is nowhere steep."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from desnow.cloud import Doubles, Mask, Singles
from desnow.compute import lanes
from desnow.compute.jit import Strided, inline, kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.tree import Indices

REACH = 100.0
"""Metres from the origin, along x and y, that the ground's map covers."""

_CELL = 0.5  # Metres: narrower than a car, so that ground shows beside it.
_SIDE = int(2 * REACH / _CELL)  # Cells, in whole lanes.
_SLOPE = 0.2  # Metres of rise in a metre: steeper than roads are.
_NO_FOOT = np.float32(1e30)  # Unlike infinity, it may be multiplied by zero.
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
    cells, lowest = _lowest(*np.ascontiguousarray(xyz.T, np.float64))
    occupied = np.flatnonzero(lowest < np.inf)
    for stride, depth in _PITS:
        np.put(lowest, occupied[_are_pits(lowest, occupied, stride, depth)], np.inf)
    np.put(lowest, occupied[_are_deep_pits(lowest, occupied)], np.inf)
    return _heights(xyz, cells, _ground(lowest, occupied).ravel())


@kernel
def _lowest(xs: Doubles, ys: Doubles, zs: Doubles) -> tuple[Indices, Singles]:
    cells, lowest = np.empty(len(xs), np.int32), np.full(_SIDE**2, np.inf, np.float32)
    for point in range(len(xs)):  # Apart from the next loop, this one vectorises.
        x, y, z, limit = xs[point], ys[point], zs[point], REACH - 1e-6
        cell = np.int32((x + REACH) / _CELL) * _SIDE + np.int32((y + REACH) / _CELL)
        cells[point] = cell if (abs(x) < limit) & (abs(y) < limit) & (abs(z) < limit) else -1
    for point in range(len(xs)):
        if cells[point] >= 0:
            at, level = np.uint64(cells[point]), np.float32(zs[point])
            lowest[at] = level if level < lowest[at] else lowest[at]
    return cells, lowest.reshape(_SIDE, _SIDE)


@kernel
def _are_pits(lowest: Singles, cells: PointIndices, stride: int, depth: float) -> Mask:
    """Wet roads and paintwork mirror things to below the ground, and would drag it down."""
    pits, reach = np.empty(len(cells), np.bool_), _PIT_WINDOW * stride
    for index, cell in enumerate(cells):
        row, column = cell // _SIDE, cell % _SIDE
        own, left = lowest[row, column], column - reach if column >= reach else column % stride
        level = seen = 0
        for step in range(1, 2 * _PIT_WINDOW + 2):  # The nearest rows first.
            other = row + step // 2 * (stride if step % 2 else -stride)
            beside = left if 0 <= other < _SIDE else _SIDE
            while beside < min(column + reach + 1, _SIDE):
                value, beside = lowest[np.uint64(other), np.uint64(beside)], beside + stride
                level, seen = level + (abs(value - own) < depth), seen + (value < np.inf)
            if 6 * level >= (2 * _PIT_WINDOW + 1) ** 2:  # The rest cannot outvote them.
                break
        pits[index] = seen > 6 * level or level == stride == 1  # Or it is all alone.
    return pits


def _are_deep_pits(lowest: Singles, cells: PointIndices) -> Mask:
    """A sparse scan has too few cells near a reflection to outvote it, so blocks of cells vote."""
    side, window = _SIDE // _BLOCK, 2 * _BLOCK_WINDOW + 1
    strips = lowest.reshape(side, _BLOCK, _SIDE).min(axis=1)
    blocks = np.ascontiguousarray(strips.T).reshape(side, _BLOCK, side).min(axis=1).T
    padded, is_seen = np.pad(blocks, _BLOCK_WINDOW, constant_values=np.inf), blocks < np.inf
    around = np.sort(sliding_window_view(padded, (window, window))[is_seen].reshape(-1, window**2))
    levels, seen = np.full_like(blocks, np.inf), np.sort(blocks[is_seen])
    levels[is_seen] = around[:, _FEWEST_BLOCKS - 1]
    levels[levels == np.inf] = seen[len(seen) // 4] if len(seen) else 0  # The scan's, where alone.
    floors = levels[cells // (_SIDE * _BLOCK), cells % _SIDE // _BLOCK] - _DEEP_PIT
    return np.asarray(lowest.take(cells) < floors)


@inline
def _lower(ceiling: Singles, foot: Singles, at: int, other: int, rise: float) -> None:
    """Some cells in a row, by as many others."""
    own, allowed = lanes.load(ceiling, at), lanes.load(ceiling, other) + rise
    is_lower = lanes.less(allowed, own)
    lanes.store(ceiling, at, lanes.minimum(allowed, own))
    kept = lanes.load(foot, at) * (is_lower * -1 + 1)
    lanes.store(foot, at, lanes.multiply_add(lanes.load(foot, other), is_lower, kept))


@kernel
def _ground(lowest: Singles, occupied: PointIndices) -> Singles:
    """No ground rises faster than `_SLOPE` from any cell's lowest point, which sets a ceiling.

    A cell whose lowest point is above that shows an object's underside, or nothing. Its ground is
    level with the foot of the slope that set its ceiling. The result holds for occupied cells.
    """
    width, rise = _SIDE + 2, _SLOPE * _CELL
    ceiling, foot = np.full((_SIDE, width), _NO_FOOT), np.full((_SIDE, width), _NO_FOOT)
    for cell in occupied:
        row, column = cell // _SIDE, cell % _SIDE
        ceiling[row, column + 1] = foot[row, column + 1] = min(lowest[row, column], _NO_FOOT)
    # Any shortest way goes across the rows, straight or slanting, and then along one.
    for step in (1, -1):
        for row in range(1, _SIDE) if step > 0 else range(_SIDE - 2, -1, -1):
            for across in range(-1, 2):
                for at in range(row * width + 1, row * width + _SIDE, lanes.SINGLES):
                    other = at - step * width + across
                    _lower(ceiling, foot, at, other, rise * math.sqrt(1 + across**2))
    ceiling, foot = ceiling[:, 1:-1].T.copy(), foot[:, 1:-1].T.copy()
    for step in (1, -1):
        for column in range(1, _SIDE) if step > 0 else range(_SIDE - 2, -1, -1):
            for at in range(column * _SIDE, (column + 1) * _SIDE, lanes.SINGLES):
                _lower(ceiling, foot, at, at - step * _SIDE, rise)
    ground = np.empty_like(lowest)
    for cell in occupied:
        row, column = cell // _SIDE, cell % _SIDE
        own, level = lowest[row, column], foot[column, row]
        is_ground = own < min(ceiling[column, row], level + 2 * _ROUGHNESS) + _ROUGHNESS
        ground[row, column] = own if is_ground else level if level < _NO_FOOT else np.inf
    return ground


@kernel
def _heights(xyz: Strided, cells: Indices, ground: Singles) -> Singles:
    heights = np.empty(len(xyz), np.float32)
    for point, cell in enumerate(cells):
        heights[point] = xyz[point, 2] - ground[cell] if cell >= 0 else np.nan
    return heights
