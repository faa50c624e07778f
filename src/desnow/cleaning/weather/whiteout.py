"""Snow so dense that most echoes are flakes, which leaves a method too little scene to go by.

A thinned cloud has lone points too. But those lie on surfaces, at about the ranges of the rays
beside them, while flakes fill the air.
"""

import math

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import kernel
from desnow.compute.sampling import quantile
from desnow.geometry.index.neighbours import PointIndices, nearest
from desnow.geometry.index.points import Indices
from desnow.geometry.index.rays import Sensors
from desnow.geometry.scan import Scan

_FEWEST = 1000  # Points. In fewer, a hedge would pass for a whiteout.
_SAMPLE = 128  # Points that decide whether it is one.
_CHANCE = 0.08  # By which their share of flakes may fall short.
_NEIGHBOURS = 8
_NOISE, _SLOPE = 0.004, 2.0  # Of the range, and for each radian: how one surface's echoes differ.
_BEHIND = 1.2  # Times a point's range.
_MOVED = 1.1  # The factor by which a point is brought nearer, off any surface that it is on.
_LEAST_FLAKES = 0.5  # Of the points.
_FARTHEST = 15.0  # Metres, for half of the points. Flakes echo from near; a coarse grid lies afar.
_WIDEST = 0.04  # Radians that hold those rays, for the sparsest sensor. A thinned cloud lacks them.
_LEAST_THICKNESS = 0.25  # Of a neighbourhood, over its length. A surface's is about 0.05.
_LEAST_SPACING = 0.012  # Of the range. Closer points are a surface's, whose noise fills space too.


def is_whiteout(scan: Scan, least: float = 0.0) -> bool:
    """Whether flakes fill the air. One in which they are surely under a share does not count."""
    if len(scan) < _FEWEST or scan.unplaced is not None:
        return False
    some = np.arange(0, len(scan) - 1, len(scan) // _SAMPLE)
    if 2 * _count_close(scan.coordinates, scan.origins, scan.sensors, some) > len(some):
        return False
    if quantile(scan.ranges[some], 0.5) > _FARTHEST:
        return False
    flakes, widest = _look_around(scan, some)
    if flakes.mean() <= max(_LEAST_FLAKES, least - _CHANCE) or quantile(widest, 0.5) >= _WIDEST:
        return False
    around = scan.xyz[nearest(scan.tree, some, _NEIGHBOURS)] - scan.xyz[some, None]
    around = (around / scan.ranges[some, None, None]).clip(-1e3, 1e3)
    around -= around.mean(axis=1, keepdims=True)
    thickness, _, length = np.linalg.eigvalsh(around.transpose(0, 2, 1) @ around).T
    return bool(np.mean(thickness > _LEAST_THICKNESS**2 * length) >= _LEAST_FLAKES)


def are_flakes(scan: Scan, points: PointIndices) -> Mask:
    """Whether the rays beside each pass it, or meet nothing at its range. Only sums are sure."""
    return _look_around(scan, points)[0]


def _look_around(scan: Scan, points: PointIndices) -> tuple[Mask, Doubles]:
    """`are_flakes`, and the angle that holds the rays beside each."""
    others = scan.rays.nearest(points, _NEIGHBOURS)
    origins = scan.origins[scan.sensors[points]]
    on_surface, widest = _compare(scan.coordinates, scan.ranges, points, origins, others)
    # Some flakes line up by chance: about as many as would if they were somewhere else.
    scene, by_chance = on_surface[0].nonzero()[0], np.count_nonzero(on_surface[1] > on_surface[0])
    flakes = np.ones(len(points), np.bool_)
    count = max(len(scene) - int(by_chance), 0)
    flakes[scene[np.arange(count) * (len(scene) - 1) // max(count - 1, 1)]] = False
    return flakes, widest


@kernel
def _compare(
    xyz: Doubles, ranges: Doubles, points: PointIndices, origins: Doubles, others: Indices
) -> tuple[Mask, Doubles]:
    """Whether each point, and then a place before it, is on a surface; and its last angle."""
    on_surface, angles = np.empty((2, len(points)), np.bool_), np.empty(len(points))
    for index, point in enumerate(points):
        inverse, lead, moved_lead = 1 / ranges[point], 0, 0
        for other in others[index]:
            squared, other_inverse = 0.0, 1 / ranges[other]
            for axis in range(3):
                own, beside = xyz[axis, point], xyz[axis, other]
                origin = origins[index, axis]
                squared += ((beside - origin) * other_inverse - (own - origin) * inverse) ** 2
            angles[index] = math.sqrt(squared)
            tolerance, ratio = _NOISE + _SLOPE * angles[index], ranges[other] * inverse
            lead += int(abs(ratio - 1) < tolerance) - int(ratio > _BEHIND)
            moved_lead += int(abs(_MOVED * ratio - 1) < tolerance) - int(_MOVED * ratio > _BEHIND)
        on_surface[0, index], on_surface[1, index] = lead > 0, moved_lead > 0
    return on_surface, angles


@kernel
def _count_close(xyz: Doubles, origins: Doubles, sensors: Sensors, points: PointIndices) -> int:
    """Points that follow each other are mostly neighbours, which settles a raw scan at once."""
    count = 0
    for point in points:
        step = reach = 0.0
        for axis in range(3):
            step = max(step, abs(xyz[axis, point + 1] - xyz[axis, point]))
            reach = max(reach, abs(xyz[axis, point] - origins[sensors[point], axis]))
        count += step < _LEAST_SPACING * reach
    return count
