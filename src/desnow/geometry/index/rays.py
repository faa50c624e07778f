"""Neighbours by direction: the echoes on the rays beside a point's own, at whatever range."""

import math

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import kernel
from desnow.compute.sampling import quantile
from desnow.geometry.index.direction_grid import Sensors as Sensors
from desnow.geometry.index.direction_grid import densities, direction_grid, nearest_members
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.points import Indices

SAME_RAY = 3e-4
"""Radians; a fifth of the finest spacing between real rays."""

_DENSITY_SAMPLE = 100  # Points.


class Rays:
    """An index of a scan's points by their direction, each from its own sensor."""

    def __init__(
        self, coordinates: Doubles, ranges: Doubles, origins: Doubles, sensors: Sensors
    ) -> None:
        self._sensors = sensors
        self._directions = _directions(coordinates, ranges, origins, sensors)
        self._grid = direction_grid(self._directions, sensors, len(origins))

    def nearest(self, points: PointIndices, k: int) -> Indices:
        """(points, k): the same sensor's points that are nearest in direction, nearest first.

        Another echo of a point's own ray counts, unless it is only millimetres away. If its sensor
        has too few, each is the point.
        """
        found = nearest_members(self._grid, points, self._sensors[points], k)
        if (short := found[:, -1] < 0).any():
            found[short] = points[short, None]
        return found

    def density(self) -> float:
        """Rays in a square degree, around the median point."""
        some = densities(self._grid, self._sensors, len(self._sensors) // _DENSITY_SAMPLE + 1)
        return quantile(some, 0.5) * math.radians(1) ** 2 if len(some) else 0.0

    def other_echoes(self, points: PointIndices | None = None) -> PointIndices:
        """For each point, or each of some, another echo of its ray, or else the point itself."""
        points = np.arange(len(self._sensors)) if points is None else points.copy()
        others = nearest_members(self._grid, points, self._sensors, 1, 2 * SAME_RAY)[:, 0]
        near, directions = np.flatnonzero(others >= 0), self._directions.T
        products = np.cross(directions[points[near]].astype(np.float64), directions[others[near]])
        paired = near[np.linalg.norm(products, axis=1) < SAME_RAY]
        points[paired] = others[paired]
        return points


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
