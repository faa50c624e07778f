"""What raynet learns from: endless variants of real snow, clear scans and streets made in code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from desnow.simulation.street import Thing, scan_random_street
from desnow.training import augmentation as variants
from desnow.training.augmentation import Example

# Deleting an obstacle is worse than leaving a flake, and deleting it in clear weather is worst.
_OBSTACLES = (Thing.VEHICLE, Thing.PERSON, Thing.POLE, Thing.WIRE, Thing.BRANCHES, Thing.FENCE)
_OBSTACLE_COST = 8.0
_SCENE_COST = 4.0  # In a real scan, any point may be an obstacle's.
_CLEAR_COST = 1.5


@dataclass(frozen=True)
class Curriculum:
    snowy: Sequence[Example] = ()
    """Real scans with labels."""
    clear: Sequence[Example] = ()
    """Real scans without snow."""

    def draw(self, random: Generator) -> Example:
        sources: list[tuple[float, Callable[[Generator], Example]]] = [
            (0.20 * bool(self.snowy), self._as_recorded),
            (0.20 * bool(self.snowy), self._real_snow),
            (0.45 * bool(self.clear), self._clear_scan),
            (0.20, self._street),
        ]
        shares = np.array([share for share, _ in sources])
        return sources[random.choice(len(sources), p=shares / shares.sum())][1](random)

    def _as_recorded(self, random: Generator) -> Example:
        return self.snowy[int(random.integers(len(self.snowy)))]

    def _real_snow(self, random: Generator) -> Example:
        example = self._as_recorded(random)
        if random.random() < 0.35:
            example = variants.lighter(example, random)
        if random.random() < 0.45:  # A single-return sensor.
            example = example[variants.echo_order(example.xyz) <= 0]
        example = variants.rescaled(variants.thinned(example, random), random, 1.15)
        return variants.remounted(example, random)

    def _clear_scan(self, random: Generator) -> Example:
        example = self.clear[int(random.integers(len(self.clear)))]
        example = replace(example, weight=example.weight * _SCENE_COST)
        return _in_any_weather(
            variants.rescaled(variants.thinned(example, random), random, 1.6), random
        )

    def _street(self, random: Generator) -> Example:
        street = scan_random_street(random)
        costs = np.where(np.isin(street.things, _OBSTACLES), _OBSTACLE_COST, 1.0)
        example = Example.of(street.cloud, weight=costs)
        return _in_any_weather(variants.rescaled(example, random, 1.4), random)


def _in_any_weather(clear: Example, random: Generator) -> Example:
    if random.random() < 0.3:
        return variants.remounted(replace(clear, weight=clear.weight * _CLEAR_COST), random)
    return variants.remounted(variants.snowed_on(clear, random), random)
