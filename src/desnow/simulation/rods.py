"""Thin poles and wires, cast into the rays of a scan. They are what looks most like snow."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats
from desnow.simulation import raycast
from desnow.simulation.raycast import Form, Shape

_GROUND = -2.0  # Metres: the foot of a rod, at or under the road of a roof-mounted sensor.


class RodEchoes(NamedTuple):
    rows: NDArray[np.intp]
    """The scan's rows whose rays meet a rod before their own echo."""
    xyz: Doubles
    rods: NDArray[np.int32]
    """The number of each one's rod."""


def rod(distance: float, azimuth: float, diameter: float, lean: float, random: Generator) -> Shape:
    """A rod that crosses the sensor's level so far away. Its lean is in radians."""
    heading, top = random.uniform(0, math.tau), random.uniform(0, 3)
    middle = np.array([distance * math.cos(azimuth), distance * math.sin(azimuth), 0])
    axis = np.array([math.tan(lean) * math.cos(heading), math.tan(lean) * math.sin(heading), 1])
    return Shape(
        Form.CAPSULE, tuple(middle + _GROUND * axis), tuple(middle + top * axis), diameter / 2
    )


def cast_rods(
    xyz: Floats, rods: list[Shape], divergence: float, noise: float, random: Generator
) -> RodEchoes:
    """For points around a sensor at (0, 0, 0), whose ranges have so many metres of noise."""
    ranges = np.linalg.norm(xyz, axis=1)
    directions = xyz / ranges[:, None].astype(np.float64)
    hits = raycast.cast(directions, rods, divergence, random)
    (rows,) = np.nonzero(hits.ranges.min(axis=0) < ranges)
    first = hits.ranges[:, rows].argmin(axis=0), rows
    measured = hits.ranges[first] + random.normal(0, noise, len(rows))
    return RodEchoes(rows, directions[rows] * measured[:, None], hits.shapes[first])
