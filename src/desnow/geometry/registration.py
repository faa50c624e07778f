"""The motion between two scans, or the admission that they do not show it.

    motion = register(Landmarks.of(earlier, ~earlier_snow), Landmarks.of(later, ~later_snow))

The result depends on the two scans and the guess alone, so pairs can be registered in any order.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import kernel
from desnow.geometry.between import find_nearest
from desnow.geometry.footprints import Footprint, rough_motion
from desnow.geometry.patches import Patches
from desnow.geometry.scan import Scan
from desnow.geometry.tree import Nodes

_SCALES = (0.3, 0.15, 0.1, 0.1, 0.1, 0.1, 0.1)  # Metres off its plane at which a match counts 1/4.
_REACH = 1.0  # Metres within which a match is sought. Rings on far ground are as far apart.
_UNMATCHED = 1e6  # Metres: an offset that gets no weight.
_SETTLED = 0.01  # Metres. After a step so small, the next would be a few millimetres.
_DAMPING = 0.05  # Matches' worth. It holds still what the scene does not fix.
_AGREEING = 0.4  # Metres by which two motions may differ and be the same: most of a cell.
_FACING = 0.6  # The cosine from which a patch counts as facing a direction.
_LEAST_MATCHES = 9.0  # Facing each direction. On a bare motorway, nearly as many match by chance.
_LEAST_SPREAD = 6.0  # Metres. Matches that lie closer together may be one truck, which moves.
_LEAST_SHARE = 0.3  # Of the patches that face a direction. A metre's error leaves about 0.2.
_LEAST_SHARE_AT_REST = 0.5  # The pattern of a sensor's beams travels with it, and feigns rest.
_AT_REST = 0.1  # Metres.


class Landmarks(NamedTuple):
    """What registration needs of a scan. Make it once, for both of the scan's neighbours."""

    scan: Scan
    usable: Mask
    footprint: Footprint
    patches: Patches

    @classmethod
    def of(cls, scan: Scan, usable: Mask) -> "Landmarks":
        """From the points in the mask, which should leave the snow out."""
        return cls(scan, usable, Footprint.of(scan, usable), Patches.of(scan, usable))


class Registered(NamedTuple):
    """An earlier scan, as a later one sees it."""

    scan: Scan
    snow: Mask
    """Its points that were snow, judged by that scan alone."""
    motion: Doubles
    """The 4×4 matrix that takes the later scan's points into this one's frame, in metres."""


class _Fit(NamedTuple):
    motion: Doubles
    is_settled: bool
    is_at_rest: bool
    matched: Doubles
    """For each principal direction of motion, how many of the patches that face it match."""
    facing: Doubles
    """And how many face it."""
    spread: Doubles
    """The mean distance of those that match from their middle."""

    @property
    def is_sure(self) -> bool:
        share = _LEAST_SHARE_AT_REST if self.is_at_rest else _LEAST_SHARE
        least = np.maximum(_LEAST_MATCHES, share * self.facing)
        is_fixed = (self.matched >= least) & (self.spread >= _LEAST_SPREAD)
        return self.is_settled and bool(is_fixed.all())

    @property
    def is_possible(self) -> bool:
        """Whether the scans match in every direction that the scene shows."""
        shown = self.facing * _LEAST_SHARE >= _LEAST_MATCHES
        return bool(shown.any() and (self.matched >= _LEAST_SHARE * self.facing)[shown].all())


def register(earlier: Landmarks, later: Landmarks, guess: Doubles | None = None) -> Doubles | None:
    """Find the 4×4 matrix that takes the later scan's points into the earlier's frame, in metres.

    Args:
        earlier: The scan to lay the other on.
        later: Up to 8 m and 15° away from it, unless there is a guess.
        guess: The motion by an outside source, such as odometry. It may be wrong.

    Returns:
        The motion, or None if it is unsure: the scans do not match, or would match as well
        elsewhere. In the latter case, a guess that fits them is returned.
    """
    rough = rough_motion(earlier.footprint, later.footprint)
    fits = [] if guess is None else [_refined(earlier, later, guess)]
    if not (fits and fits[0].is_sure and np.abs(fits[0].motion - rough).max() < _AGREEING):
        fits.append(_refined(earlier, later, rough))
    if sure := [fit for fit in fits if fit.is_sure]:
        return max(sure, key=lambda fit: fit.matched.sum()).motion
    is_possible = guess is not None and _refined(earlier, later, guess, _SCALES[-1:]).is_possible
    return guess if is_possible else None


def _refined(
    earlier: Landmarks, later: Landmarks, motion: Doubles, scales: Sequence[float] = _SCALES
) -> _Fit:
    """Point-to-plane ICP: each patch of the later scan is drawn to the nearest earlier point.

    The matches are counted before the last step, so a single scale judges the motion as it is.
    """
    target = earlier.scan.tree.nodes, earlier.usable
    pivot, lever = earlier.scan.origin, later.patches.lever
    motion, damping = motion.copy(), _DAMPING * np.eye(6)
    for scale in scales:
        slopes, offsets = _matches(*target, pivot, later.patches, motion)
        weights = (1 + (offsets / scale) ** 2) ** -2
        weighted = slopes.T * weights
        normal = weighted @ slopes
        step = np.asarray(np.linalg.solve(normal + damping, weighted @ offsets), np.float64)
        _advance(motion, step, pivot, lever)
        if is_settled := scale == scales[-1] and step @ step < _SETTLED**2:
            break
    facing = np.abs(slopes @ np.linalg.eigh(normal).eigenvectors) > _FACING
    support, points = facing.T * weights, later.patches.points[:, :2] @ (1, 1j)
    shares = support / support.sum(axis=1, keepdims=True).clip(1e-9)
    spread = (shares * np.abs(points - (shares @ points)[:, None])).sum(axis=1)
    is_at_rest = math.dist(motion[:3] @ (*later.scan.origin, 1), pivot) < _AT_REST
    return _Fit(
        motion, bool(is_settled), is_at_rest, support.sum(axis=1), facing.sum(axis=0), spread
    )


@kernel
def _matches(
    nodes: Nodes, usable: Mask, pivot: Origin, patches: Patches, motion: Doubles
) -> tuple[Doubles, Doubles]:
    """How far each patch moves along its normal with each shift and turn, and how far it should."""
    count = len(patches.points)
    places, slopes = np.zeros((count, 3)), np.zeros((count, 6))
    for patch in range(count):
        for row in range(3):
            places[patch, row] = motion[row, 3]
            for column in range(3):
                places[patch, row] += motion[row, column] * patches.points[patch, column]
                slopes[patch, row] += motion[row, column] * patches.normals[patch, column]
    found, offsets = find_nearest(nodes, usable, places, 1, _REACH)[0], np.zeros(count)
    for patch in range(count):
        for axis in range(3):
            first, second = (axis + 1) % 3, (axis + 2) % 3
            slopes[patch, 3 + axis] = (
                (places[patch, first] - pivot[first]) * slopes[patch, second]
                - (places[patch, second] - pivot[second]) * slopes[patch, first]
            ) / patches.lever
            gap = nodes.coordinates[axis, max(found[patch, 0], 0)] - places[patch, axis]
            offsets[patch] += gap * slopes[patch, axis]
        if found[patch, 0] < 0:
            offsets[patch] = _UNMATCHED
    return slopes, offsets


@kernel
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
