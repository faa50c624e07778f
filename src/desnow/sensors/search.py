"""The search for the sensors of a scan that is not where it was expected to be."""

import math

import numpy as np

from desnow.cloud import MAX_SENSORS, Doubles, Origin, as_origin
from desnow.geometry.scan import Basis, Scan
from desnow.sensors.confirmation import FOUND, LEAST_GAP, SAME_PLACE, SUSPECTED, is_about
from desnow.sensors.meeting_points import certainty, crossing, refine
from desnow.sensors.plausibility import centring_fault, is_plausible, thins_out_more_from
from desnow.sensors.rounding import rough_place
from desnow.sensors.sight_lines import (
    ANY_SENSOR,
    Lines,
    arrays_of,
    lines_of,
    spike_lines,
    support,
    unexplained,
    votes,
)

_EXACT = 10.0  # A `certainty` that needs no other evidence. Raw scans reach 15 to 70.
_AMPLE = 20.0  # Under it, other lines are tried too. A solid-state sensor's nearest ones reach 10.
_RIVALRY = 2.0  # Times a place's support. One with more than that elsewhere is in doubt.
_CHANCE_LINES = 12  # So many meet somewhere in any cloud.
_WIDEST_GAP = 25.0  # Metres: the longest lorry. Sensors farther apart are the poses of a map.
_SCAN_SHARE = 0.045  # Of all lines. Thinned scans reach 0.05 to 0.2, and thinned maps 0.04.
_LEAST_SHARE = 0.05  # Of the first sensor's support, which another must have.
_SEARCH_SAMPLES = (20_000, 100_000)  # Points. The second is for thinned scans.
_SPIKE_SAMPLE = 150_000  # Rows. One in a hundred is a spike.
_CROSSED_LINES = 3_000  # Enough to tell the best of the crossings.
_PAIRS_PER_LINE = 8  # Dozens of the pairs are then true, if one line in twenty is.
_FEWEST_EMPTY_ROWS = 20  # On one point. No echo is repeated so often.


def search(scan: Scan, sensor: int, candidates: list[Doubles]) -> tuple[Doubles, Basis]:
    """What the lines show. Where they show little, a plausible candidate has the last word."""
    for sample in _SEARCH_SAMPLES:
        lines, best, sure = _surest(scan, sensor, sample)
        if sure >= FOUND or sample >= len(scan):
            break
    if sure < _EXACT and (rough := rough_place(scan, sensor)) is not None:
        for origins in candidates:
            if rough.is_near(origins[0]):
                return origins, "confirmed" if origins is scan.origins else "found"
        if sure < FOUND or not rough.is_near(best):
            return np.array([_snapped(scan, rough.place)]), "found"
    is_one_scan = sure >= FOUND and support(lines, best) >= _SCAN_SHARE * lines.shape[1]
    if not is_one_scan and centring_fault(scan):  # Each pose of a map has a few lines too.
        return scan.origins, "unsure"
    if sure < _EXACT:
        ranked = sorted(candidates, key=lambda each: -support(lines, as_origin(each[0])))
        plausible = next((each for each in ranked if is_plausible(scan, as_origin(each[0]))), None)
        if plausible is not None and not _beats(scan, lines, best, as_origin(plausible[0]), sure):
            return plausible, "assumed"
    if sure >= FOUND or (sure >= SUSPECTED and is_plausible(scan, best)):
        return _settled(scan, lines, best, is_alone=sensor != ANY_SENSOR)
    return scan.origins, "unsure"


def _beats(scan: Scan, lines: Lines, best: Origin, place: Origin, sure: float) -> bool:
    """Few lines can meet by chance, so the points' spacing must not object, or must even agree."""
    if sure >= FOUND:
        return not thins_out_more_from(scan, place, than=best)
    is_rival = support(lines, best) > _RIVALRY * support(lines, place) + _CHANCE_LINES
    return is_rival and thins_out_more_from(scan, best, than=place)


def _settled(scan: Scan, lines: Lines, best: Origin, *, is_alone: bool) -> tuple[Doubles, Basis]:
    """The sensor at the best place, and any others that the remaining lines show."""
    places = [best] if is_alone else _with_others(lines, best)
    if len(places) > MAX_SENSORS or np.ptp(places, axis=0).max() > _WIDEST_GAP:
        return scan.origins, "unsure"
    own = [lines]
    if len(places) > 1:
        cast = votes(lines, np.array(places))
        own = [lines.compress(cast == index, axis=1) for index in range(len(places))]
        places = [
            refine(each, place, 0.03, 0.02, 4) for each, place in zip(own, places, strict=True)
        ]
    origins = [
        scan.origin if is_about(each, scan.origin, place) else _snapped(scan, place)
        for each, place in zip(own, places, strict=True)
    ]
    return (scan.origins, "confirmed") if origins == [scan.origin] else (np.array(origins), "found")


def _surest(scan: Scan, sensor: int, sample: int) -> tuple[Lines, Origin, float]:
    """The kind of lines that shows a sensor more surely, its place, and its certainty."""
    lines = lines_of(scan, sample, sensor)
    best = _best_place(lines)
    if (sure := certainty(lines, best)) < _AMPLE:
        spikes = spike_lines(arrays_of(scan), sensor, len(scan.cloud) // _SPIKE_SAMPLE + 1)
        by_rows = lines_of(scan, sample, sensor, by_rows=True)
        for others, least in ((by_rows, _EXACT), (spikes, FOUND)):
            other = _best_place(others)
            if (surer := certainty(others, other)) > max(least, sure):
                return others, other, surer
    return lines, best, sure


def _best_place(lines: Lines) -> Origin:
    some = np.ascontiguousarray(lines[:, :: lines.shape[1] // _CROSSED_LINES + 1])
    return refine(lines, crossing(some, _PAIRS_PER_LINE * some.shape[1]), 0.06, 0.02, 12)


def _with_others(lines: Lines, first: Origin) -> list[Origin]:
    places, least = [first], _LEAST_SHARE * support(lines, first)
    rest = unexplained(lines, first)
    for _ in range(MAX_SENSORS):
        place = _best_place(rest)
        sure = certainty(rest, place)
        if sure < SUSPECTED or support(rest, place) < least:
            break
        if sure >= FOUND and all(math.dist(place, other) > LEAST_GAP for other in places):
            places.append(place)
        rest = unexplained(rest, place)
    return places


def _snapped(scan: Scan, place: Origin) -> Origin:
    """A place to the millimetre; or exactly, if the rows of rays without an echo lie there."""
    if len(near := scan.points_near(np.array([place]), SAME_PLACE)):
        rows = np.bincount(scan.point_of_row + 1)[near + 1]
        if rows.max() >= _FEWEST_EMPTY_ROWS:
            return as_origin(scan.xyz[near[rows.argmax()]])
    return as_origin(np.round(place, 3) + 0.0)
