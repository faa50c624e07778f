"""Lines from a scan's points to its sensors, read from the points alone.

A sensor aims its rays far more exactly than it measures their ranges. So an echo between those of
two neighbouring rays lies off their midpoint along its own ray, whatever the kind of sensor. From a
twentieth to three quarters of such lines pass through the sensor, and the rest point anywhere.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from desnow.cloud import Doubles, Origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.points import Indices
from desnow.geometry.index.rays import Sensors
from desnow.geometry.scan import Scan

Lines: TypeAlias = Doubles
"""(6, lines): a point on each, and then its unit vector, towards the sensor or away from it."""
ScanArrays: TypeAlias = tuple[Doubles, Indices, Sensors]
"""A scan's coordinates and `point_of_row`, and each point's sensor."""

ANY_SENSOR = -1
AIMED = 0.03
"""The sine of the angle within which a line supports a place. Most sensors' lines are so exact."""
LEAST_RANGE = 1.0
"""Metres. A line from a nearer point says little, since a sensor is no point."""

_WINDOW = 8  # Points on each side in the scan's order. They mostly include the nearest two.
_PLACES, _UNLIKE = 31, (1 << 63) - 1  # The bits for a place in that window, and the greatest key.
_STRIDES = (1, 4, 6)  # Rows from one firing of a laser to its next: Livox's sensors have so many.
_SPINNING_STRIDES = (1, 2, 4, 6, 16, 32, 40, 64, 128)  # The same for drivers that keep every ray.
_STRIDE_SAMPLE = 48  # Rows. Over half of them must bear a stride out.
_BESIDE = 1.5  # Times the distance to a point's second nearest, within which its next firing lies.
_LEAST_SPIKE = 0.3  # Metres. Rounding to a centimetre then turns a line by under `AIMED`.
_SPIKE_RATIO = 3.0  # Of a spike's length to its neighbours' gap, so that those lie on one surface.
_LEAST_OFFSET = 0.004  # Metres. In a smaller one, the rounding of coordinates sets the direction.
_LEAST_ROUGH_OFFSET = 0.05  # Metres. Rounding to a centimetre turns such a line by about 8°.
_MOST_OFFSET = 0.9  # Of the neighbours' gap. Beyond it, they are not on opposite sides.
_MOST_LENGTHWISE = 0.8  # A cosine. An offset along the neighbours' own line is uneven spacing.
_OFF_AXIS = 0.002  # A sine. It allows for the error of single precision.
_VOTING = 0.07  # A sine. It allows for an origin that was measured with a tape.
_VOTE_MARGIN = 2.0  # The factor by which a voting line must miss every other origin more.
_EXPLAINED = 0.1  # A sine. A sensor's less exact lines must not make a second sensor beside it.

_index: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # Numba's int() keeps a type.


@inline
def _squared_gap(xyz: Doubles, point: int, other: int) -> float:
    a, b = np.uint64(point), np.uint64(other)
    return float(
        (xyz[0, a] - xyz[0, b]) ** 2 + (xyz[1, a] - xyz[1, b]) ** 2 + (xyz[2, a] - xyz[2, b]) ** 2
    )


@inline
def _put_offset(xyz: Doubles, triple: tuple[int, int, int], lines: Lines, line: int) -> float:
    """Write the line from a point to the middle of two others. Gives twice that way, squared."""
    point, first, second = triple
    offset = 0.0
    for axis in range(3):
        own = xyz[axis, np.uint64(point)]
        along = (xyz[axis, np.uint64(first)] - own) + (xyz[axis, np.uint64(second)] - own)
        lines[axis, line], lines[3 + axis, line] = own, along
        offset += along * along
    scale = 1 / math.sqrt(offset)
    for axis in range(3, 6):
        lines[axis, line] *= scale
    return offset


@inline
def _put_line(
    xyz: Doubles, triple: tuple[int, int, int], lines: Lines, line: int, least: float
) -> bool:
    """Write the line of a point between two others. Without one, its direction is zero."""
    (point, first, second), offset = triple, _put_offset(xyz, triple, lines, line)
    gap = _squared_gap(xyz, first, second)
    lengthwise = _squared_gap(xyz, point, first) - _squared_gap(xyz, point, second)
    telling = least**2 < offset < _MOST_OFFSET**2 * gap
    telling &= lengthwise**2 < _MOST_LENGTHWISE**2 * offset * gap
    # Rounded coordinates make many offsets along an axis, which would all meet far away.
    telling &= max(lines[3, line] ** 2, lines[4, line] ** 2, lines[5, line] ** 2) < 1 - _OFF_AXIS**2
    for axis in range(3, 6):
        lines[axis, line] = lines[axis, line] if telling else 0.0
    return bool(telling)


