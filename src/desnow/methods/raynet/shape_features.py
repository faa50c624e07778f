"""A point against its nearest neighbours in space. No feature changes when the scan is turned."""

import numpy as np

from desnow.cloud import Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.compute.lanes import Lanes
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.tree import Indices
from desnow.methods.raynet import scan_features
from desnow.methods.raynet.batches import (
    WIDTH,
    Columns,
    ScanArrays,
    Vector,
    constant,
    dot,
    finish,
    gather,
    itself,
    length,
    log2,
    neighbour,
    new_batch,
    plus,
    put,
    times,
)
from desnow.methods.raynet.features import SHAPE

NEIGHBOURS = 8
COUNT = len(SHAPE)

_ROD_RADIUS = 0.035  # Metres: a thin pole's, widened by the beam and the range noise.

Moments = tuple[Vector, Vector]
"""A symmetric matrix: xx, yy, zz, then yz, xz, xy."""


@inline
def _add_outer(moments: Moments, v: Vector, weight: Lanes) -> Moments:
    squares, products = (
        (v[0] * v[0], v[1] * v[1], v[2] * v[2]),
        (v[1] * v[2], v[0] * v[2], v[0] * v[1]),
    )
    return plus(moments[0], times(squares, weight)), plus(moments[1], times(products, weight))


@inline
def _squared_norm(moments: Moments) -> Lanes:
    """At a trace of 1, this is 1 for a line, 1/2 for a disc and 1/3 for a ball."""
    return dot(moments[0], moments[0]) + dot(moments[1], moments[1]) * 2.0


@inline
def _put_spacing(batch: Singles, units: Singles, out: Columns, row: int) -> int:
    """How far the neighbours are, and how they lie around the point. Leaves their directions."""
    _, own_range, _ = itself(batch)
    zero = constant(0)
    heading, moments = (zero, zero, zero), ((zero, zero, zero), (zero, zero, zero))
    along_ray = behind = isolated = zero
    nearest_surface = narrowest = constant(4)
    for rank in range(NEIGHBOURS):
        offset, excess, score = neighbour(batch, rank)
        distance = length(offset) + 1e-4
        row = put(out, row, log2(distance / own_range + 1e-4))
        unit = times(offset, constant(1) / distance)
        for axis in range(3):
            lanes.store(units, (3 * rank + axis) * WIDTH, unit[axis])
        heading, moments = plus(heading, unit), _add_outer(moments, unit, constant(1))
        along_ray += lanes.absolute(excess) / distance
        behind += excess / distance
        isolated += score
        nearest_surface = lanes.minimum(nearest_surface, distance + score * 4.0)
        narrowest = lanes.minimum(narrowest, lanes.absolute(distance * distance - excess * excess))
        if rank in (1, 3, 7):
            row = put(out, row, along_ray / (rank + 1))
            row = put(out, row, isolated / (rank + 1))
            row = put(out, row, length(heading) / (rank + 1))
            row = put(out, row, log2(constant(1.01) - _squared_norm(moments) / (rank + 1) ** 2))
        if rank == 0:
            row = put(out, row, along_ray)
    row = put(out, row, behind / NEIGHBOURS)
    row = put(out, row, log2(nearest_surface))
    return put(out, row, log2(narrowest / (own_range * own_range) + 1e-7))


@inline
def _unit(units: Singles, rank: int) -> Vector:
    at = 3 * rank * WIDTH
    return lanes.load(units, at), lanes.load(units, at + WIDTH), lanes.load(units, at + 2 * WIDTH)


@inline
def _put_lines(units: Singles, out: Columns, row: int) -> int:
    """Whether the point is in line with two neighbours, as on a wire, a pole or a beam's trace."""
    most_opposed = most_aligned = constant(0)
    for rank in range(1, NEIGHBOURS):
        for earlier in range(rank):
            cosine = dot(_unit(units, rank), _unit(units, earlier))
            most_opposed = lanes.minimum(most_opposed, cosine)
            most_aligned = lanes.maximum(most_aligned, cosine)
        if rank in (3, 7):
            row = put(out, row, log2(most_opposed + 1.001))
            row = put(out, row, log2(constant(1.001) - most_aligned))
    return row


