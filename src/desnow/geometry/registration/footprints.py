"""A rough motion between two scans, from where their upright things stand as seen from above.

Every turn and shift within reach is tried, so it needs no guess, and the rings that a sensor draws
on the ground cannot hold it back.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.levelling import level_axes
from desnow.geometry.scan import Scan

_CELL = 0.5  # Metres. Half of it is well within the reach of the refinement.
_SIDE = 256  # Cells. Few upright things show farther than 64 m.
_SHIFTS = 32  # Cells: over 7 m each way, which is 35 m/s with one scan of 10 Hz missing.
_TURN_STEP = math.radians(1)  # It moves a thing 30 m away by one cell.
_TURNS = 15  # Steps each way: a car's sharpest turn, with one scan missing.
_PATIENCE = math.radians(2.5)  # Beyond a good turn, after which no better one is expected.
_GOOD_SCORE = 1.2  # For each spot, on average. Chance gives less, even among trees.
_LEAST_HEIGHT = 0.3  # Metres, within a cell. No road is so steep.
_OWN_VEHICLE = 3.0  # Metres. What is nearer may travel with the sensor.
_SAMPLE = 16_000  # Points. They fill the cells that matter.
_MOST_SPOTS = 120  # Their scores, of at most 2 each, must fit in a byte.

Bytes = NDArray[np.uint8]


class Footprint(NamedTuple):
    """Where a scan's upright things stand."""

    origin: Origin
    axes: Doubles
    """The scan's `level_axes`, along which the cells lie."""
    grid: Bytes
    """Around the origin: 2 in a cell that holds one, 1 beside such a cell, and otherwise 0."""
    spots: Doubles
    """(spots, 2): the middles of some of those cells, counted in cells from the origin."""

    @classmethod
    def of(cls, scan: Scan, usable: Mask) -> "Footprint":
        axes = level_axes(scan.up)
        return cls(scan.origin, axes, *_upright(scan.coordinates, usable, scan.origin, axes))


def rough_motion(earlier: Footprint, later: Footprint) -> Doubles:
    """The level turn and shift that lay the later footprint best on the earlier."""
    turn, x, y = _best_overlap(earlier.grid, later.spots)
    motion = np.eye(4)
    motion[:2, :2] = (math.cos(turn), -math.sin(turn)), (math.sin(turn), math.cos(turn))
    # A mount is rigid, so the later scan's own idea of up would only add its error.
    motion[:3, :3] = earlier.axes.T @ motion[:3, :3] @ earlier.axes
    motion[:3, 3] = earlier.origin + (x, y, 0) @ earlier.axes - motion[:3, :3] @ later.origin
    return motion


@kernel
def _upright(xyz: Doubles, usable: Mask, origin: Origin, axes: Doubles) -> tuple[Bytes, Doubles]:
    first_heights, grid = np.empty((_SIDE, _SIDE), np.float32), np.zeros((_SIDE, _SIDE), np.uint8)
    seen = np.zeros((_SIDE, _SIDE), np.uint8)  # 1 once a cell has a point, and 2 if it is upright.
    cells, count = np.empty((_SAMPLE + 1, 2)), 0
    for point in range(0, len(usable), len(usable) // _SAMPLE + 1):
        u, v, w = xyz[0, point] - origin[0], xyz[1, point] - origin[1], xyz[2, point] - origin[2]
        x = (axes[0, 0] * u + axes[0, 1] * v + axes[0, 2] * w) / _CELL
        y = (axes[1, 0] * u + axes[1, 1] * v + axes[1, 2] * w) / _CELL
        is_inside = max(abs(x), abs(y)) < _SIDE // 2 - 1
        if not (usable[point] & is_inside & (x * x + y * y > (_OWN_VEHICLE / _CELL) ** 2)):
            continue
        row, column = int(x + _SIDE // 2), int(y + _SIDE // 2)
        z = axes[2, 0] * u + axes[2, 1] * v + axes[2, 2] * w
        if not seen[row, column]:
            seen[row, column], first_heights[row, column] = 1, z
        elif seen[row, column] == 1 and abs(z - first_heights[row, column]) > _LEAST_HEIGHT:
            seen[row, column] = 2
            cells[count, 0], cells[count, 1] = x, y
            count += 1
            for near_row in range(row - 1, row + 2):
                for near_column in range(column - 1, column + 2):
                    grid[near_row, near_column] = max(seen[near_row, near_column], 1)
    return grid, cells[: count : count // _MOST_SPOTS + 1].copy()


@kernel
def _best_overlap(grid: Bytes, spots: Doubles) -> tuple[float, float, float]:
    best, best_score = (0.0, 0.0, 0.0), 0
    scores = np.empty((_SHIFTS, _SHIFTS), np.uint8)
    for step in range(1, 2 * _TURNS + 2):
        turn = _TURN_STEP * (step // 2) * (1 if step % 2 else -1)  # A tie goes to the least turn.
        if abs(turn) > abs(best[0]) + _PATIENCE and best_score > _GOOD_SCORE * len(spots):
            break
        cosine, sine = math.cos(turn), math.sin(turn)
        scores[:] = 0
        for spot in range(len(spots)):
            x, y = spots[spot, 0], spots[spot, 1]
            top = math.floor(cosine * x - sine * y) + (_SIDE - _SHIFTS) // 2
            left = math.floor(sine * x + cosine * y) + (_SIDE - _SHIFTS) // 2
            if min(top, left) >= 0 and max(top, left) <= _SIDE - _SHIFTS:
                for row in range(_SHIFTS):
                    sums, cells = scores[row], grid[np.uint64(top + row)]
                    for column in range(_SHIFTS):
                        sums[column] += cells[np.uint64(left + column)]
        for row in range(1, _SHIFTS - 1):
            for column in range(1, _SHIFTS - 1):
                if scores[row, column] > best_score:
                    best_score = scores[row, column]
                    best = turn, _peak(scores[:, column], row), _peak(scores[row], column)
    return best


@inline
def _peak(scores: Bytes, index: int) -> float:
    """The shift in metres, finer than a cell, at the tip of a peak with straight sides."""
    before, top, after = float(scores[index - 1]), float(scores[index]), float(scores[index + 1])
    fraction = (after - before) / (2 * max(top - min(before, after), 1.0))
    return _CELL * (index - _SHIFTS // 2 + fraction)
