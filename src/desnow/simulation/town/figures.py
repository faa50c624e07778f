"""What every thing in a town is: some solids that stand at (0, 0, 0) and face +x."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles
from desnow.simulation.town.solids import Solid

Option = TypeVar("Option")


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


def one_of(random: Generator, options: Sequence[Option]) -> Option:
    return options[int(random.random() * len(options))]


def log_between(random: Generator, low: float, high: float) -> float:
    return low * math.exp(random.random() * math.log(high / low))
