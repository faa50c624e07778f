"""Points that are connected, at the spacing that a sensor has at their range."""

import math

import numpy as np

from desnow.cloud import Doubles
from desnow.compute.jit import inline, kernel
from desnow.compute.threads import share
from desnow.geometry.index.neighbours import PointIndices, nearest
from desnow.geometry.index.tree import Indices, build_tree

_VOXEL = np.array([0.15, 0.15, 0.35])  # Metres. Tall, since beams lie further apart than firings.
_LINKS = 10  # Nearest voxels that each may join: enough to reach the next beam.
_LEAST_GAP = 0.4  # Metres that are bridged at any range.
_GAP_PER_METRE = 0.02  # Of range, since rays spread.
_GRAIN = 2000  # The fewest voxels that are worth a thread.


def cluster(xyz: Doubles, threads: int = 1, scale: float = 1.0) -> PointIndices:
    """A number for each of some finite points around (0, 0, 0), shared within a cluster.

    `scale` shrinks the gaps that are bridged.
    """
    voxels = build_tree(np.round(xyz / (scale * _VOXEL)))
    links = min(_LINKS, len(voxels) - 1)
    if links < 1:
        return np.zeros(len(xyz), np.intp)

    def search(start: int, stop: int) -> Indices:
        return nearest(voxels, np.arange(start, stop), links)

    near = np.concatenate(share(search, len(voxels), threads, _GRAIN))
    return _join(voxels.nodes.coordinates, near, scale)[voxels.point_of_row]


@inline
def _root(parents: PointIndices, voxel: int) -> int:
    while parents[voxel] != voxel:
        parents[voxel] = parents[parents[voxel]]
        voxel = parents[voxel]
    return voxel


@kernel
def _join(voxels: Doubles, near: Indices, scale: float) -> PointIndices:
    parents = np.arange(len(near))
    for voxel in range(len(near)):
        x, y, z = voxels[0, voxel], voxels[1, voxel], voxels[2, voxel]
        gap = max(_LEAST_GAP / _VOXEL[0], _GAP_PER_METRE * scale * math.hypot(x, y))
        for other in near[voxel]:
            a, b, c = voxels[0, other] - x, voxels[1, other] - y, voxels[2, other] - z
            if a * a + b * b + c * c <= gap * gap:
                parents[_root(parents, other)] = _root(parents, voxel)
    for voxel in range(len(near)):
        parents[voxel] = _root(parents, voxel)
    return parents
