"""Which points each network sees, and their features: the same code for training and for use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Singles
from desnow.compute.jit import kernel
from desnow.compute.threads import share
from desnow.geometry.index.neighbours import PointIndices, isolated_with_nearest, nearest
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan
from desnow.methods.raynet import ray_features, scan_features, shape_features
from desnow.methods.raynet.batches import ScanArrays
from desnow.methods.raynet.brightness import Brightness
from desnow.methods.raynet.features import RAYS, SHAPE, SURROUNDINGS, THINGS
from desnow.methods.raynet.thing_features import Surroundings, Things, warm_up_things

MAX_RANGE = 25.0
"""Metres beyond which nothing is snow: a flake there is too faint to echo."""

_SURFACE_NEIGHBOURS = 2  # A point with so many others close by lies on a surface, or in a gust.
_SURFACE_ANGLE = 0.012  # Radians that count as close: two firings at steps of a third of a degree.
_SURFACE_RADIUS = 0.03  # Metres that count as close near the sensor, where range noise rules.
_SURE_SHARES = (0.001, 0.02)  # Of sure flakes in a scan: next to none, and plain snowfall.
_DOUBTS = (0.12, 0.01)  # At those shares, the score that earns a point a closer look.
_LIKELY = 0.3  # The score of a likely flake.
_PLAIN = 0.95  # That of a flake whose intensity counts. Likely ones take in bright twigs.
_SCAN_GRAIN = 3_000  # Points worth a thread's waking, in the search for isolated ones.
_CANDIDATE_GRAIN = 250  # The same, for points that a network judges.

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
    settled: float = 1.0
    """The score above which the first network's verdict stands, unseen by the second."""
    spares_bright: bool = False
    """Whether a rule keeps the points that are brighter than the scan's flakes."""
    judges_things: bool = False
    """Whether the networks also read the shapes, shadows and brightness around a point."""

    def inputs(self) -> dict[str, list[str]]:
        """Each network's features, in the order of the rows that it is given."""
        first, last = (SURROUNDINGS, THINGS) if self.judges_things else ((), ())
        return {"shape": [*first, *SHAPE], "rays": [*first, *SHAPE, *RAYS, *last]}


class Span(NamedTuple):
    """Points that the first network saw together, with what the second needs."""

    points: PointIndices
    neighbours: Indices
    features: Singles


@dataclass(frozen=True)
class Candidates:
    """What the first network made of a scan."""

    points: PointIndices
    """All that it saw, the isolated ones first."""
    score: Singles
    """For every point of the scan; 0 for those that it did not see."""
    doubt: float
    """The score above which a point is a possible flake."""
    spans: list[Span]
    isolated: PointIndices
    dense_counts: Doubles
    """Of the points that are not isolated, by their band of range."""
    surroundings: Surroundings | None


def first_stage(scan: Scan, stages: Stages, judge: Judge) -> Candidates:
    """Judge the isolated points by their shape, and then the neighbours of the possible flakes."""
    tree, ranges, k = scan.tree, scan.ranges, shape_features.NEIGHBOURS
    unseen = ranges < (MAX_RANGE if len(scan) > ray_features.RAYS else 0)
    radii = np.empty(len(scan))
    arrays, score = _arrays(scan, np.zeros(len(scan), np.float32)), np.zeros(len(scan), np.float32)

    def find_isolated(start: int, stop: int) -> tuple[PointIndices, Indices, Doubles, Doubles]:
        own = _with_radii(ranges, unseen, start, stop, radii)
        isolated, neighbours = isolated_with_nearest(tree, own, radii, _SURFACE_NEIGHBOURS, k)
        arrays.score[isolated], unseen[isolated] = 1, False
        count = partial(scan_features.count_by_band, ranges)
        return isolated, neighbours, count(isolated), count(own)

    found = list(zip(*share(find_isolated, len(scan), tree.threads, _SCAN_GRAIN), strict=True))
    isolated, known = np.concatenate(found[0]), np.concatenate(found[1])
    isolated_counts, counts = np.sum(found[2:], axis=1)
    by_band = scan_features.of_isolation(isolated_counts, counts - isolated_counts)

    surroundings = Surroundings(scan, arrays, isolated) if stages.judges_things else None
    first = len(SURROUNDINGS) * stages.judges_things

    def examine(points: PointIndices, known: Indices | None) -> list[Span]:
        def examine_span(start: int, stop: int) -> Span:
            own = points[start:stop]
            neighbours = nearest(tree, own, k) if known is None else known[start:stop]
            features = np.empty((first + len(SHAPE), len(own)), np.float32)
            shape_features.describe(arrays, by_band, own, neighbours, features[first:])
            if surroundings:
                surroundings.describe(own, features[:first])
            score[own] = judge(own, features)
            return Span(own, neighbours, features)

        return share(examine_span, len(points), scan.threads, 2 * _CANDIDATE_GRAIN)

    spans = latest = examine(isolated, known)
    sure_share = np.count_nonzero(score[isolated] > ray_features.SURE) / max(len(scan), 1)
    doubt = float(np.interp(sure_share, _SURE_SHARES, _DOUBTS))
    # In a thick gust, flakes are as close together as the points of a surface: follow it inwards.
    for step in range(stages.gust_steps):
        least = np.float32(doubt if step < stages.wide_steps else _LIKELY)
        claimed = np.concatenate([_claim(*span[:2], score, least, unseen) for span in latest])
        if len(claimed) < (1 if step < stages.wide_steps else stages.fewest_claimed):
            break
        latest = examine(np.sort(claimed), None)
        spans = spans + latest
    seen = np.concatenate([span.points for span in spans])
    return Candidates(seen, score, doubt, spans, isolated, counts - isolated_counts, surroundings)


