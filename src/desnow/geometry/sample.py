"""An even sample of a scan's points, as their sensors see them. It fits a processor's cache."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import inline, kernel

X, Y, Z, RANGE, TURN = range(5)
"""The rows of what `seen_from` gives. A turn runs from 0 at +x, past +y, to just under 1."""

_MOST = 16_000  # Points. A square of 5° then holds about a dozen.
_FARTHEST = 1e9  # Metres. Its square fits single precision.
_ARCTANGENT = (0.15913309, -0.05256906, 0.02867167, -0.01355252, 0.00331601)  # Turns, to 0.002°.


class Sample(NamedTuple):
    points: NDArray[np.intp]
    """Every `step`-th. The scan's order spreads them evenly."""
    step: int
    seen: Singles
    """(5, points): each one's offset from its own sensor, its range and its turn."""

    @classmethod
    def of(
        cls, xyz: Doubles, origins: Doubles, sensors: NDArray[np.uint8], step: int | None = None
    ) -> "Sample":
        step = step or len(sensors) // _MOST + 1
        points = np.arange(0, len(sensors), step)
        return cls(points, step, seen_from(xyz, origins, sensors, points))


@inline
def turn_of(x: Any, y: Any) -> Any:
    """The azimuth in turns, in single precision. Unlike the library's, it vectorises."""
    single = np.float32
    slope = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + single(1e-30))
    turn: Any = single(0)
    for index in range(len(_ARCTANGENT) - 1, -1, -1):
        turn = turn * slope * slope + single(_ARCTANGENT[index])
    turn = single(0.25) - turn * slope if abs(y) > abs(x) else turn * slope
    turn = single(0.5) - turn if x < 0 else turn
    return single(0.9999999) - turn if y < 0 else turn


@kernel
def seen_from(
    xyz: Doubles, origins: Doubles, sensors: NDArray[np.uint8], points: NDArray[np.intp]
) -> Singles:
    """(5, points), as `Sample.seen` has them. With one origin, all are seen from there."""
    seen = np.empty((5, len(points)), np.float32)
    for axis in range(3):
        origin = origins[0, axis]
        for index in range(len(points)):
            point = np.uint64(points[index])
            if len(origins) > 1:
                origin = origins[sensors[point], axis]
            seen[axis, index] = min(max(xyz[axis, point] - origin, -_FARTHEST), _FARTHEST)
    for index in range(len(points)):
        x, y, z = seen[X, index], seen[Y, index], seen[Z, index]
        seen[RANGE, index], seen[TURN, index] = math.sqrt(x * x + y * y + z * z), turn_of(x, y)
    return seen
