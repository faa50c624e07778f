"""What every thing in a scene is: some solids that stand at (0, 0, 0) and face +x."""

import math
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from desnow.cloud import Doubles
from desnow.simulation.solids import ECHO, REFLECTIVITY, Solid, painted, placed, turning

_DARK_SHARE = 0.35  # Of figures. Black paint and cloth lose many echoes, the more the farther.


class Thing(IntEnum):
    GROUND = 0
    BUILDING = 1
    VEHICLE = 2
    PERSON = 3
    POLE = 4
    WIRE = 5
    BRANCHES = 6
    FOLIAGE = 7
    FENCE = 8
    OTHER = 9


class Placed(NamedTuple):
    """A figure where it stands."""

    solids: Doubles
    kind: str | None
    foot: tuple[float, float, float]
    """Under its middle."""
    size: tuple[float, float, float]
    thing: Thing = Thing.OTHER

    def moved(self, motion: Doubles) -> "Placed":
        """By a 4×4 matrix, such as the one that takes it into another scan's frame."""
        turn, shift = motion[:3, :3], motion[:3, 3]
        return self._replace(
            solids=placed(self.solids, turn, shift), foot=tuple(turn @ self.foot + shift)
        )


class Figure(NamedTuple):
    solids: Doubles
    size: tuple[float, float, float]
    """Of the box around it, whose middle is above (0, 0, 0)."""
    kind: str | None = None
    """Of road user, if it is one."""
    aspect: float | None = None
    """For a real object, which has one side only: the heading at which it faces away from +x."""
    thing: Thing = Thing.OTHER

    @classmethod
    def of(
        cls, solids: Iterable[Solid], size: Sequence[float], kind: str | None = None
    ) -> "Figure":
        return cls(np.array(list(solids), np.float64), (size[0], size[1], size[2]), kind)

    def at(self, x: float, y: float, z: float, heading: float = 0.0) -> Placed:
        """Standing on that point, and turned to the left by so many radians."""
        solids = placed(self.solids, turning(heading), (x, y, z))
        return Placed(solids, self.kind, (x, y, z), self.size, self.thing)

    def painted(
        self, reflectivity: ArrayLike, echo: ArrayLike = 1.0, patch: ArrayLike = 0.0
    ) -> "Figure":
        return self._replace(solids=painted(self.solids, reflectivity, echo, patch))


Maker = Callable[[Generator], Figure]


def put(
    figure: Figure, foot: tuple[float, float, float], heading: float, random: Generator
) -> Placed:
    """Of another build and colour. A real figure turns the side that was seen towards (0, 0)."""
    build = np.exp(random.normal(0, 0.035, 3))
    length, width, height = figure.size * build
    if figure.aspect is not None:
        heading = math.atan2(foot[1], foot[0]) + figure.aspect
    solids = placed(figure.solids, turning(heading) * build, foot)
    darkness = random.random() * (random.random() < _DARK_SHARE)
    loss = darkness * min(0.3 + math.hypot(*foot[:2]) / 40, 0.85)
    solids[:, ECHO] *= (1 - loss * random.uniform(0.3, 1.3, len(solids))).clip(0)
    solids[:, REFLECTIVITY] *= random.uniform(0.2, 2) * (1 - darkness)
    return Placed(solids, figure.kind, foot, (length, width, height), figure.thing)


def expanse(thing: Thing, *solids: Solid) -> Placed:
    """Ground or the like, which is in view in every direction."""
    return Placed(np.array(solids), None, (0, 0, 0), (400, 400, 0), thing)


def labelled(make: Maker, thing: Thing) -> Maker:
    return lambda random: make(random)._replace(thing=thing)