@inline
def _with_nearest(xyz: Doubles, sensors: Sensors, point: int) -> tuple[int, int, int]:
    """A point, and the nearest two of its sensor's among those stored beside it."""
    start, own = max(point - _WINDOW, 0), sensors[np.uint64(point)]
    # A key is a squared gap's bits, which order as it does, with a place in the window in the last.
    least = next_least = _UNLIKE & ~_PLACES | point - start
    for other in range(start, min(point + _WINDOW + 1, len(sensors))):
        key: Any = (
            np.float64(_squared_gap(xyz, point, other)).view(np.int64) & ~_PLACES | other - start
        )
        key |= _UNLIKE * ((other == point) | (sensors[np.uint64(other)] != own))
        next_least, least = min(next_least, max(least, key)), min(least, key)
    return point, start + (least & _PLACES), start + (next_least & _PLACES)


@inline
def _with_firings_beside(xyz: Doubles, point_of_row: Indices, row: int) -> tuple[int, int, int]:
    """A row's point, and the closest pair of those that lie one of the strides to either side."""
    point = first = second = _index(point_of_row[row])
    least = np.inf
    for stride in _STRIDES:
        before, after = _index(point_of_row[row - stride]), _index(point_of_row[row + stride])
        if min(before, after) >= 0 and before != point and after != point:
            squared = _squared_gap(xyz, point, before) + _squared_gap(xyz, point, after)
            if squared < least:
                first, second, least = before, after, squared
    return point, first, second


@inline
def _firing_stride(arrays: ScanArrays) -> int:
    """The rows from one firing of a laser to its next; or 0, if the rows keep no such order."""
    xyz, point_of_row, sensors = arrays
    last = len(point_of_row) - _SPINNING_STRIDES[-1]
    best, most, step = 0, _STRIDE_SAMPLE // 2, last // _STRIDE_SAMPLE + 1
    for stride in _SPINNING_STRIDES:
        count = tried = 0
        for row in range(0, last, max(step, 1)):
            point, other = _index(point_of_row[row]), _index(point_of_row[row + stride])
            if min(point, other) >= 0:
                spacing = _squared_gap(xyz, point, _with_nearest(xyz, sensors, point)[2])
                count += 0 < _squared_gap(xyz, point, other) <= _BESIDE**2 * spacing
                tried += 1
        if count * _STRIDE_SAMPLE > most * tried:
            best, most = stride, count * _STRIDE_SAMPLE // tried
    return best


def spike_lines(arrays: ScanArrays, sensor: int, step: int) -> Lines:
    """The lines of the echoes that lie far before or behind their laser's last and next ones.

    Few rows have one, but it is so long that rounded coordinates do not turn it.
    """
    return _spike_lines(arrays, sensor, step).copy()


