"""A point against the rays beside its own, and against the first network's view of the scan.

A flake floats in front of whatever the rays around it hit. That holds for every sensor.
"""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.compute.lanes import Lanes
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.tree import Indices
from desnow.methods.raynet import features, scan_features, shape_features
from desnow.methods.raynet.batches import (
    WIDTH,
    Columns,
    ScanArrays,
    constant,
    finish,
    gather,
    itself,
    length,
    log2,
    neighbour,
    new_batch,
    plus,
    put,
    signed_log,
    times,
)

RAYS = 12
COUNT = len(features.SHAPE) + len(features.RAYS)
"""With the shape features, which come first."""
SURE = 0.8
"""The score above which a point counts as a sure flake."""

_STEP = 0.05  # Metres of range that count as one step, and below which noise decides.
_BANDS = 32  # Of range, with room to read two past the last one in use.
_BANDS_PER_OCTAVE = 3  # Fine enough to follow the shell in which a sensor sees flakes.


@inline
def _insert(ranked: Singles, count: int, value: Lanes) -> None:
    """Add a value to the `count` that are sorted in each lane."""
    for rank in range(count):
        held = lanes.load(ranked, rank * WIDTH)
        lanes.store(ranked, rank * WIDTH, lanes.minimum(held, value))
        value = lanes.maximum(held, value)
    lanes.store(ranked, count * WIDTH, value)


@inline
def _put_rays(batch: Singles, depths: Singles, sizes: Singles, out: Columns, row: int) -> int:
    place, own_range, _ = itself(batch)
    zero, one = constant(0), constant(1)
    heading = (zero, zero, zero)
    snowy = surface_depth = surface_beside = zero
    nearest_surface = gentlest = constant(12)
    for rank in range(RAYS):
        offset, excess, score = neighbour(batch, rank)
        # The other echo's direction less our own, arranged so that nothing large cancels.
        across = plus(offset, times(place, zero - excess / own_range))
        angle = length(across) / lanes.maximum(own_range + excess, 0.05)
        heading = plus(heading, times(across, one / (length(across) + 1e-3)))
        depth = signed_log(excess / _STEP)
        _insert(depths, rank, depth)
        _insert(sizes, rank, lanes.absolute(depth))
        snowy += score
        surface_depth += depth * (one - score)
        surface_beside += (one - score) / (excess * excess * 16.0 + 1.0)
        nearest_surface = lanes.minimum(nearest_surface, lanes.absolute(depth) + score * 12.0)
        gentlest = lanes.minimum(
            gentlest, log2(lanes.absolute(excess) / (angle * own_range + 2e-3) + 0.5)
        )
        if rank in (0, 1, 2, 3, 7, 11):
            row = put(out, row, log2(angle + 3e-4))
        if rank < 2:
            row = put(out, row, depth)
        if rank in (3, 11):
            row = put(out, row, snowy / (rank + 1))
            row = put(out, row, surface_beside / (rank + 1))
            row = put(out, row, length(heading) / (rank + 1))
        if rank == 3:
            for order in range(4):
                row = put(out, row, lanes.load(depths, order * WIDTH))
    for order in (0, 1, 2, 4, 6, 8, 11):
        row = put(out, row, lanes.load(depths, order * WIDTH))
    for order in (0, 1, 2, 4):
        row = put(out, row, lanes.load(sizes, order * WIDTH))
    row = put(out, row, surface_depth / (constant(RAYS + 0.5) - snowy))
    return put(out, put(out, row, nearest_surface), gentlest)


@inline
def _put_neighbour_scores(batch: Singles, out: Columns, row: int) -> int:
    """What the first network thinks of the point, and of its neighbours in space."""
    _, _, own = itself(batch)
    row = put(out, row, log2(own + 1e-4) - log2(constant(1.0001) - own))
    total, least = constant(0), constant(1)
    nearest_surface = constant(4)
    for rank in range(shape_features.NEIGHBOURS):
        offset, _, score = neighbour(batch, rank)
        total += score
        least = lanes.minimum(least, score)
        nearest_surface = lanes.minimum(nearest_surface, length(offset) + score * score * 4.0)
        if rank in (0, 1, 3, 7):
            row = put(out, row, total / (rank + 1))
        if rank in (2, 7):
            row = put(out, row, least)
    return put(out, row, log2(nearest_surface + 1e-3))


@inline
def _band(own_range: float) -> tuple[int, float]:
    """A range's band, and how far it is towards the next."""
    place = _BANDS_PER_OCTAVE * np.log2(min(max(4 * own_range, 1.0), 256.0))
    return int(place), place - int(place)


def count_sure_flakes(arrays: ScanArrays, points: PointIndices) -> Doubles:
    """(2, bands): the logarithm of the scan's share of sure flakes in each band, and from it on."""
    flakes = np.zeros((2, _BANDS))
    _count_sure_flakes(arrays, points, flakes)
    return flakes


@kernel
def _count_sure_flakes(arrays: ScanArrays, points: PointIndices, flakes: Doubles) -> None:
    for point in points:
        sureness = (arrays.score[point] - SURE) / (1 - SURE)
        if sureness > 0:
            band, onward = _band(arrays.ranges[point])
            flakes[0, band] += sureness * (1 - onward)
            flakes[0, band + 1] += sureness * onward
    for band in range(_BANDS - 2, -1, -1):
        flakes[1, band] = flakes[0, band] + flakes[1, band + 1]
    for row in range(2):
        for band in range(_BANDS):
            flakes[row, band] = np.log2((flakes[row, band] + 1) / max(len(arrays.ranges), 1) + 1e-5)


def describe(
    arrays: ScanArrays,
    sure_flakes: Doubles,
    by_band: Singles,
    points: PointIndices,
    neighbours: Indices,
    rays: Indices,
    table: Singles,
) -> None:
    """Fill the rows that follow the shape features."""
    row = _describe(arrays, points, neighbours, rays, table)
    assert row + 3 + len(by_band) == COUNT or not len(points)
    _put_sure_flakes(sure_flakes, arrays.ranges, points, table, row)
    scan_features.fill(by_band, arrays.ranges, points, table[COUNT - len(by_band) :])


@kernel
def _describe(
    arrays: ScanArrays, points: PointIndices, neighbours: Indices, rays: Indices, table: Singles
) -> int:
    near, beside = new_batch(shape_features.NEIGHBOURS), new_batch(RAYS)
    depths, sizes = np.empty((RAYS, WIDTH), np.float32), np.empty((RAYS, WIDTH), np.float32)
    spare, row = np.empty((COUNT, WIDTH), np.float32), 0
    for first in range(0, len(points), WIDTH):
        gather(arrays, points, neighbours, first, near)
        gather(arrays, points, rays, first, beside)
        out = Columns(table, first) if first + WIDTH <= len(points) else Columns(spare, 0)
        row = _put_neighbour_scores(near, out, shape_features.COUNT)
        row = _put_rays(beside, depths, sizes, out, row)
    finish(table, spare, shape_features.COUNT, row)
    return row


@kernel
def _put_sure_flakes(
    sure_flakes: Doubles, ranges: Doubles, points: PointIndices, table: Singles, row: int
) -> None:
    here, beyond = sure_flakes[0], sure_flakes[1]
    for index, point in enumerate(points):
        band, onward = _band(ranges[point])
        table[row, index] = beyond[0]
        table[row + 1, index] = here[band] + onward * (here[band + 1] - here[band])
        table[row + 2, index] = beyond[band + 1] + onward * (beyond[band + 2] - beyond[band + 1])
