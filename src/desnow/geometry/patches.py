"""Flat patches of a scan's surfaces. Each is a leaf of its tree, so no search is needed."""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import inline, kernel
from desnow.geometry.scan import Scan
from desnow.geometry.tree import Nodes

_MOST_NODES = 8000  # Looked at. Half of a tree's nodes are leaves.
_FEWEST_POINTS = 8  # In a leaf, for its normal to mean something.
_LEAST_WIDTH = 0.04  # Metres of deviation. Range noise makes a single ring nearly so wide.
_MOST_THICKNESS = 0.4  # Of the width.
_NEAREST = 2.5  # Metres. What is nearer may travel with the sensor.
_SPACING = 1.0  # Metres from the last patch, so that a near truck does not outvote the street.
_LEVEL = 0.8  # The z of a normal, from which a patch counts as ground.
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
        found = _flat_leaves(scan.tree.nodes, usable, scan.ranges)
        is_level = np.abs(found[:, 5]) > _LEVEL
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
def _flat_leaves(nodes: Nodes, usable: Mask, ranges: Doubles) -> Doubles:
    """(patches, 7): a point, the normal and the range."""
    xyz, found, count = nodes.coordinates, np.empty((_MOST_NODES, 7)), 0
    last = np.inf, np.inf, np.inf
    for node in range(0, len(nodes.links), len(nodes.links) // _MOST_NODES + 1):
        first, size = nodes.links[node, 0], nodes.links[node, 1]
        middle = first + size // 2
        if size < _FEWEST_POINTS or not usable[middle] or ranges[middle] < _NEAREST:
            continue
        x0, y0, z0 = xyz[0, middle], xyz[1, middle], xyz[2, middle]
        if (x0 - last[0]) ** 2 + (y0 - last[1]) ** 2 + (z0 - last[2]) ** 2 < _SPACING**2:
            continue
        n = sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for index in range(first, first + size, size // (2 * _FEWEST_POINTS) or 1):
            point = np.uint64(index)
            if usable[point]:
                x, y, z = xyz[0, point] - x0, xyz[1, point] - y0, xyz[2, point] - z0
                n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
                xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
                xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        x, y, z = sx / n, sy / n, sz / n
        xx, yy, zz = xx / n - x * x, yy / n - y * y, zz / n - z * z
        x, y, z = _normal(xx, yy, zz, xy / n - x * y, xz / n - x * z, yz / n - y * z)
        if n >= _FEWEST_POINTS and x * x + y * y + z * z > 0:
            for column, value in enumerate((x0, y0, z0, x, y, z, ranges[middle])):
                found[count, column] = value
            count, last = count + 1, (x0, y0, z0)
    return found[:count]
