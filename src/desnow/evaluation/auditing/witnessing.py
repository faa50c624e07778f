"""Which of a scan's points other scans show to be snow, and which scene. No method has a say.

A flake stands in a place that is free before and after, and the scene stays where it is. One ray
proves little: it may miss a twig, or meet another flake. So a point's neighbours must agree.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Singles
from desnow.evaluation.auditing.sightings import Sighting, View, sightings, view_of
from desnow.geometry.index.neighbours import PointIndices, nearest
from desnow.geometry.index.places import nearest_to, transformed
from desnow.geometry.scan import Scan

WITNESSES = 4
"""The other scans that judge each scan. The counts below are out of these."""
ON_SURFACE = 0.25
"""The least continuity of a point on a surface: two of the rays around it."""
LIGHT_SNOW = 0.01
"""Of the points. Under that, twigs and fences may make up most of the snow."""

_NEIGHBOURS = 16  # Points whose sightings are pooled with a point's own.
_LONE = 0.5  # Metres, within which a lone point has fewer than `_COMPANY` neighbours.
_COMPANY = 3  # Fewer may be one flake, on rays that overlap.
_RAYS = 8  # Around a point's own, which show whether it is part of something larger.
_JOINED = (0.05, 0.02)  # Metres, and a share of the range, within which the next ray's echo is.
_LEAST_FREE = 0.15  # Of a flake's pooled sightings. In dense snow, other flakes stop most rays.
_CHANCE_ECHOES = 0.15  # Of pooled sightings: more than dense snow gives by chance.
_LEAST_HITS = 0.25  # Of pooled sightings, for a surface that is seldom seen through.
_SELDOM = 4  # Hits for each free sighting of such a surface.
_MOST_CONTINUITY = 0.15  # Around a flake. What is more solid, and is gone later, has moved.
_REACH_FACTOR = 1.6  # Times the range of nine tenths of the snow, beyond which hardly any is seen.
_LEAST_REACH = 15.0  # Metres, lest a plume at the sensor hide how far the snow is seen.
_MOST_REACH = 40.0  # Metres. Further off, rays lie too far apart to show that a place is free.
_FEWEST_FLAKES = 100  # From which to tell the reach. Fewer may all be mistakes.
_STRAY_LIGHT = 1.0  # Metres from the sensor, within which its mount's echoes come and go too.
_OWN_VEHICLE = 3.0  # Metres from the sensor, within which a thing may travel with it.
_RECURRING = 0.25  # Metres within which the stray echoes of a mast or a cable come again.
_SOLID = 0.35  # The continuity around a point of a thing. The cores of gusts have less.
_OPEN_AIR = 0.5  # Metres from everything real, at which a flake looks like a thing of its own.


class Witness(NamedTuple):
    """A scan, ready to judge others and to be judged."""

    scan: Scan
    views: list[View]
    """One for each sensor."""
    continuity: Singles
    """For each point, the share of the rays around it that end at about its range; 1 far off."""

    @classmethod
    def of(cls, scan: Scan) -> "Witness":
        xyz, ranges = scan.xyz, scan.ranges.clip(max=2 * _MOST_REACH).astype(np.float32)
        views = [view_of(xyz[scan.sensors == n] - place) for n, place in enumerate(scan.origins)]
        near = np.flatnonzero(ranges < _MOST_REACH)
        own, around = ranges[near, None], ranges[scan.rays.nearest(near, _RAYS)]
        continuity = np.ones(len(scan), np.float32)
        continuity[near] = (abs(around - own) < _JOINED[0] + _JOINED[1] * own).mean(axis=1)
        return cls(scan, views, continuity)

    def sightings(self, xyz: Doubles) -> NDArray[np.uint8]:
        """The most that any of its sensors shows at each of some places in its frame."""
        sensors = zip(self.views, self.scan.origins, strict=True)
        return reduce(np.maximum, (sightings(view, xyz - origin) for view, origin in sensors))


class Witnessed(NamedTuple):
    """Masks of a scan's points. One that is neither snow nor scene could not be judged."""

    snow: Mask
    scene: Mask
    moving: Mask
    """Of those that were not judged: on something solid, whose place is free in other scans."""
    riding: Mask
    """Of the scene: what keeps its place beside the sensor while the rest goes by."""
    in_open_air: Mask
    """Of the snow: what stands apart from everything real, and so looks like an obstacle."""


