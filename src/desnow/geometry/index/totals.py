"""Running totals over a grid around a sensor. They count any window's points in a few lookups.

The grid's columns are azimuths, and its rows are either elevations or level distances. Building it
needs no sorting, and its sums are whole numbers, which no order of the points changes.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Mask, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.direction_grid import Sensors, azimuth_of
from desnow.geometry.index.points import Indices

COLUMNS = 512
"""In a turn, and so 0.7° wide. Rows of elevation are as high, at the horizon."""
ROWS_PER_METRE = 8
"""Of level distance."""

_PER_RADIAN = np.float32(COLUMNS / math.tau)
_LINE = COLUMNS + 1  # Totals in a row, the first of which is 0.
_LAST_ROW = np.float32(255)  # Whatever is 32 m away or more shares it.
_DEPTH_STEPS = np.float32(32)  # In an octave of range, or in a metre of height.
_DEEPEST = np.float32(8)  # Octaves from a metre, or metres from the sensor's height.
_CHUNK = 256  # Points whose working values stay in the first cache.


class Window(NamedTuple):
    """In metres from a point: across its ray, and upwards or away from the sensor."""

    left: float
    right: float
    low: float
    high: float


def as_table(windows: Iterable[Window]) -> Singles:
    return np.array(list(windows), np.float32)


class Totals(NamedTuple):
    """A point's *depth* is what its cell leaves open: its range's logarithm, or its height."""

    table: NDArray[np.int64]
    """(sensors, rows + 1, columns + 1): a count in the low 32 bits, and depths in the high ones."""
    first_row: int
    by_elevation: bool

    @classmethod
    def of(
        cls, views: Singles, sensors: Sensors, count: int, chosen: Mask, *, by_elevation: bool
    ) -> "Totals":
        """Of some of the (3, points) ways from `count` sensors to their points, with z up."""
        cells, depths = np.empty((2, len(chosen)), np.int32)
        _locate(views, by_elevation, cells, depths)
        first, last = (cells.min() // _LINE, cells.max() // _LINE) if len(cells) else (0, 0)
        totals = cls(np.zeros((count, last - first + 2, _LINE), np.int64), int(first), by_elevation)
        _add_up(totals, cells, depths, sensors, chosen)
        return totals

    def describe(self, views: Singles, sensors: Sensors, windows: Singles, rows: Singles) -> None:
        """Two rows for each window around each point, which is a whole number of cells wide.

        The first is about the logarithm of the points in one of its cells, and the second how much
        deeper than the point they are.
        """
        _describe(self, views, sensors, windows, rows)


@inline
def _rough_log2(value: np.float32) -> np.float32:
    """A float's bits are within 0.09 of its logarithm."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)


@inline
def _place(views: Singles, point: int | np.uint64, by_elevation: bool) -> tuple[np.float32, ...]:
    """The column and the row as fractions, the depth, and the columns in a metre."""
    x, y, z = views[0, point], views[1, point], views[2, point]
    squared = x * x + y * y + (z * z if by_elevation else np.float32(0))
    distance = np.sqrt(squared + np.float32(1e-6))
    scale = _PER_RADIAN / distance
    row = z * scale + _PER_RADIAN if by_elevation else distance * np.float32(ROWS_PER_METRE)
    depth = min(max(_rough_log2(distance) if by_elevation else z, -_DEEPEST), _DEEPEST)
    column = min(azimuth_of(x, y) * _PER_RADIAN, np.float32(COLUMNS - 0.01))
    return column, min(row, _LAST_ROW), (depth + _DEEPEST) * _DEPTH_STEPS, min(scale, _PER_RADIAN)


@kernel
def _locate(views: Singles, by_elevation: bool, cells: Indices, depths: Indices) -> None:
    for point in range(len(cells)):
        column, row, depth, _ = _place(views, point, by_elevation)
        cells[point], depths[point] = np.int32(row) * _LINE + np.int32(column), np.int32(depth)


@kernel
def _add_up(
    totals: Totals, cells: Indices, depths: Indices, sensors: Sensors, chosen: Mask
) -> None:
    table, first_row, _ = totals
    flat, size, shift = table.ravel(), table[0].size, (1 - first_row) * _LINE + 1
    for point in range(len(cells)):
        at = np.uint64(sensors[point] * size + cells[point] + shift)
        flat[at] += (np.int64(depths[point]) << 32 | 1) * chosen[point]
    for own in table:
        for row in range(1, len(own)):
            total, line, below = 0, own[row], own[row - 1]
            for column in range(_LINE):
                total += line[column]
                line[column] = total + below[column]


@inline
def _span(middle: np.float32, low: np.float32, high: np.float32) -> tuple[np.float32, np.float32]:
    """The first cell and how many. Their number does not depend on where in its cell a point is."""
    cells = np.floor(high - low + np.float32(1.5))
    return np.floor(middle + (low + high - cells + np.float32(1)) * np.float32(0.5)), cells


@kernel
def _describe(
    totals: Totals, views: Singles, sensors: Sensors, windows: Singles, rows: Singles
) -> None:
    table, first_row, by_elevation = totals
    flat, top, zero = table.ravel(), np.float32(table.shape[1] - 1), np.float32(0)
    columns, heights = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    depths, scales = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    lows, highs = np.empty(_CHUNK, np.uint32), np.empty(_CHUNK, np.uint32)
    lefts, rights = np.empty(_CHUNK, np.uint32), np.empty(_CHUNK, np.uint32)
    areas, sums = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.int64)
    for first in range(0, len(sensors), _CHUNK):
        own = sensors[first : first + _CHUNK]
        for index in range(len(own)):
            column, row, depth, scale = _place(views, np.uint64(first + index), by_elevation)
            columns[index], heights[index] = column, row - np.float32(first_row)
            depths[index], scales[index] = depth, scale
        for window in range(len(windows)):
            left, right, low, high = windows[window]
            for index in range(len(own)):  # Only the lookups' loop does not vectorise.
                scale = scales[index]
                start, wide = _span(columns[index], left * scale, right * scale)
                scale = scale if by_elevation else np.float32(ROWS_PER_METRE)
                bottom, tall = _span(heights[index], low * scale, high * scale)
                bottom, ceiling = min(max(bottom, zero), top), min(max(bottom + tall, zero), top)
                wide, base = min(wide, np.float32(COLUMNS)), own[index] * np.int32(table.shape[1])
                lows[index] = (base + np.int32(bottom)) * _LINE
                highs[index] = (base + np.int32(ceiling)) * _LINE
                lefts[index] = np.int32(start) & COLUMNS - 1
                rights[index] = (np.int32(start) & COLUMNS - 1) + np.int32(wide)
                areas[index] = wide * max(ceiling - bottom, np.float32(1))
            for index in range(len(own)):
                below, above, west, east = lows[index], highs[index], lefts[index], rights[index]
                total = flat[below + west] - flat[above + west]
                if east > COLUMNS:
                    total += flat[above + np.uint32(COLUMNS)] - flat[below + np.uint32(COLUMNS)]
                    east = np.uint32(east - COLUMNS)
                sums[index] = total + flat[above + east] - flat[below + east]
            densities, deeper = rows[2 * window, first:], rows[2 * window + 1, first:]
            for index in range(len(own)):
                count = np.float32(np.int32(sums[index]))
                excess = np.float32(np.int32(sums[index] >> 32)) - count * depths[index]
                densities[index] = _rough_log2((count + np.float32(0.3)) / areas[index])
                deeper[index] = excess / ((count + np.float32(0.5)) * _DEPTH_STEPS)
