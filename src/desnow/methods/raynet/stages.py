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
from desnow.methods.raynet.surroundings import Scene

REACH = 25.0
"""Metres beyond which nothing is snow: a flake there is too faint to echo."""

# A point with this many others this close lies on a surface, unless flakes surround it.
_SURFACE_NEIGHBOURS = 2
_SURFACE_ANGLE, _SURFACE_RADIUS = 0.012, 0.03
# The suspicion worth a closer look falls as the share of sure flakes in the scan rises.
_SURE_SHARES, _DOUBTS = (0.001, 0.02), (0.12, 0.01)
_STEPS_INTO_GUSTS = 2
_SCAN_GRAIN, _SUSPECT_GRAIN = 3_000, 250

Judge = Callable[[PointIndices, Singles], Singles]
"""Gives points, described by the columns of their features, a probability each."""


@dataclass(frozen=True)
class Suspects:
    """The points that the first network has seen."""

    points: PointIndices
    neighbours: Indices
    features: Singles
    suspicion: Singles
    """For every point of the scan; 0 for the others."""
    doubt: float
    """The suspicion above which a point is a possible flake."""


def first_stage(scan: Scan, judge: Judge) -> Suspects:
    """Judge the loose points by their shape, and then the neighbours of the possible flakes."""
    tree, k = scan.tree, shape_features.NEIGHBOURS
    unseen = scan.ranges < (REACH if len(scan) > ray_features.RAYS else 0)
    in_reach = np.flatnonzero(unseen)
    radii = np.maximum(_SURFACE_ANGLE * scan.ranges, _SURFACE_RADIUS)
    scene, suspicion = (
        _scene(scan, np.zeros(len(scan), np.float32)),
        np.zeros(len(scan), np.float32),
    )

    def find_loose(start: int, stop: int) -> tuple[PointIndices, Indices]:
        return isolated_with_nearest(tree, in_reach[start:stop], radii, _SURFACE_NEIGHBOURS, k)

    def examine(
        points: PointIndices, known: Indices | None
    ) -> list[tuple[PointIndices, Indices, Singles]]:
        def examine_span(start: int, stop: int) -> tuple[PointIndices, Indices, Singles]:
            own = points[start:stop]
            neighbours = nearest(tree, own, k) if known is None else known[start:stop]
            features = shape_features.describe(scene, own, neighbours)
            suspicion[own] = judge(own, features)
            return own, neighbours, features

        return share(examine_span, len(points), tree.threads, 2 * _SUSPECT_GRAIN)

    found = share(find_loose, len(in_reach), tree.threads, _SCAN_GRAIN)
    loose, known = (np.concatenate(parts) for parts in zip(*found, strict=True))
    scene.suspicion[loose], unseen[loose] = 1, False
    spans = examine(loose, known)
    latest = spans
    sure_share = np.count_nonzero(suspicion[loose] > ray_features.SURE) / max(len(scan), 1)
    doubt = float(np.interp(sure_share, _SURE_SHARES, _DOUBTS))
    # In a thick gust, flakes are as close together as the points of a surface: follow it inwards.
    for _ in range(_STEPS_INTO_GUSTS):
        beside = [_claim(near, suspicion[points] > doubt, unseen) for points, near, _ in latest]
        latest = examine(np.sort(np.concatenate(beside)), None)
        spans = spans + latest
    points, neighbours, features = zip(*spans, strict=True)
    return Suspects(
        np.concatenate(points), np.concatenate(neighbours), np.hstack(features), suspicion, doubt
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


def second_stage(scan: Scan, rays: Rays, suspects: Suspects, judge: Judge) -> Singles:
    """Judge the possible flakes by the rays around them. Gives every point's probability."""
    scene, probabilities = (
        _scene(scan, suspects.suspicion),
        np.minimum(suspects.suspicion, min(_DOUBTS)),
    )
    chosen = np.flatnonzero(scene.suspicion[suspects.points] > suspects.doubt)
    weather = ray_features.measure_weather(scene, suspects.points[chosen])
    chosen = chosen[rays.order(suspects.points[chosen])]

    def examine_span(start: int, stop: int) -> None:
        own = chosen[start:stop]
        points = suspects.points[own]
        features = np.empty((ray_features.COUNT, len(own)), np.float32)
        suspects.features.take(own, axis=1, out=features[: shape_features.COUNT], mode="clip")
        beside = rays.nearest(points, ray_features.RAYS)
        ray_features.describe(scene, weather, points, suspects.neighbours[own], beside, features)
        probabilities[points] = judge(points, features)

    share(examine_span, len(chosen), scan.tree.threads, _SUSPECT_GRAIN)
    return probabilities


def _scene(scan: Scan, suspicion: Singles) -> Scene:
    return Scene(scan.tree.nodes.coordinates, scan.ranges, scan.origin, suspicion)
