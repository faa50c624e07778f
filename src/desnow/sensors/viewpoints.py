"""Telling a map, which was gathered from many places, from one scan of a vehicle's sensors."""

from collections.abc import Iterator

import numpy as np

from desnow.cloud import Doubles, as_origin
from desnow.geometry.scan import Scan, Unjudged
from desnow.sensors.plausibility import thinning_from
from desnow.sensors.rounding import CHECKING_SAMPLE, rough_place
from desnow.sensors.sight_lines import ANY_SENSOR, Lines, arrays_of, lines_of, spike_lines, support

MAP_NOTE = Unjudged(
    "nothing was removed, since the cloud seems to be gathered from many places, as a map is, and "
    "a flake shows only against its own scan's rays; keep each point's time in a field, such as "
    "gps_time, or clean the scans before they are joined"
)

_FEWEST_POSES = 4  # In a row. No vehicle carries so many sensors on one line.
_STRAIGHT = 0.12  # Of the places' spread along their line, which that across it stays under.
_LARGE = 200_000  # Points. So many from a few sensors are dense enough to show them plainly.
_FEWEST_POINTS = 60_000  # A map with fewer is too thin to be judged anyway.
_THINNING = 0.6  # A smaller cloud whose spacing follows its range so closely is one scan.
_FIRST_SAMPLE = 400  # Points. They settle most scans.
_SAMPLE = 4_000  # Points. They give a share of a twentieth to within a tenth of it.
_SPIKE_SAMPLE = 60_000  # Rows. One in a hundred is a spike.
_FEWEST_LINES = 20


def spans_many_viewpoints(scan: Scan) -> bool:
    """Whether the sensors that were found are poses along a path, or account for too little."""
    if len(scan.origins) >= _FEWEST_POSES and _is_row(scan.origins):
        return True
    if len(scan) < _FEWEST_POINTS:
        return False
    size = min(len(scan) / _LARGE, 1)
    if any(_meet(lines, scan, size * least) for lines, least in _kinds_of_lines(scan)):
        return False
    if len(scan) < _LARGE and thinning_from(scan, scan.origin) > _THINNING:
        return False
    return not any(
        rough_place(scan, sensor, CHECKING_SAMPLE) or rough_place(scan, sensor)
        for sensor in range(len(scan.origins))
    )


def _kinds_of_lines(scan: Scan) -> Iterator[tuple[Lines, float]]:
    """With the share of each that a large scan's sensors have. A map's poses reach 0.035."""
    yield lines_of(scan, _FIRST_SAMPLE), 0.1
    yield lines_of(scan, 3 * _FIRST_SAMPLE), 0.07
    yield lines_of(scan, _SAMPLE), 0.05
    yield lines_of(scan, _SAMPLE, by_rows=True), 0.08
    yield spike_lines(arrays_of(scan), ANY_SENSOR, len(scan.cloud) // _SPIKE_SAMPLE + 1), 0.25


def _is_row(places: Doubles) -> bool:
    along, across, _ = np.linalg.svd(places - places.mean(axis=0), compute_uv=False)
    return bool(across < _STRAIGHT * along)


def _meet(lines: Lines, scan: Scan, least_share: float) -> bool:
    count = sum(support(lines, as_origin(origin)) for origin in scan.origins)
    return count >= max(_FEWEST_LINES, least_share * lines.shape[1])
