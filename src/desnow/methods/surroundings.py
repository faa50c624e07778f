"""The rows around a few suspects, found without an index of the whole cloud."""

import math

import numpy as np

from desnow.cloud import Mask
from desnow.compute.jit import Strided, inline, kernel
from desnow.geometry.index.neighbours import PointIndices

_CELL = 0.125  # Metres.
_SIDE, _STOREYS = 256, 16  # Cells, after which the grid repeats. That only adds rows.
_FARTHEST = 1e6  # Metres. All that is farther shares the last cell.
_SLACK = 1.001  # Times a radius, against rounding.


@inline
def _cell(metres: float) -> int:
    """NaN gets the first."""
    metres = metres if metres > -_FARTHEST else -_FARTHEST
    return int((min(metres, _FARTHEST) + _FARTHEST) * (1 / _CELL))


@kernel
def rows_around(
    xyz: Strided,
    suspects: Mask,
    far: float,
    radius: float,
    growth: float,
    most: int,
) -> PointIndices:
    """All the rows within reach of a suspect, and a few more. If that is much work, none.

    Args:
        xyz: (rows, 3), in metres from the sensor.
        suspects: Those at the sensor do not count.
        far: The range from which every row is a suspect.
        radius: A suspect's least reach.
        growth: Its reach for each metre of range.
        most: The cells that may be marked.
    """
    taken = np.zeros((_SIDE, _SIDE), np.uint16)  # A bit for each storey.
    for row in range(len(xyz)):
        x, y, z = np.float64(xyz[row, 0]), np.float64(xyz[row, 1]), np.float64(xyz[row, 2])
        squared = x * x + y * y + z * z
        if not (suspects[row] | (_SLACK * squared >= far * far)):
            continue
        if not squared < np.inf or not (x or y or z):
            continue
        reach, storeys = _SLACK * max(radius, growth * math.sqrt(squared)), 0
        left, right = _cell(x - reach), _cell(x + reach) + 1
        near, beyond = _cell(y - reach), _cell(y + reach) + 1
        most -= (right - left) * (beyond - near)
        if most < 0:
            return np.empty(0, np.intp)
        for storey in range(_cell(z - reach), _cell(z + reach) + 1):
            storeys |= 1 << storey % _STOREYS
        for along in range(left, right):
            for across in range(near, beyond):
                taken[along % _SIDE, across % _SIDE] |= storeys
    rows, count = np.empty(len(xyz), np.intp), 0
    for row in range(len(xyz)):
        along, across = _cell(xyz[row, 0]) & _SIDE - 1, _cell(xyz[row, 1]) & _SIDE - 1
        rows[np.uint64(count)] = row
        count += taken[along, across] >> (_cell(xyz[row, 2]) & _STOREYS - 1) & 1
    return rows[:count]
