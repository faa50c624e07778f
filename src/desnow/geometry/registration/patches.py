"""Flat patches of a scan's surfaces.

Points that follow each other in a scan's order are mostly close, so no search is needed. The
tree's leaves would serve too, but they depend on the number of threads.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Origin
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.rays import Sensors
from desnow.geometry.scan import Scan

_MOST_TRIES = 2000  # Places in the scan. About a third of them give a patch.
_RUN = 32  # Points in a row that are looked at for each.
_FEWEST_POINTS = 10  # Of those, for a normal to mean something.
_RADIUS = 0.12  # Of the range. With less, a sparse sensor gives patches of one beam.
_LEAST_WIDTH = 0.04  # Metres of deviation. Range noise makes a single ring nearly so wide.
_MOST_THICKNESS = 0.4  # Of the width.
_EDGE_ON = 0.04  # Radians. One beam's echoes on rough ground lie flat, but in the beam's own cone.
_NEAREST = 2.5  # Metres. What is nearer may travel with the sensor.
_SPACING = 1.0  # Metres from the last patch, so that a near truck does not outvote the street.
_LEVEL = 0.8  # The upward part of a normal, from which a patch counts as ground.
_MOST_LEVEL = 100  # Patches. The ground fixes only the height and the tilt.
_MOST_UPRIGHT = 220  # Patches. With 3 cm of noise each, they fix the rest to a few millimetres.

Vector = tuple[float, float, float]


class Patches(NamedTuple):
    points: Doubles
    """(patches, 3): a point of each."""
    normals: Doubles
    """(patches, 3), of unit length."""
    lever: float
    """A typical patch's range, by which a turn can be compared with a shift."""

    @classmethod
    def of(cls, scan: Scan, usable: Mask) -> "Patches":
        points, normals, ranges = _flat_runs(
            scan.coordinates, usable, scan.origins, scan.sensors, scan.up
        )
        ranges.sort()
        return cls(points, normals, float(ranges[len(ranges) // 3]) if len(ranges) else 1.0)


@inline
def _normal(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> Vector:
    """Of points with this covariance, or zeros unless they are flat and wide."""
    # The adjugate has the same eigenvectors, with the normal's eigenvalue now the largest by far.
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    x, y, z = (a, ab, ac) if a >= max(b, c) else (ab, b, bc) if b >= c else (ac, bc, c)
    for _ in range(2):
        x, y, z = a * x + ab * y + ac * z, ab * x + b * y + bc * z, ac * x + bc * y + c * z
    product = math.sqrt(x * x + y * y + z * z)
    x, y, z = x / product, y / product, z / product
    least = xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z)
    rest = xx + yy + zz - least
    middle = rest / 2 - math.sqrt(max(rest * rest / 4 - (a + b + c - least * rest), 0.0))
    is_flat = middle > _LEAST_WIDTH**2 and least < _MOST_THICKNESS**2 * middle
    return (x, y, z) if is_flat else (0.0, 0.0, 0.0)


@inline
def _normal_around(
    xyz: Doubles, usable: Mask, middle: int, radius: float, weights: Doubles
) -> Vector:
    """Of the points around one, or zeros unless they are many, flat and wide."""
    first, width = middle - _RUN // 2, xyz.shape[1]
    for index in range(_RUN):
        weights[index] = usable[np.uint64(first + index)]
    n = sx = sy = sz = xx = yy = zz = xy = xz = yz = lanes.repeat(0.0)
    for index in range(0, _RUN, lanes.DOUBLES):
        x = lanes.load(xyz, first + index) - xyz[0, middle]
        y = lanes.load(xyz, first + index + width) - xyz[1, middle]
        z = lanes.load(xyz, first + index + 2 * width) - xyz[2, middle]
        weight = lanes.load(weights, index) * lanes.less(x * x + y * y + z * z, radius * radius)
        x, y, z = x * weight, y * weight, z * weight
        n, sx, sy, sz = n + weight, sx + x, sy + y, sz + z
        xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
        xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
    count = lanes.total(n)
    if count < _FEWEST_POINTS:
        return 0.0, 0.0, 0.0
    a, b, c = lanes.total(sx), lanes.total(sy), lanes.total(sz)
    share = 1 / count
    return _normal(
        share * (lanes.total(xx) - share * a * a),
        share * (lanes.total(yy) - share * b * b),
        share * (lanes.total(zz) - share * c * c),
        share * (lanes.total(xy) - share * a * b),
        share * (lanes.total(xz) - share * a * c),
        share * (lanes.total(yz) - share * b * c),
    )


@kernel
def _flat_runs(
    xyz: Doubles, usable: Mask, origins: Doubles, sensors: Sensors, up: Origin
) -> tuple[Doubles, Doubles, Doubles]:
    """The patches' points, normals and ranges."""
    found, weights = np.empty((2, _MOST_TRIES + 1, 7)), np.empty(_RUN)
    level, upright, last = 0, 0, (np.inf, np.inf, np.inf)
    step = max(len(usable) // _MOST_TRIES + 1, _RUN // 2)
    for middle in range(_RUN // 2, len(usable) - _RUN // 2, step):
        x, y, z, sensor = xyz[0, middle], xyz[1, middle], xyz[2, middle], sensors[middle]
        u, v, w = x - origins[sensor, 0], y - origins[sensor, 1], z - origins[sensor, 2]
        reach = math.sqrt(u * u + v * v + w * w)
        is_apart = (x - last[0]) ** 2 + (y - last[1]) ** 2 + (z - last[2]) ** 2 >= _SPACING**2
        if not (is_apart & usable[middle] & (reach >= _NEAREST)):
            continue
        a, b, c = _normal_around(xyz, usable, middle, _RADIUS * reach, weights)
        if abs(a * u + b * v + c * w) > _EDGE_ON * reach:
            is_level = abs(a * up[0] + b * up[1] + c * up[2]) > _LEVEL
            for column, value in enumerate((x, y, z, a, b, c, reach)):
                found[1 - is_level, level if is_level else upright, column] = value
            level, upright, last = level + is_level, upright + 1 - is_level, (x, y, z)

    grounds, walls = min(level, _MOST_LEVEL), min(upright, _MOST_UPRIGHT)
    points, normals = np.empty((grounds + walls, 3)), np.empty((grounds + walls, 3))
    ranges = np.empty(grounds + walls)
    for patch in range(len(ranges)):
        kind = 0 if patch < grounds else 1
        row = (patch - grounds) * upright // walls if kind else patch * level // grounds
        ranges[patch] = found[kind, row, 6]
        for axis in range(3):
            points[patch, axis] = found[kind, row, axis]
            normals[patch, axis] = found[kind, row, 3 + axis]
    return points, normals, ranges
