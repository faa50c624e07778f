"""Cylindrical grids: cells by horizontal range, azimuth and height."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Singles, as_origin
from desnow.compute.jit import inline, kernel

FEATURES = 9  # Of each point, as `Binned.features` lists them.
_OUTSIDE = np.iinfo(np.int64).max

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
        rings, _, layers = self.shape
        low = np.array([self.reach[0], -math.pi, self.heights[0]], np.float64)
        sizes = (np.array([self.reach[1], math.pi, self.heights[1]]) - low) / self.shape
        bits = sectors[1].bit_length(), layers.bit_length()
        grid = _Grid(as_origin(low), as_origin(sizes), self.shape, *sectors, *bits)
        axes = np.require(xyz.T, np.float32, ["C", "W"])
        azimuth, words = np.arctan2(axes[1], axes[0]), np.empty(len(xyz), np.int64)
        _locate(grid, axes, azimuth, words)
        words.sort()
        words = words[: words.searchsorted(_OUTSIDE)]
        features = np.empty((FEATURES, len(words)), np.float32)
        _describe(grid, axes, azimuth, brightness, words, features)
        groups, heights, cells = (np.empty_like(words) for _ in range(3))
        count = _group(grid, words, pillars, groups, heights, cells)
        shape = (rings, sectors[1]) if pillars else (rings, sectors[1], layers)
        return Binned(words, features.T, groups, heights, cells[:count], shape)


class _Grid(NamedTuple):
    low: Triple
    sizes: Triple
    shape: tuple[int, int, int]
    first_sector: int
    sectors: int
    sector_bits: int
    layer_bits: int


@inline
def _cell(grid: _Grid, axis: int, place: float) -> int:
    along = (place - grid.low[axis]) / grid.sizes[axis]
    return int(np.int32(min(max(along, 0.0), grid.shape[axis] - 1.0)))


@inline
def _voxel(grid: _Grid, word: int) -> tuple[int, int, int]:
    """The ring, the sector as counted from the first, and the layer."""
    pillar = word >> 32 >> grid.layer_bits
    layer = word >> 32 & (1 << grid.layer_bits) - 1
    return pillar >> grid.sector_bits, pillar & (1 << grid.sector_bits) - 1, layer


@kernel
def _locate(grid: _Grid, axes: Singles, azimuth: Singles, words: Integers) -> None:
    """For each point, a word of its voxel and itself, or one that sorts last."""
    for point in range(len(words)):
        x, y = axes[0, point], axes[1, point]
        sector = _cell(grid, 1, azimuth[point]) - grid.first_sector
        sector += grid.shape[1] * (sector < 0)
        pillar = _cell(grid, 0, math.sqrt(x * x + y * y)) << grid.sector_bits | sector
        word = (pillar << grid.layer_bits | _cell(grid, 2, axes[2, point])) << 32 | point
        words[point] = word if sector < grid.sectors else _OUTSIDE


@kernel
def _describe(
    grid: _Grid,
    axes: Singles,
    azimuth: Singles,
    brightness: Singles,
    words: Integers,
    features: Singles,
) -> None:
    for index in range(len(words)):
        point = np.uint64(words[index] & 0xFFFFFFFF)
        features[4, index], features[5, index] = azimuth[point], axes[2, point]
        features[6, index], features[7, index] = axes[0, point], axes[1, point]
        features[8, index] = brightness[point]
    for index in range(len(words)):  # Apart from the gathering, this loop vectorises.
        x, y = features[6, index], features[7, index]
        polar = math.sqrt(x * x + y * y), features[4, index], features[5, index]
        ring, sector, layer = _voxel(grid, words[index])
        sector += grid.first_sector
        cell = ring, sector - grid.shape[1] * (sector >= grid.shape[1]), layer
        for axis in range(3):
            centre = (np.int32(cell[axis]) + 0.5) * grid.sizes[axis]
            features[axis, index] = polar[axis] - grid.low[axis] - centre
        features[3, index] = polar[0]


@kernel
def _group(
    grid: _Grid,
    words: Integers,
    pillars: bool,
    groups: Integers,
    heights: Integers,
    cells: Integers,
) -> int:
    """Gives the number of cells, and leaves each word's point in its place."""
    count, last = 0, -1
    for index in range(len(words)):
        ring, sector, layer = _voxel(grid, words[index])
        pillar = ring * grid.sectors + sector
        cell = pillar if pillars else pillar * grid.shape[2] + layer
        count += cell != last
        cells[np.uint64(count - 1)] = last = cell
        groups[index], heights[index], words[index] = count - 1, layer, words[index] & 0xFFFFFFFF
    return count
