"""Consecutive scans of a street made in code, from a sensor that drives along it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.simulation import street
from desnow.simulation.figures import Placed, Thing, expanse
from desnow.simulation.sensors import Sensor, demo_sensor
from desnow.simulation.solids import block, turning
from desnow.simulation.street import Street
from desnow.simulation.town import lorries, people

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
    length = speed * period * (scans - 1)
    # A street is busiest around its own origin, so the drive is centred on that.
    fixed = street.roadside(random) if scene == "street" else _motorway()
    fixed = [each.moved(_pose(length / 2, 0, 0)) for each in fixed]
    movers = [
        street.passer_by(random).at(length + _AHEAD, -1, 0, math.pi / 2),
        people.cycle(random, ridden=True, motor=False).at(length / 2 + 10, -2.2, 0),
        lorries.box_truck().at(-8, 3.2, 0),
    ]
    velocities = ((0, _WALKING), (_CYCLING, 0), (speed + _OVERTAKING, 0))
    for index, thing in enumerate((Thing.PERSON, Thing.PERSON, Thing.VEHICLE)):
        solids = movers[index].solids
        movers[index] = movers[index]._replace(
            thing=thing, solids=solids if traffic else solids[:0]
        )
    things = street.coloured([*movers, *fixed, *street.own_vehicle(sensor, random)], random)

    frames = []
    for time in (period * index for index in range(scans)):
        heading = math.radians(turn_rate) * time
        chord = speed * time * float(np.sinc(heading / math.tau))
        pose = _pose(chord * math.cos(heading / 2), chord * math.sin(heading / 2), heading)
        now = things.copy()
        for index, (along, across) in enumerate(velocities):
            now[index] = things[index].moved(_pose(along * time, across * time, 0))
        if sensor.sees_own_vehicle:
            now[-1] = things[-1].moved(pose)
        scan = street.scan_from(now, sensor, pose, random)
        frames.append(Frame(scan.cloud, scan.things, scan.objects, time, pose))
    return frames


def _pose(x: float, y: float, heading: float) -> Doubles:
    pose = np.eye(4)
    pose[:3, :3], pose[:2, 3] = turning(heading), (x, y)
    return pose


def _motorway() -> Iterable[Placed]:
    yield expanse(Thing.GROUND, block(2000, 2000, -1, 0))
    yield expanse(Thing.FENCE, *(block(2000, 0.3, 0, 0.8, 0, y) for y in (-_BARRIER, _BARRIER)))
