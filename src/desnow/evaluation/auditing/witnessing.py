"""Which of a scan's points other scans show to be snow, and which scene. No method has a say.

A flake stands in a place that is free before and after, and the scene stays where it is. One ray
proves little: it may miss a twig, or meet another flake. So a point's neighbours must agree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Singles
from desnow.evaluation.auditing.sightings import Sighting, View, sightings, view_of
from desnow.geometry.neighbours import nearest
from desnow.geometry.scan import Scan

WITNESSES = 4
"""The other scans that judge each scan. The counts below are out of these."""

_NEIGHBOURS = 16  # Points whose sightings are pooled with a point's own.
_RAYS = 8  # Around a point's own, which show whether it is part of something larger.
_JOINED = (0.05, 0.02)  # Metres, and a share of the range, within which the next ray's echo is.
_LEAST_FREE = 0.15  # Of a flake's pooled sightings. In dense snow, other flakes stop most rays.
_CHANCE_ECHOES = 0.15  # Of pooled sightings: more than dense snow gives by chance.
_LEAST_HITS = 0.25  # Of pooled sightings, for a surface that is seldom seen through.
_SELDOM = 4  # Hits for each free sighting of such a surface.
_MOST_CONTINUITY = 0.22  # Around a flake. What is more solid, and is gone later, has moved.
_FARTHEST_SNOW = 40.0  # Metres. Further off, rays lie too far apart to show that a place is free.
_REACH_FACTOR = 1.6  # Times the range of nine tenths of the snow, beyond which hardly any is seen.
_LEAST_REACH = 15.0  # Metres, lest a plume at the sensor hide how far the snow is seen.
_OWN_VEHICLE = 3.0  # Metres from the sensor, within which a thing may travel with it.


class Witness(NamedTuple):
    """A scan, ready to judge others and to be judged."""

    scan: Scan
    views: list[View]
    """One for each sensor."""
    continuity: Singles
    """For each point, the share of the rays around it that end at about its range."""

    @classmethod
    def of(cls, scan: Scan) -> "Witness":
        xyz, ranges = scan.tree.xyz, scan.ranges.astype(np.float32)
        views = [view_of(xyz[scan.sensors == n] - place) for n, place in enumerate(scan.origins)]
        order = scan.rays.order(np.arange(len(scan)))
        own, around = ranges[order, None], ranges[scan.rays.nearest(order, _RAYS)]
        continuity = np.empty(len(scan), np.float32)
        continuity[order] = (abs(around - own) < _JOINED[0] + _JOINED[1] * own).mean(axis=1)
        return cls(scan, views, continuity)

    def sightings(self, xyz: Doubles) -> NDArray[np.uint8]:
        """The most that any of its sensors shows at each of some places in its frame."""
        sensors = zip(self.views, self.scan.origins, strict=True)
        return np.maximum.reduce([sightings(view, xyz - origin) for view, origin in sensors])


class Evidence(NamedTuple):
    """Two masks of a scan's points. A point in neither could not be judged."""

    snow: Mask
    scene: Mask


def evidence_on(own: Witness, others: Sequence[Witness], motions: Sequence[Doubles]) -> Evidence:
    """Judge a scan by `WITNESSES` others, each with the matrix that takes it into their frame."""
    scan, seen = own.scan, _seen_by(own.scan, others, motions)
    counts = np.stack([(seen == kind).sum(axis=0, dtype=np.uint8) for kind in Sighting])
    _, free, surfaces, echoes = counts
    snow, scene = np.zeros(len(scan), np.bool_), (echoes > 2) | (echoes == 2) & (surfaces == 2)
    if len(scan) > _NEIGHBOURS:
        doubtful = np.flatnonzero(~scene)
        groups = np.vstack([doubtful, nearest(scan.tree, doubtful, _NEIGHBOURS).T])
        columns = (free, surfaces + echoes, echoes, own.continuity)
        snow[doubtful], scene[doubtful] = _weigh(*(column.take(groups) for column in columns))

    snow &= scan.ranges < _FARTHEST_SNOW
    if snow.any():
        # Flakes are too faint to be seen from afar, where twigs are as hard to meet twice.
        reach = max(_REACH_FACTOR * float(np.quantile(scan.ranges[snow], 0.9)), _LEAST_REACH)
        beyond = scan.ranges > reach
        snow, scene = snow & ~beyond, scene | beyond & ~snow
    placed = np.ones(len(scan), np.bool_) if scan.unplaced is None else ~scan.unplaced
    return Evidence(snow & placed, scene & ~snow & placed)


def _seen_by(
    scan: Scan, others: Sequence[Witness], motions: Sequence[Doubles]
) -> NDArray[np.uint8]:
    """(witnesses, points). What keeps its place beside the sensor is judged in that frame."""
    xyz, near = scan.tree.xyz, np.flatnonzero(scan.ranges < _OWN_VEHICLE)
    seen = np.stack(
        [
            other.sightings(np.einsum("ij,jk->ik", motion[:3, :3], xyz.T).T + motion[:3, 3])
            for other, motion in zip(others, motions, strict=True)
        ]
    )
    echoes = sum(other.sightings(xyz[near]) == Sighting.ECHO for other in others)
    seen[:, near[np.greater(echoes, 2)]] = Sighting.ECHO
    return seen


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
