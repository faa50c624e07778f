"""Range images: a scan's points by beam and azimuth, and the way back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Singles
from desnow.geometry.beams import elevations, unit_vectors
from desnow.geometry.jit import kernel
from desnow.geometry.tree import Indices

# The thesis's settings for its KNN post-processing.
_WINDOW, _SIGMA, _VOTERS, _CUTOFF = 11, 1.0, 5, 20.0


@dataclass(frozen=True)
class RangeImage:
    owners: Indices
    """(layers, height, width): the point that each pixel shows, or −1. Nearer echoes come first."""
    pixels: Indices
    """Each point's pixel, as `row * width + column`, whether or not it owns it."""
    ranges: Singles
    """Each point's."""

    def paint(self, values: Singles) -> Singles:
        """(height, width, layers, channels) from (channels, points). Empty pixels are 0."""
        return _paint(self.owners, values)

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
        centres = np.array(self.rows)
        rows = np.searchsorted(-(centres[1:] + centres[:-1]) / 2, -elevations(xyz), side="right")
        turn = 0.5 - np.arctan2(xyz[:, 1], xyz[:, 0]) / (2 * np.pi)
        pixels = (rows * self.width + (turn * self.width).astype(np.intp) % self.width).astype(
            np.int32
        )
        ranges = np.hypot(np.hypot(xyz[:, 0], xyz[:, 1]), xyz[:, 2]).astype(np.float32)
        owners = _claim(pixels, ranges, self.layers, len(centres) * self.width)
        return RangeImage(owners.reshape(self.layers, len(centres), self.width), pixels, ranges)

    def unproject(self, ranges: Floats) -> Doubles:
        """The points of a (layers, height, width) image of ranges, at their pixels' centres."""
        layer, row, column = np.nonzero(ranges)
        azimuth = 2 * np.pi * (0.5 - (column + 0.5) / self.width)
        directions = unit_vectors(azimuth, np.radians(self.rows)[row])
        return np.asarray(directions * ranges[layer, row, column, None], np.float64)


@kernel
def _claim(pixels: Indices, ranges: Singles, layers: int, size: int) -> Indices:
    owners = np.full((layers, size), -1, np.int32)
    for point in range(len(pixels)):
        claimant, pixel = np.int32(point), pixels[point]
        for layer in range(layers):
            owner = owners[layer, pixel]
            if owner < 0 or ranges[claimant] < ranges[owner]:
                owners[layer, pixel], claimant = claimant, owner
            if claimant < 0:
                break
    return owners


@kernel
def _paint(owners: Indices, values: Singles) -> Singles:
    layers, height, width = owners.shape
    image = np.zeros((height, width, layers, len(values)), np.float32)
    for layer, row, column in np.ndindex(layers, height, width):
        if owners[layer, row, column] >= 0:
            for channel in range(len(values)):
                image[row, column, layer, channel] = values[channel, owners[layer, row, column]]
    return image


@kernel
def _vote(
    owners: Indices,
    pixels: Indices,
    ranges: Singles,
    weights: NDArray[np.float64],
    probabilities: Singles,
) -> None:
    layers, height, width = owners.shape
    gaps, votes = np.empty(_VOTERS), np.empty(_VOTERS)
    for point in range(len(pixels)):
        row, column = divmod(pixels[point], width)
        shown = False
        for layer in range(layers):
            shown |= owners[layer, row, column] == point
        if shown:
            continue
        gaps[:], votes[:] = np.inf, 0
        for layer, down, across in np.ndindex(layers, _WINDOW, _WINDOW):
            other_row = row + down - _WINDOW // 2
            if not 0 <= other_row < height:
                continue
            other = owners[layer, other_row, (column + across - _WINDOW // 2) % width]
            gap = abs(ranges[other] - ranges[point]) * weights[down, across]
            if other >= 0 and gap < gaps[-1] and gap <= _CUTOFF:
                rank = _VOTERS - 1
                while rank and gap < gaps[rank - 1]:
                    gaps[rank], votes[rank] = gaps[rank - 1], votes[rank - 1]
                    rank -= 1
                gaps[rank], votes[rank] = gap, probabilities[other] > 0.5
        probabilities[point] = votes.sum() / max(np.isfinite(gaps).sum(), 1)
