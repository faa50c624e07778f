"""Casting a sensor's rays at simple shapes."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.tree import Indices

Vector = tuple[float, float, float]


class Form(IntEnum):
    BOX = 0
    """`first` is its centre, `second` its half sizes, and `extra` its heading."""
    CAPSULE = 1
    """`first` and `second` are its ends, and `extra` its radius."""
    FOLIAGE = 2
    """An ellipsoid, given as a box is. `extra` is how far a ray gets into it on average."""


class Shape(NamedTuple):
    form: Form
    first: Vector
    second: Vector
    extra: float


class Hits(NamedTuple):
    """Row 0 is each ray's nearest hit that stops the beam; row 1, the nearest that grazes it."""

    ranges: Doubles
    shapes: Indices


def cast(
    directions: Doubles, shapes: list[Shape], divergence: float, random: np.random.Generator
) -> Hits:
    """Cast unit vectors from (0, 0, 0). A ray that hits nothing has an infinite range."""
    azimuth, order = by_azimuth(directions)
    hits = Hits(np.full((2, len(order)), np.inf), np.full((2, len(order)), -1, np.int32))
    rays = directions[order]
    for index, (form, first, second, extra) in enumerate(shapes):
        first, second = tuple(map(float, first)), tuple(map(float, second))  # type: ignore[assignment]
        for start, stop in azimuth.searchsorted(_sectors(shapes[index])):
            draws = random.random(stop - start)
            _cast(
                rays, start, draws, int(form), first, second, float(extra), divergence, index, hits
            )
    back = np.argsort(order)
    return Hits(hits.ranges[:, back], hits.shapes[:, back])


def by_azimuth(directions: Doubles) -> tuple[Doubles, NDArray[np.intp]]:
    """The rays' azimuths, ascending, and the order that sorts them.

    That order gives each ray its random numbers. So the beams of one firing keep their own order,
    which the processor's arctangent and sort would otherwise decide.
    """
    azimuths = np.arctan2(directions[:, 1], directions[:, 0]).round(9)
    order = np.argsort(azimuths, kind="stable")
    return azimuths[order], order


def _sectors(shape: Shape) -> list[tuple[float, float]]:
    """Spans of azimuth outside which no ray can hit the shape."""
    (x, y, _), (u, v, _) = shape.first, shape.second
    radius = math.hypot(u, v)
    if shape.form == Form.CAPSULE:
        x, y, radius = (x + u) / 2, (y + v) / 2, math.hypot(x - u, y - v) / 2 + shape.extra
    if math.hypot(x, y) <= radius:
        return [(-4.0, 4.0)]
    middle, half = math.atan2(y, x), math.asin(radius / math.hypot(x, y)) + 0.005
    turns = (0, -math.copysign(math.tau, middle))
    return [(middle - half + turn, middle + half + turn) for turn in turns]


@inline
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _turned(a: Vector, cosine: float, sine: float) -> Vector:
    return cosine * a[0] + sine * a[1], cosine * a[1] - sine * a[0], a[2]


@inline
def _box(ray: Vector, centre: Vector, half: Vector, cosine: float, sine: float) -> float:
    turned, middle = _turned(ray, cosine, sine), _turned(centre, cosine, sine)
    enters, leaves = -np.inf, np.inf
    for axis in range(3):
        near = (middle[axis] - half[axis]) / turned[axis]
        far = (middle[axis] + half[axis]) / turned[axis]
        enters, leaves = max(enters, min(near, far)), min(leaves, max(near, far))
    return enters if enters < leaves else np.inf


@inline
def _capsule(
    ray: Vector, start: Vector, end: Vector, radius: float, divergence: float
) -> tuple[float, float]:
    """The range of the ray's closest approach, and the share of the beam that is stopped."""
    axis = (end[0] - start[0], end[1] - start[1], end[2] - start[2])
    along = _dot(ray, axis)
    across = max(_dot(axis, axis) - along**2, 1e-12)
    share = min(max((along * _dot(ray, start) - _dot(start, axis)) / across, 0.0), 1.0)
    point = (start[0] + share * axis[0], start[1] + share * axis[1], start[2] + share * axis[2])
    distance = _dot(ray, point)
    miss = math.sqrt(max(_dot(point, point) - distance**2, 0.0))
    beam = divergence * abs(distance) / 2 + 1e-3
    covered = (min(miss + beam, radius) - max(miss - beam, -radius)) / (2 * beam)
    return distance - math.sqrt(max(radius**2 - miss**2, 0.0)), covered


@inline
def _foliage(ray: Vector, centre: Vector, half: Vector, depth: float) -> float:
    scaled = (ray[0] / half[0], ray[1] / half[1], ray[2] / half[2])
    middle = (centre[0] / half[0], centre[1] / half[1], centre[2] / half[2])
    scale = _dot(scaled, scaled)
    closest = _dot(scaled, middle) / scale
    spread = closest**2 - (_dot(middle, middle) - 1) / scale
    if spread <= 0 or depth**2 > 4 * spread:
        return np.inf
    return closest - math.sqrt(spread) + depth


@kernel
def _cast(
    rays: Doubles,
    start: int,
    draws: Doubles,
    form: int,
    first: Vector,
    second: Vector,
    extra: float,
    divergence: float,
    shape: int,
    hits: Hits,
) -> None:
    cosine, sine = math.cos(extra), math.sin(extra)
    for index in range(start, start + len(draws)):
        ray, draw = (rays[index, 0], rays[index, 1], rays[index, 2]), draws[index - start]
        if form == Form.BOX:
            distance, grazes = _box(ray, first, second, cosine, sine), False
        elif form == Form.CAPSULE:
            distance, covered = _capsule(ray, first, second, extra, divergence)
            distance, grazes = distance if covered > 0.4 * draw else np.inf, covered < 0.7
        else:
            distance = _foliage(ray, first, second, -extra * math.log(1 - draw))
            grazes = index % 3 == 0
        if 0 < distance < hits.ranges[int(grazes), index]:
            hits.ranges[int(grazes), index], hits.shapes[int(grazes), index] = distance, shape
