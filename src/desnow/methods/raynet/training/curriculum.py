"""What raynet learns from: endless variants of real snow, clear scans and streets made in code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import get_args

import numpy as np
from numpy.random import Generator

from desnow.methods.raynet.training.drives import (
    Drive,
    Posed,
    motion,
)
from desnow.methods.raynet.training.look_alikes import ANY, THIN, look_alikes
from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.flakes import Returns
from desnow.simulation.sensors import random_sensor
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import Street, Thing, scan_street, scan_town
from desnow.training import augmentation, thinning
from desnow.training.augmentation import Example

# Deleting an obstacle is worse than leaving a flake, and deleting it in clear weather is worst.
_PLAIN = (Thing.GROUND, Thing.BUILDING)
_OBSTACLE_COST = 6.0  # Against 1 for a flake that stays.
_SCENE_COST = 3.0  # In a real scan, any point may be an obstacle's.
_CLEAR_COST = 3.0  # A further factor, where no snow falls.
_CLEAR_SHARE = 0.3  # Of the clear scans and streets get no snow.
_THINNED_SHARE = 0.25  # Of all variants go through a voxel grid or the like.
_CROPPED_SHARE = 0.1  # Of all variants lose what is near or far, such as what lies behind the snow.
_FEWEST_POINTS = 50  # A thinning that leaves fewer is not applied.
_GEOMETRY_SHARE = 0.25  # Of all variants have no intensity.
_STREET_SEEDS = range(100_000, 100_400)  # Tests use others. Each is scanned once, and takes 1 MB.
_DRIVE_SEEDS = range(101_000, 101_100)  # The same, for four scans each.
_SCANS = 4  # Of a drive: one, and the three that memory usually holds.
_PERIODS = (0.05, 0.1, 0.1, 0.2)  # Seconds between them, for the things that move.


@dataclass(frozen=True)
class Curriculum:
    snowy: Sequence[Drive] = ()
    """Real scans with labels. One that follows no other is a drive by itself."""
    clear: Sequence[Drive] = ()
    """Real scans without snow."""
    _streets: dict[int, Example] = field(default_factory=dict, init=False)
    _drives: dict[int, Drive] = field(default_factory=dict, init=False)

    def draw(self, random: Generator) -> Example:
        sources: list[tuple[float, Callable[[Generator], Example]]] = [
            (0.05 * bool(self.snowy), self._as_recorded),
            (0.30 * bool(self.snowy), self._real_snow),
            (0.42 * bool(self.clear), self._clear_scan),
            (0.23, self._street),
        ]
        shares = np.array([share for share, _ in sources])
        example = sources[random.choice(len(sources), p=shares / shares.sum())][1](random)
        return replace(example, intensity=None) if random.random() < _GEOMETRY_SHARE else example

    def draw_drive(self, random: Generator) -> Drive:
        """Up to four scans in one weather, with things that stand in them or move through."""
        drive, step = self._stretch(random)
        sector, seed = random.uniform(70, 150), random.integers(1 << 31)
        middle = random.choice(drive[-1].example.xyz)
        scans = [each[augmentation.towards(each.xyz, middle, sector)] for each, _ in drive]
        scans = [augmentation.sparser(each, np.random.default_rng(seed)) for each in scans]
        if drive[0].example.snow.any():
            scans = list(map(partial(augmentation.farther, factor=_reach(random)), scans))
        elif random.random() > _CLEAR_SHARE / 2:
            optics, returns = augmentation.any_optics(random), one_of(random, get_args(Returns))
            weather = augmentation.any_weather(random, optics, len(scans[-1].xyz))
            snowed_on = partial(augmentation.snowed_on, optics=optics, returns=returns)
            scans = [snowed_on(each, random, weather) for each in scans]
        things = look_alikes(scans[-1], ANY, random)
        period = step * one_of(random, _PERIODS)
        if random.random() <= _GEOMETRY_SHARE:
            scans = [replace(each, intensity=None) for each in scans]
        made = []
        for age, (example, posed) in enumerate(zip(scans, drive, strict=True), 1 - len(drive)):
            placed = [each.after(age * period, motion(drive[-1], posed)) for each in things]
            made.append(Posed(augmentation.with_things(example, placed, random), posed.pose))
        return made

    def _stretch(self, random: Generator) -> tuple[Drive, int]:
        """Of a snowy, a clear or a made drive; and the step between the scans that it takes."""
        real = ([each for each in kind if len(each) > 1] for kind in (self.snowy, self.clear))
        kinds: list[list[Drive]] = [*filter(None, real), [()]]  # The empty one is yet to be made.
        drive = one_of(random, one_of(random, kinds))
        step = one_of(random, (1, 1, 1, 2)) if len(drive) > _SCANS else 1
        drive = (drive or self._made_drive(random))[int(random.integers(step)) :: step]
        first = int(random.integers(max(len(drive) - _SCANS, 0) + 1))
        return drive[first : first + _SCANS], step

    def draw_whole(self, random: Generator) -> tuple[Example, list[Example]]:
        """A whole clear scan as it was taken; and the same, and at times a real one, in snow."""
        is_real = self.clear and random.random() < 0.6
        clear = self._real_clear(random) if is_real else self._made_street(random)
        clear = augmentation.sparser(clear, random)
        snowy = [augmentation.snowed_on(clear, random)]
        if self.snowy and random.random() < 0.3:
            real = augmentation.sparser(self._as_recorded(random), random)
            snowy.append(real[augmentation.in_sector(real.xyz, _sector_width(random), random)])
        return clear, snowy

    def _made_street(self, random: Generator) -> Example:
        seed = int(random.choice(_STREET_SEEDS))
        if seed not in self._streets:
            self._streets[seed] = _scan_street(seed)
        return self._streets[seed]

    def _made_drive(self, random: Generator) -> Drive:
        seed = int(random.choice(_DRIVE_SEEDS))
        if seed not in self._drives:
            self._drives[seed] = _scan_drive(seed)
        return self._drives[seed]

    def _real_clear(self, random: Generator) -> Example:
        """A long drive counts no more than a lone scan, since its scans are alike."""
        return one_of(random, one_of(random, self.clear)).example

    def _as_recorded(self, random: Generator) -> Example:
        return one_of(random, [each.example for drive in self.snowy for each in drive])

    def _real_snow(self, random: Generator) -> Example:
        example = self._as_recorded(random)
        example = example[augmentation.in_sector(example.xyz, _sector_width(random), random)]
        example = augmentation.farther(example, _reach(random))
        if random.random() < 0.3:
            example = augmentation.lighter(example, random)
        if random.random() < 0.35:  # A single-return sensor.
            example = example[augmentation.echo_order(example.xyz) <= 0]
        example = augmentation.rescaled(augmentation.sparser(example, random), random, 1.15)
        if random.random() < 0.2:  # Another receiver's flakes too, and denser gusts.
            example = augmentation.snowed_on(example, random)
        return _as_published(_with_look_alikes(example, ANY, 0.8, random), random)

    def _clear_scan(self, random: Generator) -> Example:
        example = self._real_clear(random)
        example = replace(example, weight=example.weight * _SCENE_COST)
        if random.random() < 0.07:
            sector = augmentation.in_sector(example.xyz, 70, random)
            return _in_any_weather(augmentation.finer(example[sector], random), random)
        example = example[augmentation.in_sector(example.xyz, _sector_width(random), random)]
        example = augmentation.rescaled(augmentation.sparser(example, random), random, 1.6)
        return _in_any_weather(example, random)

    def _street(self, random: Generator) -> Example:
        example = self._made_street(random)
        example = example[augmentation.in_sector(example.xyz, _sector_width(random), random)]
        return _in_any_weather(augmentation.rescaled(example, random, 1.4), random)


def _reach(random: Generator) -> float:
    """A factor on real flakes' ranges. One drive has few gusts as far off as others may."""
    return one_of(random, (1, 1, random.uniform(1.2, 2.2)))


