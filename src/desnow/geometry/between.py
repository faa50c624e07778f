"""Distances from one cloud to another."""

import numpy as np

from desnow.cloud import Doubles, Floats
from desnow.compute.jit import inline, kernel
from desnow.geometry.tree import Nodes, build_tree


def distances_to(targets: Floats, queries: Floats) -> Doubles:
    """Each query's distance from its nearest target."""
    return _distances(build_tree(targets).nodes, np.array(queries, np.float64, order="C"))


def chamfer_distance(first: Floats, second: Floats) -> float:
    """The mean distance to the other cloud, averaged over both directions."""
    return float(distances_to(first, second).mean() + distances_to(second, first).mean()) / 2


@inline
def _squared_gap(box: Doubles, query: Doubles) -> float:
    squared = 0.0
    for axis in range(3):
        squared += max(box[axis] - query[axis], query[axis] - box[axis + 3], 0.0) ** 2
    return squared


@kernel
def _distances(nodes: Nodes, queries: Doubles) -> Doubles:
    distances, xyz = np.empty(len(queries)), nodes.coordinates
    waiting = np.empty(len(nodes.roots) + nodes.depth + 2, np.int32)
    for index, query in enumerate(queries):
        best, count = np.inf, len(nodes.roots)
        waiting[:count] = nodes.roots
        while count:
            count -= 1
            if _squared_gap(nodes.boxes[waiting[count]], query) >= best:
                continue
            first, points = nodes.links[waiting[count]]
            for point in range(first, first + points):
                x, y, z = xyz[0, point], xyz[1, point], xyz[2, point]
                best = min(best, (x - query[0]) ** 2 + (y - query[1]) ** 2 + (z - query[2]) ** 2)
            if not points:  # The nearer child goes on top.
                left, right = nodes.boxes[first], nodes.boxes[first + 1]
                nearer = int(_squared_gap(right, query) < _squared_gap(left, query))
                waiting[count], waiting[count + 1] = first + 1 - nearer, first + nearer
                count += 2
        distances[index] = np.sqrt(best)
    return distances
