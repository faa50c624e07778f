"""Neighbours by direction: the echoes on the rays beside a point's own, at whatever range."""

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import kernel
from desnow.geometry.index.neighbours import PointIndices, nearest
from desnow.geometry.index.tree import Indices, build_tree

Sensors = NDArray[np.uint8]
"""For each point or row, the index of its sensor."""

SAME_RAY = 3e-4
"""Radians; a fifth of the finest spacing between real rays."""


class Rays:
    """An index of a scan's points by their direction, each from its own sensor."""

    def __init__(
        self, coordinates: Doubles, ranges: Doubles, origins: Doubles, sensors: Sensors
    ) -> None:
        self._sensors = sensors
        self._directions = _directions(coordinates, ranges, origins, sensors)
        if len(origins) == 1:
            self._trees = [build_tree(self._directions.T)]
            self._ray_of_point = self._trees[0].point_of_row
            self._points_of_rays = [_invert(self._ray_of_point)]
            return
        self._trees, self._points_of_rays = [], []
        self._ray_of_point = np.empty(len(ranges), np.int32)
        for sensor in range(len(origins)):
            own = np.flatnonzero(sensors == sensor)
            self._trees.append(build_tree(self._directions.take(own, axis=1).T))
            self._ray_of_point[own] = rays = self._trees[-1].point_of_row
            self._points_of_rays.append(own.astype(np.int32).take(_invert(rays), mode="clip"))

    def order(self, points: PointIndices) -> PointIndices:
        """The order of some points in which `nearest` is fastest."""
        rays = self._ray_of_point[points]
        if len(self._trees) == 1:
            return np.argsort(rays)
        return np.argsort(self._sensors[points].astype(np.int64) << 32 | rays)

    def nearest(self, points: PointIndices, k: int) -> Indices:
        """(points, k): the same sensor's points that are nearest in direction, nearest first.

        Another echo of a point's own ray counts, unless it is only millimetres away. If its sensor
        has too few, each is the point.
        """
        if len(self._trees) == 1:
            return self._nearest_of(0, points, k)
        found, sensors = np.empty((len(points), k), np.int32), self._sensors[points]
        for sensor in range(len(self._trees)):
            own = np.flatnonzero(sensors == sensor)
            found[own] = self._nearest_of(sensor, points[own], k)
        return found

    def _nearest_of(self, sensor: int, points: PointIndices, k: int) -> Indices:
        if len(self._trees[sensor]) <= k:
            return np.repeat(points.astype(np.int32), k).reshape(-1, k)
        rays = self._ray_of_point[points].astype(np.intp)
        return self._points_of_rays[sensor].take(nearest(self._trees[sensor], rays, k))

    def other_echoes(self) -> PointIndices:
        """For each point, another echo of its ray, or else the point itself."""
        points, directions = np.arange(len(self._sensors)), self._directions.T.astype(np.float64)
        others = self.nearest(points, 1)[:, 0]
        sines = np.linalg.norm(np.cross(directions, directions[others]), axis=1)
        return np.where(sines < SAME_RAY, others, points)


@kernel
def _directions(
    coordinates: Doubles, ranges: Doubles, origins: Doubles, sensors: Sensors
) -> Singles:
    """Unit vectors, a hair longer for a farther echo so that those of one ray stay distinct."""
    directions = np.empty((3, len(ranges)), np.float32)
    x, y, z = origins[0, 0], origins[0, 1], origins[0, 2]
    for point in range(len(ranges)):
        reach = ranges[point]
        scale = (10.0 + 1.0002 * reach) / max((10.0 + reach) * reach, 1e-200)
        if len(origins) > 1:
            sensor = sensors[point]
            x, y, z = origins[sensor, 0], origins[sensor, 1], origins[sensor, 2]
        directions[0, point] = (coordinates[0, point] - x) * scale
        directions[1, point] = (coordinates[1, point] - y) * scale
        directions[2, point] = (coordinates[2, point] - z) * scale
    return directions


@kernel
def _invert(ray_of_point: Indices) -> Indices:
    point_of_ray = np.empty(len(ray_of_point), np.int32)
    for point in range(len(ray_of_point)):
        point_of_ray[np.uint64(ray_of_point[point])] = point
    return point_of_ray