@kernel
def _spike_lines(arrays: ScanArrays, sensor: int, step: int) -> Lines:
    xyz, point_of_row, sensors = arrays
    stride = _firing_stride(arrays)
    lines, count = np.empty((6, len(point_of_row) // step + 1)), 0
    for row in range(stride, (len(point_of_row) - stride) * (stride > 0), step):
        point, before = _index(point_of_row[row]), _index(point_of_row[row - stride])
        after = _index(point_of_row[row + stride])
        if min(point, before, after) >= 0 and sensor in (ANY_SENSOR, _index(sensors[point])):
            way = _squared_gap(xyz, point, before)
            if way > max(_LEAST_SPIKE**2, _SPIKE_RATIO**2 * _squared_gap(xyz, before, after)):
                _put_offset(xyz, (point, before, after), lines, count)
                count += 1
    return lines[:, :count]


@kernel
def lines_at(xyz: Doubles, sensors: Sensors, points: PointIndices) -> Lines:
    """For each of a scan's points, its line. Where it has none, the direction is zero."""
    lines = np.empty((6, len(points)))
    for line, point in enumerate(points):
        _put_line(xyz, _with_nearest(xyz, sensors, point), lines, line, _LEAST_OFFSET)
    return lines


def arrays_of(scan: Scan) -> ScanArrays:
    return scan.coordinates, scan.point_of_row, scan.sensors


def lines_of(scan: Scan, sample: int, sensor: int = ANY_SENSOR, *, by_rows: bool = False) -> Lines:
    """From an even sample of at most so many points, about half of which give a line."""
    return sample_lines(arrays_of(scan), sensor, len(scan) // sample + 1, by_rows)


def sample_lines(arrays: ScanArrays, sensor: int, step: int, by_rows: bool) -> Lines:
    """The lines of every so many points, of one sensor or of `ANY_SENSOR`.

    A solid-state sensor's sweeps cross, so its nearest points are rarely successive firings.
    `by_rows` takes a point's neighbours from the rows that would be, instead.
    """
    return _sample_lines(arrays, sensor, step, by_rows, _LEAST_OFFSET).copy()


def rough_lines(scan: Scan, sample: int, sensor: int) -> Lines:
    """Only those whose offsets are so long that rounding to a centimetre leaves their direction."""
    step = len(scan) // sample + 1
    return _sample_lines(arrays_of(scan), sensor, step, False, _LEAST_ROUGH_OFFSET).copy()


@kernel
def _sample_lines(arrays: ScanArrays, sensor: int, step: int, by_rows: bool, least: float) -> Lines:
    xyz, point_of_row, sensors = arrays
    first, last = (_STRIDES[-1], len(point_of_row) - _STRIDES[-1]) if by_rows else (0, len(sensors))
    lines, count = np.empty((6, max(last, 0) // step + 1)), 0
    for index in range(first, last, step):
        point = _index(point_of_row[index]) if by_rows else index
        if point >= 0 and sensor in (ANY_SENSOR, _index(sensors[point])):
            if by_rows:
                triple = _with_firings_beside(xyz, point_of_row, index)
            else:
                triple = _with_nearest(xyz, sensors, point)
            count += _put_line(xyz, triple, lines, count, least)
    return lines[:, :count]


@inline
def way_to(lines: Lines, line: int, place: Origin) -> Origin:
    """The vector from a line's point to a place."""
    at = np.uint64(line)
    return place[0] - lines[0, at], place[1] - lines[1, at], place[2] - lines[2, at]


@inline
def _aim(lines: Lines, line: int, place: Origin) -> tuple[float, float]:
    """The squared lengths of the way to a place: of its part along the line, and of the whole."""
    at, (x, y, z) = np.uint64(line), way_to(lines, line, place)
    return (x * lines[3, at] + y * lines[4, at] + z * lines[5, at]) ** 2, x * x + y * y + z * z


@inline
def miss(lines: Lines, line: int, place: Origin) -> float:
    """The squared sine of the angle by which a line misses a place."""
    along, whole = _aim(lines, line, place)
    return 1 - along / whole


@inline
def supports(lines: Lines, line: int, place: Origin) -> bool:
    along, whole = _aim(lines, line, place)
    return (along > (1 - AIMED**2) * whole) & (whole > LEAST_RANGE**2)


@kernel
def support(lines: Lines, place: Origin) -> int:
    """How many of the lines pass through a place."""
    count = 0
    for line in range(lines.shape[1]):
        count += supports(lines, line, place)
    return count


@kernel
def unexplained(lines: Lines, place: Origin) -> Lines:
    """The lines that a sensor at this place cannot have made."""
    chosen, count = np.empty(lines.shape[1] + 1, np.uint64), 0
    for line in range(lines.shape[1]):
        along, whole = _aim(lines, line, place)
        chosen[count] = line
        count += along <= (1 - _EXPLAINED**2) * whole
    rest = np.empty((6, count))
    for part in range(6):
        for line in range(count):
            rest[part, line] = lines[part, chosen[line]]
    return rest


@kernel
def votes(lines: Lines, origins: Doubles) -> Indices:
    """For each line, the one origin that it plainly points to; or else −1."""
    chosen = np.empty(lines.shape[1], np.int32)
    for line in range(lines.shape[1]):
        best, least, next_least = -1, 1.0, 1.0
        for sensor in range(len(origins)):
            missed = miss(lines, line, (origins[sensor, 0], origins[sensor, 1], origins[sensor, 2]))
            best = sensor if missed < least else best
            next_least, least = min(next_least, max(least, missed)), min(least, missed)
        is_plain = least < _VOTING**2 and next_least > _VOTE_MARGIN**2 * least + AIMED**2
        chosen[line] = best if is_plain else -1
    return chosen
