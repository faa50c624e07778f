"""Cylindrical grids: cells by horizontal range, azimuth and height."""

import math
from dataclasses import dataclass

import numpy as np

from desnow.cloud import Singles
from desnow.geometry.jit import kernel
from desnow.geometry.tree import Indices

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class CylindricalGrid:
    reach: tuple[float, float]
    heights: tuple[float, float]
    shape: tuple[int, int, int] = (480, 360, 32)

    def locate(self, xyz: Singles) -> tuple[Indices, Singles]:
        """Each point's cell, and (N, 6): its offset from the cell's centre, then ρ, azimuth and z.

        Points outside the grid fall into the cells at its border.
        """
        low = (float(self.reach[0]), -math.pi, float(self.heights[0]))
        high = (float(self.reach[1]), math.pi, float(self.heights[1]))
        return _locate(xyz, np.arctan2(xyz[:, 1], xyz[:, 0]), low, high, self.shape)


@kernel
def _locate(
    xyz: Singles, azimuth: Singles, low: Triple, high: Triple, shape: tuple[int, int, int]
) -> tuple[Indices, Singles]:
    cells, places = np.empty((len(xyz), 3), np.int32), np.empty((len(xyz), 6), np.float32)
    for point in range(len(xyz)):
        x, y, z = float(xyz[point, 0]), float(xyz[point, 1]), float(xyz[point, 2])
        polar = (math.sqrt(x * x + y * y), float(azimuth[point]), z)
        for axis in range(3):
            size = (high[axis] - low[axis]) / shape[axis]
            cell = int(min(max((polar[axis] - low[axis]) / size, 0), shape[axis] - 1))
            cells[point, axis] = cell
            places[point, axis] = polar[axis] - low[axis] - (cell + 0.5) * size
            places[point, axis + 3] = polar[axis]
    return cells, places
