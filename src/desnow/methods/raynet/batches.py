"""What the two feature kernels share: a batch of points' neighbours, laid out in SIMD lanes."""

from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.compute.lanes import Lanes
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.rays import Sensors
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan

WIDTH = lanes.SINGLES
Vector = tuple[Lanes, Lanes, Lanes]

_FARTHEST = 1e4  # Larger offsets are cut to this, so that float32 products cannot overflow.


class ScanArrays(NamedTuple):
    """What is known of every point of a scan."""

    coordinates: Doubles
    ranges: Doubles
    origins: Doubles
    sensors: Sensors
    score: Singles
    """From 0 to 1, what the previous stage thinks of the point."""

    @classmethod
    def of(cls, scan: Scan, score: Singles) -> "ScanArrays":
        return cls(scan.coordinates, scan.ranges, scan.origins, scan.sensors, score)


@kernel
def new_batch(k: int) -> Singles:
    """(k + 1, 5, WIDTH): x, y, z, range and score.

    For the k neighbours, the first four are relative to the point. The point itself comes last,
    relative to the sensor.
    """
    return np.empty((k + 1, 5, WIDTH), np.float32)


@inline
def _put_parts(batch: Singles, rank: int, lane: int, parts: tuple[float, ...]) -> None:
    for part in range(5):
        batch.flat[(5 * rank + part) * WIDTH + lane] = parts[part]


@inline
def gather(
    arrays: ScanArrays, points: PointIndices, neighbours: Indices, first: int, batch: Singles
) -> None:
    xyz, ranges, origins, sensors, score = arrays
    k = neighbours.shape[1]
    for lane in range(WIDTH):
        index = np.uint64(min(first + lane, len(points) - 1))
        point = np.uint64(points[index])
        x, y, z, own_range = xyz[0, point], xyz[1, point], xyz[2, point], ranges[point]
        sensor = sensors[point]
        origin = origins[sensor, 0], origins[sensor, 1], origins[sensor, 2]
        for rank in range(k):
            other = np.uint64(neighbours[index, rank])
            u, v, w, reach = xyz[0, other], xyz[1, other], xyz[2, other], ranges[other]
            if len(origins) > 1 and sensors[other] != sensor:  # Seen from the point's own sensor.
                reach = np.sqrt((u - origin[0]) ** 2 + (v - origin[1]) ** 2 + (w - origin[2]) ** 2)
            parts = u - x, v - y, w - z, reach - own_range, np.float64(score[other])
            _put_parts(batch, rank, lane, parts)
        parts = x - origin[0], y - origin[1], z - origin[2], own_range, np.float64(score[point])
        _put_parts(batch, k, lane, parts)


@inline
def _part(batch: Singles, rank: int, part: int) -> Lanes:
    value = lanes.load(batch, (5 * rank + part) * WIDTH)
    return lanes.minimum(lanes.maximum(value, -_FARTHEST), _FARTHEST)


@inline
def neighbour(batch: Singles, rank: int) -> tuple[Vector, Lanes, Lanes]:
    """A neighbour's offset, its excess of range, and its score."""
    offset = _part(batch, rank, 0), _part(batch, rank, 1), _part(batch, rank, 2)
    return offset, _part(batch, rank, 3), _part(batch, rank, 4)


@inline
def itself(batch: Singles) -> tuple[Vector, Lanes, Lanes]:
    """The point's place from the sensor, its range, and its score."""
    place, own_range, score = neighbour(batch, len(batch) - 1)
    return place, lanes.maximum(own_range, 0.05), score


@inline
def constant(value: float) -> Lanes:
    return lanes.repeat(np.float32(value))


@inline
def log2(value: Lanes) -> Lanes:
    """Within 0.008 of the logarithm, continuous and increasing: enough for a feature."""
    exponent, mantissa = lanes.exponent_and_mantissa(value)
    fraction = mantissa - 1.0
    return exponent + fraction * (fraction * -0.3466 + 1.3466)


@inline
def signed_log(value: Lanes) -> Lanes:
    """Linear near 0, and logarithmic far from it on both sides."""
    return log2(lanes.maximum(value, 0.0) + 1.0) - log2(constant(1) - lanes.minimum(value, 0.0))


@inline
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def times(a: Vector, factor: Lanes) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def length(a: Vector) -> Lanes:
    return lanes.sqrt(dot(a, a))


class Columns(NamedTuple):
    """Where a batch's features go: one row after another, in the columns from `first` on.

    A last batch that does not fit goes to a spare table, from which `finish` copies it.
    """

    features: Singles
    first: int


@inline
def put(out: Columns, row: int, value: Lanes) -> int:
    """Write a feature, and give the next row."""
    lanes.store(out.features, row * out.features.shape[1] + out.first, value)
    return row + 1


@inline
def finish(features: Singles, spare: Singles, start: int, stop: int) -> None:
    """Copy some rows of the last batch, if it did not fit."""
    rest = features.shape[1] % WIDTH
    for row in range(start, stop):
        for lane in range(rest):
            features[row, lane - rest] = spare[row, lane]
