"""Snow so dense that most echoes are flakes, which leaves a method too little scene to go by.

A thinned cloud has lone points too. But those lie on surfaces, at about the ranges of the rays
beside them, while flakes fill the air.
"""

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
_NEIGHBOURS = 8
_NOISE, _SLOPE = 0.004, 2.0  # Of the range, and for each radian: how one surface's echoes differ.
_BEHIND = 1.2  # Times a point's range.
_MOVED = 1.1  # The factor by which a point is brought nearer, off any surface that it is on.
_LEAST_FLAKES = 0.5  # Of the points.
_FARTHEST = 15.0  # Metres, for half of the points. Flakes echo from near; a coarse grid lies afar.
_WIDEST = 0.04  # Radians that hold those rays, for the sparsest sensor. A thinned cloud lacks them.
_LEAST_THICKNESS = 0.25  # Of a neighbourhood, over its length. A surface's is about 0.05.
_LEAST_SPACING = 0.012  # Of the range. Closer points are a surface's, whose noise fills space too.


def is_whiteout(scan: Scan) -> bool:
    if len(scan) < _FEWEST or scan.unplaced is not None:
        return False
    some = np.arange(0, len(scan) - 1, len(scan) // _SAMPLE)
    if 2 * _count_close(scan.coordinates, scan.origins, scan.sensors, some) > len(some):
        return False
    if quantile(scan.ranges[some], 0.5) > _FARTHEST:
        return False
    around = scan.xyz[nearest(scan.tree, some, _NEIGHBOURS)] - scan.xyz[some, None]
    around = (around / scan.ranges[some, None, None]).clip(-1e3, 1e3)
    around -= around.mean(axis=1, keepdims=True)
    thickness, _, length = np.linalg.eigvalsh(around.transpose(0, 2, 1) @ around).T
    if np.mean(thickness > _LEAST_THICKNESS**2 * length) < _LEAST_FLAKES:
        return False
    widest = _angles(scan, some, scan.rays.nearest(some, _NEIGHBOURS))[:, -1]
    return quantile(widest, 0.5) < _WIDEST and bool(are_flakes(scan, some).mean() > _LEAST_FLAKES)


def are_flakes(scan: Scan, points: PointIndices) -> Mask:
    """Whether the rays beside each pass it, or meet nothing at its range. Only sums are sure."""
    others = scan.rays.nearest(points, _NEIGHBOURS)
    ranges, own = scan.ranges[others], scan.ranges[points, None]
    tolerances = _NOISE + _SLOPE * _angles(scan, points, others)

    def on_surface(ratios: Doubles) -> PointIndices:
        alike = np.count_nonzero(abs(ratios - 1) < tolerances, axis=1)
        return np.flatnonzero(alike > np.count_nonzero(ratios > _BEHIND, axis=1))

    # Some flakes line up by chance: about as many as would if they were somewhere else.
    scene, by_chance = on_surface(ranges / own), on_surface(_MOVED * ranges / own)
    flakes = np.ones(len(points), np.bool_)
    count = max(len(scene) - len(np.setdiff1d(by_chance, scene)), 0)
    flakes[scene[np.linspace(0, len(scene) - 1, count).astype(np.intp)]] = False
    return flakes


def _angles(scan: Scan, points: PointIndices, others: Indices) -> Doubles:
    """From the ray of each point to those of its row of others."""
    own, other = (_offsets(scan, each) / scan.ranges[each][..., None] for each in (points, others))
    return np.asarray(np.linalg.norm(other - own[:, None], axis=2))


def _offsets(scan: Scan, points: PointIndices | Indices) -> Doubles:
    return np.asarray(scan.xyz[points] - scan.origins[scan.sensors[points]])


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
