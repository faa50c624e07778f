"""Fitting the guard's rules to a model: to its verdicts in snow, and its mistakes when thinned."""

from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from desnow.cloud import Doubles, Floats, Mask, PointCloud
from desnow.compute import threads
from desnow.geometry.index.neighbours import are_isolated
from desnow.geometry.scan import Scan
from desnow.methods import guard
from desnow.methods.raynet.isolation import MAX_RANGE
from desnow.methods.raynet.model import Model
from desnow.methods.raynet.training.curriculum import Curriculum
from desnow.simulation.draws import one_of
from desnow.training import thinning

_EAGER = 0.03  # A threshold at which a good model errs as a poor one does at 0.5.
_FEWEST_CASES = 20  # Of each kind. With fewer, a model keeps the rules that it has.
_THINNINGS = 6  # Of each clear scan.
_GREAT_HARM = 0.05  # Of a scan. Removing a few lone leaves is no reason to refuse a cloud.


class Case(Enum):
    SNOW = "raw scans in snow"
    THINNED = f"thinned clear scans, at a threshold of {_EAGER}"
    BLUNT = "the same, with every lone point removed"


Cases = Mapping[Case, Doubles]
"""For each kind, rows of the guard's measures and then the share that would be removed."""


def fitted_rules(cases: Cases, otherwise: Doubles) -> Doubles:
    if min(map(len, cases.values())) < _FEWEST_CASES:
        return otherwise
    thinned = _fit(cases, {Case.SNOW: 1, Case.THINNED: 2}, without="contrast")
    blunt = _fit(cases, {Case.SNOW: 2, Case.THINNED: 1, Case.BLUNT: 1}, without="dense_scene")
    return np.array([thinned, blunt])


def gather(curriculum: Curriculum, model: Model, scans: int, seed: tuple[int, ...]) -> Cases:
    """From so many scans, each in snow and under a few thinnings."""

    def of_scan(index: int) -> list[tuple[Case, tuple[float, ...]]]:
        return [
            (kind, (*guard.weigh(scan, removed), removed.mean()))
            for kind, scan, removed in _verdicts(
                curriculum, model, np.random.default_rng((*seed, index))
            )
            if guard.share_of(scan, removed) > guard.NOTED_SHARE
        ]

    found = [each for own in threads.run(of_scan, scans, threads.default_threads()) for each in own]
    columns = len(guard.Evidence._fields) + 1
    return {
        kind: np.reshape([row for own, row in found if own is kind], (-1, columns)) for kind in Case
    }


def _verdicts(
    curriculum: Curriculum, model: Model, random: Generator
) -> Iterator[tuple[Case, Scan, Mask]]:
    clear, snowy = curriculum.draw_whole(random)
    for example in snowy:
        scan = Scan(example.cloud(), threads=1)
        yield Case.SNOW, scan, model.probabilities(scan) > 0.5
    for _ in range(_THINNINGS):
        scan = Scan(PointCloud.from_array(_thinned(clear.xyz, random)), threads=1)
        if len(scan) > 50:
            yield Case.THINNED, scan, model.probabilities(scan) > _EAGER
            radii = np.maximum(0.02 * scan.ranges, 0.04)
            yield Case.BLUNT, scan, are_isolated(scan.tree, scan.ranges < MAX_RANGE, radii, 2, "l2")


def _thinned(xyz: Floats, random: Generator) -> Floats:
    """Mild thinning is the hardest to notice, so it is drawn more often."""
    mild = (
        partial(thinning.random_share, share=random.uniform(0.15, 0.7)),
        partial(thinning.voxel_grid, size=random.uniform(0.05, 0.12)),
        partial(thinning.rounded, step=random.uniform(0.03, 0.1)),
    )
    steps = [one_of(random, mild)] if random.random() < 0.35 else thinning.random_thinnings(random)
    return thinning.in_turn(xyz, steps)[0]


def _fit(cases: Cases, costs: Mapping[Case, float], without: str) -> list[float]:
    """A rule that leaves one measure out, given what a mistake costs in each kind of case."""
    rows = np.vstack([cases[kind] for kind in costs])
    counts = [len(cases[kind]) for kind in costs]
    is_snow = np.repeat([kind is Case.SNOW for kind in costs], counts)
    harm = np.where(is_snow, 1, np.minimum(rows[:, -1] / _GREAT_HARM, 1))
    used = [name != without for name in guard.Evidence._fields]
    weights = harm * np.repeat(list(costs.values()), counts)
    fitted = LogisticRegression(C=3, max_iter=1000).fit(rows[:, :-1] * used, is_snow, weights)
    return [*fitted.coef_[0], *fitted.intercept_]
