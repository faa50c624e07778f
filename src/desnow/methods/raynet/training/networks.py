"""Training raynet's three networks, one after the other."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from desnow.cloud import Mask, Singles
from desnow.compute.perceptron import Perceptron
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.places import nearest_to
from desnow.geometry.scan import Scan
from desnow.methods.raynet import memory_features
from desnow.methods.raynet.features import MEMORY, VERSION_1
from desnow.methods.raynet.memory_features import Testimony, Witness
from desnow.methods.raynet.model import Model, judge_by, widened
from desnow.methods.raynet.stages import Stages, first_stage, second_stage
from desnow.methods.raynet.training.curriculum import Curriculum
from desnow.methods.raynet.training.drives import motion
from desnow.methods.raynet.training.guard_rules import fitted_rules, gather
from desnow.training.augmentation import Example, rotation
from desnow.training.fitting import Table, fit_perceptron
from desnow.training.run import Run

_SHAPE_LAYERS = (48, 24)  # Small, since it judges every isolated point.
_RAY_LAYERS = (128, 64, 24)  # It judges only those still in doubt.
_MEMORY_LAYERS = (48, 24)
_POINTS_PER_EXAMPLE = 1200  # So that a few heavy scans do not fill the table.
_FIRST_FLAKE_COST = 2.0  # A flake that the first network lets go is never seen by the second.
_OPEN_AIR = 0.5  # Metres from the scene. A flake that stays there is an obstacle of its own.
_OPEN_AIR_COST = 3.0  # Against 1 for a flake beside a surface.
_MANY_FLAKES = 400  # Where there are fewer, each counts for more, or light snow would teach little.
_BRIGHT_COST = 4.0  # A further factor, since a sensor that says an echo is real should be believed.
_FEWEST_DRIVES = 50  # With fewer, a memory network would do harm, so the weights get none.
_MOTION_ERROR = (0.02, 0.05)  # Metres and degrees by which registration is usually off.
_STAGES = Stages(gust_steps=8, wide_steps=2, fewest_claimed=1, settled=0.995, judges_things=True)

Stage = Callable[[Scan, Mask], tuple[PointIndices, Singles]]
"""The points of a labelled scan that a network sees, and their features."""


def train(
    curriculum: Curriculum, examples: int, run: Run, start: Model | None = None, caution: float = 0
) -> Model:
    """Train from nothing, or fine-tune `start`.

    The second network gets so many examples, the first a third of that, and memory an eighth.
    The guard's rules are fitted last, to the networks' verdicts. `caution` is the logits by which
    the second network is made slower to remove than its costs would have it.
    """

    def fitted(title: str, name: str, table: Table, layers: tuple[int, ...]) -> Perceptron:
        rows = _STAGES.inputs()[name]
        first = start and widened(getattr(start, name), start.stages.inputs()[name], rows)
        released = [list(map(rows.index, each[name])) for each in (VERSION_1, Stages().inputs())]
        return fit_perceptron(title, table, first or layers, run, released)

    table = _tabulate(curriculum, _shape_stage, max(examples // 3, 8), (run.seed, 0))
    table.weight[table.truth] *= _FIRST_FLAKE_COST
    shape = fitted("shape network", "shape", table, _SHAPE_LAYERS)
    # Fresh examples, so that each network sees the real mistakes of those before it.
    table = _tabulate(curriculum, partial(_ray_stage, shape), max(examples, 8), (run.seed, 1))
    is_bright = table.features[:, _STAGES.inputs()["rays"].index("bright_as_surfaces")] > 0
    table.weight[is_bright & ~table.truth] *= _BRIGHT_COST
    rays = _cautious(fitted("ray network", "rays", table, _RAY_LAYERS), caution)
    # Wide steps show the networks surfaces to learn from. In use, they only cost time.
    model = Model(shape, rays, replace(_STAGES, wide_steps=0))
    if (drives := examples // 8) >= _FEWEST_DRIVES:
        tabulate = partial(_memory_table, curriculum, model)
        table = Table.of_examples(tabulate, drives, (run.seed, 2))
        first = start.memory if start and start.memory else _MEMORY_LAYERS
        model = replace(model, memory=fit_perceptron("memory network", table, first, run))
    cases = gather(curriculum, model, examples // 20, (run.seed, 3))
    return replace(model, guard=fitted_rules(cases, (start or model).guard))


def _cautious(network: Perceptron, logits: float) -> Perceptron:
    *hidden, (matrix, biases) = network.layers
    return Perceptron([*hidden, (matrix, biases - np.float32(logits))])


def _shape_stage(scan: Scan, snow: Mask) -> tuple[PointIndices, Singles]:
    # The labels stand in for the network, with false alarms so that it also meets surfaces.
    alarm, seen = snow | (np.arange(len(scan)) % 8 == 0), []

    def record(points: PointIndices, features: Singles) -> Singles:
        seen.append((points, features))
        return np.asarray(alarm[points], np.float32)

    first_stage(scan, _STAGES, record)
    points, features = zip(*seen, strict=True)
    return np.concatenate(points), np.hstack(features)


def _ray_stage(shape: Perceptron, scan: Scan, _: Mask) -> tuple[PointIndices, Singles]:
    seen = []

    def record(points: PointIndices, features: Singles) -> Singles:
        seen.append((points, features))
        return np.zeros(len(points), np.float32)

    second_stage(scan, _STAGES, first_stage(scan, _STAGES, judge_by(shape)), record)
    (only_span,) = seen  # The scan has one thread.
    return only_span


def _tabulate(curriculum: Curriculum, stage: Stage, examples: int, seed: tuple[int, int]) -> Table:
    def tabulate(random: Generator) -> Table:
        example = curriculum.draw(random)
        scan = Scan(example.cloud(intensity=True), threads=1)
        return _sampled(example, scan, *stage(scan, scan.to_points(example.snow)), random)

    return Table.of_examples(tabulate, examples, seed)


def _memory_table(curriculum: Curriculum, model: Model, random: Generator) -> Table:
    """Each scan of a drive against those before it, as in a stream that has just begun."""
    drive = curriculum.draw_drive(random)
    scans = [Scan(each.example.cloud(intensity=True), threads=1) for each in drive]
    witnesses = [Witness(scan, model.probabilities(scan)) for scan in scans]
    tables = [Table(np.zeros((0, len(MEMORY)), "f4"), np.zeros(0, np.bool_), np.zeros(0, "f4"))]
    for now in range(1, len(drive)):
        error, earlier = np.eye(4), []
        for before in reversed(range(now)):
            error[:3, :3] = rotation(*random.normal(0, _MOTION_ERROR[1], 2)) @ error[:3, :3]
            error[:3, 3] += random.normal(0, _MOTION_ERROR[0] * random.random(), 3)
            earlier.append(Testimony(witnesses[before], error @ motion(drive[now], drive[before])))
        points = memory_features.in_doubt(witnesses[now], earlier)
        features = memory_features.describe(witnesses[now], earlier, points)
        tables.append(_sampled(drive[now].example, scans[now], points, features, random))
    return Table.joined(tables)


def _sampled(
    example: Example, scan: Scan, points: PointIndices, features: Singles, random: Generator
) -> Table:
    """Costly points are taken more often, and then weigh less, which lowers the noise."""
    snow, costs = scan.to_points(example.snow), scan.largest(example.weight)[points]
    chances = np.minimum(costs * _POINTS_PER_EXAMPLE / max(costs.sum(), 1e-9), 1)
    taken = random.random(len(points)) < chances
    weights = costs[taken] / chances[taken] * min(_POINTS_PER_EXAMPLE / max(len(points), 1), 1)
    flakes = np.flatnonzero(truth := snow[points[taken]])
    beside, _ = nearest_to(
        scan.tree, scan.xyz[points[taken][flakes]], within=_OPEN_AIR, among=~snow
    )
    rarity = np.clip(np.sqrt(_MANY_FLAKES / max(snow.sum(), 1)), 1, 3)
    weights[flakes[beside[:, 0] < 0]] *= _OPEN_AIR_COST * rarity
    return Table(features.T[taken], truth, weights.astype(np.float32))
