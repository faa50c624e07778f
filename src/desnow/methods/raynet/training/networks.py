"""Training raynet's three networks, one after the other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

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
from desnow.training.fitting import Table, fit_perceptron, stored_inputs
from desnow.training.run import Run

_FIRST = "shape network"
_DECAY = 0.1  # Of the weights. With less, a network learns its examples' scans by heart.
_CLEAR_AIR = 0.9  # A score that even the lightest snow exceeds, and most clear scans do not.
_MEMORY_LAYERS = (48, 24)
_POINTS_PER_EXAMPLE = 1200  # So that a few heavy scans do not fill the table.
_FIRST_FLAKE_COST = 2.0  # A flake that the first network lets go is never seen by the second.
_OPEN_AIR = 0.5  # Metres from the scene. A flake that stays there is an obstacle of its own.
_OPEN_AIR_COST = 3.0  # Against 1 for a flake beside a surface.
_MANY_FLAKES = 400  # Where there are fewer, each counts for more, or light snow would teach little.
_BRIGHT_COST = 3.0  # A further factor, since a sensor that says an echo is real should be believed.
_FEWEST = 100  # Examples. From fewer, the first network learns their weather and misses other snow.
_FEWEST_DRIVES = 50  # With fewer, a memory network would do harm, so the weights get none.
_MOTION_ERROR = (0.02, 0.05)  # Metres and degrees by which registration is usually off.


class Design(NamedTuple):
    stages: Stages
    layers: Mapping[str, tuple[int, ...]]
    """The hidden ones of the first two networks. The first judges far more points."""


DESIGN = Design(
    Stages(gust_steps=8, longest_stretch=24, doubt=0.08, settled=0.995, screens=True),
    {"shape": (32, 16), "rays": (64, 32, 16)},
)
RELEASED = Design(
    Stages(gust_steps=8, settled=0.98, spares_bright=True),
    {"shape": (48, 24), "rays": (128, 64, 24)},
)
"""That in which the weights and checkpoints of the first two releases train on."""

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
    stages, layers = _design_of(run, start)
    inputs = stages.inputs()

    def tabulated(name: str, stage: Stage, count: int) -> Table:
        tabulate = partial(_table, curriculum, stages.fewest_points, stage, len(inputs[name]))
        return Table.of_examples(tabulate, count, (run.seed, list(inputs).index(name)))

    def fitted(title: str, name: str, table: Table) -> Perceptron:
        first = start and widened(getattr(start, name), start.stages.inputs()[name], inputs[name])
        places = [] if stages.screens else [list(map(inputs[name].index, VERSION_1[name]))]
        return fit_perceptron(title, table, first or layers[name], run, places, _DECAY)

    table = tabulated("shape", partial(_shape_stage, stages), max(examples // 3, _FEWEST))
    table.weight[table.truth] *= _FIRST_FLAKE_COST
    shape = fitted(_FIRST, "shape", table)
    # Fresh examples, so that each network sees the real mistakes of those before it.
    table = tabulated("rays", partial(_ray_stage, stages, shape), max(examples, 8))
    if stages.screens:
        is_bright = table.features[:, inputs["rays"].index("rarely_so_bright")] > 0
        table.weight[is_bright & ~table.truth] *= _BRIGHT_COST
    rays = _cautious(fitted("ray network", "rays", table), caution)
    # Wide steps and clear air show the networks surfaces. In use, they only cost time.
    model = Model(shape, rays, replace(stages, wide_steps=0, clear_air=_CLEAR_AIR * stages.screens))
    if (drives := examples // 8) >= _FEWEST_DRIVES:
        table = Table.of_examples(partial(_memory_table, curriculum, model), drives, (run.seed, 2))
        first = start.memory if start and start.memory else _MEMORY_LAYERS
        model = replace(
            model, memory=fit_perceptron("memory network", table, first, run, (), _DECAY)
        )
    cases = gather(curriculum, model, examples // 20, (run.seed, 3))
    return replace(model, guard=fitted_rules(cases, (start or model).guard))


def _design_of(run: Run, start: Model | None) -> Design:
    """That of the weights or the checkpoint from which a run goes on, if there are any."""
    if start:
        return DESIGN if start.stages.screens else RELEASED
    inputs = stored_inputs(_FIRST, run)
    return DESIGN if inputs in (None, len(DESIGN.stages.inputs()["shape"])) else RELEASED


def _cautious(network: Perceptron, logits: float) -> Perceptron:
    *hidden, (matrix, biases) = network.layers
    return Perceptron([*hidden, (matrix, biases - np.float32(logits))])


def _shape_stage(stages: Stages, scan: Scan, snow: Mask) -> tuple[PointIndices, Singles]:
    # The labels stand in for the network, with false alarms so that it also meets surfaces.
    alarm, seen = snow | (np.arange(len(scan)) % 8 == 0), []

    def record(points: PointIndices, features: Singles) -> Singles:
        seen.append((points, features))
        return np.asarray(alarm[points], np.float32)

    first_stage(scan, stages, record)
    return _joined(seen)


def _ray_stage(
    stages: Stages, shape: Perceptron, scan: Scan, _: Mask
) -> tuple[PointIndices, Singles]:
    seen = [(np.zeros(0, np.intp), np.zeros((len(stages.inputs()["rays"]), 0), np.float32))]

    def record(points: PointIndices, features: Singles) -> Singles:
        seen.append((points, features))
        return np.full(len(points), 0.5, np.float32)

    second_stage(scan, stages, first_stage(scan, stages, judge_by(shape)), record)
    return _joined(seen)


def _joined(spans: Sequence[tuple[PointIndices, Singles]]) -> tuple[PointIndices, Singles]:
    points, features = zip(*spans, strict=True)
    return np.concatenate(points), np.hstack(features)


def _table(
    curriculum: Curriculum, fewest: int, stage: Stage, inputs: int, random: Generator
) -> Table:
    example = curriculum.draw(random)
    scan = Scan(example.cloud(intensity=True), threads=1)
    if len(scan) < fewest:
        return Table.empty(inputs)
    return _sampled(example, scan, *stage(scan, scan.to_points(example.snow)), random)


def _memory_table(curriculum: Curriculum, model: Model, random: Generator) -> Table:
    """Each scan of a drive against those before it, as in a stream that has just begun."""
    drive = curriculum.draw_drive(random)
    scans = [Scan(each.example.cloud(intensity=True), threads=1) for each in drive]
    witnesses = [Witness(scan, model.probabilities(scan)) for scan in scans]
    tables = [Table.empty(len(MEMORY))]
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
