"""Consecutive scans of a street made in code, from a sensor that drives along it."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles, Mask
from desnow.simulation import street
from desnow.simulation.sensors import Sensor, demo_sensor
from desnow.simulation.shapes import Shape, Vector
from desnow.simulation.street import Object, Parts, Street, Thing, block, moved, rod

_WALKING = 1.4  # Metres a second.
_CYCLING = 5.0  # Metres a second.
_OVERTAKING = 8.0  # Metres a second by which the truck is faster than the sensor.
_AHEAD = 7.0  # Metres from the end of the drive to the person, whom the sensor must not hit.
_BARRIER = 7.0  # Metres from a motorway's middle to each crash barrier.


class Mover(IntEnum):
    """The numbers, in `objects`, of the things that move."""

    PERSON = 0
    CYCLIST = 1
    TRUCK = 2


@dataclass(frozen=True)
class Frame(Street):
    """One clear scan of a sequence. An object has the same number in all of them."""

    time: float
    """Seconds since the first scan."""
    pose: Doubles
    """(4, 4): the true matrix that takes this scan into the first scan's frame."""

    @property
    def moving(self) -> Mask:
        """The rows that lie on a `Mover`."""
        return self.objects < len(Mover)


def scan_sequence(
    seed: int = 0,
    sensor: Sensor | None = None,
    *,
    scans: int = 6,
    speed: float = 10.0,
    turn_rate: float = 0.0,
    period: float = 0.1,
    scene: Literal["street", "motorway"] = "street",
    traffic: bool = True,
) -> list[Frame]:
    """Drive through a random street, and scan it at even intervals.

    Each scan is taken in an instant, with noise of its own. For snow, give each cloud to
    `simulate_snow` with another seed.

    Args:
        seed: The same seed gives the same street and scans.
        sensor: By default, that of `desnow demo`.
        scans: How many to take.
        speed: The sensor's, in metres a second.
        turn_rate: Degrees a second, to the left.
        period: Seconds from one scan to the next.
        scene: A motorway has only a road and two barriers, so nothing shows motion along it.
        traffic: Whether a person crosses ahead, a cyclist rides on the right and a truck
            overtakes on the left.

    Returns:
        The scans in order, each in the sensor's own frame.
    """
    random, sensor = np.random.default_rng(seed), sensor or demo_sensor()
    ground, length = -sensor.height, speed * period * (scans - 1)
    fixed = list(street.lay_out(random, ground)) if scene == "street" else _motorway(ground)
    movers = [list(parts) for parts in (street.person(random), _cyclist(random), _truck())]
    vehicle = list(street.own_vehicle(random)) if sensor.sees_own_vehicle else []
    reflectivities = random.uniform(*street.REFLECTIVITIES, len(movers) + len(fixed) + 1)

    frames = []
    for time in (period * index for index in range(scans)):
        heading = math.radians(turn_rate) * time
        chord = speed * time * float(np.sinc(heading / math.tau))
        x, y = chord * math.cos(heading / 2), chord * math.sin(heading / 2)
        places = [
            (Thing.PERSON, length + _AHEAD, _WALKING * time - 1),
            (Thing.PERSON, length / 2 + 10 + _CYCLING * time, -2.2),
            (Thing.VEHICLE, (speed + _OVERTAKING) * time - 8, 3.2),
        ]
        objects = [
            (thing, _placed(parts if traffic else [], 0, (along - x, across - y, ground)))
            for parts, (thing, along, across) in zip(movers, places, strict=True)
        ]
        # A street is busiest around its own origin, so the drive is centred on that.
        objects += [(thing, _placed(parts, 0, (length / 2 - x, -y, 0))) for thing, parts in fixed]
        objects.append((Thing.VEHICLE, _placed(vehicle, heading, (0, 0, 0))))
        scan = street.scan_objects(objects, sensor, random, heading, reflectivities)
        frames.append(Frame(scan.cloud, scan.things, scan.objects, time, _pose(x, y, heading)))
    return frames


def _placed(parts: list[Shape], heading: float, place: Vector) -> list[Shape]:
    return [moved(part, heading, place) for part in parts]


def _pose(x: float, y: float, heading: float) -> Doubles:
    cosine, sine = math.cos(heading), math.sin(heading)
    return np.array([[cosine, -sine, 0, x], [sine, cosine, 0, y], [0, 0, 1, 0], [0, 0, 0, 1.0]])


def _motorway(ground: float) -> list[Object]:
    barriers = [block(2000, 0.3, ground, ground + 0.8, 0, y) for y in (-_BARRIER, _BARRIER)]
    return [(Thing.GROUND, [block(2000, 2000, ground - 1, ground)]), (Thing.FENCE, barriers)]


def _cyclist(random: Generator) -> Parts:
    yield from _placed(list(street.person(random)), 0, (0, 0, 0.25))
    yield rod((-0.55, 0, 0.35), (0.4, 0, 1.0), 0.02)
    yield rod((0.4, -0.25, 1.0), (0.4, 0.25, 1.0), 0.015)
    turns = np.linspace(0, math.tau, 9)
    for hub in (-0.55, 0.55):
        rim = [(hub + 0.33 * math.cos(turn), 0.0, 0.35 + 0.33 * math.sin(turn)) for turn in turns]
        yield from map(rod, rim[:-1], rim[1:], [0.02] * 8)


def _truck() -> Parts:
    yield block(9, 2.5, 1.0, 3.8, -1.2)
    yield block(2, 2.4, 0.5, 3.0, 4.6)
    for x in (-4.2, -3, 4.4):
        yield block(1, 2.4, 0, 1, x)