def evidence_on(own: Witness, others: Sequence[Witness], motions: Sequence[Doubles]) -> Witnessed:
    """Judge a scan by `WITNESSES` others, each with the matrix that takes it into their frame.

    It is quickest if those nearest in time come first.
    """
    scan, (seen, riding) = own.scan, _seen_by(own, others, motions)
    _, free, surfaces, echoes = ((seen == kind).sum(axis=0, dtype=np.uint8) for kind in Sighting)
    snow, scene = np.zeros(len(scan), np.bool_), (echoes > 2) | (echoes == 2) & (surfaces == 2)
    moving = np.zeros(len(scan), np.bool_)
    if len(scan) > _NEIGHBOURS:
        doubtful = np.flatnonzero(~scene & (scan.ranges < _MOST_REACH))
        groups = np.vstack([doubtful, nearest(scan.tree, doubtful, _NEIGHBOURS).T])
        snow[doubtful], scene[doubtful] = _weigh(
            free[groups], (surfaces + echoes)[groups], echoes[groups], own.continuity[groups]
        )
        # In light snow, a flake's neighbours lie on the ground, and say nothing about it.
        xyz, ranges = scan.xyz, scan.ranges[doubtful]
        lone = np.linalg.norm(xyz[groups[_COMPANY]] - xyz[doubtful], axis=1) > _LONE
        gone = (free > 2) & (surfaces + echoes == 0) & (own.continuity == 0)
        snow[doubtful] |= lone & gone[doubtful] & (ranges < _LEAST_REACH)
        is_solid = own.continuity[groups].mean(axis=0) >= _SOLID
        is_solid &= ~snow[groups].any(axis=0)
        moving[doubtful] = is_solid & (free[groups].mean(axis=0) >= 1)
    moving &= ~scene & (free > 0) & (own.continuity >= ON_SURFACE)
    near = np.flatnonzero(snow & (scan.ranges < _OWN_VEHICLE))
    snow[near] = ~_recur(scan, near, others, [np.eye(4)] * len(others), _RECURRING)

    # Flakes are too faint to be seen from afar, where twigs are hard to meet twice.
    beyond = scan.ranges >= _reach(scan.ranges[snow])
    placed = np.ones(len(scan), np.bool_) if scan.unplaced is None else ~scan.unplaced
    scene = (scene | beyond) & ~snow
    snow &= ~beyond & (scan.ranges > _STRAY_LIGHT) & placed
    moving &= ~scene & ~snow & placed
    in_open_air = apart_from(scan, snow, scene | moving)
    # A crown of twigs gives other echoes in each scan, but it stays where it is.
    flakes = np.flatnonzero(in_open_air & (scan.ranges > _twigs_from(scan, snow)))
    in_open_air[flakes] = ~_recur(scan, flakes, others, motions, _OPEN_AIR)
    return Witnessed(snow, scene & placed, moving, riding & scene, in_open_air)


def apart_from(scan: Scan, snow: Mask, real: Mask) -> Mask:
    """The flakes that stand in open air."""
    flakes, is_apart = np.flatnonzero(snow), snow.copy()
    near = nearest_to(scan.tree, scan.xyz[flakes], _COMPANY, within=_OPEN_AIR, among=real)[0]
    is_apart[flakes] = near[:, -1] < 0
    return is_apart


def _twigs_from(scan: Scan, snow: Mask) -> float:
    """The range from which snow is too sparse to fill a place in scan after scan."""
    is_light = np.count_nonzero(snow) <= LIGHT_SNOW * len(scan)
    return 0.0 if is_light else float(np.quantile(scan.ranges[snow], 0.9))