@inline
def _put_patch(batch: Singles, out: Columns, row: int) -> int:
    """Whether the neighbours form a flat or straight patch, and how far off it the point is."""
    zero = constant(0)
    centre, moments = (zero, zero, zero), ((zero, zero, zero), (zero, zero, zero))
    for rank in range(NEIGHBOURS):
        centre = plus(centre, times(neighbour(batch, rank)[0], constant(1 / NEIGHBOURS)))
    for rank in range(NEIGHBOURS):
        spread = plus(neighbour(batch, rank)[0], times(centre, constant(-1)))
        moments = _add_outer(moments, spread, constant(1 / NEIGHBOURS))
    size = moments[0][0] + moments[0][1] + moments[0][2] + 1e-5
    slack = constant(1e-3)
    a, b, c = plus(times(moments[0], constant(1) / size), (slack, slack, slack))
    d, e, f = times(moments[1], constant(1) / size)
    diagonal = (b * c - d * d, a * c - e * e, a * b - f * f)  # Of the adjugate.
    mixed = (e * f - a * d, d * f - b * e, d * e - c * f)
    determinant = lanes.maximum(a * diagonal[0] + f * mixed[2] + e * mixed[1], 1e-9)
    squares, products = _add_outer(
        ((zero, zero, zero), (zero, zero, zero)), centre, constant(1) / size
    )
    off_patch = (dot(diagonal, squares) + dot(mixed, products) * 2.0) / determinant
    row = put(out, row, log2(size))
    row = put(out, row, log2(diagonal[0] + diagonal[1] + diagonal[2] + 1e-4))
    row = put(out, row, log2(determinant))
    return put(out, row, log2(lanes.maximum(off_patch, 0.0) + 0.1))


@inline
def _put_line_support(batch: Singles, units: Singles, out: Columns, row: int) -> int:
    """How many neighbours lie on the best line through the point, to within a rod's thickness."""
    most = constant(0)
    for rank in range(NEIGHBOURS):
        (u, v, w), support = _unit(units, rank), constant(-1)
        for other in range(NEIGHBOURS):
            x, y, z = neighbour(batch, other)[0]
            across = (y * w - z * v, z * u - x * w, x * v - y * u)
            aside = dot(across, across) * (1 / _ROD_RADIUS**2)
            support += constant(1) / (aside * aside + 1.0)
        most = lanes.maximum(most, support)
    return put(out, row, most)


def describe(
    arrays: ScanArrays,
    by_band: Singles,
    points: PointIndices,
    neighbours: Indices,
    features: Singles,
) -> None:
    """Fill the first `COUNT` rows."""
    rows = _describe(arrays, points, neighbours, features)
    assert rows == COUNT - len(by_band) or not len(points)
    scan_features.fill(by_band, arrays.ranges, points, features[COUNT - len(by_band) : COUNT])


@kernel
def _describe(
    arrays: ScanArrays, points: PointIndices, neighbours: Indices, features: Singles
) -> int:
    batch, units = new_batch(NEIGHBOURS), np.empty((3 * NEIGHBOURS, WIDTH), np.float32)
    spare, row = np.empty((COUNT, WIDTH), np.float32), 0
    for first in range(0, len(points), WIDTH):
        gather(arrays, points, neighbours, first, batch)
        out = Columns(features, first) if first + WIDTH <= len(points) else Columns(spare, 0)
        _, own_range, score = itself(batch)
        row = put(out, put(out, 0, log2(own_range)), score)
        row = _put_spacing(batch, units, out, row)
        row = _put_lines(units, out, row)
        row = _put_patch(batch, out, row)
        row = _put_line_support(batch, units, out, row)
    finish(features, spare, 0, row)
    return row
