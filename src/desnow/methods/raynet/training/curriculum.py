"""What raynet learns from: endless variants of real snow, clear scans and streets made in code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from desnow.simulation.draws import log_uniform
from desnow.simulation.sensors import random_sensor, rosette
from desnow.simulation.street import Thing, scan_street
from desnow.training import augmentation, thinning
from desnow.training.augmentation import Example

# Deleting an obstacle is worse than leaving a flake, and deleting it in clear weather is worst.
_OBSTACLES = (Thing.VEHICLE, Thing.PERSON, Thing.POLE, Thing.WIRE, Thing.BRANCHES, Thing.FENCE)
_OBSTACLE_COST = 6.0  # Against 1 for a flake that stays.
_SCENE_COST = 3.0  # In a real scan, any point may be an obstacle's.
_CLEAR_COST = 3.0  # A further factor, where no snow falls.
_CLEAR_SHARE = 0.3  # Of the clear scans and streets get no snow.
_THINNED_SHARE = 0.3  # Of all variants go through a voxel grid or the like.
_CROPPED_SHARE = 0.1  # Of all variants lose what is near or far, such as what lies behind the snow.
_FEWEST_POINTS = 50  # A thinning that leaves fewer is not applied.
_STREET_SEEDS = range(100_000, 100_600)  # Tests use others. Each is scanned once, and takes 1 MB.


@dataclass(frozen=True)
class Curriculum:
    snowy: Sequence[Example] = ()
    """Real scans with labels."""
    clear: Sequence[Example] = ()
    """Real scans without snow."""
    _streets: dict[int, Example] = field(default_factory=dict, init=False)

    def draw(self, random: Generator) -> Example:
        sources: list[tuple[float, Callable[[Generator], Example]]] = [
            (0.12 * bool(self.snowy), self._as_recorded),
            (0.25 * bool(self.snowy), self._real_snow),
            (0.42 * bool(self.clear), self._clear_scan),
            (0.23, self._street),
        ]
        shares = np.array([share for share, _ in sources])
        return sources[random.choice(len(sources), p=shares / shares.sum())][1](random)

    def _as_recorded(self, random: Generator) -> Example:
        return self.snowy[int(random.integers(len(self.snowy)))]

    def _real_snow(self, random: Generator) -> Example:
        example = self._as_recorded(random)
        example = example[augmentation.in_sector(example.xyz, _sector_width(random), random)]
        if random.random() < 0.25:
            example = augmentation.lighter(example, random)
        if random.random() < 0.35:  # A single-return sensor.
            example = example[augmentation.echo_order(example.xyz) <= 0]
        example = augmentation.rescaled(augmentation.sparser(example, random), random, 1.15)
        if random.random() < 0.6:
            example = augmentation.with_rods(example, random)
        return _as_published(example, random)

    def _clear_scan(self, random: Generator) -> Example:
        example = self.clear[int(random.integers(len(self.clear)))]
        example = replace(example, weight=example.weight * _SCENE_COST)
        if random.random() < 0.07:
            sector = augmentation.in_sector(example.xyz, 70, random)
            return _in_any_weather(augmentation.finer(example[sector], random), random)
        example = example[augmentation.in_sector(example.xyz, _sector_width(random), random)]
        example = augmentation.rescaled(augmentation.sparser(example, random), random, 1.6)
        return _in_any_weather(example, random)

    def _street(self, random: Generator) -> Example:
        seed = int(random.choice(_STREET_SEEDS))
        if seed not in self._streets:
            self._streets[seed] = _scan_street(seed)
        example = self._streets[seed]
        example = example[augmentation.in_sector(example.xyz, _sector_width(random), random)]
        return _in_any_weather(augmentation.rescaled(example, random, 1.4), random)


def _sector_width(random: Generator) -> float:
    """In degrees. A part of a scan teaches nearly as much as the whole, in much less time."""
    return 360 if random.random() < 0.12 else random.triangular(8, 50, 140)


def _scan_street(seed: int) -> Example:
    random = np.random.default_rng(seed)
    sensor = random_sensor(random)
    if random.random() < 0.1:
        rays = rosette(int(random.uniform(10_000, 50_000)), log_uniform(random, 6, 35), random)
        sensor = replace(sensor, directions=rays @ augmentation.rotation(random.normal(0, 30), 0).T)
    street = scan_street(seed, sensor)
    costs = np.where(np.isin(street.things, _OBSTACLES), _OBSTACLE_COST, 1.0)
    return Example.of(street.cloud, weight=costs)


def _in_any_weather(clear: Example, random: Generator) -> Example:
    if random.random() < 0.3:
        clear = augmentation.with_rods(clear, random)
    if random.random() < _CLEAR_SHARE:
        return _as_published(replace(clear, weight=clear.weight * _CLEAR_COST), random)
    return _as_published(augmentation.snowed_on(clear, random), random)


def _as_published(example: Example, random: Generator) -> Example:
    """As a vehicle's pipeline may pass it on: turned, smeared by motion, cropped and thinned."""
    example = augmentation.remounted(example, random)
    if random.random() < _CROPPED_SHARE:
        ranges = np.linalg.norm(example.xyz, axis=1)
        inside = (ranges > random.uniform(-4, 5)) & (ranges < log_uniform(random, 8, 40))
        example = example[inside] if inside.sum() >= _FEWEST_POINTS else example
    if random.random() < _THINNED_SHARE:
        xyz, rows = thinning.in_turn(example.xyz, thinning.random_thinnings(random))
        if len(rows) >= _FEWEST_POINTS:
            return replace(example[rows], xyz=xyz)
    return example
