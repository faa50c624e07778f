"""One kind of solid that can be a box, a limb or a car's cabin, and rays cast at many of them.

A solid is the cube from −1 to 1, cut by an ellipsoid and narrowed towards its top, under an affine
map. It is a row of numbers, so that one kernel casts a whole object.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.tree import Indices
from desnow.simulation.raycast import by_azimuth

Vector = Sequence[float] | Doubles
Solid = list[float]
Span = tuple[float, float]
Triple = tuple[float, float, float]

SQUARE, BALL, COLUMN, WHEEL = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0), (1.0, 1.0, 0.0), (1.0, 0.0, 1.0)
"""Roundings: the weights of x², y² and z² in a sum that may not exceed 1."""

# Where a solid's numbers are. The first nine are its three half axes.
_CENTRE, _ROUNDING, _TAPER, _DEPTH, _OPEN, _BLACK = 9, 12, 15, 18, 19, 20
_BEAM = 0.0007  # Radians by which a beam's width thickens a thin solid on each side.
_THIN = 0.15  # Metres. A beam's width makes no difference to a thicker one.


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
    return [x / 2, 0, 0, 0, y / 2, 0, 0, 0, z / 2, *centre, *rounding, *taper, depth, gaps, black]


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
        *(0.9, 0.9, 0.35, 0, 0, 0, 0, 0, 0),
    ]


def placed(solids: Doubles, matrix: Doubles, place: Vector) -> Doubles:
    """Under a linear map, and then moved."""
    moved = solids.copy()
    moved[:, :_ROUNDING] = (solids[:, :_ROUNDING].reshape(-1, 3) @ matrix.T).reshape(-1, _ROUNDING)
    moved[:, _CENTRE:_ROUNDING] += place
    return moved


def blocks_at(centres: Doubles, size: Vector) -> Doubles:
    """Equal upright boxes."""
    solids = np.tile(solid((0, 0, 0), size), (len(centres), 1))
    solids[:, _CENTRE:_ROUNDING] = centres
    return solids


def turning(heading: float) -> Doubles:
    cosine, sine = math.cos(heading), math.sin(heading)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


class Echoes(NamedTuple):
    """For each ray. One without an echo has an infinite range."""

    ranges: Doubles
    solids: Indices


def cast(directions: Doubles, solids: Doubles, seed: int) -> Echoes:
    """Cast unit vectors from (0, 0, 0)."""
    azimuths, order = by_azimuth(directions)
    axes, centres = solids[:, :_CENTRE].reshape(-1, 3, 3), solids[:, _CENTRE:_ROUNDING]
    halves = np.linalg.norm(axes, axis=2, keepdims=True)
    distances = np.linalg.norm(centres, axis=1)
    axes = axes * (1 + (halves < _THIN) * _BEAM * distances[:, None, None] / halves)

    # Seen from the origin, no ray outside these azimuths or this sphere can hit a solid.
    radii = np.sqrt((axes**2).sum(axis=(1, 2)))
    flat = np.sqrt((abs(axes[:, :, :2]).sum(axis=1) ** 2).sum(axis=1))
    middles, away = np.arctan2(centres[:, 1], centres[:, 0]), np.hypot(*centres.T[:2]) + 1e-9
    spreads = np.where(flat < away, np.arcsin(np.minimum(flat / away, 1)), math.tau)
    spreads[(abs(middles) + spreads > math.pi) & (np.ptp(azimuths) > math.pi)] = math.tau
    spans = azimuths.searchsorted(np.column_stack([middles - spreads, middles + spreads]))

    echoes = Echoes(np.full(len(order), np.inf), np.full(len(order), -1, np.int32))
    inverses = np.ascontiguousarray(np.linalg.inv(axes).transpose(0, 2, 1))
    draws = np.random.default_rng(seed).random(len(order) + 3 * len(solids))
    _cast(directions[order], solids, inverses, radii, spans, draws, echoes)
    echoes.ranges[solids[echoes.solids, _BLACK] > 0] = np.inf
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return Echoes(echoes.ranges[back], echoes.solids[back])


@inline
def _behind_plane(span: Span, start: float, rate: float) -> Span:
    """The part of a span of ranges in which `start + rate * range` is at most 1."""
    crossing = (1 - start) / abs(rate)
    return (span[0], min(span[1], crossing)) if rate >= 0 else (max(span[0], -crossing), span[1])


@inline
def _applied(matrix: Doubles, x: float, y: float, z: float) -> Triple:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@inline
def _weighed(own: Doubles, a: Triple, b: Triple) -> float:
    x, y, z = own[_ROUNDING], own[_ROUNDING + 1], own[_ROUNDING + 2]
    return float(x * a[0] * b[0] + y * a[1] * b[1] + z * a[2] * b[2])


@inline
def _within(own: Doubles, eye: Triple, ray: Triple) -> Span:
    """The ranges at which a ray enters and leaves a solid, in whose frame it is given."""
    span = _behind_plane(_behind_plane((-np.inf, np.inf), eye[2], ray[2]), -eye[2], -ray[2])
    for axis, sign, taper in ((0, 1, 0), (0, -1, 1), (1, 1, 2), (1, -1, 2)):
        lean = own[_TAPER + taper] / 2
        start, rate = sign * eye[axis] + lean * (eye[2] + 1), sign * ray[axis] + lean * ray[2]
        span = _behind_plane(span, start, rate)
    a, b, c = _weighed(own, ray, ray), _weighed(own, ray, eye), _weighed(own, eye, eye)
    if a == 0:
        return span
    root = b * b - a * (c - 1)
    if root <= 0:
        return np.inf, -np.inf
    return max(span[0], (-b - math.sqrt(root)) / a), min(span[1], (-b + math.sqrt(root)) / a)


@kernel
def _cast(
    rays: Doubles,
    solids: Doubles,
    inverses: Doubles,
    radii: Doubles,
    spans: NDArray[np.intp],
    draws: Doubles,
    echoes: Echoes,
) -> None:
    for index in range(len(solids)):
        own, inverse, radius = solids[index], inverses[index], radii[index]
        u, v, w = own[_CENTRE], own[_CENTRE + 1], own[_CENTRE + 2]
        eye, least = _applied(inverse, -u, -v, -w), u * u + v * v + w * w - radius * radius
        for ray in range(spans[index, 0], spans[index, 1]):
            x, y, z = rays[ray, 0], rays[ray, 1], rays[ray, 2]
            along, draw = x * u + y * v + z * w, draws[ray + 3 * index]
            if along * along < least or along - radius > echoes.ranges[ray] or draw < own[_OPEN]:
                continue
            enters, leaves = _within(own, eye, _applied(inverse, x, y, z))
            if own[_DEPTH] > 0 and enters < leaves:
                enters -= own[_DEPTH] * math.log((1 - draw) / (1 - own[_OPEN]))
            if 0 < enters < min(leaves, echoes.ranges[ray]):
                echoes.ranges[ray], echoes.solids[ray] = enters, index