def _sector_width(random: Generator) -> float:
    """In degrees. A part of a scan teaches nearly as much as the whole, in much less time."""
    return 360 if random.random() < 0.12 else random.triangular(8, 50, 140)


def _scan_street(seed: int) -> Example:
    scan = scan_town if seed % 2 else scan_street
    return _of_street(scan(seed, random_sensor(np.random.default_rng(seed))))


def _scan_drive(seed: int) -> Drive:
    random = np.random.default_rng(seed)
    speed, turn_rate = one_of(random, (0, random.uniform(0, 20))), random.normal(0, 10)
    frames = scan_sequence(
        seed, random_sensor(random), scans=_SCANS, speed=speed, turn_rate=turn_rate
    )
    return [Posed(_of_street(each), each.pose) for each in frames]


def _of_street(street: Street) -> Example:
    costs = np.where(np.isin(street.things, _PLAIN), 1.0, _OBSTACLE_COST)
    return Example.of(street.cloud, weight=costs)


def _with_look_alikes(
    example: Example, kinds: list[str], chance: float, random: Generator
) -> Example:
    """Things come after the snow, or the rays that they swallow would have no flakes."""
    if random.random() < chance * 0.6:
        example = augmentation.with_rods(example, random)
    if random.random() < chance:
        things = [each.thing for each in look_alikes(example, kinds, random)]
        example = augmentation.with_things(example, things, random)
    return example


def _in_any_weather(example: Example, random: Generator) -> Example:
    if random.random() < _CLEAR_SHARE:
        example = _with_look_alikes(example, THIN, 0.6, random)
        return _as_published(replace(example, weight=example.weight * _CLEAR_COST), random)
    example = augmentation.snowed_on(example, random)
    return _as_published(_with_look_alikes(example, ANY, 0.5, random), random)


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
