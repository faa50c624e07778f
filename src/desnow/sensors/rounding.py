"""The sensor of a scan whose coordinates were rounded, as to centimetres.

Rounding turns each sight line too far for two to meet. But it turns them every way alike, so
thousands together still show the sensor to within a few tenths of a metre.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Origin, as_origin
from desnow.compute.sampling import evenly
from desnow.geometry.scan import Scan
from desnow.sensors.meeting_points import refine
from desnow.sensors.sight_lines import Lines, rough_lines

CHECKING_SAMPLE = 30_000
"""Points, which mostly are enough to check a place."""

_SAMPLE = 100_000  # Points. A tenth of them give a line.
_FIRST_AIM, _AIM = 0.4, 0.12  # Sines, within which a line counts at the start and in the end.
_STEPS = 12
_FEWEST = 60  # Lines through the place.
_LEAST_SHARE = 0.08  # Of the lines. Rounded scans reach 0.12 to 0.45, and maps 0.05.
_DECOY_ANGLE = 0.4  # Radians, as seen from the lines' points, between the place and its decoys.
_MOST_AT_DECOY = 0.45  # Of the place's lines. Rounded scans leave up to 0.39, and chance over 0.6.
_ERRORS = (0.7, 1.4)  # Metres, for a wide view and for a narrow one.


class RoughPlace(NamedTuple):
    place: Origin
    error: float
    """The metres by which it may be off."""

    def is_near(self, place: Origin | Doubles) -> bool:
        return math.dist(place, self.place) < self.error


def is_rounded(scan: Scan) -> bool:
    """Whether its points lie whole centimetres apart."""
    xs = evenly(scan.coordinates[0, : len(scan)], 16).tolist()
    return all(abs(math.remainder(100 * (x - xs[0]), 1)) < 0.05 for x in xs)


def rough_place(scan: Scan, sensor: int, sample: int = _SAMPLE) -> RoughPlace | None:
    """Where the longer lines meet, if they plainly do."""
    lines = rough_lines(scan, sample, sensor)
    if lines.shape[1] < _FEWEST:
        return None
    # From amid the points, a narrow view's lines would lead nowhere.
    starts = scan.origin, as_origin(np.median(evenly(scan.xyz, 256), axis=0))
    places = [refine(lines, start, _FIRST_AIM, _AIM, _STEPS) for start in starts]
    place = max(places, key=lambda each: len(_ranges_to(lines, each)))
    ranges = _ranges_to(lines, place)
    if len(ranges) < max(_FEWEST, _LEAST_SHARE * lines.shape[1]):
        return None
    decoys = place + _DECOY_ANGLE * np.median(ranges) * np.vstack([np.eye(3), -np.eye(3)])
    counts = sorted(len(_ranges_to(lines, as_origin(each))) for each in decoys)
    is_close = [count >= _MOST_AT_DECOY * len(ranges) for count in counts]
    # The lines of a narrow view pass through the two decoys on its axis too.
    return None if is_close[-3] else RoughPlace(place, _ERRORS[is_close[-1]])


def _ranges_to(lines: Lines, place: Origin) -> Doubles:
    """From the points of the lines that pass roughly through a place."""
    ways = np.reshape(place, (3, 1)) - lines[:3]
    whole, along = np.einsum("in,in->n", ways, ways), np.einsum("in,in->n", ways, lines[3:])
    return np.asarray(np.sqrt(whole[along**2 > (1 - _AIM**2) * whole]), np.float64)
