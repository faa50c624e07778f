"""Cylindrical grids: cells by horizontal range, azimuth and height."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Singles
from desnow.compute.jit import kernel

FEATURES = 9  # Of each point, as `Binned.features` lists them.

Integers = NDArray[np.int64]
Triple = tuple[float, float, float]


class Binned(NamedTuple):
    """Points in the order of their cells."""

    points: Integers
    features: Singles
    """For each: its offset from its cell's centre; ρ, azimuth and z; x and y; its brightness."""
    groups: Integers
    """Each one's place among `cells`."""
    heights: Integers
    """Each one's layer of the grid."""
    cells: Integers
    """The occupied cells, ascending, as flat indices into `shape`."""
    shape: tuple[int, ...]


@dataclass(frozen=True)
class CylindricalGrid:
    reach: tuple[float, float]
    heights: tuple[float, float]
    shape: tuple[int, int, int] = (480, 360, 32)

    def bin(
        self, xyz: Singles, brightness: Singles, sectors: tuple[int, int], *, pillars: bool
    ) -> Binned:
        """Sort the points of some sectors (the first, and how many) into voxels or into pillars.

        Points outside the grid fall into the cells at its border.
        """
        low = (float(self.reach[0]), -math.pi, float(self.heights[0]))
        high = (float(self.reach[1]), math.pi, float(self.heights[1]))
        azimuth = np.arctan2(xyz[:, 1], xyz[:, 0])
        words, features = _locate(xyz, azimuth, brightness, low, high, self.shape, sectors)
        words.sort()
        rings, _, layers = self.shape
        shape = (rings, sectors[1]) if pillars else (rings, sectors[1], layers)
        return Binned(*_group(words, features, layers, pillars), shape)


@kernel
def _locate(
    xyz: Singles,
    azimuth: Singles,
    brightness: Singles,
    low: Triple,
    high: Triple,
    shape: tuple[int, int, int],
    sectors: tuple[int, int],
) -> tuple[Integers, Singles]:
    """A word of voxel and point for each point in the sectors, and every point's features."""
    words, features = np.empty(len(xyz), np.int64), np.empty((len(xyz), FEATURES), np.float32)
    cell, count = np.empty(3, np.int64), 0
    for point in range(len(xyz)):
        x, y, z = float(xyz[point, 0]), float(xyz[point, 1]), float(xyz[point, 2])
        polar = (math.sqrt(x * x + y * y), float(azimuth[point]), z)
        for axis in range(3):
            size = (high[axis] - low[axis]) / shape[axis]
            cell[axis] = int(min(max((polar[axis] - low[axis]) / size, 0), shape[axis] - 1))
            features[point, axis] = polar[axis] - low[axis] - (cell[axis] + 0.5) * size
            features[point, axis + 3] = polar[axis]
        features[point, 6], features[point, 7], features[point, 8] = x, y, brightness[point]
        sector = cell[1] - sectors[0] + shape[1] * (cell[1] < sectors[0])
        words[count] = ((cell[0] * sectors[1] + sector) * shape[2] + cell[2]) << 32 | point
        count += sector < sectors[1]
    return words[:count], features


@kernel
def _group(
    words: Integers, every_feature: Singles, layers: int, pillars: bool
) -> tuple[Integers, Singles, Integers, Integers, Integers]:
    points, groups = np.empty_like(words), np.empty_like(words)
    heights, cells = np.empty_like(words), np.empty_like(words)
    features, count, last = np.empty((len(words), FEATURES), np.float32), 0, -1
    for index, word in enumerate(words):
        points[index], voxel = word & 0xFFFFFFFF, word >> 32
        source = every_feature[np.uint64(word & 0xFFFFFFFF)]
        pillar = int(np.uint32(voxel) // np.uint32(layers))
        heights[index] = voxel - pillar * layers
        cell = pillar if pillars else voxel
        count += cell != last
        cells[count - 1] = last = cell
        groups[index] = count - 1
        for feature in range(FEATURES):
            features[index, feature] = source[feature]
    return points, features, groups, heights, cells[:count]
