"""Point-to-plane ICP: each patch of a scan is drawn to the nearest point of an earlier one."""

import math
from typing import Any, NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.places import find_nearest
from desnow.geometry.index.tree import Nodes
from desnow.geometry.registration.patches import Patches
from desnow.geometry.scan import Scan

# For each step, the metres off its plane at which a match counts a quarter.
_SCALES = np.array([0.3, 0.15, 0.1, 0.1, 0.1, 0.1, 0.1])
_REACH = 1.0  # Metres within which a match is sought. Rings on far ground are as far apart.
_SAME_MATCHES = 0.03  # Metres of travel over which the nearest points hardly change.
_CLOSE_MATCHES = 0.3  # Those over which a match's successor is among the points stored around it.
_RUN = 32  # So many are read.
_SETTLED = 0.01  # Metres. After a step so small, the next would be a few millimetres.
_DAMPING = 0.05  # Matches' worth. It holds still what the scene does not fix.
_FACING = 0.6  # The cosine from which a patch counts as facing a direction.


class Fit(NamedTuple):
    """A motion, and what speaks for it in each of the six principal directions of change."""

    motion: Doubles
    is_settled: bool
    facing: list[float]
    """How many patches face the direction."""
    matched: list[float]
    """How many of those match."""
    spread: list[float]
    """The mean distance of those that match from their middle, as seen from above."""


def fit(
    earlier: Scan,
    usable: Mask,
    axes: Doubles,
    patches: Patches,
    motion: Doubles,
    *,
    refine: bool = True,
) -> Fit:
    """Lay patches on a scan's usable points, starting from a motion; or only judge that motion.

    `axes` are the scan's `level_axes`.
    """
    moved, scales = motion.copy(), _SCALES if refine else _SCALES[-1:]
    is_settled, normal, slopes, weights = _iterate(
        earlier.tree.nodes, usable, earlier.origin, patches, moved, scales
    )
    directions = np.ascontiguousarray(np.linalg.eigh(normal).eigenvectors, np.float64)
    support = _support(patches.points, axes, slopes, weights, directions)
    return Fit(moved if refine else motion, is_settled, *support.tolist())


