"""Neighbours by direction: the echoes on the rays beside a point's own, at whatever range."""

import numpy as np

from desnow.cloud import Doubles, Origin, Singles
from desnow.compute.jit import kernel
from desnow.geometry.neighbours import PointIndices, nearest
from desnow.geometry.tree import Indices, Tree, build_tree

SAME_RAY = 3e-4
"""Radians; a fifth of the finest spacing between real rays."""


class Rays:
    """An index of a scan's points by their direction from the sensor."""

    def __init__(self, tree: Tree, ranges: Doubles, origin: Origin) -> None:
        directions = _directions(tree.nodes.coordinates, ranges, origin)
        self._tree = build_tree(directions.T)
        self._point_of_ray = _invert(self._tree.point_of_row)

    def order(self, points: PointIndices) -> PointIndices:
        """The order of some points in which `nearest` is fastest."""
        return np.argsort(self._tree.point_of_row[points])

    def nearest(self, points: PointIndices, k: int) -> Indices:
        """(points, k): the points that are nearest in direction, nearest first.

        Another echo of a point's own ray counts. In too small a scan, each is the point itself.
        """
        if len(self._tree) <= k:
            return np.repeat(points.astype(np.int32), k).reshape(-1, k)
        rays = self._tree.point_of_row[points].astype(np.intp)
        return self._point_of_ray.take(nearest(self._tree, rays, k))

    def other_echoes(self) -> PointIndices:
        """For each point, another echo of its ray, or else the point itself."""
        points, directions = np.arange(len(self._tree.point_of_row)), self._tree.xyz
        others = self.nearest(points, 1)[:, 0]
        own, other = (directions[self._tree.point_of_row[each]] for each in (points, others))
        return np.where(np.linalg.norm(np.cross(own, other), axis=1) < SAME_RAY, others, points)


@kernel
def _directions(coordinates: Doubles, ranges: Doubles, origin: Origin) -> Singles:
    """Unit vectors, a hair longer for a farther echo so that those of one ray stay distinct."""
    directions = np.empty((3, len(ranges)), np.float32)
    for point in range(len(ranges)):
        reach = ranges[point]
        scale = (10.0 + 1.0002 * reach) / max((10.0 + reach) * reach, 1e-200)
        for axis in range(3):
            directions[axis, point] = (coordinates[axis, point] - origin[axis]) * scale
    return directions


@kernel
def _invert(ray_of_point: Indices) -> Indices:
    point_of_ray = np.empty(len(ray_of_point), np.int32)
    for point in range(len(ray_of_point)):
        point_of_ray[np.uint64(ray_of_point[point])] = point
    return point_of_ray
