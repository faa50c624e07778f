"""Exact neighbour queries among a tree's own points. A point is never its own neighbour."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask
from desnow.compute import lanes
from desnow.compute.jit import Strided, inline, kernel
from desnow.compute.threads import share
from desnow.geometry.index.packets import (
    INDEX_MASK,
    WIDTH,
    Packet,
    aim,
    new_packet,
    reduced,
    search,
)
from desnow.geometry.index.tree import Indices, Nodes, Tree

PointIndices = NDArray[np.intp]
"""Indices of a tree's points."""
Distance = Literal["l1", "l2"]

_GRAIN = 3_000  # Queries worth a thread's waking.
_WINDOW = 16  # Points stored around one, among which its neighbours are looked for first.
_WIDE_WINDOW = 64  # The same for a second look, which is still far quicker than a search.


def mean_distances(tree: Tree, k: int, distance: Distance) -> Doubles:
    """Each point's mean distance to its `k` nearest. The tree must hold more than `k` points."""
    means, l1 = np.empty(len(tree)), distance == "l1"

    def examine(start: int, stop: int) -> None:
        _mean_distances(tree.nodes, new_packet(tree.nodes, k), start, stop, l1, means)

    share(examine, len(tree), tree.threads, _GRAIN)
    return means


def nearest(tree: Tree, points: PointIndices, k: int) -> Indices:
    """(points, k): the nearest to each of some points in L2, nearest first, on one thread.

    The tree must hold more than `k` points. Distances that agree to eight digits count as equal.
    The search is fastest where `points` ascend.
    """
    found, packet = np.empty((len(points), k), np.int32), new_packet(tree.nodes, k)
    _nearest(tree.nodes, packet, points, found)
    return found


def isolated_with_nearest(
    tree: Tree, points: PointIndices, radii: Doubles, min_neighbours: int, k: int
) -> tuple[PointIndices, Indices]:
    """`are_isolated` in L2 among some points, and `nearest` for those that are, in one search."""
    points = _doubtful(tree.nodes, points, radii, min_neighbours, False)
    found = nearest(tree, points, k)
    count = _keep_isolated(tree.nodes.coordinates, points, found, radii, min_neighbours)
    return points[:count], found[:count]


def are_isolated(
    tree: Tree, among: Mask, radius: float | Doubles, min_neighbours: int, distance: Distance
) -> Mask:
    """Which of the points `among` have fewer than `min_neighbours` within the radius, inclusive.

    `radius` is one for all, or one for each of the tree's points.
    """
    radii = np.broadcast_to(np.asarray(radius, np.float64), len(tree))
    points, l1 = np.flatnonzero(among), distance == "l1"
    isolated = np.zeros(len(tree), np.bool_)

    def examine(start: int, stop: int) -> None:
        doubtful = _doubtful(tree.nodes, points[start:stop], radii, min_neighbours, l1)
        packet = new_packet(tree.nodes, min_neighbours)
        _are_isolated(tree.nodes, packet, doubtful, radii, l1, isolated)

    share(examine, len(points), tree.threads, _GRAIN)
    return isolated


@kernel
def _mean_distances(
    nodes: Nodes, packet: Packet, start: int, stop: int, l1: bool, means: Doubles
) -> None:
    k = len(packet.best) - 1
    for first in range(start, stop, WIDTH):
        for lane in range(WIDTH):
            aim(packet, lane, nodes, min(first + lane, stop - 1), np.inf)
        search(packet, nodes, l1, False, False)
        total = lanes.repeat(0.0)
        for rank in range(1, k + 1):
            found = lanes.load(packet.best, rank * WIDTH)
            total = total + (found if l1 else lanes.sqrt(found))
        lanes.store(packet.best, 0, total / k)
        for lane in range(min(WIDTH, stop - first)):
            means[first + lane] = packet.best[0, lane]


@kernel
def _nearest(nodes: Nodes, packet: Packet, points: PointIndices, found: Indices) -> None:
    for first in range(0, len(points), WIDTH):
        for lane in range(WIDTH):
            aim(packet, lane, nodes, points[min(first + lane, len(points) - 1)], np.inf)
        search(packet, nodes, False, True, False)
        for lane in range(min(WIDTH, len(points) - first)):
            for rank in range(found.shape[1]):
                word = np.float64(packet.best[rank + 1, lane]).view(np.int64)
                found[first + lane, rank] = word & INDEX_MASK


@inline
def _count_beside(nodes: Nodes, point: int, window: int, limit: float, l1: bool) -> int:
    """How many of the points stored around one, itself included, are within `limit` of it."""
    xyz = nodes.coordinates
    row = xyz.shape[1]
    count = 0
    column, start = np.uint64(point), min(max(point - window // 2, 0), row - window)
    for step in range(window // WIDTH):
        first = start + step * WIDTH
        x = lanes.load(xyz, first) - xyz[0, column]
        y = lanes.load(xyz, first + row) - xyz[1, column]
        z = lanes.load(xyz, first + 2 * row) - xyz[2, column]
        count += lanes.count_less(reduced(x, y, z, l1), limit)
    return count


@inline
def _exclusive_limit(radius: float, l1: bool) -> float:
    """The least reduced distance that lies outside the radius."""
    inclusive = np.float64(min(radius if l1 else radius * radius, 1e300))
    return np.int64(inclusive.view(np.int64) + 1).view(np.float64)


@kernel
def _doubtful(
    nodes: Nodes, points: PointIndices, radii: Strided, min_neighbours: int, l1: bool
) -> PointIndices:
    """The points that may be isolated. Most lie on a surface, beside their neighbours in memory."""
    doubtful, count = np.empty(len(points), np.intp), 0
    for point in points:
        limit = _exclusive_limit(radii[np.uint64(point)], l1)
        doubtful[np.uint64(count)] = point
        count += _count_beside(nodes, point, _WINDOW, limit, l1) <= min_neighbours
    if nodes.coordinates.shape[1] < _WIDE_WINDOW:
        return doubtful[:count]
    left, count = count, 0
    for index in range(left):
        point = doubtful[index]
        limit = _exclusive_limit(radii[np.uint64(point)], l1)
        doubtful[np.uint64(count)] = point
        count += _count_beside(nodes, point, _WIDE_WINDOW, limit, l1) <= min_neighbours
    return doubtful[:count]


@kernel
def _keep_isolated(
    xyz: Doubles, points: PointIndices, found: Indices, radii: Doubles, min_neighbours: int
) -> int:
    """Move the isolated points and their nearest to the front, and give their number."""
    count = 0
    for index, point in enumerate(points):
        other, squared = found[index, min_neighbours - 1], 0.0
        for axis in range(3):
            squared += (xyz[axis, point] - xyz[axis, other]) ** 2
        points[count] = point
        for rank in range(found.shape[1]):
            found[count, rank] = found[index, rank]
        count += squared > radii[point] ** 2
    return count


@kernel
def _are_isolated(
    nodes: Nodes, packet: Packet, doubtful: PointIndices, radii: Strided, l1: bool, isolated: Mask
) -> None:
    count = len(doubtful)
    for first in range(0, count, WIDTH):
        for lane in range(WIDTH):
            point = doubtful[min(first + lane, count - 1)]
            aim(packet, lane, nodes, point, _exclusive_limit(radii[point], l1))
        search(packet, nodes, l1, False, True)
        for lane in range(min(WIDTH, count - first)):
            point = doubtful[first + lane]
            isolated[point] = packet.best[-1, lane] == _exclusive_limit(radii[point], l1)
