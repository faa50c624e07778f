"""Flat patches of a scan's surfaces.

Points that follow each other in a scan's order are mostly close, so no search is needed. The
tree's leaves would serve too, but they depend on the number of threads.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask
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
        found = _flat_runs(scan.coordinates, usable, scan.ranges, scan.origins, scan.sensors)
        is_level = np.abs(found[:, 3:6] @ scan.up) > _LEVEL
        kinds = (found[is_level], _MOST_LEVEL), (found[~is_level], _MOST_UPRIGHT)
        some = np.concatenate([_evenly(each, most) for each, most in kinds])
        lever = np.sort(some[:, 6])[len(some) // 3] if len(some) else 1.0
        return cls(some[:, :3].copy(), some[:, 3:6].copy(), float(lever))


def _evenly(rows: Doubles, most: int) -> Doubles:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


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


@kernel
def _flat_runs(
    xyz: Doubles, usable: Mask, ranges: Doubles, origins: Doubles, sensors: Sensors
) -> Doubles:
    """(patches, 7): a point, the normal and the range."""
    found, count = np.empty((_MOST_TRIES + 1, 7)), 0
    last = np.inf, np.inf, np.inf
    step = max(len(usable) // _MOST_TRIES + 1, _RUN // 2)
    for middle in range(_RUN // 2, len(usable) - _RUN // 2, step):
        if not usable[middle] or ranges[middle] < _NEAREST:
            continue
        x0, y0, z0 = xyz[0, middle], xyz[1, middle], xyz[2, middle]
        if (x0 - last[0]) ** 2 + (y0 - last[1]) ** 2 + (z0 - last[2]) ** 2 < _SPACING**2:
            continue
        n = sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for index in range(middle - _RUN // 2, middle + _RUN // 2):
            point = np.uint64(index)
            x, y, z = xyz[0, point] - x0, xyz[1, point] - y0, xyz[2, point] - z0
            if usable[point] & (x * x + y * y + z * z < (_RADIUS * ranges[middle]) ** 2):
                n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
                xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
                xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        x, y, z = sx / n, sy / n, sz / n
        xx, yy, zz = xx / n - x * x, yy / n - y * y, zz / n - z * z
        x, y, z = _normal(xx, yy, zz, xy / n - x * y, xz / n - x * z, yz / n - y * z)
        origin = origins[sensors[middle]]
        height = abs(x * (x0 - origin[0]) + y * (y0 - origin[1]) + z * (z0 - origin[2]))
        if n >= _FEWEST_POINTS and height > _EDGE_ON * ranges[middle]:
            for column, value in enumerate((x0, y0, z0, x, y, z, ranges[middle])):
                found[count, column] = value
            count, last = count + 1, (x0, y0, z0)
    return found[:count]
