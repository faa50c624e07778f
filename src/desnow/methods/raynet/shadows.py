"""What the rays around a point bring from behind it. The scene shows through snow, but a dark
thing swallows the rays that it does not return.

Running totals over a grid of directions give the echoes in any window in four lookups.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.rays import Sensors
from desnow.methods.raynet.batches import ScanArrays

_COLUMNS = 512  # In a turn, and so 0.7° wide.
_PER_RADIAN = _COLUMNS / math.tau
_DEPTH_STEP = 2.0**-5  # Of the logarithm of a range, whose sums must be exact.
_ARCTANGENT = (-0.0464964749, 0.15931422, -0.327622764, 1.0)  # Of x², to 0.0002 from 0 to 1.


class Window(NamedTuple):
    """Of directions, in metres at the point's range."""

    half_width: float
    low: float
    high: float


class Shadows(NamedTuple):
    cells: Singles
    """(3, points): each one's column and row as fractions, and the logarithm of its range."""
    totals: NDArray[np.int32]
    """(sensors, rows, columns, 4): the dense echoes and their depths, then the isolated ones'."""
    first_row: int

    @classmethod
    def of(cls, scan: ScanArrays, frame: Doubles, isolated: Mask) -> "Shadows":
        """`frame` turns the scan's axes so that z is up."""
        cells = np.empty((3, len(isolated)), np.float32)
        _locate(scan.coordinates, scan.ranges, scan.origins, scan.sensors, frame, cells)
        first, last = (int(cells[1].min()), int(cells[1].max())) if len(isolated) else (0, 0)
        shape = len(scan.origins), last - first + 2, _COLUMNS + 1, 4
        shadows = cls(cells, np.zeros(shape, np.int32), first)
        _add_up(shadows, scan.sensors, isolated)
        return shadows

    def describe(
        self, scan: ScanArrays, points: PointIndices, windows: Singles, rows: Singles
    ) -> None:
        """Four rows for each window: the dense echoes and their depth, then the isolated ones'."""
        _describe(self, scan.ranges, scan.sensors, points, windows, rows)
        np.log(rows[::2], out=rows[::2])


