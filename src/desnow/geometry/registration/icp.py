"""Point-to-plane ICP: each patch of a scan is drawn to the nearest point of an earlier one."""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.places import find_nearest
from desnow.geometry.index.tree import Nodes
from desnow.geometry.levelling import level_axes
from desnow.geometry.registration.patches import Patches
from desnow.geometry.scan import Scan

# For each step, the metres off its plane at which a match counts a quarter.
_SCALES = np.array([0.3, 0.15, 0.1, 0.1, 0.1, 0.1, 0.1])
_REACH = 1.0  # Metres within which a match is sought. Rings on far ground are as far apart.
_SAME_MATCHES = 0.03  # Metres of travel over which the nearest points hardly change.
_SETTLED = 0.01  # Metres. After a step so small, the next would be a few millimetres.
_DAMPING = 0.05  # Matches' worth. It holds still what the scene does not fix.
_FACING = 0.6  # The cosine from which a patch counts as facing a direction.


class Fit(NamedTuple):
    """A motion, and what speaks for it in each of the six principal directions of change."""

    motion: Doubles
    is_settled: bool
    facing: Doubles
    """How many patches face the direction."""
    matched: Doubles
    """How many of those match."""
    spread: Doubles
    """The mean distance of those that match from their middle, as seen from above."""


def fit(
    earlier: Scan, usable: Mask, patches: Patches, motion: Doubles, *, refine: bool = True
) -> Fit:
    """Lay patches on a scan's usable points, starting from a motion; or only judge that motion."""
    moved, scales = motion.copy(), _SCALES if refine else _SCALES[-1:]
    is_settled, normal, slopes, weights = _iterate(
        earlier.tree.nodes, usable, earlier.origin, patches, moved, scales
    )
    directions = np.ascontiguousarray(np.linalg.eigh(normal).eigenvectors, np.float64)
    support = _support(patches.points @ level_axes(earlier.up).T, slopes, weights, directions)
    return Fit(moved if refine else motion, is_settled, support[0], support[1], support[2])


@kernel
def _iterate(
    nodes: Nodes, usable: Mask, pivot: Origin, patches: Patches, motion: Doubles, scales: Doubles
) -> tuple[bool, Doubles, Doubles, Doubles]:
    """Whether the motion settled, and its last step's normal equations, slopes and weights."""
    count = len(patches.points)
    places, slopes, weights = np.empty((count, 3)), np.empty((count, 6)), np.empty(count)
    normal, step, is_settled = np.empty((6, 6)), np.empty(6), False
    found, travel = np.empty((0, 1), np.int32), np.inf
    for scale in scales:
        _place(patches, motion, pivot, places, slopes)
        if travel > _SAME_MATCHES:
            found, travel = find_nearest(nodes, usable, places, 1, _REACH)[0], 0.0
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
        travel += size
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
def _support(points: Doubles, slopes: Doubles, weights: Doubles, directions: Doubles) -> Doubles:
    """(3, 6): `Fit`'s facing, matched and spread."""
    support, own = np.zeros((3, 6)), np.empty(len(points))
    for direction in range(6):
        matched = x = y = 0.0
        for patch in range(len(points)):
            cosine = 0.0
            for row in range(6):
                cosine += slopes[patch, row] * directions[row, direction]
            support[0, direction] += abs(cosine) > _FACING
            own[patch] = weight = weights[patch] * (abs(cosine) > _FACING)
            matched, x, y = (
                matched + weight,
                x + weight * points[patch, 0],
                y + weight * points[patch, 1],
            )
        support[1, direction] = matched
        for patch in range(len(points) * (matched > 0)):
            along, across = points[patch, 0] - x / matched, points[patch, 1] - y / matched
            support[2, direction] += own[patch] * math.sqrt(along**2 + across**2) / matched
    return support
