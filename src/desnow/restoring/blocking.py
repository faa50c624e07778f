"""Putting flakes on rays whose echoes are known, so that the restorer can learn what they hide."""

import numpy as np
from numpy.random import Generator

from desnow.cloud import Mask, PointCloud, Singles
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan
from desnow.simulation.draws import log_uniform
from desnow.simulation.gusts import gust_field

_FEWEST_BEHIND = 1000  # Echoes behind real flakes, for a scan to need no flakes of ours.


def random_reach(random: Generator) -> float:
    """Whatever lies beyond it becomes sky, which gives the sky true outlines."""
    return log_uniform(random, 12, 400)


def in_gusts(scan: Scan, random: Generator) -> Mask:
    """The points whose rays are to be blocked."""
    directions = scan.xyz / scan.ranges[:, None]
    chance = log_uniform(random, 0.02, 0.4) * gust_field(directions, 1.0, random)
    # A flake more easily outshines a far surface.
    chance *= np.minimum(scan.ranges / np.median(scan.ranges), 4) ** random.uniform(0, 1.5)
    return random.random(len(scan)) < chance


def in_snow(seen: Registered, random: Generator) -> Mask:
    """The same, in a drive. The echoes from behind real flakes show what snow truly hides."""
    behind = seen.snow[seen.scan.rays.other_echoes()] & ~seen.snow
    is_enough = np.count_nonzero(behind) > _FEWEST_BEHIND
    return seen.snow | (behind if is_enough else in_gusts(seen.scan, random))


def with_flakes(
    whole: Scan, blocked: Mask, reach: float, unknown: Mask | bool = False
) -> tuple[Scan, Mask, Singles]:
    """A scan with flakes on the blocked rays, its snow, and each ray's true range, or 0."""
    # The other echoes of a blocked ray go with it, so that the last one is the truth.
    other = whole.rays.other_echoes()
    last_range = np.maximum(whole.ranges, whole.ranges[other])
    blocked = np.where(whole.ranges < last_range, blocked[other], blocked)
    kept = np.where(blocked, whole.ranges == last_range, whole.ranges < reach)

    directions = whole.xyz / whole.ranges[:, None]
    xyz = np.where(blocked[:, None], directions * 0.2, whole.xyz)[kept]
    truths = np.where(unknown, 0, np.where(whole.ranges < reach, whole.ranges, np.inf))[kept]
    scan = Scan(PointCloud.from_array(xyz), threads=1)
    return scan, scan.to_points(blocked[kept]), scan.largest(truths)


def some_of(points: Mask, most: int, random: Generator) -> PointIndices:
    return np.sort(random.permutation(np.flatnonzero(points))[:most])
