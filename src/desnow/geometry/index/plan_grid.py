"""Some of a scan's points in a grid seen from above, for soft counts around any place.

A count needs no nearest neighbours: the cells around a place are a few runs in memory.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel

_WIDTH = lanes.SINGLES
_CELL = 0.4  # Metres.
_SIDE = 128  # Cells. What lies farther out falls into the border's.
_MOST_BLOCKS = 96  # Of points, read for one place. Where there are more, an even sample stands in.
_FARTHEST = 1e4  # Metres. Places are cut to this, so that float32 products cannot overflow.
_TERMS = 5  # Of a block: four terms of a quadric, and the points' weights.


class Ellipsoid(NamedTuple):
    """Half axes in metres, as a sensor sees it. A point counts 1 at its centre and 0 at its rim."""

    wide: float
    deep: float
    tall: float
    above: float = 0.0
    """How far its centre is above the place."""


class Ellipsoids(NamedTuple):
    factors: Singles
    """For each, those of 1, side², depth², height² and height."""
    reach: float
    """Of them all, seen from above."""

    @classmethod
    def of(cls, ellipsoids: Iterable[Ellipsoid]) -> "Ellipsoids":
        factors, reach = [], 0.0
        for wide, deep, tall, above in ellipsoids:
            up = -(tall**-2)
            factors.append((1 + up * above**2, -(wide**-2), -(deep**-2), up, -2 * up * above))
            reach = max(reach, wide, deep)
        return cls(np.array(factors, np.float32), reach)


class PlanGrid(NamedTuple):
    starts: NDArray[np.int32]
    """Where each cell's points begin."""
    table: Singles
    """(4, points and some padding): x, y, z and weight."""

    @classmethod
    def of(cls, places: Singles, weights: Singles | None = None) -> "PlanGrid":
        """For (3, points) places with z up, and mostly within 25 m of (0, 0)."""
        weights = np.ones(places.shape[1], np.float32) if weights is None else weights
        grid = cls(np.zeros(_SIDE**2 + 2, np.int32), np.zeros((4, len(weights) + _WIDTH), "f4"))
        _sort(places, weights, grid)
        return grid

    def counts(self, places: Singles, views: Singles, ellipsoids: Ellipsoids) -> Singles:
        """(ellipsoids, places): the weighted points in each, about each place.

        `views` are the ways from each place's sensor to it, which say how the ellipsoids lie.
        """
        counts = np.empty((len(ellipsoids.factors), places.shape[1]), np.float32)
        _count(self, places, views, ellipsoids.factors, ellipsoids.reach, counts)
        return counts

    def centres(self, places: Singles, reach: float) -> Singles:
        """(3, places): each moved over or under the weighted mean of the points within reach."""
        return _centres(self, places, reach, places.copy())


@kernel
def places_in(coordinates: Doubles, count: int, frame: Doubles) -> Singles:
    """The first of some (3, N) points in a grid's frame, which a 4×4 matrix takes them into."""
    places = np.empty((3, count), np.float32)
    for axis in range(3):
        a, b, c, shift = frame[axis]
        for point in range(count):
            turned = (
                a * coordinates[0, point] + b * coordinates[1, point] + c * coordinates[2, point]
            )
            turned = turned + shift if turned + shift > -_FARTHEST else -_FARTHEST
            places[axis, point] = turned if turned < _FARTHEST else _FARTHEST
    return places


