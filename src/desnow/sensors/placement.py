"""Where a scan was taken from: a cheap check of the expected places, and a search if they fail."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial

import numpy as np

from desnow.cloud import Doubles, Origin, PointCloud, as_origin
from desnow.compute.threads import Once
from desnow.geometry.index.rays import Sensors
from desnow.geometry.levelling import Z_UP
from desnow.geometry.scan import ZERO, Basis, Scan
from desnow.sensors import ownership
from desnow.sensors.beams_axis import beams_axis
from desnow.sensors.confirmation import LEAST_GAP, is_about, is_confirmed
from desnow.sensors.rounding import CHECKING_SAMPLE, is_rounded, rough_place
from desnow.sensors.search import search
from desnow.sensors.sight_lines import (
    ANY_SENSOR,
    arrays_of,
    lines_of,
    spike_lines,
    support,
    unexplained,
)
from desnow.sensors.vertical import find_up
from desnow.sensors.viewpoints import spans_many_viewpoints

_FEWEST_POINTS = 100  # Fewer show nothing of their sensor.
_FIRST_SAMPLE = 192  # Points. They confirm most sensors.
_FIRST_STEP = 400  # A large scan can afford one point in so many, which shows a second sensor.
_VIEWPOINT_SAMPLE = 4000  # Points. Hundreds of their lines then meet at the sensor.
_VIEWPOINT_MARGIN = 1.2  # The factor of support by which (0, 0, 0) must beat a viewpoint.


def located(
    cloud: PointCloud,
    threads: int | None = None,
    *,
    unasked: bool = True,
    expected: Sequence[Origin] = (),
    up: Origin = Z_UP,
) -> Scan:
    """A cloud's scan, which knows which way is up.

    Args:
        cloud: The scan's rows.
        threads: By default all cores, up to 8.
        unasked: Whether its sensors are looked for though the cloud does not ask for that.
        expected: Where the stream's other scans were taken from, in metres.
        up: Which way was up in those. It holds unless this scan shows otherwise.
    """
    scan = as_stated(cloud, threads)
    if unasked or cloud.seeks_origin:
        locate(scan, expected, up)
    else:
        _orient(scan, up)
    return scan


def as_stated(cloud: PointCloud, threads: int | None = None) -> Scan:
    """A cloud's scan around the origins that it states, with each point given to one of them."""
    if cloud.origins:
        scan, places = _around_zero(cloud, threads), cloud.scale * np.array(cloud.origins)
        if (groups := ownership.groups_by_field(cloud, scan.points)) is not None:
            scan.place_as_stated(ownership.match_groups(scan.points, groups, places))
        else:
            scan.place_as_stated(ownership.by_geometry(scan.points, places))
        return scan
    scan = Scan(cloud, threads)
    if any(cloud.origin) and not cloud.origin_is_given and _is_in_sensor_frame(scan):
        scan = _around_zero(cloud, threads)
        scan.notes.append(
            "the viewpoint was ignored, since the points are in the sensor's own frame"
        )
    return scan


def _around_zero(cloud: PointCloud, threads: int | None) -> Scan:
    scan = Scan(replace(cloud, origin=ZERO, origins=()), threads)
    scan.cloud = cloud
    return scan


def _is_in_sensor_frame(scan: Scan) -> bool:
    """Some programs save a scan's pose as its viewpoint, and leave the points as they were."""
    lines = lines_of(scan, _VIEWPOINT_SAMPLE)
    return support(lines, ZERO) > _VIEWPOINT_MARGIN * (support(lines, scan.origin) + 10)


def locate(scan: Scan, expected: Sequence[Origin] = (), up: Origin = Z_UP) -> None:
    """Put a scan's sensors where its points show them, unless that is about where it claims.

    A cloud that was gathered from many places is marked `is_map`, and none of it is placed.

    Args:
        scan: Around the origin that its cloud states. One that the user gave is left alone.
        expected: Where the stream's other scans were taken from, in metres.
        up: Which way was up in those.
    """
    if scan.basis == "assumed" and len(scan) >= _FEWEST_POINTS:
        scan.expected = expected
        _place(scan, expected)
    _orient(scan, up)


def _orient(scan: Scan, expected: Origin) -> None:
    scan.find_up = Once(partial(find_up, scan.points, scan.origin, expected))
    if scan.as_stated is not None:
        scan.as_stated.find_up = scan.find_up


