"""The lookup in space: a tree of tight boxes over distinct points."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Floats
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.compute.threads import run
from desnow.geometry.index.morton import NO_BOX, Box, grow
from desnow.geometry.index.points import Indices as Indices
from desnow.geometry.index.points import Points, distinct_points

_GRAIN = 100_000  # Points whose boxes are worth the waking of threads.


class Nodes(NamedTuple):
    """What a search walks. Each thread builds a tree of its own, so there are several roots."""

    coordinates: Doubles
    """(3, points + PADDING)."""
    leaves: Indices
    """The leaf that holds each point."""
    boxes: Doubles
    """(nodes, 6): the lowest corner, then the highest."""
    links: Indices
    """(nodes, 2): a leaf's first point and its count; or a branch's first child, and 0."""
    parents: Indices
    """−1 for a root."""
    roots: Indices
    depth: int


@dataclass(frozen=True)
class Tree(Points):
    """Distinct points, ready for the searches of `desnow.geometry.index.neighbours`."""

    nodes: Nodes
    threads: int


def build_tree(xyz: Floats, *, threads: int = 1) -> Tree:
    """Index the finite rows of an (N, 3) array, merging equal ones."""
    return tree_over(distinct_points(xyz, threads=threads), threads)


def tree_over(points: Points, threads: int = 1) -> Tree:
    """Put a box around each stretch of the curve. The points keep their order."""
    links, roots, depth = points.splits
    leaves, parents = np.empty(len(points), np.int32), np.empty(len(links), np.int32)
    boxes, ends = np.empty((len(links), 6)), [*roots.tolist(), len(links)]
    nodes = Nodes(points.coordinates, leaves, boxes, links, parents, roots, depth)
    busy = threads if len(points) > _GRAIN else 1
    run(lambda index: _enclose(nodes, ends[index], ends[index + 1]), len(roots), busy)
    return Tree(points.coordinates, points.point_of_row, points.splits, nodes, threads)


@inline
def _extent(values: Doubles, first: int, count: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    if count < lanes.DOUBLES:
        for index in range(first, first + count):
            value = values.flat[index]
            low, high = value if value < low else low, value if value > high else high
        return low, high
    lows, highs = lanes.repeat(low), lanes.repeat(high)
    for index in range(first, first + count, lanes.DOUBLES):
        some = lanes.load(values, min(index, first + count - lanes.DOUBLES))
        lows, highs = lanes.minimum(some, lows), lanes.maximum(some, highs)
    return lanes.lowest(lows), lanes.highest(highs)


@inline
def _box_of(coordinates: Doubles, first: int, count: int) -> Box:
    """The box around some columns of a (3, N) array."""
    x = _extent(coordinates, first, count)
    y = _extent(coordinates, first + coordinates.shape[1], count)
    z = _extent(coordinates, first + 2 * coordinates.shape[1], count)
    return x[0], y[0], z[0], x[1], y[1], z[1]


@kernel
def _enclose(nodes: Nodes, root: int, stop: int) -> None:
    coordinates, leaves, boxes, links, parents, _, _ = nodes
    parents[root] = -1
    for node in range(stop - 1, root - 1, -1):  # Children before parents.
        link, count = links[node, 0], links[node, 1]
        box = NO_BOX
        if count:
            for point in range(link, link + count):
                leaves[np.uint64(point)] = node
            box = _box_of(coordinates, link, count)
        else:
            for child in range(link, link + 2):
                parents[child] = node
                box = grow(box, boxes[child, 0], boxes[child, 1], boxes[child, 2])
                box = grow(box, boxes[child, 3], boxes[child, 4], boxes[child, 5])
        for side in range(6):
            boxes[node, side] = box[side]
