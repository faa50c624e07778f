"""The rays that a scan's sensor fired into the sky, inferred from those that hit something."""

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles
from desnow.geometry.beams import unit_vectors

_BAND = np.radians(1.0)  # Of elevation: enough to hold whole beams.
_SECTORS = 120  # In a turn: narrow enough to see the sky between buildings.
_CELL = np.radians(0.3)  # A ray that shares a cell of this side with an echo is not empty.
_NEAREST = 1.0  # Metres. Some drivers put their missing echoes this near, all in one direction.
_LOWEST = np.radians(-4)  # Further down, a missing echo is the vehicle's shadow or a wet road.


def empty_rays(directions: Doubles, ranges: Doubles) -> tuple[Doubles, NDArray[np.intp]]:
    """Unit vectors of rays without an echo, and for each a real ray of the same beam.

    In each band of elevation, the fullest sector shows the sensor's pattern. It is turned about
    the z axis into the sectors that are much emptier, within the sensor's field of view.
    """
    elevation = np.arcsin(np.clip(directions[:, 2], -1, 1))
    azimuth = np.arctan2(directions[:, 1], directions[:, 0])
    azimuth += 2 * np.pi * (azimuth < 0)
    band = ((elevation + np.pi / 2) / _BAND).astype(np.intp)
    sector = (azimuth / (2 * np.pi) * _SECTORS).astype(np.intp) % _SECTORS
    far = ranges > _NEAREST
    counts = np.bincount((band * _SECTORS + sector)[far], minlength=181 * _SECTORS)
    counts = counts.reshape(-1, _SECTORS)

    sparse = (counts < 0.6 * counts.max(axis=1, keepdims=True)) & counts.any(axis=0)
    pattern = np.flatnonzero((sector == counts.argmax(axis=1)[band]) & (elevation > _LOWEST) & far)
    copied, into = np.nonzero(sparse[band[pattern]])
    source = pattern[copied]
    turned = (azimuth[source] + (into - sector[source]) * 2 * np.pi / _SECTORS) % (2 * np.pi)

    def cell(elevations: Doubles, azimuths: Doubles) -> NDArray[np.intp]:
        return np.asarray((elevations // _CELL) * 2000 + azimuths // _CELL, np.intp)

    high = elevation > _LOWEST - _CELL
    free = ~np.isin(cell(elevation[source], turned), cell(elevation[high], azimuth[high]))
    return unit_vectors(turned[free], elevation[source[free]]), source[free]
