"""The motion between two scans, or the admission that they do not show it.

    motion = register(Landmarks.of(earlier, ~earlier_snow), Landmarks.of(later, ~later_snow))

The result depends on the two scans and the guess alone, so pairs can be registered in any order.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.geometry.registration.footprints import Footprint, rough_motion
from desnow.geometry.registration.icp import Fit, fit
from desnow.geometry.registration.patches import Patches
from desnow.geometry.scan import Scan

_AGREEING = 0.4  # Metres by which two motions may differ and be the same: most of a cell.
_LEAST_MATCHES = 9.0  # Facing each direction. On a bare motorway, nearly as many match by chance.
_LEAST_SPREAD = 5.0  # Metres. Matches along one truck, which moves, spread by up to 4.7.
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


def register(earlier: Landmarks, later: Landmarks, guess: Doubles | None = None) -> Doubles | None:
    """Find the 4×4 matrix that takes the later scan's points into the earlier's frame, in metres.

    Args:
        earlier: The scan to lay the other on.
        later: Up to 7 m and 15° away from it, unless there is a guess.
        guess: The motion by an outside source, such as odometry. It may be wrong.

    Returns:
        The motion, or None if it is unsure: the scans do not match, or would match as well
        elsewhere. In the latter case, a guess that fits them is returned.
    """
    scans = earlier.scan, earlier.usable, earlier.footprint.axes, later.patches

    def is_sure(found: Fit) -> bool:
        travel = math.dist(found.motion[:3] @ (*later.scan.origin, 1), earlier.scan.origin)
        share = _LEAST_SHARE_AT_REST if travel < _AT_REST else _LEAST_SHARE
        is_match = all(a >= share * b for a, b in zip(found.matched, found.facing, strict=True))
        return found.is_settled and is_match and _is_supported(found)

    rough = rough_motion(earlier.footprint, later.footprint)
    fits = [] if guess is None else [fit(*scans, guess)]
    if not (fits and is_sure(fits[0]) and _agree(fits[0].motion, rough)):
        fits.append(fit(*scans, rough))
    if sure := list(filter(is_sure, fits)):
        return max(sure, key=lambda each: sum(each.matched)).motion
    if guess is None or (_is_supported(fits[-1]) and not _agree(fits[-1].motion, guess)):
        return None
    return guess if _is_possible(fit(*scans, guess, refine=False)) else None


def _agree(one: Doubles, other: Doubles) -> bool:
    return bool(np.abs(one - other).max() < _AGREEING)


def _is_supported(found: Fit) -> bool:
    """Whether enough matches, far enough apart, fix every direction."""
    return min(found.matched) >= _LEAST_MATCHES and min(found.spread) >= _LEAST_SPREAD


def _is_possible(found: Fit) -> bool:
    """Whether the scans match in every direction that the scene shows."""
    needed = zip(found.matched, (_LEAST_SHARE * each for each in found.facing), strict=True)
    shown = [matched >= least for matched, least in needed if least >= _LEAST_MATCHES]
    return bool(shown) and all(shown)
