"""Training raynet's two networks, one after the other."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from desnow.cloud import Mask, Singles
from desnow.compute.perceptron import Perceptron
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.scan import Scan
from desnow.methods.raynet.features import RAYS, SHAPE, VERSION_1
from desnow.methods.raynet.model import Model, judge_by
from desnow.methods.raynet.stages import Stages, first_stage, second_stage
from desnow.methods.raynet.training.curriculum import Curriculum
from desnow.training.fitting import Table, fit_perceptron
from desnow.training.run import Run

_SHAPE_LAYERS = (48, 24)  # Small, since it judges every isolated point.
_RAY_LAYERS = (128, 64, 24)  # It judges only those still in doubt.
_POINTS_PER_EXAMPLE = 1200  # So that a few heavy scans do not fill the table.
_FIRST_FLAKE_COST = 2.0  # A flake that the first network lets go is never seen by the second.
_STAGES = Stages(gust_steps=8, wide_steps=2, settled=0.98, spares_bright=True)

Stage = Callable[[Scan, Mask], tuple[PointIndices, Singles]]
"""The points of a labelled scan that a network sees, and their features."""


def train(curriculum: Curriculum, examples: int, run: Run, start: Model | None = None) -> Model:
    """Train from nothing, or fine-tune `start`. The first network gets a third of the examples."""
    table = _tabulate(curriculum, _shape_stage, max(examples // 3, 8), (run.seed, 0))
    table.weight[table.truth] *= _FIRST_FLAKE_COST
    shape = fit_perceptron("shape network", table, start.shape if start else _SHAPE_LAYERS, run)
    # Fresh examples, so that the second network sees the first one's real mistakes.
    table = _tabulate(curriculum, partial(_ray_stage, shape), max(examples, 8), (run.seed, 1))
    released = list(map([*SHAPE, *RAYS].index, VERSION_1["rays"]))
    rays = fit_perceptron("ray network", table, start.rays if start else _RAY_LAYERS, run, released)
    # Wide steps show the networks surfaces to learn from. In use, they only cost time.
    return Model(shape, rays, replace(_STAGES, wide_steps=0))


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
        scan = Scan(example.cloud(), threads=1)
        snow = scan.to_points(example.snow)
        points, features = stage(scan, snow)
        costs = scan.largest(example.weight)[points]
        # Costly points are taken more often, and then weigh less, which lowers the noise.
        chances = np.minimum(costs * _POINTS_PER_EXAMPLE / max(costs.sum(), 1e-9), 1)
        taken = random.random(len(points)) < chances
        weights = costs[taken] / chances[taken] * min(_POINTS_PER_EXAMPLE / max(len(points), 1), 1)
        return Table(features.T[taken], snow[points[taken]], weights.astype(np.float32))

    return Table.of_examples(tabulate, examples, seed)
