"""A posed object as numbers: its size in metres, its outline, and its texture at three scales.

Loops stand where array expressions could, since they compile several times faster.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Origin, Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.geometry.boxes import Posed

VERSION = 1
COUNT = 211  # Numbers in a descriptor.

_HEIGHTS = (1.0, 1.3, 1.5, 1.7, 1.9, 2.1, 2.4, 2.8, 3.3)  # Metres, around those of road users.
_LENGTHS = (1.5, 2.5, 3.5, 4.2, 4.8, 5.5, 7.0, 10.0)  # Metres, from a car's end to a bus.
_VOXELS = (0.1, 0.2, 0.4)  # Metres: the sizes at which occupied voxels are counted.
_VOXEL_SLOTS = 4096  # In the hash table that counts them.
_LAYERS = 8  # Into which an object's height is cut.
_SLICES = 10  # Into which its length is cut.
_RADII = (0.14, 0.28, 0.6)  # Metres: the neighbourhoods whose local shape is measured.
_PROBES = 96  # Points at which it is measured, which bounds the time for a large object.
_DENSE = 256  # More points than this say nothing of the object, only of the sensor.


class _Output(NamedTuple):
    values: Singles
    filled: NDArray[np.intp]


class _Moments(NamedTuple):
    """Of some points: their number, means and covariances."""

    n: float
    x: float
    y: float
    z: float
    xx: float
    yy: float
    zz: float
    yz: float
    xz: float
    xy: float


@inline
def _put(output: _Output, *values: float) -> None:
    for value in values:
        output.values[output.filled[0]] = value
        output.filled[0] += 1


@inline
def _log(metres: float) -> float:
    return math.log(metres + 0.03)


@inline
def _root(variance: float) -> float:
    return math.sqrt(max(variance, 0.0))


@kernel
def _below(points: Doubles, height: float) -> int:
    """How many points are lower."""
    return int(np.searchsorted(points[2], height))


@inline
def _sums(points: Doubles, start: int, stop: int, middle: Origin, radius: float) -> _Moments:
    """The sums behind `_moments`, over a span of whole lanes."""
    n = x = y = z = xx = yy = zz = yz = xz = xy = lanes.repeat(0.0)
    for at in range(start, stop, lanes.DOUBLES):
        a, b = lanes.load(points, at), lanes.load(points, points.shape[1] + at)
        c = lanes.load(points, 2 * points.shape[1] + at)
        u, v, w = a - middle[0], b - middle[1], c - middle[2]
        near = lanes.less(u * u + v * v + w * w, radius * radius)
        a, b, c = a * near, b * near, c * near
        n, x, y, z = n + near, x + a, y + b, z + c
        xx, yy, zz = xx + a * a, yy + b * b, zz + c * c
        yz, xz, xy = yz + b * c, xz + a * c, xy + a * b
    total = lanes.total
    return _Moments(
        total(n),
        total(x),
        total(y),
        total(z),
        total(xx),
        total(yy),
        total(zz),
        total(yz),
        total(xz),
        total(xy),
    )


@kernel
def _moments(points: Doubles, start: int, stop: int, around: int, radius: float) -> _Moments:
    """Of the points in a span that are within a radius of one point."""
    n = x = y = z = xx = yy = zz = yz = xz = xy = 0.0
    u, v, w = points[0, around], points[1, around], points[2, around]
    if stop - start >= 2 * lanes.DOUBLES:
        whole = stop - (stop - start) % lanes.DOUBLES
        n, x, y, z, xx, yy, zz, yz, xz, xy = _sums(points, start, whole, (u, v, w), radius)
        start = whole
    for point in range(start, stop):
        a, b, c = points[0, point], points[1, point], points[2, point]
        if (a - u) ** 2 + (b - v) ** 2 + (c - w) ** 2 < radius * radius:
            n, x, y, z = n + 1, x + a, y + b, z + c
            xx, yy, zz, yz, xz, xy = (
                xx + a * a,
                yy + b * b,
                zz + c * c,
                yz + b * c,
                xz + a * c,
                xy + a * b,
            )
    share = 1 / max(n, 1.0)
    x, y, z = x * share, y * share, z * share
    xx, yy, zz = xx * share - x * x, yy * share - y * y, zz * share - z * z
    return _Moments(
        n, x, y, z, xx, yy, zz, yz * share - y * z, xz * share - x * z, xy * share - x * y
    )


@kernel
def _span(values: Doubles) -> float:
    least, most = np.inf, -np.inf
    for value in values:
        least, most = min(least, value), max(most, value)
    return most - least


@kernel
def _voxels_taken(points: Doubles, voxel: float) -> int:
    slots, taken = np.zeros(_VOXEL_SLOTS, np.int64), 0
    for point in range(points.shape[1]):
        key = 0
        for axis in range(3):
            key = key * 10_007 + int(points[axis, point] / voxel + 5000.5)
        slot = key * 40_503 % _VOXEL_SLOTS
        while slots[slot] and slots[slot] != key:
            slot = (slot + 1) % _VOXEL_SLOTS
        taken, slots[slot] = taken + (slots[slot] == 0), key
    return taken


@kernel
def _put_size(points: Doubles, output: _Output) -> None:
    length, width, height = _span(points[0]), _span(points[1]), points[2, -1]
    whole = _moments(points, 0, points.shape[1], 0, np.inf)
    for size in (length, width, height, _root(whole.xx), _root(whole.yy), _root(whole.zz), whole.z):
        _put(output, _log(size), min(size, 6.0))
    for mark in _HEIGHTS:
        _put(output, math.tanh(6 * (height - mark)))
    for mark in _LENGTHS:
        _put(output, math.tanh(2 * (length - mark)))
    _put(output, math.log(min(whole.n, _DENSE)))
    for voxel in _VOXELS:
        taken, sides = _voxels_taken(points, voxel), (length + width + voxel) * (height + voxel)
        _put(output, math.log(taken), math.log(taken * voxel**2 / sides))


@kernel
def _put_layer(points: Doubles, bottom: float, top: float, output: _Output) -> None:
    """The cross-section between two heights."""
    start, stop = _below(points, bottom), _below(points, top + 1e-8)
    layer = _moments(points, start, stop, 0, np.inf)
    middle, apart = (layer.xx + layer.yy) / 2, math.hypot((layer.xx - layer.yy) / 2, layer.xy)
    _put(output, _log(2 * _root(middle + apart)), _log(4 * _root(middle - apart)))
    _put(output, _log(max(_span(points[0, start:stop]), 0.0)), 1.0 * (layer.n > 1))
    _put(output, math.asinh(5 * layer.x), math.asinh(5 * layer.y))
    _put(output, _root(layer.n / points.shape[1]))


@kernel
def _put_side(points: Doubles, output: _Output) -> None:
    """The roof's line, the sill's and the breadth, along the object."""
    length, height = _span(points[0]) + 1e-3, points[2, -1] + 1e-3
    parts = np.zeros((_SLICES, 5))
    for point in range(points.shape[1]):
        own = parts[min(max(int((points[0, point] / length + 0.5) * _SLICES), 0), _SLICES - 1)]
        y, z = points[1, point], points[2, point]
        if not own[4]:  # The points come from the bottom up.
            own[0], own[1], own[2] = y, y, z
        own[0], own[1], own[3], own[4] = min(own[0], y), max(own[1], y), z, own[4] + 1
    for own in parts:
        right, left, sill, roof, count = own[0], own[1], own[2], own[3], own[4]
        _put(output, roof / height, min(roof, 3.0))
        _put(output, sill / height if count else 0.0, _log(left - right) if count else 0.0)
        _put(output, _root(count / points.shape[1]))


@kernel
def _put_stem(points: Doubles, top: float, output: _Output) -> None:
    """How the part below a height leans, spreads, bends and tapers, as a trunk does."""
    count = _below(points, top + 1e-8)
    stem = _moments(points, 0, count, 0, np.inf)
    lean_x, lean_y = stem.xz / (stem.zz + 1e-6), stem.yz / (stem.zz + 1e-6)
    bend_x = bend_y = widening = girth = 0.0
    for point in range(count):
        rise = points[2, point] - stem.z
        x, y = points[0, point] - stem.x - lean_x * rise, points[1, point] - stem.y - lean_y * rise
        bend_x, bend_y = bend_x + x * rise**2, bend_y + y * rise**2
        widening, girth = widening + rise * _root(x * x + y * y), girth + _root(x * x + y * y)
    bend = math.hypot(bend_x, bend_y) / (count * stem.zz + 1e-6)
    _put(output, _log(5 * math.hypot(lean_x, lean_y)), _log(10 * bend))
    for spread in (stem.xx - lean_x * stem.xz, stem.yy - lean_y * stem.yz):
        _put(output, _log(3 * _root(spread)))
    _put(output, math.asinh(5 * widening / (_root(stem.zz) * girth + 1e-4)))


@kernel
def _patch(m: _Moments) -> tuple[float, float, float, float, float]:
    """How straight, round and thick some points are; how upright their normal, and their axis."""
    mean = (m.xx + m.yy + m.zz) / 3
    a, b, c = m.xx - mean, m.yy - mean, m.zz - mean
    scale = _root((a * a + b * b + c * c + 2 * (m.xy**2 + m.xz**2 + m.yz**2)) / 6) + 1e-12
    determinant = a * b * c + 2 * m.xy * m.xz * m.yz - a * m.yz**2 - b * m.xz**2 - c * m.xy**2
    angle = math.acos(min(max(determinant / (2 * scale**3), -1.0), 1.0)) / 3
    most = mean + 2 * scale * math.cos(angle) + 1e-9
    least = mean + 2 * scale * math.cos(angle + math.tau / 3)
    middle = 3 * mean - most - least
    # An eigenvector's z, by the identity that gives it from the eigenvalues and a minor.
    normal = ((m.xx - least) * (m.yy - least) - m.xy**2) / (
        (most - least) * (middle - least) + 1e-12
    )
    axis = ((m.xx - most) * (m.yy - most) - m.xy**2) / ((most - least) * (most - middle) + 1e-12)
    return (
        1 - _root(middle / most),
        _root(least / most),
        _log(5 * _root(least)),
        _root(min(normal, 1.0)),
        _root(min(axis, 1.0)),
    )


@kernel
def _put_texture(points: Doubles, start: int, stop: int, radius: float, output: _Output) -> None:
    """The mean shape of the neighbourhoods of a span of points."""
    totals, probes, patches = np.zeros(5), 0.1, 0.1
    heights, lowest, highest = points[2], 0, 0
    for probe in range(start, stop, len(heights) // _PROBES + 1):
        while heights[lowest] < heights[probe] - radius:
            lowest += 1
        while highest < len(heights) and heights[highest] < heights[probe] + radius:
            highest += 1
        near = _moments(points, lowest, highest, probe, radius)
        probes += 1
        if near.n >= 4:
            patches += 1
            for index, value in enumerate(_patch(near)):
                totals[index] += value
    _put(output, patches / probes)
    for total in totals:
        _put(output, total / patches)


@kernel
def _put_outline(points: Doubles, output: _Output) -> None:
    height = points[2, -1]
    _put_size(points, output)
    for layer in range(_LAYERS):
        _put_layer(points, height * layer / _LAYERS, height * (layer + 1) / _LAYERS, output)
    for bottom, top in ((height - 0.3, height), (0.0, 0.6 * height), (0.7 * height, height)):
        _put_layer(points, bottom, top, output)
    _put_side(points, output)
    for share in (0.6, 1.0):
        _put_stem(points, share * height, output)


@kernel
def _put_textures(points: Doubles, output: _Output) -> None:
    waist = _below(points, 0.6 * points[2, -1])
    for radius in _RADII:
        for start, stop in ((0, waist), (waist, points.shape[1])):
            _put_texture(points, start, stop, radius, output)
    assert output.filled[0] == COUNT


def describe(points: Doubles) -> Singles:
    """(COUNT,), for the points of a `Posed`."""
    output = _Output(np.empty(COUNT, np.float32), np.zeros(1, np.intp))
    _put_outline(points, output)
    _put_textures(points, output)
    return output.values


def both_ways(posed: Posed) -> tuple[Singles, Singles]:
    """From either end, since nothing tells front from back. The costly texture is the same."""
    first = describe(posed.points)
    second = _Output(first.copy(), np.zeros(1, np.intp))
    _put_outline(posed.mirrored(0).points, second)
    return first, second.values
