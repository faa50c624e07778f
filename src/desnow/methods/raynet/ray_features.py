"""A point against the rays beside its own, and against the first network's view of the scan.

A flake floats in front of whatever the rays around it hit. That holds for every sensor.
"""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.compute.lanes import Lanes
from desnow.geometry.neighbours import PointIndices
from desnow.geometry.tree import Indices
from desnow.methods.raynet import shape_features
from desnow.methods.raynet.surroundings import (
    WIDTH,
    Scene,
    Sheet,
    constant,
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
_WEATHER = 3
COUNT = shape_features.COUNT + 40 + _WEATHER
"""With the shape features, which come first."""

_STEP = 0.05  # Metres of range that count as one step, and below which noise decides.
SURE = 0.8
_BANDS, _BANDS_PER_OCTAVE = 32, 3


@inline
def _insert(ranked: Singles, count: int, value: Lanes) -> None:
    """Add a value to the `count` that are sorted in each lane."""
    for rank in range(count):
        held = lanes.load(ranked, rank * WIDTH)
        lanes.store(ranked, rank * WIDTH, lanes.minimum(held, value))
        value = lanes.maximum(held, value)
    lanes.store(ranked, count * WIDTH, value)


@inline
def _put_rays(batch: Singles, depths: Singles, sizes: Singles, sheet: Sheet, row: int) -> int:
    place, reach, _ = itself(batch)
    zero, one = constant(0), constant(1)
    heading = (zero, zero, zero)
    snowy = firm_depth = firm_beside = zero
    nearest_firm = gentlest = constant(12)
    for rank in range(RAYS):
        offset, excess, suspicion = neighbour(batch, rank)
        # The other echo's direction less our own, arranged so that nothing large cancels.
        across = plus(offset, times(place, zero - excess / reach))
        angle = length(across) / lanes.maximum(reach + excess, 0.05)
        heading = plus(heading, times(across, one / (length(across) + 1e-3)))
        depth = signed_log(excess / _STEP)
        _insert(depths, rank, depth)
        _insert(sizes, rank, lanes.absolute(depth))
        snowy += suspicion
        firm_depth += depth * (one - suspicion)
        firm_beside += (one - suspicion) / (excess * excess * 16.0 + 1.0)
        nearest_firm = lanes.minimum(nearest_firm, lanes.absolute(depth) + suspicion * 12.0)
        gentlest = lanes.minimum(
            gentlest, log2(lanes.absolute(excess) / (angle * reach + 2e-3) + 0.5)
        )
        if rank in (0, 1, 2, 3, 7, 11):
            row = put(sheet, row, log2(angle + 3e-4))
        if rank < 2:
            row = put(sheet, row, depth)
        if rank in (3, 11):
            row = put(sheet, row, snowy / (rank + 1))
            row = put(sheet, row, firm_beside / (rank + 1))
            row = put(sheet, row, length(heading) / (rank + 1))
        if rank == 3:
            for order in range(4):
                row = put(sheet, row, lanes.load(depths, order * WIDTH))
    for order in (0, 1, 2, 4, 6, 8, 11):
        row = put(sheet, row, lanes.load(depths, order * WIDTH))
    for order in (0, 1, 2, 4):
        row = put(sheet, row, lanes.load(sizes, order * WIDTH))
    row = put(sheet, row, firm_depth / (constant(RAYS + 0.5) - snowy))
    return put(sheet, put(sheet, row, nearest_firm), gentlest)


@inline
def _put_company(batch: Singles, sheet: Sheet, row: int) -> int:
    """What the first network thinks of the point, and of its neighbours in space."""
    _, _, own = itself(batch)
    row = put(sheet, row, log2(own + 1e-4) - log2(constant(1.0001) - own))
    total, least = constant(0), constant(1)
    nearest_firm = constant(4)
    for rank in range(shape_features.NEIGHBOURS):
        offset, _, suspicion = neighbour(batch, rank)
        total += suspicion
        least = lanes.minimum(least, suspicion)
        nearest_firm = lanes.minimum(nearest_firm, length(offset) + suspicion * suspicion * 4.0)
        if rank in (0, 1, 3, 7):
            row = put(sheet, row, total / (rank + 1))
        if rank in (2, 7):
            row = put(sheet, row, least)
    return put(sheet, row, log2(nearest_firm + 1e-3))


@inline
def _band(reach: float) -> tuple[int, float]:
    """A range's band, and how far it is towards the next."""
    place = _BANDS_PER_OCTAVE * np.log2(min(max(4 * reach, 1.0), 256.0))
    return int(place), place - int(place)


@kernel
def measure_weather(scene: Scene, points: PointIndices) -> Doubles:
    """(2, bands): the logarithm of the scan's share of sure flakes in each band, and from it on."""
    flakes = np.zeros((2, _BANDS))
    for point in points:
        sureness = (scene.suspicion[point] - SURE) / (1 - SURE)
        if sureness > 0:
            band, onward = _band(scene.ranges[point])
            flakes[0, band] += sureness * (1 - onward)
            flakes[0, band + 1] += sureness * onward
    for band in range(_BANDS - 2, -1, -1):
        flakes[1, band] = flakes[0, band] + flakes[1, band + 1]
    return np.log2((flakes + 1) / max(len(scene.ranges), 1) + 1e-5)


@kernel
def describe(
    scene: Scene,
    weather: Doubles,
    points: PointIndices,
    neighbours: Indices,
    rays: Indices,
    features: Singles,
) -> None:
    """Fill the rows that follow the shape features."""
    near, beside = new_batch(shape_features.NEIGHBOURS), new_batch(RAYS)
    depths, sizes = np.empty(RAYS * WIDTH, np.float32), np.empty(RAYS * WIDTH, np.float32)
    spare = np.empty(WIDTH, np.float32)
    for first in range(0, len(points), WIDTH):
        gather(scene, points, neighbours, first, near)
        gather(scene, points, rays, first, beside)
        sheet = Sheet(features, first, min(WIDTH, len(points) - first), spare)
        row = _put_company(near, sheet, shape_features.COUNT)
        row = _put_rays(beside, depths, sizes, sheet, row)
        assert row == COUNT - _WEATHER
    here, beyond = weather[0], weather[1]
    for index, point in enumerate(points):
        band, onward = _band(scene.ranges[point])
        features[-3, index] = beyond[0]
        features[-2, index] = here[band] + onward * (here[band + 1] - here[band])
        features[-1, index] = beyond[band + 1] + onward * (beyond[band + 2] - beyond[band + 1])
