"""A scan as pillars: the grid's cells in which something stands, and what each holds by height."""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.tree import Indices
from desnow.objects.detector.grid import (
    CELL,
    CELLS,
    HALVINGS,
    REACH,
    cell_at,
    cells_in_ring,
    place_of,
)
from desnow.objects.segmenting import CEILING, CLEARANCE

VERSION = 1
"""Of the features, the grid and the network's layers."""

_EDGES = np.array([*np.linspace(CLEARANCE, 2.2, 11), 2.6, 3.2, CEILING])  # Metres, of the slices.
_SLICES = len(_EDGES) - 1
_SLICE_OF = _EDGES.searchsorted(np.arange(0.05, CEILING, 0.1)) - 1  # For each tenth of a metre.
_HIGHEST_FOOT = 2.6  # Metres. A cell with nothing lower holds a crown or a roof, and is no pillar.
_FARTHEST = 50.0  # Metres. The network is told of no greater range, since it has learnt none.

# A slice's features: whether it has points, how many, their mean offsets in the cell, and the
# shares of its rays that went on past it and that ended before it. Those tell a thing that ends
# from one that is hidden, or that no beam sampled.
_FILLED, _COUNT, _OUTWARD, _AROUND, _PASSED, _HIDDEN = range(6)
_WHOLE = 6 * _SLICES  # Where those of the whole pillar begin.
_GROUND, _POINTS, _X, _Y, _XY, _XX, _YY, _BOTTOM, _TOP, _LEVEL, _RANGE, _WIDTH = range(
    _WHOLE, _WHOLE + 12
)
FEATURES = _WIDTH + 1
HANDED = (*range(_AROUND, _WHOLE, 6), _Y, _XY)
"""The features whose sign a mirror changes."""

_COLUMNS, _ROWS = 720, 200  # Of the image that holds each direction's farthest echo.
_ROW_SLOPE = 0.008  # Metres of rise in a metre, from one row to the next.
_SAME_THING = 0.4  # Metres before or behind a pillar, within which an echo is of the same thing.


class Pillars(NamedTuple):
    cells: Indices
    """Ascending."""
    features: Singles
    """(pillars, FEATURES), from −2 to 2."""
    places: Doubles
    """(pillars, 2): the mean x and y of their points."""
    of_points: Indices
    """Each point's pillar, or −1 for the ground and for what is too high or too far."""

    @classmethod
    def of(cls, xyz: Doubles, heights: Singles) -> "Pillars":
        """For points around a sensor at (0, 0, 0), with their heights above the ground."""
        ranges, turns, slopes = _polar(*np.ascontiguousarray(xyz.T))
        of_points, is_pillar, farthest = _sort_in(ranges, turns, slopes, heights)
        cells, numbers = np.flatnonzero(is_pillar).astype(np.int32), np.zeros(CELLS, np.int32)
        numbers[cells] = np.arange(1, len(cells) + 1)
        features = np.zeros((len(cells), FEATURES), np.float32)
        _add_up(ranges, turns, slopes, heights, numbers, of_points, features)
        return cls(cells, features, _conclude(cells, farthest, features), of_points)


@kernel
def _polar(xs: Doubles, ys: Doubles, zs: Doubles) -> Singles:
    """Each point's horizontal range, its azimuth as a share of a turn, and its slope."""
    polar, one = np.empty((3, len(xs)), np.float32), np.float32(1)
    for point in range(len(xs)):
        x, y = np.float32(xs[point]), np.float32(ys[point])
        reach = np.sqrt(x * x + y * y) + np.float32(1e-6)
        # An arctangent that vectorises: halving the angle twice lets a short series converge.
        half = abs(y) / (reach + abs(x))
        t = half / (one + np.sqrt(one + half * half))
        s = t * t
        turn = t * (1 - s * (1 / 3 - s * (1 / 5 - s * (1 / 7 - s / 10.3)))) * (4 / math.tau)
        turn = 0.5 - turn if x < 0 else turn
        polar[0, point], polar[2, point] = reach, np.float32(zs[point]) / reach
        polar[1, point] = min(1 - turn if y < 0 else turn, 0.9999999)
    return polar


@inline
def _row(slope: float) -> int:
    return int(min(max(slope / _ROW_SLOPE + _ROWS / 2, 0), _ROWS - 1))