@inline
def _nearest_around(xyz: Doubles, usable: Mask, point: int, place: Doubles) -> int:
    """Of the usable points that are stored around one of them."""
    best, least = point, np.inf
    for other in range(max(point - _RUN // 2, 0), min(point + _RUN // 2, len(usable))):
        at = np.uint64(other)
        x, y, z = xyz[0, at] - place[0], xyz[1, at] - place[1], xyz[2, at] - place[2]
        squared = x * x + y * y + z * z + _REACH**2 * (not usable[at])
        best, least = other if squared < least else best, min(squared, least)
    return best


@kernel
def _iterate(
    nodes: Nodes, usable: Mask, pivot: Origin, patches: Patches, motion: Doubles, scales: Doubles
) -> tuple[bool, Doubles, Doubles, Doubles]:
    """Whether the motion settled, and its last step's normal equations, slopes and weights."""
    count = len(patches.points)
    places, slopes, weights = np.empty((count, 3)), np.empty((count, 6)), np.empty(count)
    normal, step, is_settled = np.empty((6, 6)), np.empty(6), False
    found, since_search, since_match = np.empty((0, 1), np.int32), np.inf, 0.0
    for scale in scales:
        _place(patches, motion, pivot, places, slopes)
        if since_search > _CLOSE_MATCHES:
            found = find_nearest(nodes, usable, places, 1, _REACH)[0]
            since_search = since_match = 0.0
        elif since_match > _SAME_MATCHES:
            since_match = 0.0
            for patch in range(count):
                if found[patch, 0] >= 0:
                    last: Any = np.int64(found[patch, 0])
                    found[patch, 0] = _nearest_around(
                        nodes.coordinates, usable, last, places[patch]
                    )
        equations = np.zeros((6, 7))
        for patch in range(count):
            offset, weights[patch] = 0.0, 0.0
            if found[patch, 0] < 0:
                continue
            for axis in range(3):
                gap = nodes.coordinates[axis, found[patch, 0]] - places[patch, axis]
                offset += gap * slopes[patch, axis]
            weights[patch] = 1 / (1 + (offset / scale) ** 2) ** 2
            for row in range(6):
                equations[row, 6] += weights[patch] * slopes[patch, row] * offset
                for column in range(6):
                    equations[row, column] += (
                        weights[patch] * slopes[patch, row] * slopes[patch, column]
                    )
        normal = equations[:, :6].copy()
        size = _solve(equations, step)
        _advance(motion, step, pivot, patches.lever)
        since_search, since_match = since_search + size, since_match + size
        is_settled = scale == scales[-1] and size < _SETTLED
        if is_settled:
            break
    return is_settled, normal, slopes, weights


@inline
def _place(
    patches: Patches, motion: Doubles, pivot: Origin, places: Doubles, slopes: Doubles
) -> None:
    """Find each patch's place, and how far each shift and turn would move it along its normal."""
    points, normals, lever = patches
    for patch in range(len(points)):
        for row in range(3):
            places[patch, row], slopes[patch, row] = motion[row, 3], 0.0
            for column in range(3):
                places[patch, row] += motion[row, column] * points[patch, column]
                slopes[patch, row] += motion[row, column] * normals[patch, column]
        for axis in range(3):
            first, second = (axis + 1) % 3, (axis + 2) % 3
            slopes[patch, 3 + axis] = (
                (places[patch, first] - pivot[first]) * slopes[patch, second]
                - (places[patch, second] - pivot[second]) * slopes[patch, first]
            ) / lever


@inline
def _solve(equations: Doubles, step: Doubles) -> float:
    """Fill in the step, and give its length. Numba's own solver would need SciPy."""
    for row in range(6):
        equations[row, row] += _DAMPING  # They are then positive definite, so no pivots are sought.
    for pivot in range(6):
        for row in range(6):
            factor = equations[row, pivot] / equations[pivot, pivot] * (row != pivot)
            for column in range(7):
                equations[row, column] -= factor * equations[pivot, column]
    squared = 0.0
    for row in range(6):
        step[row] = equations[row, 6] / equations[row, row]
        squared += step[row] ** 2
    return math.sqrt(squared)


@inline
def _advance(motion: Doubles, step: Doubles, pivot: Origin, lever: float) -> None:
    """Follow a motion by a small turn about the pivot, and a shift."""
    for axis in range(3):
        motion[axis, 3] -= pivot[axis]
    for axis in range(3):
        cosine, sine = math.cos(step[3 + axis] / lever), math.sin(step[3 + axis] / lever)
        first, second = (axis + 1) % 3, (axis + 2) % 3
        for column in range(4):
            u, v = motion[first, column], motion[second, column]
            motion[first, column] = cosine * u - sine * v
            motion[second, column] = sine * u + cosine * v
    for axis in range(3):
        motion[axis, 3] += pivot[axis] + step[axis]


@kernel
def _support(
    points: Doubles, axes: Doubles, slopes: Doubles, weights: Doubles, directions: Doubles
) -> Doubles:
    """(3, 6): `Fit`'s facing, matched and spread."""
    support, own, plan = np.empty((3, 6)), np.empty(len(points)), np.zeros((2, len(points)))
    for patch in range(len(points)):
        for axis in range(3):
            plan[0, patch] += axes[0, axis] * points[patch, axis]
            plan[1, patch] += axes[1, axis] * points[patch, axis]
    for direction in range(6):
        facing = matched = x = y = spread = 0.0
        for patch in range(len(points)):
            cosine = 0.0
            for row in range(6):
                cosine += slopes[patch, row] * directions[row, direction]
            own[patch] = weights[patch] * (abs(cosine) > _FACING)
            facing, matched = facing + (abs(cosine) > _FACING), matched + own[patch]
            x, y = x + own[patch] * plan[0, patch], y + own[patch] * plan[1, patch]
        x, y = x / (matched + 1e-30), y / (matched + 1e-30)
        for patch in range(len(points)):
            spread += own[patch] * math.sqrt((plan[0, patch] - x) ** 2 + (plan[1, patch] - y) ** 2)
        support[0, direction], support[1, direction] = facing, matched
        support[2, direction] = spread / (matched + 1e-30)
    return support
