"""The one tree search: the nearest points to a packet of queries, a query in each SIMD lane.

Queries that are close in the tree's order need nearly the same nodes, so they walk the tree
together. Each lane keeps its best distances sorted by min and max alone, with no branch.

Distances here are *reduced*: squared for L2, as they are for L1. All arithmetic is float64.
"""

from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles
from desnow.compute import lanes
from desnow.compute.jit import inline
from desnow.compute.lanes import Lanes
from desnow.geometry.index.tree import Indices, Nodes

WIDTH = lanes.DOUBLES
INDEX_MASK = (1 << 26) - 1
"""The mantissa bits of a distance that can carry its point's index instead."""

Triple = tuple[Lanes, Lanes, Lanes]


class Packet(NamedTuple):
    """A search's working memory, reused from packet to packet."""

    points: Indices
    """(WIDTH,): the tree's points that are the queries."""
    queries: Doubles
    """(3, WIDTH)."""
    best: Doubles
    """(k + 1, WIDTH): ascending reduced distances, the first being the query's own, 0."""
    stack: Indices


def new_packet(nodes: Nodes, k: int) -> Packet:
    points, stack = np.empty(WIDTH, np.int32), np.empty(nodes.depth + 1, np.int32)
    return Packet(points, np.empty((3, WIDTH)), np.empty((k + 1, WIDTH)), stack)


@inline
def aim(packet: Packet, lane: int, nodes: Nodes, point: int, limit: float) -> None:
    """Set a lane to search around one of the tree's points, at reduced distances under `limit`."""
    for axis in range(3):
        packet.queries[axis, lane] = nodes.coordinates[axis, np.uint64(point)]
    packet.points[lane] = point
    packet.best[0, lane] = limit


@inline
def reduced(x: Lanes, y: Lanes, z: Lanes, l1: bool) -> Lanes:
    if l1:
        return lanes.absolute(x) + lanes.absolute(y) + lanes.absolute(z)
    return x * x + y * y + z * z


@inline
def _to_box(at: Triple, nodes: Nodes, node: int, l1: bool) -> Lanes:
    box = nodes.boxes[np.uint64(node)]
    x = at[0] - lanes.minimum(lanes.maximum(at[0], box[0]), box[3])
    y = at[1] - lanes.minimum(lanes.maximum(at[1], box[1]), box[4])
    z = at[2] - lanes.minimum(lanes.maximum(at[2], box[2]), box[5])
    return reduced(x, y, z, l1)


@inline
def _to_point(at: Triple, nodes: Nodes, point: int, stop: int, l1: bool, indexed: bool) -> Lanes:
    xyz = nodes.coordinates
    column = np.uint64(point if point < stop else xyz.shape[1] - 1)  # Past the leaf: padding.
    distance = reduced(at[0] - xyz[0, column], at[1] - xyz[1, column], at[2] - xyz[2, column], l1)
    if indexed:  # The small term keeps 0 from becoming subnormal, which is slow on some processors.
        return lanes.with_low_bits(distance + 1e-300, INDEX_MASK, point if point < stop else 0)
    return distance


@inline
def _ordered(first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    return lanes.minimum(first, second), lanes.maximum(first, second)


@inline
def _visit_leaf(
    at: Triple, nodes: Nodes, start: int, stop: int, best: Doubles, l1: bool, indexed: bool
) -> None:
    # Four points share each load and store of the best distances.
    for point in range(start, stop, 4):
        a = _to_point(at, nodes, point, stop, l1, indexed)
        b = _to_point(at, nodes, point + 1, stop, l1, indexed)
        c = _to_point(at, nodes, point + 2, stop, l1, indexed)
        d = _to_point(at, nodes, point + 3, stop, l1, indexed)
        closest = lanes.minimum(lanes.minimum(a, b), lanes.minimum(c, d))
        if not lanes.count_less(closest, lanes.load(best, best.size - WIDTH)):
            continue
        for offset in range(0, best.size, WIDTH):
            kept, a = _ordered(lanes.load(best, offset), a)
            kept, b = _ordered(kept, b)
            kept, c = _ordered(kept, c)
            kept, d = _ordered(kept, d)
            lanes.store(best, offset, kept)


@inline
def search(packet: Packet, nodes: Nodes, l1: bool, indexed: bool, any_will_do: bool) -> None:
    """Fill `packet.best` for lanes that were all aimed. Ranks left unfilled hold the limit.

    With `indexed`, each distance carries its point under `INDEX_MASK`. With `any_will_do`, a lane
    stops as soon as it has enough points under its limit, nearest or not.
    """
    points, queries, best, stack = packet
    at = lanes.load(queries, 0), lanes.load(queries, WIDTH), lanes.load(queries, 2 * WIDTH)
    bound = limit = lanes.load(best, 0)
    for offset in range(0, best.size, WIDTH):
        lanes.store(best, offset, limit)

    # Climbing from the queries' own leaf tightens the bounds first. It also makes the tests of
    # the far branches independent of each other, where a descent would wait for each in turn.
    node = climbed = nodes.leaves[points[WIDTH // 2]]
    top, next_root = 0, 0
    while True:
        wanted = lanes.count_less(_to_box(at, nodes, node, l1), bound)
        while wanted:
            link, count = nodes.links[np.uint64(node), 0], nodes.links[np.uint64(node), 1]
            if count:
                _visit_leaf(at, nodes, link, link + count, best, l1, indexed)
                bound = lanes.load(best, best.size - WIDTH)
                if any_will_do:
                    bound = bound - lanes.less(bound, limit) * bound
                    if not lanes.count_less(lanes.repeat(0.0), bound):
                        return
                break
            left, right = _to_box(at, nodes, link, l1), _to_box(at, nodes, link + 1, l1)
            for_left = lanes.count_less(left, lanes.minimum(right, bound))
            for_right = lanes.count_less(right, lanes.minimum(left, bound))
            wanted = lanes.count_less(lanes.minimum(left, right), bound)
            right_first = for_right > for_left
            node = link + right_first
            stack[np.uint64(top)] = link + 1 - right_first
            top += lanes.count_less(left if right_first else right, bound) > 0

        parent = nodes.parents[np.uint64(climbed)]
        if top:
            top -= 1
            node = stack[np.uint64(top)]
        elif parent >= 0:
            node = 2 * nodes.links[np.uint64(parent), 0] + 1 - climbed  # The other child.
            climbed = parent
        else:
            next_root += next_root < len(nodes.roots) and nodes.roots[next_root] == climbed
            if next_root == len(nodes.roots):
                return
            node = nodes.roots[next_root]
            next_root += 1
