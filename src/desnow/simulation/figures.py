"""What every thing in a scene is: some solids that stand at (0, 0, 0) and face +x."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from desnow.cloud import Doubles
from desnow.simulation.solids import Solid, painted, placed, turning


class Placed(NamedTuple):
    """A figure where it stands."""

    solids: Doubles
    kind: str | None
    foot: tuple[float, float, float]
    """Under its middle."""
    size: tuple[float, float, float]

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

    @classmethod
    def of(
        cls, solids: Iterable[Solid], size: Sequence[float], kind: str | None = None
    ) -> "Figure":
        return cls(np.array(list(solids), np.float64), (size[0], size[1], size[2]), kind)

    def at(self, x: float, y: float, z: float, heading: float = 0.0) -> Placed:
        """Standing on that point, and turned to the left by so many radians."""
        solids = placed(self.solids, turning(heading), (x, y, z))
        return Placed(solids, self.kind, (x, y, z), self.size)

    def painted(
        self, reflectivity: ArrayLike, echo: ArrayLike = 1.0, patch: ArrayLike = 0.0
    ) -> "Figure":
        return self._replace(solids=painted(self.solids, reflectivity, echo, patch))


def put(
    figure: Figure, foot: tuple[float, float, float], heading: float, random: Generator
) -> Placed:
    """Of a slightly other build. A real figure turns the side that was seen towards (0, 0)."""
    build = np.exp(random.normal(0, 0.035, 3))
    length, width, height = figure.size * build
    if figure.aspect is not None:
        heading = math.atan2(foot[1], foot[0]) + figure.aspect
    solids = placed(figure.solids, turning(heading) * build, foot)
    return Placed(solids, figure.kind, foot, (length, width, height))
