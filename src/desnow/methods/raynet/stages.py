"""Which points each network sees, and their features: the same code for training and for use."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Singles
from desnow.geometry.neighbours import are_isolated, nearest
from desnow.geometry.rays import nearest_rays
from desnow.geometry.scan import Scan
from desnow.geometry.threads import share
from desnow.geometry.tree import Indices
from desnow.methods.raynet import ray_features, shape_features
from desnow.methods.raynet.surroundings import Scene

REACH = 25.0
"""Metres beyond which nothing is snow: a flake there is too faint to echo."""

# A point with this many others this close lies on a surface, unless flakes surround it.
_SURFACE_NEIGHBOURS = 2
_SURFACE_ANGLE, _SURFACE_RADIUS = 0.012, 0.02
_LIKELY, _POSSIBLE = 0.5, 0.02
_GRAIN = 2_000

Points = NDArray[np.intp]
Judge = Callable[[Points, Singles], Singles]
"""Gives points, described by the columns of their features, a probability each."""


@dataclass(frozen=True)
class Suspects:
    """The points that the first network has seen."""

    points: Points
    neighbours: Indices
    features: Singles
    suspicion: Singles
    """For every point of the scan; 0 for the others."""


def first_stage(scan: Scan, judge: Judge) -> Suspects:
    """Judge the loose points by their shape, and then the neighbours of the likely flakes."""
    suspicion = np.zeros(len(scan), np.float32)
    in_reach = (scan.ranges < REACH) & (len(scan) > ray_features.RAYS)
    radii = np.maximum(_SURFACE_ANGLE * scan.ranges, _SURFACE_RADIUS)
    loose = are_isolated(scan.tree, in_reach, radii, _SURFACE_NEIGHBOURS, "l2")
    scene = _scene(scan, loose.astype(np.float32))

    def examine(points: Points) -> tuple[Points, Indices, Singles]:
        neighbours = nearest(scan.tree, points, shape_features.NEIGHBOURS)
        features = np.empty((shape_features.COUNT, len(points)), np.float32)
        share(
            lambda start, stop: shape_features.describe(
                scene, points[start:stop], neighbours[start:stop], features, start
            ),
            len(points),
            scan.tree.threads,
            _GRAIN,
        )
        suspicion[points] = judge(points, features)
        return points, neighbours, features

    points, neighbours, _ = first = examine(np.flatnonzero(loose))
    # In a thick gust, flakes are as close together as the points of a surface.
    in_gust = np.zeros(len(scan), np.bool_)
    in_gust[neighbours[suspicion[points] > _LIKELY]] = True
    second = examine(np.flatnonzero(in_gust & in_reach & ~loose))
    return Suspects(
        np.concatenate([first[0], second[0]]),
        np.concatenate([first[1], second[1]]),
        np.concatenate([first[2], second[2]], axis=1),
        suspicion,
    )


def second_stage(scan: Scan, suspects: Suspects) -> tuple[Points, Singles]:
    """The suspects that may still be snow, and their features for the second network."""
    chosen = np.flatnonzero(suspects.suspicion[suspects.points] > _POSSIBLE)
    points, neighbours = suspects.points[chosen], suspects.neighbours[chosen]
    features = np.empty((ray_features.COUNT, len(points)), np.float32)
    if len(points):
        suspects.features.take(chosen, axis=1, out=features[: shape_features.COUNT], mode="clip")
        rays, scene = nearest_rays(scan, points, ray_features.RAYS), _scene(scan, suspects.suspicion)
        share(
            lambda start, stop: ray_features.describe(
                scene, points[start:stop], neighbours[start:stop], rays[start:stop], features, start
            ),
            len(points),
            scan.tree.threads,
            _GRAIN,
        )
        ray_features.describe_weather(scan.ranges[points], scene.suspicion[points], len(scan), features)
    return points, features


def _scene(scan: Scan, suspicion: Singles) -> Scene:
    return Scene(scan.tree.nodes.coordinates, scan.ranges, scan.cloud.origin, suspicion)
