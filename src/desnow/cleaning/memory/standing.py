"""Which of a scan's would-be flakes lie on something that stood there in earlier scans.

What a method mistakes for snow is thin: a pole, a wire or a twig. Its earlier echoes lie on one
line through the point, with little beside it. A near echo alone proves nothing, since a gust has
one everywhere, and so has the side of a car that has just gone by.
"""

import math
from collections.abc import Sequence

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import inline, kernel
from desnow.compute.threads import run
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.occupancy import Occupancy
from desnow.geometry.index.places import find_nearest, transform
from desnow.geometry.index.tree import Nodes
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan

_NEAR = 0.25  # Metres within which some earlier scan must have kept a point.
_OWN_VEHICLE = 2.5  # Metres. A point nearer to its sensor may have travelled on with it.
_ECHOES = 4  # Of each earlier scan: the nearest to the point.
_REACH = 0.5  # Metres within which they are sought.
_OFF_LINE = 0.035  # Metres. A pole's width, range noise and the error of the motion add up to it.
_GRAIN = 2_000  # Flakes worth a thread's waking.

# The evidence for a line, rounded from a logistic fit to rods that were cast into wads/train.
_FOR_A_SCAN_ON_IT = 1.5  # Twice this if the scan kept that echo.
_AGAINST_AN_ECHO_OFF_IT = 0.5  # Twice this if the echo was kept.
_FOR_UPRIGHT = 4.5  # Times the line's sine. Flakes lie on a beam's cone, and so on level lines.
_ENOUGH = 7.0


def kept_places(scan: Scan, snow: Mask) -> Occupancy:
    """What `standing` needs of an earlier scan."""
    return Occupancy(scan, ~snow & (scan.ranges > _OWN_VEHICLE), _NEAR)


def standing(
    scan: Scan, snow: Mask, earlier: Sequence[Registered], kept: Sequence[Occupancy]
) -> Mask:
    """The points among `snow` that are no snow. `kept` has each earlier scan's `kept_places`."""
    flakes, found = np.flatnonzero(snow), np.zeros(len(scan), np.bool_)
    parts = np.array_split(flakes, min(scan.threads, len(flakes) // _GRAIN + 1))
    for points in run(
        lambda part: _standing(scan, parts[part], earlier, kept), len(parts), len(parts)
    ):
        found[points] = True
    return found


def _standing(
    scan: Scan, points: PointIndices, earlier: Sequence[Registered], kept: Sequence[Occupancy]
) -> PointIndices:
    places = np.ascontiguousarray(scan.xyz[points])
    is_near = np.zeros(len(points), np.bool_)
    for each, occupancy in zip(earlier, kept, strict=True):
        occupancy.mark_near(places, each.motion, is_near)
    points, places = points[is_near], places[is_near]

    echoes = np.empty((len(earlier), len(points), _ECHOES, 4))
    for each, occupancy, own in zip(earlier, kept, echoes, strict=True):
        _gather(each.scan.tree.nodes, occupancy.points, places, each.motion, own)
    return points[_evidence(echoes) >= _ENOUGH]


@kernel
def _gather(nodes: Nodes, kept: Mask, places: Doubles, motion: Doubles, echoes: Doubles) -> None:
    """Each echo's offset from its place, then its weight: 2 if kept, 1 if not, 0 if missing."""
    there = transform(places.copy(), motion)
    found, _ = find_nearest(nodes, kept[:0], there, _ECHOES, _REACH)
    for place in range(len(places)):
        for rank in range(_ECHOES):
            point, echo = max(found[place, rank], 0), echoes[place, rank]
            echo[:] = 0
            for row in range(3):
                for axis in range(3):
                    gap = nodes.coordinates[row, point] - there[place, row]
                    echo[axis] += gap * motion[row, axis]
            echo[3] = (found[place, rank] >= 0) * (1 + kept[point])


@inline
def _for_line(echoes: Doubles, point: int, a: float, b: float, c: float) -> float:
    """The evidence for the line through a point along a unit vector."""
    evidence = _FOR_UPRIGHT * abs(c)
    for scan in range(len(echoes)):
        best = 0.0
        for rank in range(_ECHOES):
            x, y, z, weight = echoes[scan, point, rank]
            if x * x + y * y + z * z - (a * x + b * y + c * z) ** 2 < _OFF_LINE**2:
                best = max(best, weight)
            else:
                evidence -= _AGAINST_AN_ECHO_OFF_IT * weight
        evidence += _FOR_A_SCAN_ON_IT * best
    return evidence


@kernel
def _evidence(echoes: Doubles) -> Doubles:
    """For each point's best line: the vertical, or one to an echo."""
    evidence = np.empty(echoes.shape[1])
    for point in range(len(evidence)):
        best = _for_line(echoes, point, 0.0, 0.0, 1.0)
        for scan in range(len(echoes)):
            for rank in range(_ECHOES):
                x, y, z, weight = echoes[scan, point, rank]
                size = math.sqrt(x * x + y * y + z * z)
                if weight * size > 0:
                    best = max(best, _for_line(echoes, point, x / size, y / size, z / size))
        evidence[point] = best
    return evidence
