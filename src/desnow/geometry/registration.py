"""The motion between two scans, or the admission that they do not show it.

    motion = register(Landmarks.of(earlier, ~earlier_snow), Landmarks.of(later, ~later_snow))

The result depends on the two scans and the guess alone, so pairs can be registered in any order.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute.jit import kernel
from desnow.geometry.between import find_nearest
from desnow.geometry.footprints import Footprint, rough_motion
from desnow.geometry.patches import Patches
from desnow.geometry.scan import Scan
from desnow.geometry.tree import Nodes

_SCALES = (0.4, 0.2, 0.1, 0.05, 0.05)  # Metres off its plane at which a match counts little.
_REACH = 1.0  # Metres within which a match is sought. Rings on far ground are as far apart.
_LEVER = 15.0  # Metres. A turn counts as the shift that it gives a point so far away.
_DAMPING = 0.05  # Matches' worth. It holds still what the scene does not fix.
_LEAST_MATCHES = 3.0  # Matches' worth, in the direction that they fix least.
_LEAST_SHARE = 0.25  # Of what the patches could tell, in the direction that fits worst.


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


class _Fit(NamedTuple):
    motion: Doubles
    matches: float
    share: float

    @property
    def is_sure(self) -> bool:
        return self.matches >= _LEAST_MATCHES and self.share >= _LEAST_SHARE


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
    guessed = None if guess is None else _refined(earlier, later, guess)
    if guessed and guessed.is_sure:
        return guessed.motion
    found = _refined(earlier, later, rough_motion(earlier.footprint, later.footprint))
    if found.is_sure:
        return found.motion
    return guess if guessed and guessed.share >= _LEAST_SHARE else None


def _refined(earlier: Landmarks, later: Landmarks, motion: Doubles) -> _Fit:
    """Point-to-plane ICP: each of the later scan's patches is drawn to the nearest earlier point."""
    target = earlier.scan.tree.nodes, earlier.usable, earlier.scan.origin
    motion, damping = motion.copy(), _DAMPING * np.eye(6)
    for scale in _SCALES:
        matched, possible, gradient = _equations(*target, later.patches, motion, scale)
        _advance(motion, np.linalg.solve(matched + damping, gradient), earlier.scan.origin)
    whitening = np.linalg.inv(np.linalg.cholesky(possible + damping))
    least = np.linalg.eigvalsh([matched, whitening @ matched @ whitening.T])[:, 0]
    return _Fit(motion, *least)


@kernel
def _equations(
    nodes: Nodes, usable: Mask, pivot: Origin, patches: Patches, motion: Doubles, scale: float
) -> tuple[Doubles, Doubles, Doubles]:
    """The normal matrix, what it would be if every patch matched, and the right-hand side."""
    places, normals = np.zeros_like(patches.points), np.zeros_like(patches.normals)
    for patch in range(len(places)):
        for row in range(3):
            places[patch, row] = motion[row, 3]
            for column in range(3):
                places[patch, row] += motion[row, column] * patches.points[patch, column]
                normals[patch, row] += motion[row, column] * patches.normals[patch, column]
    found, _ = find_nearest(nodes, usable, places, 1, _REACH)
    matched, possible, gradient = np.zeros((6, 6)), np.zeros((6, 6)), np.zeros(6)
    for patch in range(len(places)):
        off = 0.0
        for axis in range(3 * (found[patch, 0] >= 0)):
            gap = nodes.coordinates[axis, found[patch, 0]] - places[patch, axis]
            off += gap * normals[patch, axis]
        weight = (found[patch, 0] >= 0) / (1 + (off / scale / 2) ** 2) ** 2
        a, b, c = normals[patch, 0], normals[patch, 1], normals[patch, 2]
        x = (places[patch, 0] - pivot[0]) / _LEVER
        y = (places[patch, 1] - pivot[1]) / _LEVER
        z = (places[patch, 2] - pivot[2]) / _LEVER
        slopes = a, b, c, y * c - z * b, z * a - x * c, x * b - y * a
        for row in range(6):
            gradient[row] += weight * off * slopes[row]
            for column in range(6):
                matched[row, column] += weight * slopes[row] * slopes[column]
                possible[row, column] += slopes[row] * slopes[column]
    return matched, possible, gradient


@kernel
def _advance(motion: Doubles, step: Doubles, pivot: Origin) -> None:
    """Follow a motion by a small turn about the pivot, and a shift."""
    for axis in range(3):
        motion[axis, 3] -= pivot[axis]
    for axis in range(3):
        cosine, sine = math.cos(step[3 + axis] / _LEVER), math.sin(step[3 + axis] / _LEVER)
        first, second = (axis + 1) % 3, (axis + 2) % 3
        for column in range(4):
            u, v = motion[first, column], motion[second, column]
            motion[first, column] = cosine * u - sine * v
            motion[second, column] = sine * u + cosine * v
    for axis in range(3):
        motion[axis, 3] += pivot[axis] + step[axis]
