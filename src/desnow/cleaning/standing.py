"""Which of a scan's would-be flakes lie on something that stood there in earlier scans.

What a method mistakes for snow is thin: a pole, a wire or a twig. Its earlier echoes lie on one
line through the point, with little beside it. A near echo alone proves nothing, since a gust has
one everywhere, and so has the side of a car that has just gone by.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import inline, kernel
from desnow.compute.threads import run
from desnow.geometry.between import moved, nearest_to
from desnow.geometry.neighbours import PointIndices
from desnow.geometry.occupancy import Occupancy
from desnow.geometry.registration import Registered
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
    parts = np.array_split(flakes, min(scan.tree.threads, len(flakes) // _GRAIN + 1))
    for points in run(
        lambda part: _standing(scan, parts[part], earlier, kept), len(parts), len(parts)
    ):
        found[points] = True
    return found


def _standing(
    scan: Scan, points: PointIndices, earlier: Sequence[Registered], kept: Sequence[Occupancy]
) -> PointIndices:
    places = scan.tree.nodes.coordinates.take(points, axis=1).T
    is_near = np.zeros(len(points), np.bool_)
    for each, occupancy in zip(earlier, kept, strict=True):
        is_near |= occupancy.near(moved(places, each.motion))
    points, places = points[is_near], places[is_near]

    offsets = np.empty((len(points), len(earlier), _ECHOES, 3))
    weights = np.empty(offsets.shape[:3], np.int8)
    for index, (other, _, motion) in enumerate(earlier):
        there = moved(places, motion)
        echoes, _ = nearest_to(other.tree, there, _ECHOES, within=_REACH)
        offsets[:, index] = (other.tree.xyz[echoes] - there[:, None]) @ motion[:3, :3]
        weights[:, index] = (echoes >= 0) * (1 + kept[index].points[echoes])
    return points[_evidence(offsets, weights) >= _ENOUGH]


@inline
def _for_line(offsets: Doubles, weights: NDArray[np.int8], a: float, b: float, c: float) -> float:
    """The evidence for the line through a point along a unit vector."""
    evidence = _FOR_UPRIGHT * abs(c)
    for scan in range(len(offsets)):
        best = 0
        for echo in range(_ECHOES):
            x, y, z = offsets[scan, echo, 0], offsets[scan, echo, 1], offsets[scan, echo, 2]
            if x * x + y * y + z * z - (a * x + b * y + c * z) ** 2 < _OFF_LINE**2:
                best = max(best, weights[scan, echo])
            else:
                evidence -= _AGAINST_AN_ECHO_OFF_IT * weights[scan, echo]
        evidence += _FOR_A_SCAN_ON_IT * best
    return evidence


@kernel
def _evidence(offsets: Doubles, weights: NDArray[np.int8]) -> Doubles:
    """For each point's best line: the vertical, or one to an echo.

    An echo's weight is 2 if it was kept, 1 if it was snow, and 0 if there is none.
    """
    evidence = np.zeros(len(offsets))
    for point in range(len(offsets)):
        around, own = offsets[point], weights[point]
        best = _for_line(around, own, 0.0, 0.0, 1.0)
        for scan in range(len(around)):
            for echo in range(_ECHOES):
                x, y, z = around[scan, echo, 0], around[scan, echo, 1], around[scan, echo, 2]
                size = math.sqrt(x * x + y * y + z * z)
                if own[scan, echo] > 0 and size > 0:
                    best = max(best, _for_line(around, own, x / size, y / size, z / size))
        evidence[point] = best
    return evidence