@inline
def _cell(value: float) -> int:
    return int(min(max(value * (1 / _CELL) + _SIDE // 2, 0.0), _SIDE - 1.0))


@kernel
def _sort(places: Singles, weights: Singles, grid: PlanGrid) -> None:
    starts, table = grid
    cells = np.empty(len(weights), np.uint32)
    for point in range(len(cells)):
        cells[point] = _cell(places[0, point]) * _SIDE + _cell(places[1, point])
        starts[cells[point] + 2] += 1
    total = 0
    for cell in range(len(starts)):
        total += starts[cell]
        starts[cell] = total
    for point in range(len(cells)):
        at = np.uint64(starts[cells[point] + 1])
        starts[cells[point] + 1] += 1
        for axis in range(3):
            table[axis, at] = places[axis, point]
        table[3, at] = weights[point]


@inline
def _blocks(
    grid: PlanGrid, x: float, y: float, reach: float, blocks: NDArray[np.int32]
) -> tuple[int, int]:
    """List the start and length of each block of points to read. Gives their count and weight."""
    rows, low, high = (
        range(_cell(x - reach), _cell(x + reach) + 1),
        _cell(y - reach),
        _cell(y + reach) + 1,
    )
    points = 0
    for row in rows:
        points += grid.starts[row * _SIDE + high] - grid.starts[row * _SIDE + low]
    step = (points // _WIDTH + len(rows)) // _MOST_BLOCKS + 1
    count = skip = 0
    for row in rows:
        start, stop = grid.starts[row * _SIDE + low] + skip, grid.starts[row * _SIDE + high]
        while start < stop:
            blocks[count, 0], blocks[count, 1] = start, stop - start
            start, count = start + step * _WIDTH, count + 1
        skip = (start - stop) // _WIDTH * _WIDTH
    return count, step


@inline
def _offsets(
    table: Singles, block: NDArray[np.int32], numbers: Singles, x: float, y: float, z: float
) -> tuple[lanes.Lanes, ...]:
    """A block's ways from a place, and its weights, which are 0 past its end."""
    start, size = block[0], table.shape[1]
    weights = lanes.load(table, 3 * size + start) * lanes.less(lanes.load(numbers, 0), block[1])
    u, v = lanes.load(table, start) - x, lanes.load(table, size + start) - y
    return u, v, lanes.load(table, 2 * size + start) - z, weights


@kernel
def _count(
    grid: PlanGrid, places: Singles, views: Singles, factors: Singles, reach: float, counts: Singles
) -> None:
    numbers, blocks = np.empty(_WIDTH, np.float32), np.empty((_MOST_BLOCKS + 1, 2), np.int32)
    terms = np.empty((_MOST_BLOCKS + 1) * _TERMS * _WIDTH, np.float32)
    for lane in range(_WIDTH):
        numbers[lane] = lane
    for index in range(places.shape[1]):
        x, y, z = places[0, index], places[1, index], places[2, index]
        size = math.sqrt(views[0, index] ** 2 + views[1, index] ** 2)
        c, s = (views[0, index] / size, views[1, index] / size) if size > 1e-6 else (size + 1, size)
        listed, step = _blocks(grid, x, y, reach, blocks)
        count = 0
        for block in range(listed):
            u, v, height, weights = _offsets(grid.table, blocks[block], numbers, x, y, z)
            if not lanes.count_less(u * u + v * v, reach * reach):  # The cells' corners.
                continue
            side, depth = v * c - u * s, u * c + v * s
            parts = side * side, depth * depth, height * height, height, weights
            for term in range(_TERMS):
                lanes.store(terms, (count * _TERMS + term) * _WIDTH, parts[term])
            count += 1
        for row in range(len(factors)):
            total = lanes.repeat(np.float32(0))
            for block in range(count):
                at, inside = block * _TERMS * _WIDTH, lanes.repeat(factors[row, 0])
                for term in range(_TERMS - 1):
                    value = lanes.load(terms, at + term * _WIDTH)
                    inside = lanes.multiply_add(value, factors[row, term + 1], inside)
                weights = lanes.load(terms, at + (_TERMS - 1) * _WIDTH)
                total = lanes.multiply_add(lanes.maximum(inside, 0.0), weights, total)
            counts[row, index] = step * lanes.total(total)


@kernel
def _centres(grid: PlanGrid, places: Singles, reach: float, centres: Singles) -> Singles:
    numbers, blocks = np.empty(_WIDTH, np.float32), np.empty((_MOST_BLOCKS + 1, 2), np.int32)
    for lane in range(_WIDTH):
        numbers[lane] = lane
    for index in range(places.shape[1]):
        x, y, z = places[0, index], places[1, index], places[2, index]
        total = along_x = along_y = lanes.repeat(np.float32(0))
        for block in range(_blocks(grid, x, y, reach, blocks)[0]):
            u, v, w, weights = _offsets(grid.table, blocks[block], numbers, x, y, z)
            weights = weights * lanes.less(u * u + v * v + w * w, reach * reach)
            total, along_x, along_y = total + weights, along_x + u * weights, along_y + v * weights
        weight = lanes.total(total) + 1e-6
        centres[0, index] += lanes.total(along_x) / weight
        centres[1, index] += lanes.total(along_y) / weight
    return centres