def _recur(
    scan: Scan,
    points: PointIndices,
    others: Sequence[Witness],
    motions: Sequence[Doubles],
    within: float,
) -> Mask:
    """Whether the other scans have echoes within so many metres of some points.

    Snow gives some by chance, but then as many at that range in other directions.
    """
    origins = scan.origins[scan.sensors[points]]
    x, y, z = (scan.xyz[points] - origins).T
    turned = [np.column_stack([*each, z]) for each in ((x, y), (-y, x), (-x, -y), (y, -x))]
    places = (origins + turned).reshape(-1, 3)
    found = [
        nearest_to(other.scan.tree, transformed(places, motion), within=within)[0] >= 0
        for other, motion in zip(others, motions, strict=True)
    ]
    counts = np.sum(found, axis=0).reshape(len(turned), -1)
    return np.asarray(counts[0] > np.median(counts[1:], axis=0) + 1)


def _reach(snow_ranges: Doubles) -> float:
    """The range beyond which this sensor sees hardly any snow."""
    if len(snow_ranges) < _FEWEST_FLAKES:
        return _LEAST_REACH
    return min(max(_REACH_FACTOR * float(np.quantile(snow_ranges, 0.9)), _LEAST_REACH), _MOST_REACH)


def _seen_by(
    own: Witness, others: Sequence[Witness], motions: Sequence[Doubles]
) -> tuple[NDArray[np.uint8], Mask]:
    """(witnesses, points): a `Sighting` of each point by each witness; and the riding points."""
    scan, seen = own.scan, np.zeros((len(others), len(own.scan)), np.uint8)
    asked = np.flatnonzero(scan.ranges < _MOST_REACH)
    for index, (other, motion) in enumerate(zip(others, motions, strict=True)):
        if index == 2:  # Two echoes from a surface settle it, which saves a third of the time.
            settled = (seen[:2] == Sighting.ECHO).all(axis=0) & (own.continuity >= ON_SURFACE)
            seen[2:, settled], asked = Sighting.ECHO, asked[~settled[asked]]
        seen[index, asked] = other.sightings(transformed(scan.xyz[asked], motion))

    near = np.flatnonzero(scan.ranges < _OWN_VEHICLE)
    alongside = np.stack([other.sightings(scan.xyz[near]) for other in others])
    near, riding = near[(alongside == Sighting.ECHO).sum(axis=0) > 2], np.zeros(len(scan), np.bool_)
    riding[near] = (seen[:, near] == Sighting.ECHO).sum(axis=0) <= 2
    seen[:, near] = Sighting.ECHO
    return seen, riding


def _weigh(
    free: NDArray[np.uint8], hits: NDArray[np.uint8], echoes: NDArray[np.uint8], continuity: Singles
) -> tuple[Mask, Mask]:
    """Snow and scene. Row 0 of each argument is the points' own, and the rest their neighbours'."""
    near_free, near_hits, near_echoes = (
        counts.mean(axis=0, dtype=np.float32) / WITNESSES for counts in (free, hits, echoes)
    )
    free, hits, echoes = free[0], hits[0], echoes[0]
    fleeting = (near_free > _LEAST_FREE) & (near_echoes < _CHANCE_ECHOES)
    snow = fleeting & (free > 0) & (free >= hits) & (echoes < 2)
    lasting = (near_hits > near_free) & (near_echoes >= _CHANCE_ECHOES)
    lasting |= (near_hits > _SELDOM * near_free) & (near_hits >= _LEAST_HITS)
    scene = lasting & ((free < 2) | (echoes > 1)) | (hits > 2) & (near_hits > near_free)
    # The scan's own shape only ever withholds a verdict: on what moves, and on a flake by a wall.
    snow &= continuity.mean(axis=0) < _MOST_CONTINUITY
    scene &= echoes + _RAYS * continuity[0] > 1
    return snow, scene
