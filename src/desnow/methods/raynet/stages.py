"""Which points each network sees, and their features: the same code for training and for use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from desnow.cloud import Mask, Singles
from desnow.compute.jit import kernel
from desnow.compute.threads import both, share
from desnow.geometry.index.curve_neighbours import WINDOW
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan
from desnow.methods.raynet import ray_features
from desnow.methods.raynet.batches import ScanArrays
from desnow.methods.raynet.brightness import Brightness
from desnow.methods.raynet.budget import second_look
from desnow.methods.raynet.features import BRIGHT, GAPS, RAYS, SHAPE, SURROUNDINGS, THINGS
from desnow.methods.raynet.isolation import Isolation, Screen, Search
from desnow.methods.raynet.thing_features import BrightThings, Things

_SURE_SHARES = (0.001, 0.02)  # Of sure flakes in a scan: next to none, and plain snowfall.
_CLEAR_DOUBT = 0.12  # At the first, the score that earns a point a closer look.
_UNLIKELY = 0.01  # The highest probability of a point that gets none.
_LIKELY = 0.3  # The score of a likely flake.
_PLAIN = 0.95  # That of a flake whose intensity counts. Likely ones take in bright twigs.
_BRIGHT_DOUBT = 0.1  # The probability over which a bright point is judged again.
_BUDGET = (600, 0.015)  # Points, and a share of the scan's. Heavy real snow needs about so many.
_GRAIN = 250  # Points that a network judges, for which a thread is worth waking.

Judge = Callable[[PointIndices, Singles], Singles]
"""Gives points, described by the columns of their features, a probability each."""


@dataclass(frozen=True)
class Stages:
    """The choices that differ between sets of weights. The defaults are those of version 1."""

    gust_steps: int = 2
    """How often, at most, the first network goes on from flakes to their neighbours."""
    wide_steps: int = 2
    """How many of those steps start from every possible flake, and not only from likely ones."""
    fewest_claimed: int = 16
    """The fewest neighbours for which one of the other steps is taken."""
    longest_stretch: int = 0
    """The most points of the Morton curve between two flakes that each step takes in as well."""
    doubt: float = 0.01
    """In plain snowfall, the score that earns a point a look by the second network."""
    settled: float = 1.0
    """The score above which the first network's verdict stands, unseen by the second."""
    clear_air: float = 0.0
    """If no point scores over this, the second network is not asked, and everything stays."""
    spares_bright: bool = False
    """Whether a rule keeps the points that are brighter than the scan's flakes."""
    screens: bool = False
    """Whether the first network needs no search, and both read what stands around a point."""

    @property
    def fewest_points(self) -> int:
        """In a scan that the networks can judge."""
        return WINDOW if self.screens else ray_features.RAYS + 1

    def inputs(self) -> dict[str, list[str]]:
        """Each network's features, in the order of the rows that it is given."""
        if self.screens:
            return {
                "shape": [*SURROUNDINGS, *GAPS],
                "rays": [*SURROUNDINGS, *SHAPE, *RAYS, *THINGS, *BRIGHT],
            }
        return {"shape": [*SHAPE], "rays": [*SHAPE, *RAYS]}


class Candidates(NamedTuple):
    """What the first network made of a scan."""

    points: PointIndices
    """All that it saw, the isolated ones first."""
    score: Singles
    """For every point of the scan; 0 for those that it did not see."""
    doubt: float
    """The score above which a point is a possible flake."""
    isolation: Isolation


def first_stage(scan: Scan, stages: Stages, judge: Judge) -> Candidates:
    """Judge the isolated points, and then the neighbours of the possible flakes."""
    isolation = Screen(scan) if stages.screens else Search(scan)
    isolated, unseen, score = isolation.isolated, isolation.dense, np.zeros(len(scan), np.float32)

    def examine(points: PointIndices) -> list[tuple[PointIndices, Indices]]:
        def examine_span(start: int, stop: int) -> tuple[PointIndices, Indices]:
            neighbours, features = isolation.describe(own := points[start:stop])
            score[own] = judge(own, features)
            return own, neighbours

        return share(examine_span, len(points), scan.threads, 8 * _GRAIN)

    seen, latest = [isolated], examine(isolated)
    sure_share = np.count_nonzero(score[isolated] > ray_features.SURE) / len(scan)
    doubt = float(np.interp(sure_share, _SURE_SHARES, (_CLEAR_DOUBT, stages.doubt)))
    # In a thick gust, flakes are as close together as the points of a surface: follow it inwards.
    for step in range(stages.gust_steps):
        least = np.float32(doubt if step < stages.wide_steps else _LIKELY)
        beside = [_claim(*span, score, least, unseen) for span in latest]
        claimed = np.concatenate([*beside, _claim_between(score, stages.longest_stretch, unseen)])
        if len(claimed) < (1 if step < stages.wide_steps else stages.fewest_claimed):
            break
        seen.append(np.sort(claimed))
        latest = examine(seen[-1])
    return Candidates(np.concatenate(seen), score, doubt, isolation)


