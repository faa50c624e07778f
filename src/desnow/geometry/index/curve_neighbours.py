"""Neighbours without a search: the nearest among the points that are stored around one.

Points in the order of the Morton curve mostly lie beside their neighbours in memory. Where the
curve jumps, some are missed, so a point may seem more alone than it is, but never less.
"""

from typing import Any

import numpy as np

from desnow.cloud import Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.compute.lanes import Lanes
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.points import Indices

WINDOW = 64
"""Points around one, itself included, that are looked at. There must be so many in all."""

_WIDTH = lanes.SINGLES
_BESIDE = 4  # Points on each side. For most points of a surface, these are enough.


@inline
def _squared_distances(places: Singles, first: int, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    row = places.shape[1]
    u, v = lanes.load(places, first) - x, lanes.load(places, first + row) - y
    w = lanes.load(places, first + 2 * row) - z
    return lanes.multiply_add(u, u, lanes.multiply_add(v, v, w * w))


@inline
def _window_start(places: Singles, point: int) -> int:
    return min(max(point - WINDOW // 2, 0), int(places.shape[1]) - WINDOW)


@kernel
def lone_points(places: Singles, radii: Singles, min_neighbours: int) -> PointIndices:
    """Of (3, points) places, those that seem to have too few others within their radius.

    A point whose radius is infinite is never one of them.
    """
    size, counts = len(radii), np.zeros(len(radii), np.float32)
    for first in range(_BESIDE, size - _BESIDE - _WIDTH + 1, _WIDTH):
        x, y = lanes.load(places, first), lanes.load(places, first + size)
        z, radius = lanes.load(places, first + 2 * size), lanes.load(radii, first)
        near = lanes.repeat(np.float32(0))
        for step in range(1, _BESIDE + 1):
            near += lanes.less(_squared_distances(places, first - step, x, y, z), radius * radius)
            near += lanes.less(_squared_distances(places, first + step, x, y, z), radius * radius)
        lanes.store(counts, first, near)
    points, left, lone = np.empty(size + 1, np.intp), 0, 0
    for point in range(size):
        points[np.uint64(left)] = point
        left += counts[point] < min_neighbours
    for index in range(left):
        own, count = np.uint64(points[index]), 0
        x, y, z, limit = places[0, own], places[1, own], places[2, own], radii[own] * radii[own]
        start = _window_start(places, points[index])
        for block in range(WINDOW // _WIDTH):
            squared = _squared_distances(places, start + block * _WIDTH, x, y, z)
            count += lanes.count_less(squared, limit)
        points[np.uint64(lone)] = own
        lone += count <= min_neighbours
    return points[:lone].copy()


@inline
def _keys(places: Singles, start: int, block: int, point: int) -> Lanes:
    """Squared distances that carry their place in the window. None is subnormal."""
    x, y, z = places[0, np.uint64(point)], places[1, np.uint64(point)], places[2, np.uint64(point)]
    squared = _squared_distances(places, start + block * _WIDTH, x, y, z)
    return lanes.numbered(squared + 1e-20, WINDOW - 1, block * _WIDTH)


@kernel
def nearest_on_curve(places: Singles, points: PointIndices, k: int) -> Indices:
    """(points, k): the nearest to each of some points within its window, nearest first."""
    found = np.empty((len(points), k), np.int32)
    for index, point in enumerate(points):
        start = _window_start(places, point)
        a, b = _keys(places, start, 0, point), _keys(places, start, 1, point)
        c, d = _keys(places, start, 2, point), _keys(places, start, 3, point)
        last: Any = np.float32(2e-20)  # Just over the point's own.
        for rank in range(k):
            lower = lanes.minimum(lanes.above(a, last), lanes.above(b, last))
            upper = lanes.minimum(lanes.above(c, last), lanes.above(d, last))
            last = lanes.lowest(lanes.minimum(lower, upper))
            found[index, rank] = start + (np.float32(last).view(np.int32) & WINDOW - 1)
    return found
