"""Where a scan was taken from: a cheap check of the expected places, and a search if they fail."""

import math
from collections.abc import Sequence
from copy import copy

import numpy as np

from desnow.cloud import MAX_SENSORS, Doubles, Origin, PointCloud, as_origin
from desnow.compute.jit import inline, kernel
from desnow.geometry import assigning
from desnow.geometry.centring import is_plausible, thins_out_more_from
from desnow.geometry.meeting_points import certainty, crossing, refine
from desnow.geometry.rays import Sensors
from desnow.geometry.scan import Basis, Scan
from desnow.geometry.sight_lines import (
    ANY_SENSOR,
    Lines,
    Points,
    sample_lines,
    support,
    unexplained,
    votes,
)

# Degrees of `certainty`, in standard deviations.
_CONFIRMED = 2.0  # For a place that was expected.
_PER_ATTEMPT = 0.25  # More for each later sample, since each is another chance.
_SUSPECTED = 3.0  # For a search's best place, if it is plausible too.
_FOUND = 5.0  # For a search's best place. Among thousands of places, chance reaches 4.
_EXACT = 10.0  # No other evidence is then needed. Raw scans reach 15 to 70.

_SAME_PLACE = 0.3  # Metres. Lasers sit up to 0.2 m from a sensor's origin, and deskewing moves it.
_SAME_SUPPORT = 0.8  # Of the best place's. A narrow view fixes its sensor only loosely.
_RIVALRY = 2.0  # Times a place's support. One with more than that elsewhere is in doubt.
_CHANCE_LINES = 12  # So many meet somewhere in any cloud.
_LEAST_GAP = 1.0  # Metres between two sensors. One that is deskewed smears over about as much.
_WIDEST_GAP = 25.0  # Metres: the longest lorry. Sensors farther apart are the poses of a map.
_LEAST_SHARE = 0.05  # Of the first sensor's support, which another must have.
_FEWEST_POINTS = 100  # Fewer show nothing of their sensor.
_FIRST_SAMPLE = 192  # Points. They confirm most sensors.
_FIRST_STEP = 400  # A large scan can afford one point in so many, which shows a second sensor.
_ATTEMPTS = 6  # The second is by rows, and each later one has three times the points.
_SEARCH_SAMPLES = (20_000, 100_000)  # Points. The second is for thinned scans.
_CROSSED_LINES = 3_000  # Enough to tell the best of the crossings.
_PAIRS_PER_LINE = 8  # Dozens of the pairs are then true, if one line in twenty is.
_FEWEST_EMPTY_ROWS = 20  # On one point. No echo is repeated so often.


def located(
    cloud: PointCloud,
    threads: int | None = None,
    *,
    unasked: bool = True,
    expected: Sequence[Origin] = (),
) -> Scan:
    """A cloud's scan, with its sensors found if the cloud asks for that, or else if `unasked`."""
    scan = Scan(cloud, threads)
    if unasked or cloud.seeks_origin:
        locate(scan, expected)
    return scan


def locate(scan: Scan, expected: Sequence[Origin] = ()) -> None:
    """Put a scan's sensors where its points show them, unless that is about where it claims.

    Args:
        scan: Around the origin that its cloud states. One that the user gave is left alone.
        expected: Where the stream's other scans were taken from, in metres.
    """
    if scan.basis != "assumed" or len(scan) < _FEWEST_POINTS:
        return
    if (groups := assigning.groups_by_field(scan.cloud, scan.tree)) is not None:
        _locate_groups(scan, groups, expected)
        return
    origins, basis = _origins_of(scan, ANY_SENSOR, [np.array(expected)] if expected else [])
    if origins is not scan.origins or basis == "unsure":
        scan.as_stated, merged = copy(scan), len(origins) > 1
        scan.place(origins, assigning.by_geometry(scan.tree, origins) if merged else scan.sensors)
    scan.basis = basis
    if basis == "unsure":
        scan.unplaced = np.ones(len(scan), np.bool_)


def warm_up_search() -> None:
    """Load or compile every kernel that finding sensors may need, in the middle of a stream."""
    xyz = np.random.default_rng(0).normal(0, 4, (300, 3))
    scan = located(PointCloud.from_array(xyz), 1)
    lines, origins = scan.sight_lines(len(scan)), xyz[:2]
    _is_about(lines, scan.origin, scan.origin)
    unexplained(lines, scan.origin)
    scan.place(origins, assigning.warm_up(scan.tree, origins))
    scan.rays.nearest(np.arange(len(scan)), 1)


def _locate_groups(scan: Scan, groups: Sensors, expected: Sequence[Origin]) -> None:
    scan.as_stated, scan.sensors = copy(scan), groups
    places = [np.array([each]) for each in expected]
    found = [
        _origins_of(scan, group, places[group:] + places[:group])
        for group in range(int(groups.max()) + 1)
    ]
    bases = [basis for _, basis in found]
    scan.place(np.concatenate([origins for origins, _ in found]), groups)
    least_sure_first: list[Basis] = ["unsure", "assumed", "found", "confirmed"]
    scan.basis = min(bases, key=least_sure_first.index)
    if scan.basis == "unsure":
        scan.unplaced = (np.array(bases) == "unsure")[scan.sensors]