@kernel
def _claim(
    points: PointIndices, neighbours: Indices, score: Singles, least: np.float32, unseen: Mask
) -> PointIndices:
    """The unseen neighbours of the points that score over `least`, which then count as seen."""
    claimed, count = np.empty(neighbours.size, np.intp), 0
    for index, point in enumerate(points):
        if score[np.uint64(point)] > least:
            for rank in range(neighbours.shape[1]):
                other = np.uint64(neighbours[index, rank])
                claimed[np.uint64(count)] = other
                count += unseen[other]
                unseen[other] = False
    return claimed[:count]


@kernel
def _claim_between(score: Singles, longest: int, unseen: Mask) -> PointIndices:
    """The same between likely flakes on the curve, which finds clumps that no flake is beside."""
    flakes, claimed = np.empty(len(score) + 1, np.int32), np.empty(len(score) + 1, np.intp)
    found = count = 0
    for point in range(len(score) if longest else 0):
        flakes[np.uint64(found)] = point
        found += score[point] > _LIKELY
    for index in range(1, found):
        if flakes[index] - flakes[index - 1] <= longest + 1:
            for other in range(np.uint64(flakes[index - 1] + 1), np.uint64(flakes[index])):
                claimed[np.uint64(count)] = other
                count += unseen[other]
                unseen[other] = False
    return claimed[:count]


def second_stage(scan: Scan, stages: Stages, candidates: Candidates, judge: Judge) -> Singles:
    """Judge the flakes in doubt by their exact neighbours. Gives every point's probability."""
    seen, score, doubt, _ = candidates
    scores, probabilities = score[seen], np.zeros(len(scan), np.float32)
    settled = scores > stages.settled
    probabilities[seen] = np.where(settled, scores, np.minimum(scores, _UNLIKELY))
    if scores.max(initial=0) <= max(doubt, stages.clear_air):
        return probabilities
    if stages.clear_air and doubt > stages.doubt and not settled.any():
        doubt = 0.5  # With no plain flake and few sure ones, a point that seems real is real.
    begin = partial(_Examiner, scan, stages, candidates, judge)
    examine, _ = both(begin, lambda: (scan.rays, scan.tree), scan.threads)
    doubtful = np.sort(seen[(scores > doubt) & ~settled])
    if not examine.things:
        probabilities[doubtful] = examine(doubtful)
        return probabilities
    budget = int(_BUDGET[0] + _BUDGET[1] * len(scan))
    probabilities[doubtful] = second_look(examine, doubtful, score[doubtful], budget)
    # Intensity comes last, and only ever keeps a point: a dark thing must fare no worse for it.
    if brightness := Brightness.of(scan, seen[scores > _PLAIN], score > _LIKELY):
        bright = np.sort(seen[brightness.of_points[seen] > brightness.dark])
        probabilities[bright[brightness.are_plainly_real(bright, scan.ranges)]] = 0
        if len(doubtful := bright[probabilities[bright] > _BRIGHT_DOUBT]):
            again = partial(examine, bright=BrightThings(examine.things, brightness, bright))
            before = probabilities[doubtful]
            probabilities[doubtful] = second_look(again, doubtful, before, budget).clip(max=before)
    return probabilities


class _Examiner:
    """Gives ascending points the second network's probabilities."""

    def __init__(self, scan: Scan, stages: Stages, candidates: Candidates, judge: Judge) -> None:
        seen, score, doubt, self._isolation = candidates
        self._scan, self._judge, self._inputs = scan, judge, len(stages.inputs()["rays"])
        self._arrays = ScanArrays.of(scan, score)
        scores, isolated = score[seen], self._isolation.isolated
        self._sure_flakes = ray_features.count_sure_flakes(self._arrays, seen[scores > doubt])
        self._by_band = self._isolation.odds_of(isolated[scores[: len(isolated)] < _LIKELY])
        surroundings = self._isolation.surroundings
        self.things = surroundings and Things(surroundings, seen, scores)

    def __call__(self, points: PointIndices, bright: BrightThings | None = None) -> Singles:
        def examine_span(start: int, stop: int) -> Singles:
            return self._judge(points[start:stop], self._features(points[start:stop], bright))

        return np.concatenate(share(examine_span, len(points), self._scan.threads, _GRAIN))

    def _features(self, points: PointIndices, bright: BrightThings | None) -> Singles:
        rows = features = np.empty((self._inputs, len(points)), np.float32)
        if self.things:
            of_things, of_light = np.split(features[-len(THINGS) - len(BRIGHT) :], [len(THINGS)])
            rows = self.things.surroundings.describe(points, features)
            self.things.describe(points, of_things)
            of_light[:] = bright.describe(points) if bright else 0
        neighbours = self._isolation.describe_shape(points, rows)
        beside = self._scan.rays.nearest(points, ray_features.RAYS)
        ray_features.describe(
            self._arrays, self._sure_flakes, self._by_band, points, neighbours, beside, rows
        )
        return features
