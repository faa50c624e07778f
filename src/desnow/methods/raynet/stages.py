"""Which points each network sees, and their features: the same code for training and for use."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from desnow.cloud import Mask, Singles
from desnow.compute.jit import kernel
from desnow.compute.threads import share
from desnow.geometry.neighbours import PointIndices, isolated_with_nearest, nearest
from desnow.geometry.rays import Rays
from desnow.geometry.scan import Scan
from desnow.geometry.tree import Indices
from desnow.methods.raynet import ray_features, shape_features
from desnow.methods.raynet.batches import ScanArrays

MAX_RANGE = 25.0
"""Metres beyond which nothing is snow: a flake there is too faint to echo."""

_SURFACE_NEIGHBOURS = 2  # A point with so many others close by lies on a surface, or in a gust.
_SURFACE_ANGLE = 0.012  # Radians that count as close: two firings at steps of a third of a degree.
_SURFACE_RADIUS = 0.03  # Metres that count as close near the sensor, where range noise rules.
_SURE_SHARES = (0.001, 0.02)  # Of sure flakes in a scan: next to none, and plain snowfall.
_DOUBTS = (0.12, 0.01)  # At those shares, the score that earns a point a closer look.
_STEPS_INTO_GUSTS = 2  # From a possible flake to its neighbours.
_SCAN_GRAIN = 3_000  # Points worth a thread's waking, in the search for isolated ones.
_CANDIDATE_GRAIN = 250  # The same, for points that a network judges.

Judge = Callable[[PointIndices, Singles], Singles]
"""Gives points, described by the columns of their features, a probability each."""


@dataclass(frozen=True)
class Candidates:
    """The points that the first network has seen."""

    points: PointIndices
    neighbours: Indices
    features: Singles
    score: Singles
    """For every point of the scan; 0 for the others."""
    doubt: float
    """The score above which a point is a possible flake."""


def first_stage(scan: Scan, judge: Judge) -> Candidates:
    """Judge the isolated points by their shape, and then the neighbours of the possible flakes."""
    tree, k = scan.tree, shape_features.NEIGHBOURS
    unseen = scan.ranges < (MAX_RANGE if len(scan) > ray_features.RAYS else 0)
    in_range = np.flatnonzero(unseen)
    radii = np.maximum(_SURFACE_ANGLE * scan.ranges, _SURFACE_RADIUS)
    arrays, score = (
        _arrays(scan, np.zeros(len(scan), np.float32)),
        np.zeros(len(scan), np.float32),
    )

    def find_isolated(start: int, stop: int) -> tuple[PointIndices, Indices]:
        return isolated_with_nearest(tree, in_range[start:stop], radii, _SURFACE_NEIGHBOURS, k)

    def examine(
        points: PointIndices, known: Indices | None
    ) -> list[tuple[PointIndices, Indices, Singles]]:
        def examine_span(start: int, stop: int) -> tuple[PointIndices, Indices, Singles]:
            own = points[start:stop]
            neighbours = nearest(tree, own, k) if known is None else known[start:stop]
            features = shape_features.describe(arrays, own, neighbours)
            score[own] = judge(own, features)
            return own, neighbours, features

        return share(examine_span, len(points), tree.threads, 2 * _CANDIDATE_GRAIN)

    found = share(find_isolated, len(in_range), tree.threads, _SCAN_GRAIN)
    isolated, known = (np.concatenate(parts) for parts in zip(*found, strict=True))
    arrays.score[isolated], unseen[isolated] = 1, False
    spans = examine(isolated, known)
    latest = spans
    sure_share = np.count_nonzero(score[isolated] > ray_features.SURE) / max(len(scan), 1)
    doubt = float(np.interp(sure_share, _SURE_SHARES, _DOUBTS))
    # In a thick gust, flakes are as close together as the points of a surface: follow it inwards.
    for _ in range(_STEPS_INTO_GUSTS):
        beside = [_claim(near, score[points] > doubt, unseen) for points, near, _ in latest]
        latest = examine(np.sort(np.concatenate(beside)), None)
        spans = spans + latest
    points, neighbours, features = zip(*spans, strict=True)
    return Candidates(
        np.concatenate(points), np.concatenate(neighbours), np.hstack(features), score, doubt
    )


@kernel
def _claim(neighbours: Indices, chosen: Mask, unseen: Mask) -> PointIndices:
    """The unseen neighbours of the chosen points, which then count as seen."""
    claimed, count = np.empty(neighbours.size, np.intp), 0
    for index in range(len(chosen)):
        if chosen[index]:
            for other in neighbours[index]:
                claimed[count] = other
                count += unseen[other]
                unseen[other] = False
    return claimed[:count]


def second_stage(scan: Scan, rays: Rays, candidates: Candidates, judge: Judge) -> Singles:
    """Judge the possible flakes by the rays around them. Gives every point's probability."""
    arrays, probabilities = (
        _arrays(scan, candidates.score),
        np.minimum(candidates.score, min(_DOUBTS)),
    )
    chosen = np.flatnonzero(arrays.score[candidates.points] > candidates.doubt)
    sure_flakes = ray_features.count_sure_flakes(arrays, candidates.points[chosen])
    chosen = chosen[rays.order(candidates.points[chosen])]

    def examine_span(start: int, stop: int) -> None:
        own = chosen[start:stop]
        points = candidates.points[own]
        features = np.empty((ray_features.COUNT, len(own)), np.float32)
        candidates.features.take(own, axis=1, out=features[: shape_features.COUNT], mode="clip")
        beside = rays.nearest(points, ray_features.RAYS)
        ray_features.describe(
            arrays, sure_flakes, points, candidates.neighbours[own], beside, features
        )
        probabilities[points] = judge(points, features)

    share(examine_span, len(chosen), scan.tree.threads, _CANDIDATE_GRAIN)
    return probabilities


def _arrays(scan: Scan, score: Singles) -> ScanArrays:
    return ScanArrays(scan.tree.nodes.coordinates, scan.ranges, scan.origins, scan.sensors, score)