@kernel
def _sort_in(
    ranges: Singles, turns: Singles, slopes: Singles, heights: Singles
) -> tuple[Indices, Mask, Singles]:
    """Each point's cell, which cells are pillars, and the image of the farthest echoes."""
    cells, is_pillar = np.full(len(ranges), -1, np.int32), np.zeros(CELLS, np.bool_)
    farthest = np.zeros((_COLUMNS, _ROWS), np.float32)
    for point in range(len(ranges)):
        if not ranges[point] < np.inf:
            continue
        pixel = np.uint64(turns[point] * _COLUMNS), np.uint64(_row(slopes[point]))
        farthest[pixel] = max(farthest[pixel], ranges[point])
        if ranges[point] < REACH and heights[point] < CEILING:
            ring = int(ranges[point] * (1 / CELL))
            cell = cell_at(ring, int(turns[point] * cells_in_ring(ring, HALVINGS)), HALVINGS)
            cells[point] = cell
            if CLEARANCE < heights[point] < _HIGHEST_FOOT:
                is_pillar[cell] = True
    return cells, is_pillar, farthest


@kernel
def _add_up(
    ranges: Singles,
    turns: Singles,
    slopes: Singles,
    heights: Singles,
    numbers: Indices,
    of_points: Indices,
    sums: Singles,
) -> None:
    """It also turns each point's cell into its pillar."""
    for point in range(len(ranges)):
        pillar = numbers[of_points[point]] - 1 if of_points[point] >= 0 else -1
        height = heights[point]
        of_points[point] = pillar if height > CLEARANCE else -1
        if pillar < 0:
            continue
        own = sums[pillar]
        if height <= CLEARANCE:
            own[_GROUND] += 1
            continue
        rings = ranges[point] * (1 / CELL)
        steps = turns[point] * cells_in_ring(int(rings), HALVINGS)
        x, y = 2 * (rings - int(rings)) - 1, 2 * (steps - int(steps)) - 1
        at = 6 * max(_SLICE_OF[int(height * 10.0)], 0)
        own[at + _COUNT] += 1
        own[at + _OUTWARD] += x
        own[at + _AROUND] += y
        own[_BOTTOM] = min(own[_BOTTOM], height) if own[_POINTS] else height
        own[_TOP] = max(own[_TOP], height if height < _HIGHEST_FOOT else 0)
        own[_LEVEL] = slopes[point] * ranges[point] - height
        for feature, term in enumerate((1.0, x, y, x * y, x * x, y * y)):
            own[_POINTS + feature] += term


@inline
def _squashed(count: float) -> float:
    return 2 * count / (count + 6)


@kernel
def _conclude(cells: Indices, farthest: Singles, features: Singles) -> Doubles:
    """Turn the sums into features, and give the pillars' places."""
    places = np.empty((len(cells), 2))
    for pillar in range(len(cells)):
        own, (ring, step) = features[pillar], place_of(cells[pillar], HALVINGS)
        share, steps = 1 / own[_POINTS], cells_in_ring(ring, HALVINGS)
        x, y = own[_X] * share, own[_Y] * share
        reach, turn = CELL * (ring + (x + 1) / 2) + 1e-6, (step + (y + 1) / 2) / steps
        places[pillar, 0] = reach * math.cos(math.tau * turn)
        places[pillar, 1] = reach * math.sin(math.tau * turn)

        column, rise = farthest[min(int(turn * _COLUMNS), _COLUMNS - 1)], 1 / reach
        high = _row((own[_LEVEL] + _EDGES[0]) * rise)
        for index in range(_SLICES):
            at, count = 6 * index, own[6 * index + _COUNT]
            if count:
                own[at + _FILLED], own[at + _COUNT] = 1, _squashed(count - 1)
                own[at + _OUTWARD] /= count
                own[at + _AROUND] /= count
            low, high = high, _row((own[_LEVEL] + _EDGES[index + 1]) * rise)
            rays = passed = hidden = 0
            for row in range(low, max(high, low + 1)):
                echo = column[np.uint64(row)]
                rays += echo > 0
                passed += echo > reach + _SAME_THING
                hidden += (echo > 0) & (echo < reach - _SAME_THING)
            own[at + _PASSED], own[at + _HIDDEN] = passed / max(rays, 1), hidden / max(rays, 1)

        own[_X], own[_Y], own[_XY] = x, y, 2 * (own[_XY] * share - x * y)
        own[_XX] = 2 * math.sqrt(max(own[_XX] * share - x * x, 0))
        own[_YY] = 2 * math.sqrt(max(own[_YY] * share - y * y, 0))
        own[_GROUND], own[_POINTS] = _squashed(own[_GROUND]), _squashed(own[_POINTS] / 3)
        own[_BOTTOM], own[_TOP] = own[_BOTTOM] - 1, own[_TOP] - 1
        own[_LEVEL] = min(max(own[_LEVEL] + 1.8, -2), 2) / 2
        own[_RANGE] = 1.5 * math.log(min(max(reach, 4), _FARTHEST) / 14)
        own[_WIDTH] = min(3 * (math.tau * (ring + 0.5) / steps - 1), 2) * 0.66
    return places
