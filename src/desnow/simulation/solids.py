"""One kind of solid that can be a box, a limb or a car's cabin.

A solid is the cube from −1 to 1, cut by an ellipsoid and narrowed towards its top, under an affine
map. It is a row of numbers, so that one kernel casts a whole object.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from desnow.cloud import Doubles

Vector = Sequence[float] | Doubles
Solid = list[float]

SQUARE, BALL, COLUMN, WHEEL = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0), (1.0, 1.0, 0.0), (1.0, 0.0, 1.0)
"""Roundings: the weights of x², y² and z² in a sum that may not exceed 1."""

# Where a solid's numbers are. The first nine are its three half axes.
CENTRE, ROUNDING, TAPER, DEPTH, GAPS, ECHO, PATCH, REFLECTIVITY = 9, 12, 15, 18, 19, 20, 21, 22
_GREY = 0.2  # The reflectivity of a solid that has not been painted.


def solid(
    centre: Vector,
    size: Vector,
    rounding: Vector = SQUARE,
    *,
    taper: Vector = (0, 0, 0),
    depth: float = 0.0,
    gaps: float = 0.0,
    black: bool = False,
) -> Solid:
    """An upright solid.

    `taper` is how far the top's front, back and sides are set in, as shares of half the size.
    `depth` is how many metres a ray gets into it on average, as into foliage. `gaps` is the share
    of rays that pass through, as through glass or a mesh. A `black` solid stops rays, and gives no
    echo.
    """
    x, y, z = size
    axes = (x / 2, 0, 0, 0, y / 2, 0, 0, 0, z / 2)
    return [*axes, *centre, *rounding, *taper, depth, gaps, not black, 0, _GREY]


def block(
    length: float, width: float, bottom: float, top: float, x: float = 0, y: float = 0
) -> Solid:
    return solid((x, y, (bottom + top) / 2), (length, width, top - bottom))


def limb(start: Vector, end: Vector, thickness: float, width: float | None = None) -> Solid:
    """A rod with blunt ends. Its `width` is along y, as far as its direction allows."""
    x, y, z = ((b - a) / 2 for a, b in zip(start, end, strict=True))
    half = math.sqrt(x * x + y * y + z * z) + 1e-9
    across = math.hypot(x, z)
    u = (z / across, 0.0, -x / across) if across > 1e-6 else (1.0, 0.0, 0.0)
    v = (y * u[2] / half, (z * u[0] - x * u[2]) / half, -y * u[0] / half)
    longer = 1 + 0.3 * thickness / half
    return [
        *(each * thickness / 2 for each in u),
        *(each * (width or thickness) / 2 for each in v),
        *(each * longer for each in (x, y, z)),
        *(start[0] + x, start[1] + y, start[2] + z),
        *(0.9, 0.9, 0.35, 0, 0, 0, 0, 0, 1, 0, _GREY),
    ]


def rods(starts: ArrayLike, ends: ArrayLike, diameters: ArrayLike) -> Doubles:
    """Cylinders, from each row of `starts` to that of `ends`."""
    starts = np.atleast_2d(starts)
    along = (np.atleast_2d(ends) - starts) / 2
    across = np.cross(along, (0.31, 0.83, 0.46))  # Any direction in which no rod runs.
    sides = np.stack([across, np.cross(along, across)], axis=1)
    sides *= np.reshape(diameters, (-1, 1, 1)) / 2 / np.linalg.norm(sides, axis=2, keepdims=True)
    solids = np.tile(solid((0, 0, 0), (1, 1, 1), COLUMN), (len(along), 1))
    solids[:, :ROUNDING] = np.hstack([sides.reshape(-1, 6), along, starts + along])
    return solids


def painted(
    solids: Doubles, reflectivity: ArrayLike, echo: ArrayLike = 1.0, patch: ArrayLike = 0.0
) -> Doubles:
    """Of the rays that they stop, the share `echo` comes back, from patches so many metres wide."""
    solids = solids.copy()
    solids[:, ECHO] *= np.asarray(echo, np.float64)
    solids[:, PATCH], solids[:, REFLECTIVITY] = patch, reflectivity
    return solids


def placed(solids: Doubles, matrix: Doubles, place: Vector) -> Doubles:
    """Under a linear map, and then moved."""
    moved = solids.copy()
    moved[:, :ROUNDING] = (solids[:, :ROUNDING].reshape(-1, 3) @ matrix.T).reshape(-1, ROUNDING)
    moved[:, CENTRE:ROUNDING] += place
    return moved


def blocks_at(centres: Doubles, size: Vector) -> Doubles:
    """Equal upright boxes."""
    solids = np.tile(solid((0, 0, 0), size), (len(centres), 1))
    solids[:, CENTRE:ROUNDING] = centres
    return solids


def turning(heading: float) -> Doubles:
    cosine, sine = math.cos(heading), math.sin(heading)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
