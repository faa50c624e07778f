"""A rough motion between two scans, from where their upright things stand as seen from above.

Every turn and shift within reach is tried, so it needs no guess, and the rings that a sensor draws
on the ground cannot hold it back.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Origin, Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.levelling import level_axes
from desnow.geometry.sample import seen_from
from desnow.geometry.scan import Scan

_CELL = 0.5  # Metres. Half of it is well within the reach of the refinement.
_SIDE = 256  # Cells. Few upright things show farther than 64 m.
_SHIFTS = 32  # Cells: over 7 m each way, which is 35 m/s with one scan of 10 Hz missing.
_TURN_STEP = math.radians(1)  # It moves a thing 30 m away by one cell.
_TURNS = 15  # Steps each way: a car's sharpest turn, with one scan missing.
_PATIENCE = math.radians(2.5)  # Beyond a good turn, after which no better one is expected.
_GOOD_SCORE = 1.2  # For each spot, on average. Chance gives less, even among trees.
_STOREY = 0.1  # Metres, in which heights are counted so that a byte holds one.
_LEAST_HEIGHT = 4  # Of those, within a cell. No road is so steep.
_OWN_VEHICLE = 3.0  # Metres. What is nearer may travel with the sensor.
_MOST_SPOTS = 120  # Their scores, of at most 2 each, must fit in a byte.
_STILL = np.eye(4)

Bytes = NDArray[np.uint8]


class Footprint(NamedTuple):
    """Where a scan's upright things stand."""

    origin: Origin
    axes: Doubles
    """The scan's `level_axes`, along which the cells lie."""
    grid: Bytes
    """Around the first sensor: 2 in a cell that holds one, 1 beside that, and otherwise 0."""
    spots: Doubles
    """(spots, 2): a point in some of those cells, counted in cells from the sensor."""

    @classmethod
    def of(cls, scan: Scan, usable: Mask) -> "Footprint":
        (points, _, seen), axes = scan.sample, level_axes(scan.up)
        if len(scan.origins) > 1:
            seen = seen_from(scan.coordinates, scan.origins[:1], scan.sensors, points)
        return cls(scan.origin, axes, *_upright(seen, usable, points, axes.astype(np.float32)))


def rough_motion(earlier: Footprint, later: Footprint) -> Doubles:
    """The level turn and shift that lay the later footprint best on the earlier."""
    turn, x, y = _best_overlap(earlier.grid, later.spots)
    cosine, sine, motion = math.cos(turn), math.sin(turn), _STILL.copy()
    motion[:2] = (cosine, -sine, 0, x), (sine, cosine, 0, y)
    if earlier.axes[2, 2] != 1:
        # A mount is rigid, so the later scan's own idea of up would only add its error.
        motion[:3] = earlier.axes.T @ motion[:3]
        motion[:3, :3] = motion[:3, :3] @ earlier.axes
    if any(earlier.origin + later.origin):
        motion[:3, 3] += earlier.origin - motion[:3, :3] @ later.origin
    return motion


@inline
def _levelled(seen: Singles, axes: Singles, index: int, axis: int) -> Any:
    x, y, z = seen[0, index], seen[1, index], seen[2, index]
    return axes[axis, 0] * x + axes[axis, 1] * y + axes[axis, 2] * z


@kernel
def _upright(
    seen: Singles, usable: Mask, points: PointIndices, axes: Singles
) -> tuple[Bytes, Doubles]:
    count, single = len(points), np.float32
    cells, heights = np.empty(count, np.uint16), np.empty(count, np.uint8)
    for index in range(count):  # The first cell takes what is too far and too near.
        x = _levelled(seen, axes, index, 0) * single(1 / _CELL)
        y = _levelled(seen, axes, index, 1) * single(1 / _CELL)
        cell = np.int32(x + single(_SIDE // 2)) * _SIDE + np.int32(y + single(_SIDE // 2))
        is_inside = max(abs(x), abs(y)) < _SIDE // 2 - 1
        cells[index] = cell if is_inside & (x * x + y * y > (_OWN_VEHICLE / _CELL) ** 2) else 0
        height = _levelled(seen, axes, index, 2) * single(1 / _STOREY) + single(128)
        heights[index] = np.int32(min(max(height, single(1)), single(255)))
    firsts, grid = np.zeros(_SIDE * _SIDE, np.uint8), np.zeros(_SIDE * _SIDE, np.uint8)
    rising, found = np.empty(count + 1, np.int32), 0
    grid[0] = 2
    for index in range(count):
        own, height = cells[index], heights[index] * usable[np.uint64(points[index])]
        first = firsts[own] = firsts[own] if firsts[own] else height
        rises = (abs(np.int32(height) - first) >= _LEAST_HEIGHT) & (height > 0) & (grid[own] == 0)
        rising[found], found = index, found + rises
        grid[own] |= 2 * rises
    for index in rising[:found]:
        for row in range(-_SIDE, _SIDE + 1, _SIDE):
            for near in range(cells[index] + row - 1, cells[index] + row + 2):
                grid[near] = max(grid[near], 1)
    spots = np.empty((min(found, _MOST_SPOTS), 2))
    for spot in range(len(spots)):
        for axis in range(2):
            index = rising[spot * found // len(spots)]
            spots[spot, axis] = _levelled(seen, axes, index, axis) / _CELL
    grid[0] = 0
    return grid, spots


@kernel
def _best_overlap(grid: Bytes, spots: Doubles) -> tuple[float, float, float]:
    best, best_score = (0.0, 0.0, 0.0), 0
    scores, corners = np.empty(_SHIFTS * (_SHIFTS + 1), np.uint8), np.empty(len(spots), np.intp)
    for step in range(1, 2 * _TURNS + 2):
        turn = _TURN_STEP * (step // 2) * (1 if step % 2 else -1)  # A tie goes to the least turn.
        if abs(turn) > abs(best[0]) + _PATIENCE and best_score > _GOOD_SCORE * len(spots):
            break
        cosine, sine, count = math.cos(turn), math.sin(turn), 0
        for spot in range(len(spots)):
            x, y = spots[spot, 0], spots[spot, 1]
            top = math.floor(cosine * x - sine * y) + (_SIDE - _SHIFTS) // 2
            left = math.floor(sine * x + cosine * y) + (_SIDE - _SHIFTS) // 2
            corners[count] = top * _SIDE + left
            count += min(top, left) >= 0 and max(top, left) < _SIDE - _SHIFTS
        for row in range(_SHIFTS):  # Lanes are two rows long, so the next row overwrites half.
            sums = lanes.repeat(np.uint8(0))
            for spot in range(count):
                sums += lanes.load(grid, corners[spot] + row * _SIDE)
            lanes.store(scores, row * _SHIFTS, sums)
        for row in range(1, _SHIFTS - 1):
            for at in range(row * _SHIFTS + 1, (row + 1) * _SHIFTS - 1):
                if scores[np.uint64(at)] > best_score:
                    best_score = scores[at]
                    best = turn, _peak(scores, at, _SHIFTS), _peak(scores, at, 1)
    return best


@inline
def _peak(scores: Bytes, at: int, stride: int) -> float:
    """The shift in metres, finer than a cell, at the tip of a peak with straight sides."""
    before, top, after = float(scores[at - stride]), float(scores[at]), float(scores[at + stride])
    fraction = (after - before) / (2 * max(top - min(before, after), 1.0))
    return _CELL * (at // stride % _SHIFTS - _SHIFTS // 2 + fraction)
