"""Range images: a scan's points by beam and azimuth, and the way back."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Singles
from desnow.compute.jit import kernel
from desnow.geometry.beams import unit_vectors
from desnow.geometry.index.tree import Indices

# The thesis's settings for its KNN post-processing.
_WINDOW = 11  # Pixels along each side.
_SIGMA = 1.0  # Pixels: the spread of the Gaussian that favours the window's centre.
_VOTERS = 5  # The pixels nearest in range.
_CUTOFF = 20.0  # Metres of range beyond which a pixel has no vote.

_GUESSES = 4096  # A table of so many steps spares a search for each point's row.
_BLOCK = 256  # Points whose arithmetic is done together, so that it vectorises.


@dataclass(frozen=True)
class RangeImage:
    owners: Indices
    """(height, width, layers): the point that each pixel shows, or −1. Nearer echoes come first."""
    pixels: Indices
    """Each point's pixel, as `row * width + column`, whether or not it owns it."""
    ranges: Singles
    """Each point's."""
    cells: Indices
    """Each point's flat index into `owners`, or −1 if it is hidden."""

    def spread(self, probabilities: Singles) -> None:
        """KNN post-processing: a point that owns no pixel gets its neighbours' share of votes."""
        offsets = np.arange(_WINDOW) - _WINDOW // 2
        gaussian = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * _SIGMA**2))
        hidden, weights = np.flatnonzero(self.cells < 0), 1 - gaussian / gaussian.sum()
        _vote(self.owners, self.pixels, self.ranges, hidden, weights, probabilities)


@dataclass(frozen=True)
class Projection:
    rows: tuple[float, ...]
    """The elevation of each row's centre, in degrees, from the top down."""
    width: int = 2048
    layers: int = 1
    """How many echoes a pixel can show."""

    @classmethod
    def thesis(cls) -> "Projection":
        """64 rows evenly spaced from +3° to −25°."""
        return cls(tuple((3 - 28 * (np.arange(64) + 0.5) / 64).tolist()))

    def project(self, xyz: Floats) -> RangeImage:
        """Points must be finite. Those above or below the rows fall into the outermost ones."""
        axes = np.require(xyz.T, requirements=["C", "W"])
        owners = np.full((len(self.rows), self.width, self.layers), -1, np.int32)
        pixels, cells = np.empty((2, len(xyz)), np.int32)
        ranges = np.empty(len(xyz), np.float32)
        _locate(axes, np.arctan2(axes[1], axes[0]), *self._borders, self.width, pixels, ranges)
        _fill(pixels, ranges, self.layers, owners.ravel(), cells)
        return RangeImage(owners, pixels, ranges, cells)

    @cached_property
    def _borders(self) -> tuple[Doubles, Indices]:
        """The rows' lower borders, as 1 less the sine of their elevation; and the guesses."""
        centres = np.radians(self.rows)
        depths = np.append(1 - np.sin((centres[1:] + centres[:-1]) / 2), np.inf)
        return depths, depths.searchsorted(np.arange(2 * _GUESSES + 1) / _GUESSES).astype(np.int32)

    def unproject(self, ranges: Floats) -> Doubles:
        """The points of a (height, width, layers) image of ranges, at their pixels' centres."""
        row, column, layer = np.nonzero(ranges)
        azimuth = 2 * np.pi * (0.5 - (column + 0.5) / self.width)
        directions = unit_vectors(azimuth, np.radians(self.rows)[row])
        return np.asarray(directions * ranges[row, column, layer, None], np.float64)


@kernel
def _locate(
    axes: Floats,
    azimuth: Floats,
    borders: Doubles,
    guesses: Indices,
    width: int,
    pixels: Indices,
    ranges: Singles,
) -> None:
    depths = np.empty(_BLOCK)
    for first in range(0, len(pixels), _BLOCK):
        count = min(_BLOCK, len(pixels) - first)
        for index in range(count):
            at = np.uint64(first + index)
            x, y, z = np.float64(axes[0, at]), np.float64(axes[1, at]), np.float64(axes[2, at])
            ranges[at] = reach = math.sqrt(x * x + y * y + z * z)
            depths[index] = 1 - z / reach if reach else 1.0
            column = np.int32((0.5 - azimuth[at] * (1 / math.tau)) * width)
            pixels[at] = column if column < width else 0
        for index in range(count):
            row = np.uint64(guesses[np.uint64(np.int32(depths[index] * _GUESSES))])
            while borders[row] <= depths[index]:
                row += np.uint64(1)
            pixels[np.uint64(first + index)] += np.int64(row) * width


@kernel
def _fill(pixels: Indices, ranges: Singles, layers: int, owners: Indices, cells: Indices) -> None:
    """Give each pixel's layers to its nearest points."""
    for point in range(len(pixels)):
        candidate, first = np.uint64(point), pixels[point] * layers
        for cell in range(np.uint64(first), np.uint64(first + layers)):
            owner = owners[cell]
            if owner < 0:
                owners[cell], cells[candidate] = candidate, cell
                break
            if ranges[candidate] < ranges[np.uint64(owner)]:
                owners[cell], cells[candidate], candidate = candidate, cell, np.uint64(owner)
        else:
            cells[candidate] = -1


@kernel
def _vote(
    owners: Indices,
    pixels: Indices,
    ranges: Singles,
    hidden: NDArray[np.intp],
    weights: NDArray[np.float64],
    probabilities: Singles,
) -> None:
    height, width, layers = owners.shape
    gaps, votes = np.empty(_VOTERS), np.empty(_VOTERS)
    for point in hidden:
        row, column = divmod(pixels[point], width)
        voters = 0
        for down in range(max(_WINDOW // 2 - row, 0), min(height + _WINDOW // 2 - row, _WINDOW)):
            for across in range(_WINDOW):
                pixel = row + down - _WINDOW // 2, (column + across - _WINDOW // 2) % width
                for layer in range(layers):
                    other = owners[pixel[0], pixel[1], layer]
                    gap = abs(ranges[other] - ranges[point]) * weights[down, across]
                    if other >= 0 and gap <= _CUTOFF and (voters < _VOTERS or gap < gaps[-1]):
                        voters = min(voters + 1, _VOTERS)
                        rank = voters - 1
                        while rank and gap < gaps[rank - 1]:
                            gaps[rank], votes[rank] = gaps[rank - 1], votes[rank - 1]
                            rank -= 1
                        gaps[rank], votes[rank] = gap, probabilities[other] > 0.5
        total = 0.0
        for rank in range(voters):
            total += votes[rank]
        probabilities[point] = total / max(voters, 1)
