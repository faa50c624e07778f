"""How unevenly snow fills the air: gusts, their dense cores, and plumes."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import inline, kernel
from desnow.simulation.draws import log_uniform

_WAVES = 8  # Whose sum is the pattern of the gusts.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(11)))  # Taylor's.
_PLUME_DEPTHS = (0.04, 0.35)  # Metres along the rays, as a standard deviation.
_CORE_DEPTHS = (0.4, 1.6)
_CLEARANCE = 0.5  # Metres between either and the surface behind it.


def gust_field(directions: Doubles, spread: float, random: Generator) -> Doubles:
    """A smooth, log-normal factor on the density in each direction, 1 on average."""
    waves, phases = random.normal(0, 3, (_WAVES, 3)), random.uniform(0, 7, _WAVES)
    field = _sum_of_waves(np.require(directions.T, np.float64, ["C", "W"]), waves, phases)
    return np.exp(spread * np.sqrt(2 / _WAVES) * field - spread**2 / 2)  # type: ignore[no-any-return]


@inline
def _cosine(angle: float) -> float:
    """To 14 digits. Unlike the library's, it vectorises."""
    half = (angle - math.tau * np.rint(angle * (1 / math.tau))) / 2
    series = 0.0
    for factor in _SINE:
        series = series * (half * half) + factor
    return float(1 - 2 * (half * series) ** 2)


@kernel
def _sum_of_waves(axes: Doubles, waves: Doubles, phases: Doubles) -> Doubles:
    field = np.zeros(axes.shape[1])
    for wave in range(len(waves)):
        u, v, w, phase = waves[wave, 0], waves[wave, 1], waves[wave, 2], phases[wave]
        for ray in range(len(field)):
            field[ray] += _cosine(u * axes[0, ray] + v * axes[1, ray] + w * axes[2, ray] + phase)
    return field


def plume(
    directions: Doubles, ranges: Doubles, free_path: Doubles, random: Generator
) -> tuple[NDArray[np.intp], Doubles]:
    """Those of some flakes that gather into a thin sheet, and their ranges in it.

    Real plumes often stand at the far edge of where snow is seen.
    """
    centre, size = random.choice(directions), random.uniform([0.03, 0.03, 0.02], 0.15)
    middle = float(np.quantile(ranges, random.uniform(0.3, 0.99)))
    depth, share = log_uniform(random, *_PLUME_DEPTHS), random.uniform(0.2, 1)
    return _layer(directions - centre, size, share, middle, depth, free_path, random)


def core(
    directions: Doubles, flakes: Doubles, free_path: Doubles, random: Generator
) -> tuple[NDArray[np.intp], Doubles]:
    """Those of some rays that a dense gust stops, and where. It stands around one of the flakes."""
    centre, size = random.choice(flakes), random.uniform([0.05, 0.05, 0.04], [0.35, 0.35, 0.2])
    middle = float(np.linalg.norm(centre))
    depth, share = min(log_uniform(random, *_CORE_DEPTHS), middle / 3), random.uniform(0.2, 0.9)
    return _layer(directions - centre / middle, size, share, middle, depth, free_path, random)


def _layer(
    offsets: Doubles,
    size: Doubles,
    share: float,
    middle: float,
    depth: float,
    free_path: Doubles,
    random: Generator,
) -> tuple[NDArray[np.intp], Doubles]:
    """It is slanted, and stops the share of the rays at its centre, and ever fewer further out."""
    chance = share * np.exp(-(offsets**2) @ size**-2)
    rays = np.flatnonzero(random.random(len(chance)) < chance)
    ranges = random.normal(middle * (1 + offsets[rays] @ random.normal(0, 0.5, 3)), depth)
    inside: Mask = (ranges > 0) & (ranges < free_path[rays] - _CLEARANCE)
    return rays[inside], ranges[inside]
