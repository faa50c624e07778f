"""Range images: a scan's points by beam and azimuth, and the way back."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Singles
from desnow.compute.jit import Strided, kernel
from desnow.geometry.beams import unit_vectors
from desnow.geometry.tree import Indices

# The thesis's settings for its KNN post-processing.
_WINDOW = 11  # Pixels along each side.
_SIGMA = 1.0  # Pixels: the spread of the Gaussian that favours the window's centre.
_VOTERS = 5  # The pixels nearest in range.
_CUTOFF = 20.0  # Metres of range beyond which a pixel has no vote.

_GUESSES = 4096  # A table of so many steps spares a search for each point's row.


@dataclass(frozen=True)
class RangeImage:
    owners: Indices
    """(height, width, layers): the point that each pixel shows, or −1. Nearer echoes come first."""
    pixels: Indices
    """Each point's pixel, as `row * width + column`, whether or not it owns it."""
    ranges: Singles
    """Each point's."""

    def spread(self, probabilities: Singles) -> None:
        """KNN post-processing: a point that owns no pixel gets its neighbours' share of votes."""
        offsets = np.arange(_WINDOW) - _WINDOW // 2
        gaussian = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * _SIGMA**2))
        _vote(self.owners, self.pixels, self.ranges, 1 - gaussian / gaussian.sum(), probabilities)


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
        centres = np.radians(self.rows)
        depths = np.append(1 - np.sin((centres[1:] + centres[:-1]) / 2), np.inf)
        azimuth = np.arctan2(xyz[:, 1], xyz[:, 0])
        return RangeImage(*_project(xyz, azimuth, depths, self.width, self.layers))

    def unproject(self, ranges: Floats) -> Doubles:
        """The points of a (height, width, layers) image of ranges, at their pixels' centres."""
        row, column, layer = np.nonzero(ranges)
        azimuth = 2 * np.pi * (0.5 - (column + 0.5) / self.width)
        directions = unit_vectors(azimuth, np.radians(self.rows)[row])
        return np.asarray(directions * ranges[row, column, layer, None], np.float64)


@kernel
def _project(
    xyz: Strided, azimuth: Floats, depths: Doubles, width: int, layers: int
) -> tuple[Indices, Indices, Singles]:
    """`depths` are the rows' lower borders, as 1 less the sine of their elevation."""
    owners = np.full((len(depths), width, layers), -1, np.int32)
    pixels, ranges = np.empty(len(xyz), np.int32), np.empty(len(xyz), np.float32)
    first_guesses = np.searchsorted(depths, np.arange(2 * _GUESSES + 1) / _GUESSES)
    for point in range(len(xyz)):
        x, y, z = np.float64(xyz[point, 0]), np.float64(xyz[point, 1]), np.float64(xyz[point, 2])
        ranges[point] = reach = math.sqrt(x * x + y * y + z * z)
        depth = 1 - z / reach if reach else 1.0
        row = first_guesses[int(depth * _GUESSES)]
        while depths[row] <= depth:
            row += 1
        column = int((0.5 - azimuth[point] * (1 / math.tau)) * width)
        pixels[point] = row * width + (column if column < width else 0)
    by_pixel = owners.reshape(-1, layers)
    for point in range(len(xyz)):
        candidate, pixel = np.int32(point), pixels[point]
        for layer in range(layers):
            owner = by_pixel[pixel, layer]
            if owner < 0 or ranges[candidate] < ranges[owner]:
                by_pixel[pixel, layer], candidate = candidate, owner
            if candidate < 0:
                break
    return owners, pixels, ranges


@kernel
def _vote(
    owners: Indices,
    pixels: Indices,
    ranges: Singles,
    weights: NDArray[np.float64],
    probabilities: Singles,
) -> None:
    height, width, layers = owners.shape
    gaps, votes = np.empty(_VOTERS), np.empty(_VOTERS)
    hidden = np.ones(len(pixels) + 1, np.bool_)
    for owner in owners.ravel():
        hidden[owner + 1] = False
    for point in np.flatnonzero(hidden[1:]):
        row, column = divmod(pixels[point], width)
        gaps[:], votes[:] = np.inf, 0
        for down, across, layer in np.ndindex(_WINDOW, _WINDOW, layers):
            other_row = row + down - _WINDOW // 2
            if not 0 <= other_row < height:
                continue
            other = owners[other_row, (column + across - _WINDOW // 2) % width, layer]
            gap = abs(ranges[other] - ranges[point]) * weights[down, across]
            if other >= 0 and gap < gaps[-1] and gap <= _CUTOFF:
                rank = _VOTERS - 1
                while rank and gap < gaps[rank - 1]:
                    gaps[rank], votes[rank] = gaps[rank - 1], votes[rank - 1]
                    rank -= 1
                gaps[rank], votes[rank] = gap, probabilities[other] > 0.5
        probabilities[point] = votes.sum() / max(np.isfinite(gaps).sum(), 1)