@inline
def _arctangent(y: np.float32, x: np.float32) -> np.float32:
    """Unlike the library's, it vectorises."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), np.float32(1e-30))
    angle = np.float32(0)
    for factor in _ARCTANGENT:
        angle = angle * (ratio * ratio) + np.float32(factor)
    angle *= ratio
    angle = np.float32(math.pi / 2) - angle if abs(y) > abs(x) else angle
    angle = np.float32(math.pi) - angle if x < 0 else angle
    return -angle if y < 0 else angle


@kernel
def _locate(
    coordinates: Doubles,
    ranges: Doubles,
    origins: Doubles,
    sensors: Sensors,
    frame: Doubles,
    cells: Singles,
) -> None:
    a, b, c = (
        (frame[0, 0], frame[0, 1], frame[0, 2]),
        (frame[1, 0], frame[1, 1], frame[1, 2]),
        (frame[2, 0], frame[2, 1], frame[2, 2]),
    )
    origin = origins[0, 0], origins[0, 1], origins[0, 2]
    for point in range(len(ranges)):
        if len(origins) > 1:
            sensor = sensors[point]
            origin = origins[sensor, 0], origins[sensor, 1], origins[sensor, 2]
        x, y = coordinates[0, point] - origin[0], coordinates[1, point] - origin[1]
        z, scale = coordinates[2, point] - origin[2], 1 / max(ranges[point], 1e-200)
        cells[0, point] = (a[0] * x + a[1] * y + a[2] * z) * scale
        cells[1, point] = (b[0] * x + b[1] * y + b[2] * z) * scale
        cells[2, point] = (c[0] * x + c[1] * y + c[2] * z) * scale
    for point in range(len(ranges)):
        turn = _arctangent(cells[1, point], cells[0, point]) * np.float32(_PER_RADIAN)
        column, row = (
            turn + np.float32(_COLUMNS / 2),
            (cells[2, point] + np.float32(1)) * np.float32(_PER_RADIAN),
        )
        cells[0, point] = min(column, np.float32(_COLUMNS - 0.001)) if column > 0 else 0
        cells[1, point] = row if row > 0 else 0
        # A float's bits are nearly its logarithm.
        bits = np.float32(min(max(ranges[point], 0.125), 256.0)).view(np.int32)
        cells[2, point] = np.float32(bits >> 18) - np.float32(127 << 5)


@kernel
def _add_up(shadows: Shadows, sensors: Sensors, isolated: Mask) -> None:
    cells, totals, first_row = shadows
    flat, (_, rows, columns, _) = totals.ravel(), totals.shape
    for point in range(len(sensors)):
        row = sensors[point] * rows + int(cells[1, point]) - first_row + 1
        at = np.uint64(4 * (row * columns + int(cells[0, point]) + 1) + 2 * isolated[point])
        flat[at] += 1
        flat[at + np.uint64(1)] += np.int32(cells[2, point])
    for sensor in range(len(totals)):
        for row in range(1, rows):
            own, below = totals[sensor, row], totals[sensor, row - 1]
            a = b = c = d = np.int32(0)
            for column in range(columns):
                a, b = np.int32(a + own[column, 0]), np.int32(b + own[column, 1])
                c, d = np.int32(c + own[column, 2]), np.int32(d + own[column, 3])
                own[column, 0], own[column, 1] = a + below[column, 0], b + below[column, 1]
                own[column, 2], own[column, 3] = c + below[column, 2], d + below[column, 3]


@inline
def _between(totals: NDArray[np.int32], low: int, high: int, column: int) -> np.int32:
    return np.int32(totals[np.uint64(high + column)] - totals[np.uint64(low + column)])


@kernel
def _describe(
    shadows: Shadows,
    ranges: Doubles,
    sensors: Sensors,
    points: PointIndices,
    windows: Singles,
    table: Singles,
) -> None:
    cells, totals, first_row = shadows
    flat, rows, line = totals.ravel(), totals.shape[1], 4 * (_COLUMNS + 1)
    for window in range(len(windows)):
        half_width, bottom, top = windows[window, 0], windows[window, 1], windows[window, 2]
        for index in range(len(points)):
            point = np.uint64(points[index])
            scale = np.float32(_PER_RADIAN) / max(np.float32(ranges[point]), np.float32(1))
            column, row = (
                cells[0, point] + np.float32(_COLUMNS),
                cells[1, point] - np.float32(first_row),
            )
            half = min(half_width * scale, np.float32(_COLUMNS / 2 - 1))
            left, right = int(column - half), int(column + half) + 1
            low = int(min(max(row + bottom * scale, 0), rows - 1))
            high = int(min(max(row + top * scale + 1, 0), rows - 1))
            share = np.float32(1) / np.float32((right - left) * max(high - low, 1))
            low, high = (sensors[point] * rows + low) * line, (sensors[point] * rows + high) * line
            turns = right // _COLUMNS - left // _COLUMNS
            left, right = 4 * (left % _COLUMNS), 4 * (right % _COLUMNS)
            for kind in (0, 2):
                count = _between(flat, low, high, right + kind) - _between(
                    flat, low, high, left + kind
                )
                depth = _between(flat, low, high, right + kind + 1) - _between(
                    flat, low, high, left + kind + 1
                )
                if turns:
                    count += _between(flat, low, high, 4 * _COLUMNS + kind)
                    depth += _between(flat, low, high, 4 * _COLUMNS + kind + 1)
                echoes = np.float32(count)
                beyond = (np.float32(depth) - echoes * cells[2, point]) * np.float32(_DEPTH_STEP)
                table[4 * window + kind, index] = (echoes + np.float32(0.5)) * share
                table[4 * window + kind + 1, index] = beyond / (echoes + np.float32(1))