def _origins_of(scan: Scan, sensor: int, expected: list[Doubles]) -> tuple[Doubles, Basis]:
    """Of one sensor's points or of all: the scan's own `origins`, expected ones, or new ones."""
    claimed = scan.origins
    # Of two that are too close to tell apart cheaply, the scan's own must win.
    is_distinct = all(math.dist(each[0], scan.origin) > _LEAST_GAP for each in expected)
    candidates = [*expected, claimed] if is_distinct else [claimed, *expected]
    step = min(len(scan) // _FIRST_SAMPLE + 1, _FIRST_STEP)
    points = scan.tree.nodes.coordinates, scan.tree.point_of_row, scan.sensors
    for origins in candidates:
        if _is_confirmed(points, sensor, step, origins):
            return origins, "confirmed" if origins is claimed else "found"
    return _searched(scan, sensor, [claimed, *expected])


def _searched(scan: Scan, sensor: int, candidates: list[Doubles]) -> tuple[Doubles, Basis]:
    """What the lines show. Where they show little, a plausible candidate has the last word."""
    for sample in _SEARCH_SAMPLES:
        lines, best, sure = _search(scan, sensor, sample)
        if sure >= _FOUND or sample >= len(scan):
            break
    if sure < _EXACT:
        ranked = sorted(candidates, key=lambda each: -support(lines, as_origin(each[0])))
        plausible = next((each for each in ranked if is_plausible(scan, as_origin(each[0]))), None)
        if plausible is not None and not _beats(scan, lines, best, as_origin(plausible[0]), sure):
            return plausible, "assumed"
    if sure >= _FOUND or (sure >= _SUSPECTED and is_plausible(scan, best)):
        return _settled(scan, lines, best, is_alone=sensor != ANY_SENSOR)
    return scan.origins, "unsure"


def _beats(scan: Scan, lines: Lines, best: Origin, place: Origin, sure: float) -> bool:
    """Few lines can meet by chance, so the points' spacing must not object, or must even agree."""
    if sure >= _FOUND:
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
        scan.origin if _is_about(each, scan.origin, place) else _snapped(scan, place)
        for each, place in zip(own, places, strict=True)
    ]
    return (scan.origins, "confirmed") if origins == [scan.origin] else (np.array(origins), "found")


def _search(scan: Scan, sensor: int, sample: int) -> tuple[Lines, Origin, float]:
    """The kind of lines that shows a sensor more surely, its place, and its certainty."""
    lines = scan.sight_lines(sample, sensor)
    best = _best_place(lines)
    if (sure := certainty(lines, best)) < _EXACT:
        by_rows = scan.sight_lines(sample, sensor, by_rows=True)
        other = _best_place(by_rows)
        if (surer := certainty(by_rows, other)) > _EXACT:
            return by_rows, other, surer
    return lines, best, sure


def _best_place(lines: Lines) -> Origin:
    some = np.ascontiguousarray(lines[:, :: lines.shape[1] // _CROSSED_LINES + 1])
    return refine(lines, crossing(some, _PAIRS_PER_LINE * some.shape[1]), 0.06, 0.02, 12)


def _with_others(lines: Lines, first: Origin) -> list[Origin]:
    places, least = [first], _LEAST_SHARE * support(lines, first)
    rest = unexplained(lines, first)
    for _ in range(MAX_SENSORS):
        place = _best_place(rest)
        if certainty(rest, place) < _FOUND or support(rest, place) < least:
            break
        if all(math.dist(place, other) > _LEAST_GAP for other in places):
            places.append(place)
        rest = unexplained(rest, place)
    return places


def _snapped(scan: Scan, place: Origin) -> Origin:
    """A place to the millimetre; or exactly, if the rows of rays without an echo lie there."""
    if len(near := scan.points_near(np.array([place]), _SAME_PLACE)):
        rows = np.bincount(scan.tree.point_of_row + 1)[near + 1]
        if rows.max() >= _FEWEST_EMPTY_ROWS:
            return as_origin(scan.tree.xyz[near[rows.argmax()]])
    return as_origin(np.round(place, 3) + 0.0)


@inline
def _squared_distance(a: Origin, b: Origin) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@kernel
def _is_about(lines: Lines, place: Origin, best: Origin) -> bool:
    """Whether a place is as good as the best, for all that the lines can tell."""
    if _squared_distance(place, best) < _SAME_PLACE**2:
        return True
    return support(lines, place) > _SAME_SUPPORT * support(lines, best)


@kernel
def _shows(lines: Lines, place: Origin, least: float) -> bool:
    if certainty(lines, place) < least:
        return False
    return _is_about(lines, place, refine(lines, place, 0.06, 0.03, 3))


@kernel
def _certainty_of_another(lines: Lines, origins: Doubles) -> float:
    for index in range(len(origins)):
        lines = unexplained(lines, (origins[index, 0], origins[index, 1], origins[index, 2]))
    other = refine(lines, crossing(lines, min(3 * lines.shape[1], 2000)), 0.03, 0.03, 1)
    for index in range(len(origins)):
        place = origins[index, 0], origins[index, 1], origins[index, 2]
        if not _squared_distance(other, place) > _LEAST_GAP**2:
            return 0.0
    return certainty(lines, other)


@kernel
def _is_confirmed(points: Points, sensor: int, step: int, origins: Doubles) -> bool:
    """Whether ever larger samples show a sensor at the first origin, and no unlisted one."""
    place = origins[0, 0], origins[0, 1], origins[0, 2]
    for attempt in range(_ATTEMPTS):
        lines = sample_lines(points, sensor, step, attempt == 1)
        if _shows(lines, place, min(_CONFIRMED + attempt * _PER_ATTEMPT, _SUSPECTED)):
            break
        step = step if attempt == 0 else step // 3 + 1
    else:
        return False
    if sensor != ANY_SENSOR or _certainty_of_another(lines, origins) < _CONFIRMED:
        return True
    lines = sample_lines(points, sensor, step // 5 + 1, attempt == 1)
    return _certainty_of_another(lines, origins) < _FOUND
