"""A spinning sensor's beams, as a scan shows them. Elevations are in degrees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats
from desnow.geometry.index.rays import SAME_RAY

_GAP = 0.08  # Degrees: half the finest spacing between the beams of real sensors.
_BAND = 0.45  # Degrees: about a 64-beam sensor's spacing.
_FEWEST_FIRINGS = 256  # In a turn: coarser than real sensors are.
_MOST_FIRINGS = 4096  # And finer.


def elevations(xyz: Floats) -> Doubles:
    return np.asarray(np.degrees(np.arctan2(xyz[:, 2], np.hypot(xyz[:, 0], xyz[:, 1]))), np.float64)


def beam_numbers(xyz: Floats) -> NDArray[np.intp]:
    """Each point's beam, counted upwards. Where beams blur together, bands stand in for them."""
    elevation = elevations(xyz)
    ordered = np.sort(elevation)
    firsts = ordered[1:][np.diff(ordered) > _GAP]
    beams = np.searchsorted(firsts, elevation, side="right")
    sharp = len(firsts) > 8 and np.bincount(beams).max() < len(xyz) / 8
    return beams if sharp else np.floor(elevation / _BAND).astype(np.intp)


def beam_elevations(xyz: Floats, rings: NDArray[Any] | None = None) -> list[float]:
    """Each beam's elevation, from the top down. A few stray points do not make a beam."""
    beams, elevation = beam_numbers(xyz) if rings is None else rings, elevations(xyz)
    numbers, counts = np.unique(beams, return_counts=True)
    real = numbers[counts > 0.02 * np.median(counts)]
    medians = {round(float(np.median(elevation[beams == beam])), 3) for beam in real}
    return sorted(medians, reverse=True)


def firings(xyz: Floats, rings: NDArray[Any] | None = None) -> int:
    """How often a beam fires in a turn."""
    azimuth = np.arctan2(xyz[:, 1], xyz[:, 0])
    steps = np.diff(azimuth[np.lexsort((azimuth, beam_numbers(xyz) if rings is None else rings))])
    steps = steps[steps > SAME_RAY]
    count = round(2 * np.pi / np.median(steps)) if len(steps) else 0
    return int(np.clip(count, _FEWEST_FIRINGS, _MOST_FIRINGS))


def unit_vectors(azimuth: Doubles, elevation: Doubles) -> Doubles:
    """From angles in radians."""
    level = np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
