"""The cheap check that a scan was taken from where it is expected to be."""

import math

import numpy as np

from desnow.cloud import Doubles, Origin
from desnow.compute.sampling import evenly
from desnow.sensors.meeting_points import certainty, crossing, refine
from desnow.sensors.sight_lines import (
    ANY_SENSOR,
    Lines,
    ScanArrays,
    sample_lines,
    spike_lines,
    support,
    unexplained,
)

# Degrees of `certainty`, in standard deviations.
_CONFIRMED = 2.0  # For a place that was expected.
_PER_ATTEMPT = 0.25  # More for each later sample, since each is another chance.
SUSPECTED = 3.0  # For a search's best place, if it is plausible too.
FOUND = 5.0  # For a search's best place. Among thousands of places, chance reaches 4.
_ON_THE_GROUND = 10.0  # For a low place, among many lines. Rounding lays those on the ground flat.

_LOW, _FEW_BELOW, _HEIGHT_SAMPLE = 0.7, 0.1, 256  # Metres, and a share of so many points.
SAME_PLACE = 0.3  # Metres. Lasers sit up to 0.2 m from a sensor's origin, and deskewing moves it.
LEAST_GAP = 1.0  # Metres between two sensors. One that is deskewed smears over about as much.
_LOOSE_PLACE = 0.6  # Metres. A narrow view fixes its sensor no better, and raynet does not mind.
_SAME_SUPPORT = 0.8  # Of the best place's, which one that far from it must have.
_CONFIRMING_SHARE = 0.025  # Of all lines. Each pose of a map has fewer.
_KINDS = 3  # Of lines. The first attempts try one each.
_ATTEMPTS = 7  # The last has 81 times the points of the first, and a quarter of a search's cost.
_ROWS_PER_SPIKE = 15  # Times as many rows are read for spikes, which are rare but mostly true.
_SECOND_LOOK = 5  # Times as many points settle whether there is another sensor.
_MOST_PAIRS = 2_000  # Of lines, crossed in looking for another sensor. They take 30 µs.


def is_about(lines: Lines, place: Origin, best: Origin) -> bool:
    """Whether a place is as good as the best, for all that the lines can tell."""
    distance = math.dist(place, best)
    if not SAME_PLACE < distance < _LOOSE_PLACE:
        return distance <= SAME_PLACE
    return support(lines, place) > _SAME_SUPPORT * support(lines, best)


def _shows(lines: Lines, place: Origin, least: float) -> bool:
    if certainty(lines, place) < least:
        return False
    return is_about(lines, place, refine(lines, place, 0.06, 0.03, 3))


def _certainty_of_another(lines: Lines, places: list[Origin]) -> float:
    for place in places:
        lines = unexplained(lines, place)
    other = refine(lines, crossing(lines, min(3 * lines.shape[1], _MOST_PAIRS)), 0.03, 0.03, 1)
    is_apart = all(math.dist(other, place) > LEAST_GAP for place in places)
    return certainty(lines, other) if is_apart else 0.0


def _is_low(xyz: Doubles, place: Origin) -> bool:
    return bool(np.mean(evenly(xyz[2], _HEIGHT_SAMPLE) < place[2] - _LOW) < _FEW_BELOW)


def _lines_of_attempt(arrays: ScanArrays, sensor: int, step: int, attempt: int) -> Lines:
    """The three kinds of lines in turn, and then the first kind from ever more points."""
    if attempt == 2:
        return spike_lines(arrays, sensor, step // _ROWS_PER_SPIKE + 1)
    return sample_lines(arrays, sensor, (step - 1) // 3 ** max(attempt - 2, 0) + 1, attempt == 1)


def is_confirmed(
    arrays: ScanArrays, sensor: int, step: int, origins: Doubles, *, briefly: bool
) -> bool:
    """Whether ever larger samples show a sensor at the first origin, and no unlisted one."""
    places = [(x, y, z) for x, y, z in origins.tolist()]
    place = places[0]
    for attempt in range(_KINDS if briefly else _ATTEMPTS):
        lines = _lines_of_attempt(arrays, sensor, step, attempt)
        may_be_map = (
            sensor == ANY_SENSOR and support(lines, place) < _CONFIRMING_SHARE * lines.shape[1]
        )
        least = min(_CONFIRMED + attempt * _PER_ATTEMPT, SUSPECTED)
        if attempt >= _KINDS and _is_low(arrays[0], place):
            least = _ON_THE_GROUND
        if not may_be_map and _shows(lines, place, least):
            break
    else:
        return False
    if sensor != ANY_SENSOR or _certainty_of_another(lines, places) < _CONFIRMED:
        return True
    lines = _lines_of_attempt(arrays, sensor, step // _SECOND_LOOK + 1, attempt)
    return _certainty_of_another(lines, places) < FOUND
