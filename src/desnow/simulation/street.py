"""Scans of streets that are made in code. Nothing here derives from recorded data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, PointCloud
from desnow.simulation.figures import Figure, Maker, Placed, expanse
from desnow.simulation.figures import Thing as Thing
from desnow.simulation.scanning import scan_things
from desnow.simulation.sensors import Sensor, demo_sensor, random_sensor
from desnow.simulation.solids import block, painted
from desnow.simulation.town import clutter, people, slender, vehicles
from desnow.simulation.town.layout import Town, make_stock

_REFLECTIVITIES = (0.04, 0.4)  # From asphalt's to pale paint's.
_STOCK = 12  # Figures of each role, from which one town is built.


@dataclass(frozen=True)
class Street:
    """A clear scan, with the sensor at (0, 0, 0)."""

    cloud: PointCloud
    things: NDArray[np.uint8]
    """The `Thing` that each row lies on."""
    objects: NDArray[np.int32]
    """A number for each row, shared by the rows of one object."""


# A street draws only its figures' sizes. Their details come from a generator of their own, so that
# a change to a figure leaves each seed's street laid out as it was.
def passer_by(random: Generator) -> Figure:
    tall, (strides, swings) = random.uniform(1.1, 1.9), random.uniform(-0.3, 0.3, (2, 2)).T
    return people.walker(random.spawn(1)[0], tall, strides, swings)


def _parked_car(random: Generator) -> Figure:
    sizes = random.uniform([3.8, 1.7, 0.85, 1.4], [5.5, 2.0, 1.2, 2.0])
    return vehicles.square_car(random.spawn(1)[0], sizes)


# How each kind is made, how many stand at most, and the span of their distance from the kerb.
_KINDS: dict[Thing, tuple[Maker, int, tuple[float, float]]] = {
    Thing.GROUND: (clutter.bank, 24, (1, 14)),
    Thing.BUILDING: (clutter.house, 16, (10, 30)),
    Thing.VEHICLE: (_parked_car, 14, (-2, 0)),
    Thing.PERSON: (passer_by, 16, (-2, 4)),
    Thing.POLE: (slender.pole, 30, (0, 5)),
    Thing.WIRE: (slender.wire, 6, (0, 6)),
    Thing.BRANCHES: (slender.bare_tree, 14, (1, 14)),
    Thing.FOLIAGE: (clutter.shrub, 40, (0, 20)),
    Thing.FENCE: (slender.fence, 5, (2, 8)),
}
_AT_ANY_HEADING = (Thing.PERSON, Thing.POLE, Thing.BRANCHES, Thing.FOLIAGE)  # Not along the road.


def roadside(random: Generator) -> Iterator[Placed]:
    """Things scattered beside an empty road along x, through which a sensor can drive."""
    kerb = random.uniform(3.5, 8)
    yield expanse(Thing.GROUND, block(600, 600, -1, 0))
    for side in (-1, 1):
        yield expanse(Thing.GROUND, block(300, 3, 0, 0.12, 0, side * (kerb + 1.5)))
    for thing, (make, most, (near, far)) in _KINDS.items():
        for _ in range(random.integers(most // 4, most + 1)):
            x, y = random.normal(0, 22), random.choice([-1, 1]) * (kerb + random.uniform(near, far))
            heading = random.normal(0, 3 if thing in _AT_ANY_HEADING else 0.08)
            yield make(random).at(x, y, 0, heading)._replace(thing=thing)


def coloured(things: Sequence[Placed], random: Generator) -> list[Placed]:
    return [
        each._replace(solids=painted(each.solids, random.uniform(*_REFLECTIVITIES)))
        for each in things
    ]


def scan_from(things: Sequence[Placed], sensor: Sensor, pose: Doubles, random: Generator) -> Street:
    """The 4×4 pose is that of the ground under the sensor."""
    place = pose[:3, 3] + (0, 0, sensor.height)
    seen = scan_things(things, sensor, pose[:3, :3], place, random)
    cloud = PointCloud.from_array(np.column_stack([seen.xyz, seen.reflectivity]).astype(np.float32))
    kinds = np.array([each.thing for each in things], np.uint8)
    return Street(cloud, kinds[seen.things], seen.things)


def own_vehicle(sensor: Sensor, random: Generator) -> list[Placed]:
    return [vehicles.own_vehicle(random).at(0, 0, sensor.height)] if sensor.sees_own_vehicle else []


def scan_street(seed: int = 0, sensor: Sensor | None = None) -> Street:
    """Build a random quiet street, and scan it."""
    random, sensor = np.random.default_rng(seed), sensor or demo_sensor()
    things = [*roadside(random), *own_vehicle(sensor, random)]
    return scan_from(coloured(things, random), sensor, np.eye(4), random)


def scan_town(seed: int = 0, sensor: Sensor | None = None) -> Street:
    """The same for a busy one, with traffic, gardens, and things that are dark or thin."""
    random, sensor = np.random.default_rng(seed), sensor or demo_sensor()
    things = Town(random, make_stock(random, _STOCK)).things + own_vehicle(sensor, random)
    return scan_from(things, sensor, np.eye(4), random)


def scan_random_street(random: Generator) -> Street:
    """For training: any sensor, and never a low seed, which tests and benchmarks use."""
    return scan_street(int(random.integers(1 << 16, 1 << 31)), random_sensor(random))
