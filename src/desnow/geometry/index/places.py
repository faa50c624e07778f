"""Searches of one cloud's tree at places that are not its own points."""

import numpy as np

from desnow.cloud import Doubles, Floats, Mask
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.tree import Indices, Nodes, Tree


def nearest_to(
    tree: Tree, places: Floats, k: int = 1, *, within: float = np.inf, among: Mask | None = None
) -> tuple[Indices, Doubles]:
    """The tree's nearest points to each of some places, nearest first, on one thread.

    The search is fastest where places that follow each other are close, and `within` is small.
    Ties go to the lower index, so the result does not depend on the threads that built the tree.

    Args:
        tree: The points to search.
        places: (places, 3), in the tree's frame.
        k: How many points to find for each place.
        within: The distance under which a point counts.
        among: Which of the tree's points count. By default, all.

    Returns:
        The points and their distances, both (places, k). Where too few count, −1 and infinity.
    """
    among = np.ones(0, np.bool_) if among is None else among
    return find_nearest(tree.nodes, among, np.array(places, np.float64, order="C"), k, within)


def transformed(places: Floats, motion: Doubles) -> Doubles:
    """(places, 3) in another frame, by a 4×4 matrix."""
    return transform(
        np.array(places, np.float64, order="C"), np.array(motion, np.float64, order="C")
    )


@kernel
def transform(places: Doubles, motion: Doubles) -> Doubles:
    """`transformed` in place, for kernels. BLAS would wake its threads, and round by position."""
    for index in range(len(places)):
        x, y, z = places[index, 0], places[index, 1], places[index, 2]
        for axis in range(3):
            turned = motion[axis, 0] * x + motion[axis, 1] * y + motion[axis, 2] * z
            places[index, axis] = turned + motion[axis, 3]
    return places


@inline
def _squared_gap(boxes: Doubles, node: int, x: float, y: float, z: float) -> float:
    box = boxes[np.uint64(node)]
    x -= min(max(x, box[0]), box[3])
    y -= min(max(y, box[1]), box[4])
    z -= min(max(z, box[2]), box[5])
    return x * x + y * y + z * z


@kernel
def find_nearest(
    nodes: Nodes, among: Mask, places: Doubles, k: int, within: float
) -> tuple[Indices, Doubles]:
    """`nearest_to`, for kernels. An empty mask stands for all the points."""
    xyz, boxes, links = nodes.coordinates, nodes.boxes, nodes.links
    found, best = np.full((len(places), k), -1, np.int32), np.full((len(places), k), np.inf)
    waiting = np.empty(len(nodes.roots) + nodes.depth + 2, np.int32)
    gaps, squares = np.empty(len(waiting)), np.empty(lanes.DOUBLES)
    for index in range(len(places)):
        x, y, z = places[index, 0], places[index, 1], places[index, 2]
        bound, top = within * within, 0
        for root in nodes.roots:
            waiting[top], gaps[top] = root, _squared_gap(boxes, root, x, y, z)
            top += 1
        while top:
            top -= 1
            if not gaps[top] < bound:
                continue
            link, count = links[np.uint64(waiting[top]), 0], links[np.uint64(waiting[top]), 1]
            if not count:  # The nearer child goes on top.
                left = _squared_gap(boxes, link, x, y, z)
                right = _squared_gap(boxes, link + 1, x, y, z)
                waiting[top], gaps[top] = link + (right >= left), max(left, right)
                waiting[top + 1], gaps[top + 1] = link + (right < left), min(left, right)
                top += 2
            for first in range(link, link + count, lanes.DOUBLES):
                along = lanes.load(xyz, first) - x
                across = lanes.load(xyz, first + xyz.shape[1]) - y
                up = lanes.load(xyz, first + 2 * xyz.shape[1]) - z
                some = along * along + across * across + up * up
                if not lanes.count_less(some, bound):
                    continue
                lanes.store(squares, 0, some)
                for lane in range(min(lanes.DOUBLES, link + count - first)):
                    candidate = squares[lane], first + lane
                    if not (candidate[0] < bound and (not len(among) or among[candidate[1]])):
                        continue
                    rank = k
                    while rank and candidate < (best[index, rank - 1], found[index, rank - 1]):
                        rank -= 1
                        if rank + 1 < k:
                            best[index, rank + 1] = best[index, rank]
                            found[index, rank + 1] = found[index, rank]
                        best[index, rank], found[index, rank] = candidate
                    bound = min(bound, best[index, k - 1] * (1 + 1e-15) + 1e-300)  # Lets ties in.
    return found, np.sqrt(best)
