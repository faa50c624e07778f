"""Casting rays at solids."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.tree import Indices
from desnow.simulation.solids import CENTRE, DEPTH, ECHO, GAPS, PATCH, ROUNDING, TAPER

Span = tuple[float, float]
Triple = tuple[float, float, float]

STOPPED, GRAZED = 0, 1
SLICES = 4096  # Of a turn. A solid is tried only against the rays of the slices that it spans.
_THIN = 0.15  # Metres: half the width of a rod to which a beam's width makes no difference.
_DETECTED = 0.4  # A rod that covers this share of a beam always echoes; a thinner one, by chance.
_FILLED = 0.7  # A rod that covers less lets enough light pass for a second echo.
_LEAF_EDGES = 0.3  # The share of the echoes of foliage that do so too.
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], np.float64)


class Hits(NamedTuple):
    """For each ray, in row `STOPPED`, the nearest hit that takes the whole beam; and in row
    `GRAZED`, the nearest that echoes but lets a part of it pass. No hit has an infinite range."""

    ranges: Doubles
    solids: Indices
    swallowed: Mask
    """For each ray, whether it was stopped without an echo."""


def slices_of(directions: Doubles) -> NDArray[np.int16]:
    turns = np.arctan2(directions[:, 1], directions[:, 0]) / math.tau
    return np.asarray(np.floor(turns * SLICES).astype(np.int16) & (SLICES - 1))


def cast(directions: Doubles, solids: Doubles, divergence: float, seed: int) -> Hits:
    """Cast unit vectors from (0, 0, 0), as beams that widen by so many radians."""
    slices = slices_of(directions)
    order = np.argsort(slices, kind="stable")
    starts = np.append(0, np.bincount(slices, minlength=SLICES).cumsum())

    axes, centres = solids[:, :CENTRE].reshape(-1, 3, 3), solids[:, CENTRE:ROUNDING]
    halves = np.linalg.norm(axes, axis=2)
    # Seen from above, a solid lies within its corners, unless they surround the sensor.
    middles = centres[:, 0] + 1j * centres[:, 1] + 1e-9
    corners = _CORNERS @ (axes[:, :, 0] + 1j * axes[:, :, 1]).T
    angles = np.angle(1 + corners / middles)
    margin = divergence + 0.001 / abs(middles)
    spans = np.angle(middles) + np.array([angles.min(axis=0) - margin, angles.max(axis=0) + margin])
    spans = np.floor(spans.T / math.tau * SLICES).astype(np.intp, order="C")
    spans[spans[:, 1] - spans[:, 0] >= SLICES // 2] = 0, SLICES - 1

    count = len(directions)
    hits = Hits(
        np.full((2, count), np.inf), np.full((2, count), -1, np.int32), np.zeros(count, np.bool_)
    )
    inverses = np.ascontiguousarray(np.linalg.inv(axes).transpose(0, 2, 1))
    rays = np.asarray(directions, np.float64).take(order, axis=0)
    _cast(rays, order, starts, solids, inverses, halves, spans, float(divergence), seed, hits)
    return hits


@inline
def _draw(seed: int, first: int, second: int, third: int) -> float:
    """From 0 to 1, by a hash, so that the order of the rays and the processor play no part."""
    word = np.uint64(seed)
    for number in (first, second, third):
        word = (word + np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        word = (word ^ word >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        word ^= word >> np.uint64(29)
    return float(word >> np.uint64(11)) / 2.0**53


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
    x, y, z = own[ROUNDING], own[ROUNDING + 1], own[ROUNDING + 2]
    return float(x * a[0] * b[0] + y * a[1] * b[1] + z * a[2] * b[2])


@inline
def _within(own: Doubles, eye: Triple, ray: Triple) -> Span:
    """The ranges at which a ray enters and leaves a solid, in whose frame it is given."""
    span = _behind_plane(_behind_plane((-np.inf, np.inf), eye[2], ray[2]), -eye[2], -ray[2])
    for axis, sign, taper in ((0, 1, 0), (0, -1, 1), (1, 1, 2), (1, -1, 2)):
        lean = own[TAPER + taper] / 2
        start, rate = sign * eye[axis] + lean * (eye[2] + 1), sign * ray[axis] + lean * ray[2]
        span = _behind_plane(span, start, rate)
    a, b, c = _weighed(own, ray, ray), _weighed(own, ray, eye), _weighed(own, eye, eye)
    if a == 0:
        return span
    root = b * b - a * (c - 1)
    if root <= 0:
        return np.inf, -np.inf
    return max(span[0], (-b - math.sqrt(root)) / a), min(span[1], (-b + math.sqrt(root)) / a)


@inline
def _widened(point: Triple, halves: Doubles, by: float) -> Triple:
    """In the frame of a solid that is so many metres thicker on each side."""
    x, y, z = point
    return x / (1 + by / halves[0]), y / (1 + by / halves[1]), z / (1 + by / halves[2])


@inline
def _echo_share(own: Doubles, halves: Doubles, eye: Triple, ray: Triple, reach: float) -> float:
    """At the place that is hit. Patches move with their solid, and their mean is its share."""
    echo, patch = float(own[ECHO]), own[PATCH]
    if patch == 0 or not 0 < echo < 1:
        return echo
    x = math.floor((eye[0] + reach * ray[0]) * halves[0] / patch)
    y = math.floor((eye[1] + reach * ray[1]) * halves[1] / patch)
    z = math.floor((eye[2] + reach * ray[2]) * halves[2] / patch)
    return float(_draw(int(patch * 1e9), x, y, z) ** (1 / echo - 1))


@kernel
def _cast(
    rays: Doubles,
    numbers: NDArray[np.intp],
    starts: NDArray[np.intp],
    solids: Doubles,
    inverses: Doubles,
    sizes: Doubles,
    spans: NDArray[np.intp],
    divergence: float,
    seed: int,
    hits: Hits,
) -> None:
    for index in range(len(solids)):
        own, inverse, halves = solids[index], inverses[index], sizes[index]
        u, v, w = own[CENTRE], own[CENTRE + 1], own[CENTRE + 2]
        a, b, c = halves[0], halves[1], halves[2]
        eye, away = _applied(inverse, -u, -v, -w), math.sqrt(u * u + v * v + w * w)
        beam, half_width = divergence * away / 2 + 1e-3, max(min(a, b), min(max(a, b), c))
        radius = math.sqrt(a * a + b * b + c * c) + 2 * beam
        is_rod = half_width < _THIN and own[DEPTH] == 0
        for part in range(spans[index, 0], spans[index, 1] + 1):
            for at in range(starts[part % SLICES], starts[part % SLICES + 1]):
                x, y, z, number = rays[at, 0], rays[at, 1], rays[at, 2], numbers[at]
                along = x * u + y * v + z * w
                if along * along < away * away - radius * radius:
                    continue
                if along - radius > hits.ranges[STOPPED, number]:
                    continue
                ray = _applied(inverse, x, y, z)
                enters, leaves = _within(own, eye, ray)
                if not (is_rod or enters < leaves):
                    continue
                draw, grazes = _draw(seed, number, index, 0), own[GAPS] >= 0.5 and own[ECHO] > 0
                if is_rod:
                    needed = _DETECTED * draw
                    if half_width < needed * beam:
                        continue
                    grazes |= half_width < _FILLED * beam or enters >= leaves
                    if enters >= leaves:  # The beam's edge may still touch it.
                        by = beam * (1 - 2 * needed)
                        enters, leaves = _within(
                            own, _widened(eye, halves, by), _widened(ray, halves, by)
                        )
                        enters = min(enters + by, (enters + leaves) / 2)
                elif own[DEPTH] > 0:
                    enters -= own[DEPTH] * math.log(1 - draw)
                    grazes = _draw(seed, number, index, 3) < _LEAF_EDGES
                row = GRAZED if grazes else STOPPED
                if not 0 < enters < min(leaves, hits.ranges[row, number]):
                    continue
                if _draw(seed, number, index, 1) < own[GAPS]:
                    continue
                share = _echo_share(own, halves, eye, ray, enters)
                echoes = _draw(seed, number, index, 2) < share
                if row == STOPPED:
                    hits.swallowed[number] = not echoes
                if echoes or row == STOPPED:
                    hits.ranges[row, number], hits.solids[row, number] = enters, index
