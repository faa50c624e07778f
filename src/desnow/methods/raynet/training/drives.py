"""Scans that follow each other, with the motion between them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Floats, Mask
from desnow.geometry.index.neighbours import are_isolated
from desnow.geometry.index.places import nearest_to, transformed
from desnow.geometry.index.tree import build_tree
from desnow.geometry.registration.motion import Landmarks, register
from desnow.geometry.scan import Scan
from desnow.methods.raynet.isolation import MAX_RANGE
from desnow.training.augmentation import Example

# Each is so many metres, plus a share of the range.
_SPACING = (0.05, 0.015)  # Within which a surface's point has a few others.
_CLEARANCE = (0.2, 0.1)  # From any surface. Far trees have stray echoes well outside their crowns.
_SURFACE_POINTS = 4  # Those others. One flake can show on fewer rays.
_AGAIN = 0.1  # Metres within which a real thing's echo comes again.


class Posed(NamedTuple):
    example: Example
    pose: Doubles
    """The 4×4 matrix that takes it into its drive's frame."""


Drive = Sequence[Posed]


def drives_of(examples: Sequence[Example]) -> list[Drive]:
    """Cut scans, in their order, wherever one does not surely follow the last."""
    drives: list[list[Posed]] = []
    last = None
    for example in examples:
        scan = Scan(example.cloud())
        landmarks = Landmarks.of(scan, ~scan.to_points(example.snow))
        if last is None or (step := register(last, landmarks)) is None:
            drives.append([Posed(example, np.eye(4))])
        else:
            drives[-1].append(Posed(example, drives[-1][-1].pose @ step))
        last = landmarks
    return list(drives)


def motion(source: Posed, target: Posed) -> Doubles:
    """The 4×4 matrix that takes one scan's points into another's frame."""
    return np.asarray(np.linalg.solve(target.pose, source.pose), np.float64)


def with_missed_flakes(drive: Drive) -> Drive:
    """Labels that miss some flakes would teach a model to leave those in the air.

    A point is one if it lies amid flakes, far from any surface, and no scan beside its own has an
    echo at its place.
    """
    if len(drive) < 2:  # A sparse sensor sees a pole as lone echoes too.
        return drive
    scenes = [Scan(each.example[~each.example.snow].cloud()) for each in drive]
    flakes = [each.example.xyz[each.example.snow] for each in drive]
    strays = list(map(_amid_flakes, scenes, flakes))
    for pair in pairwise(range(len(drive))):
        for own, other in (pair, pair[::-1]):
            points = np.flatnonzero(strays[own])
            there = transformed(scenes[own].xyz[points], motion(drive[own], drive[other]))
            strays[own][points] = nearest_to(scenes[other].tree, there, within=_AGAIN)[0][:, 0] < 0
    mended = []
    for (example, pose), scene, missed in zip(drive, scenes, strays, strict=True):
        snow = example.snow.copy()
        snow[~example.snow] = scene.to_rows(missed)
        mended.append(Posed(replace(example, snow=snow), pose))
    return mended


def _amid_flakes(scene: Scan, flakes: Floats) -> Mask:
    if not len(flakes):
        return np.zeros(len(scene), np.bool_)
    spacing, clearance = (least + share * scene.ranges for least, share in (_SPACING, _CLEARANCE))
    strays = are_isolated(scene.tree, scene.ranges < MAX_RANGE, spacing, _SURFACE_POINTS, "l2")
    points = np.flatnonzero(strays)
    gaps = nearest_to(scene.tree, scene.xyz[points], among=~strays)[1][:, 0]
    is_inside = scene.ranges[points] < np.median(np.linalg.norm(flakes, axis=1))
    to_flake = nearest_to(build_tree(flakes), scene.xyz[points])[1][:, 0]
    is_amid = is_inside | (to_flake < gaps / 2)
    strays[points] = is_amid & (gaps > clearance[points])
    return strays
