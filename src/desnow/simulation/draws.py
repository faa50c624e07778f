"""Random choices that NumPy lacks, or makes slowly."""

import math
from collections.abc import Sequence
from typing import TypeVar

from numpy.random import Generator

Option = TypeVar("Option")


def one_of(random: Generator, options: Sequence[Option]) -> Option:
    return options[int(random.random() * len(options))]


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