@kernel
def _with_radii(
    ranges: Doubles, chosen: Mask, start: int, stop: int, radii: Doubles
) -> PointIndices:
    """The chosen points of a span. Fills in how close each one's neighbours on a surface are."""
    points, count = np.empty(stop - start + 1, np.intp), 0
    for point in range(np.uint64(start), np.uint64(stop)):
        radii[point] = max(_SURFACE_ANGLE * ranges[point], _SURFACE_RADIUS)
        points[np.uint64(count)] = point
        count += chosen[point]
    return points[:count]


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
def _take_columns(table: Singles, columns: PointIndices, into: Singles) -> None:
    """Fill the first rows of `into`. NumPy's `take` is slower, since it checks each index."""
    for row in range(len(table)):
        for index in range(len(columns)):
            into[row, index] = table[row, np.uint64(columns[index])]


def second_stage(scan: Scan, stages: Stages, candidates: Candidates, judge: Judge) -> Singles:
    """Judge the flakes in doubt by the rays around them. Gives every point's probability."""
    arrays, scores = _arrays(scan, candidates.score), candidates.score[candidates.points]
    possible, settled = scores > candidates.doubt, scores > stages.settled
    probabilities = np.zeros(len(scan), np.float32)
    probabilities[candidates.points] = np.where(settled, scores, np.minimum(scores, min(_DOUBTS)))
    sure_flakes = ray_features.count_sure_flakes(arrays, candidates.points[possible])
    unlikely = candidates.isolated[scores[: len(candidates.isolated)] < _LIKELY]
    by_band = scan_features.of_isolation(
        scan_features.count_by_band(scan.ranges, unlikely), candidates.dense_counts
    )
    is_doubtful = (candidates.score > candidates.doubt) & (candidates.score <= stages.settled)
    things = None
    if candidates.surroundings:
        brightness = Brightness.of(scan, candidates.score > _PLAIN, candidates.score > _LIKELY)
        things = Things(candidates.surroundings, candidates.points, scores, brightness)
        is_doubtful[things.bright] |= candidates.score[things.bright] > stages.settled
    doubtful = _among(candidates.spans, is_doubtful)
    first = len(doubtful.features) - len(SHAPE)

    def examine_span(start: int, stop: int) -> None:
        own, last = np.arange(start, stop), first + len(SHAPE) + len(RAYS)
        points, neighbours = doubtful.points[own], doubtful.neighbours[own]
        features = np.empty((last + len(THINGS) * bool(things), len(own)), np.float32)
        _take_columns(doubtful.features, own, features)
        beside = scan.rays.nearest(points, ray_features.RAYS)
        ray_features.describe(
            arrays, sure_flakes, by_band, points, neighbours, beside, features[first:last]
        )
        if things:
            things.describe(points, features[last:])
        probabilities[points] = judge(points, features)

    share(examine_span, len(doubtful.points), scan.threads, _CANDIDATE_GRAIN)
    if things:
        probabilities[things.plainly_real()] = 0
    return probabilities


def _among(spans: list[Span], chosen: Mask) -> Span:
    parts = []
    for points, neighbours, features in spans:
        own = np.flatnonzero(chosen[points])
        parts.append((points[own], neighbours[own], np.empty((len(features), len(own)), "f4")))
        _take_columns(features, own, parts[-1][2])
    every_point, every_neighbour, tables = zip(*parts, strict=True)
    table = np.ascontiguousarray(np.hstack(tables))
    return Span(np.concatenate(every_point), np.concatenate(every_neighbour), table)


def warm_up_features() -> None:
    """Describe no points, which needs the features' kernels and no index."""
    points, found, score = np.zeros(0, np.intp), np.zeros((0, 0), np.int32), np.zeros(0, np.float32)
    xyz = np.zeros((3, 3))
    arrays = ScanArrays(xyz, xyz[0, :0], xyz, np.zeros(0, np.uint8), score)
    warm_up_things(arrays)
    counts = scan_features.count_by_band(arrays.ranges, points)
    by_band = scan_features.of_isolation(counts, counts)
    features = np.zeros((ray_features.COUNT, 0), np.float32)
    shape_features.describe(arrays, by_band, points, found, features)
    _take_columns(features, points, features)
    sure_flakes = ray_features.count_sure_flakes(arrays, points)
    ray_features.describe(arrays, sure_flakes, by_band, points, found, found, features)


def _arrays(scan: Scan, score: Singles) -> ScanArrays:
    return ScanArrays(scan.coordinates, scan.ranges, scan.origins, scan.sensors, score)