def _place(scan: Scan, expected: Sequence[Origin]) -> None:
    stated, groups = copy(scan), ownership.groups_by_field(scan.cloud, scan.points)
    if groups is None or not _locate_groups(scan, groups, expected):
        _locate_whole(scan, expected)
    if spans_many_viewpoints(scan):
        scan.place(stated.origins, np.zeros(len(scan), np.uint8))
        scan.basis, scan.is_map, scan.as_stated = "unsure", True, stated
        scan.unplaced = np.ones(len(scan), np.bool_)


def _locate_whole(scan: Scan, expected: Sequence[Origin]) -> None:
    origins, basis = _origins_of(scan, ANY_SENSOR, [np.array(expected)] if expected else [])
    if origins is not scan.origins or basis == "unsure":
        scan.as_stated, merged = copy(scan), len(origins) > 1
        scan.place(origins, ownership.by_geometry(scan.points, origins) if merged else scan.sensors)
    scan.basis = basis
    if basis == "unsure":
        scan.unplaced = np.ones(len(scan), np.bool_)


def warm_up_search() -> None:
    """Load or compile every kernel that finding sensors may need, in the middle of a stream."""
    xyz = np.random.default_rng(0).normal(0, 4, (300, 3))
    scan = located(PointCloud.from_array(xyz), 1)
    lines, origins = lines_of(scan, len(scan)), xyz[:2]
    is_about(lines, scan.origin, scan.origin)
    unexplained(lines, scan.origin)
    spike_lines(arrays_of(scan), ANY_SENSOR, 1)
    scan.place(origins, ownership.warm_up(scan.points, origins))
    scan.rays.nearest(np.arange(len(scan)), 1)
    scan.rays.density()
    beams_axis(scan, 0.0)


def _locate_groups(scan: Scan, groups: Sensors, expected: Sequence[Origin]) -> bool:
    """Place each group's sensor. If none shows by itself, the whole cloud may yet show one."""
    stated, scan.sensors = copy(scan), groups
    places = [np.array([each]) for each in expected]
    found = [
        _origins_of(scan, group, places[group:] + places[:group])
        for group in range(int(groups.max()) + 1)
    ]
    bases, own = [basis for _, basis in found], [as_origin(origins[0]) for origins, _ in found]
    if not {"found", "confirmed"} & set(bases):
        scan.sensors = stated.sensors
        return False
    scan.as_stated = stated
    least_sure_first: list[Basis] = ["unsure", "assumed", "found", "confirmed"]
    scan.basis = min(bases, key=least_sure_first.index)
    # Groups that share a place are one sensor's beams or returns. An unsure one has no place.
    keys = [(place, basis == "unsure") for place, basis in zip(own, bases, strict=True)]
    distinct = sorted(dict.fromkeys(keys), key=lambda key: key[1])
    if distinct != keys:
        groups = np.array(list(map(distinct.index, keys)), np.uint8).take(groups)
    scan.place(np.array([place for place, _ in distinct]), groups)
    if scan.basis == "unsure":
        scan.unplaced = np.array([is_unsure for _, is_unsure in distinct])[scan.sensors]
    return True


def _origins_of(scan: Scan, sensor: int, expected: list[Doubles]) -> tuple[Doubles, Basis]:
    """Of one sensor's points or of all: the scan's own `origins`, expected ones, or new ones."""
    claimed = scan.origins
    # Of two that are too close to tell apart cheaply, the scan's own must win.
    is_distinct = all(math.dist(each[0], scan.origin) > LEAST_GAP for each in expected)
    candidates = [*expected, claimed] if is_distinct else [claimed, *expected]
    step = min(len(scan) // _FIRST_SAMPLE + 1, _FIRST_STEP)
    rounded = is_rounded(scan)  # More exact lines would not help then.
    rough = cache(lambda: rough_place(scan, sensor, CHECKING_SAMPLE)) if rounded else None
    for origins in candidates:
        is_shown = is_confirmed(arrays_of(scan), sensor, step, origins, briefly=rounded)
        if is_shown or (rough and (found := rough()) and found.is_near(origins[0])):
            return origins, "confirmed" if origins is claimed else "found"
    return search(scan, sensor, [claimed, *expected])
