"""What a sensor makes of a town."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles
from desnow.geometry.index.tree import Indices
from desnow.simulation.sensors import Sensor, rosette, spinning
from desnow.simulation.town.figures import log_between, one_of
from desnow.simulation.town.layout import Placed
from desnow.simulation.town.solids import cast, placed

_DARK_SHARE = 0.35  # Of things. Black paint and cloth lose many echoes, the more the farther.


class Sighting(NamedTuple):
    xyz: Doubles
    things: Indices
    """For each point, the number of the thing that it lies on."""


def any_sensor(random: Generator, half_width: float = 180) -> Sensor:
    """With rays up to so many degrees to either side of +x. Sparse sensors are the commonest."""
    style = one_of(random, ("even",) * 10 + ("crowded",) * 9 + ("rosette",))
    if style == "rosette":
        directions = rosette(int(random.uniform(1e4, 4e4)), random.uniform(20, 40), random)
    else:
        low, high = random.uniform(-32, -15), one_of(random, (2.5, 10, 15, 22)) + random.normal()
        apart = one_of(random, (0.35, 0.42, 0.5, 0.7, 1, 1.33, 1.33, 1.33, 1.4, 2))
        elevations = np.arange(high, low, -apart * random.uniform(0.9, 1.1))
        if style == "crowded":
            apart = log_between(random, 0.17, 0.7)
            crowd = np.arange(random.uniform(-7, -4), random.uniform(1.5, 3), apart)
            steps = np.cumsum(apart * random.uniform(1.2, 3) * 1.3 ** np.arange(12))
            elevations = np.concatenate([crowd[0] - steps, crowd, crowd[-1] + steps])
            elevations = elevations[(elevations > low) & (elevations < high + 1)]
        step = one_of(random, (0.16, 0.18, 0.2, 0.2, 0.33, 0.33, 0.35, 0.4))
        offsets = random.uniform(0, step, len(elevations))
        directions = spinning(elevations, step, offsets, half_width)
    return Sensor(
        directions,
        height=random.uniform(0.6, 2.8) if random.random() < 0.2 else random.uniform(1.6, 2.1),
        noise=random.uniform(0.005, 0.03),
        max_range=random.uniform(50, 120),
        dropout=random.uniform(0, 0.4) ** 2,
        mixed_pixels=random.uniform(0, 0.1),
    )


def scan_things(
    things: Sequence[Placed], sensor: Sensor, turn: Doubles, place: Doubles, random: Generator
) -> Sighting:
    """In the frame of a sensor at a place, whose axes are the columns of `turn`."""
    counts = [len(each.solids) for each in things]
    solids = placed(np.concatenate([each.solids for each in things]), turn.T, -place @ turn)
    ranges, hit = cast(sensor.directions, solids, int(random.integers(1 << 31)))
    rays = np.flatnonzero(ranges < sensor.max_range)
    ranges, owners = (
        ranges[rays],
        np.repeat(np.arange(len(things), dtype=np.int32), counts)[hit[rays]],
    )

    darkness = random.random(len(things)) * (random.random(len(things)) < _DARK_SHARE)
    patches = random.uniform(0.3, 1.3, len(solids))[hit[rays]]
    loss = sensor.dropout + darkness[owners] * patches * np.minimum(0.3 + ranges / 40, 0.85)
    mixed = random.random(len(rays)) < sensor.mixed_pixels / 10
    ranges = ranges + random.normal(0, sensor.noise, len(rays)) * np.where(mixed, 6, 1)
    kept = (random.random(len(rays)) > loss) & (ranges > 0.5)
    return Sighting(sensor.directions[rays[kept]] * ranges[kept, None], owners[kept])


def in_view(things: Sequence[Placed], heading: float, half_width: float) -> list[Placed]:
    """Those that may show within so many radians of a heading, from (0, 0)."""
    x, y, _ = np.array([each.foot for each in things]).T
    radii = np.array([math.hypot(*each.size[:2]) / 2 + 3 for each in things])
    away = np.hypot(x, y) + 1e-9
    spread = np.where(radii < away, np.arcsin(np.minimum(radii / away, 1)), math.pi)
    apart = abs((np.arctan2(y, x) - heading + math.pi) % math.tau - math.pi)
    return list(compress(things, apart < half_width + spread))
