"""`find_objects`: from a snowy scan to named boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.registry import DEFAULT, MethodLike
from desnow.cloud import CloudLike, Mask
from desnow.datasets.object_sets import VEHICLES
from desnow.errors import check_confidence, warn_of
from desnow.geometry.centring import check_centred
from desnow.geometry.ground import heights_above_ground
from desnow.geometry.neighbours import PointIndices
from desnow.geometry.pose import Box, Posed
from desnow.geometry.scan import Scan
from desnow.methods.base import KeepAll
from desnow.objects.classifier import CONFIDENCE, Classification, decide, load_classifier
from desnow.objects.segmenting import parts_of, segment
from desnow.objects.standing import Stance, in_context

_SMALLEST_HEAP, _SURE_OF_A_PART = 3.0, 0.8


@dataclass(frozen=True)
class FoundObject(Classification):
    box: Box
    rows: PointIndices
    """Its rows in the cloud, ascending."""


def find_objects(
    cloud: CloudLike,
    method: MethodLike | None = DEFAULT,
    *,
    origin: ArrayLike | None = None,
    units: str | None = None,
    weights: str | PathLike[str] = "default",
    confidence: float = CONFIDENCE,
    threads: int | None = None,
) -> list[FoundObject]:
    """Remove the snow and the ground from a scan with z up, and name what stands there.

    The nearest object comes first. With `method=None`, no snow is removed.
    """
    chosen = KeepAll() if method is None else method
    parameters: dict[str, Any] = {"threads": threads} if threads else {}
    cleaner = Cleaner(chosen, origin=origin, units=units, **parameters)
    scan = cleaner.index(cloud)
    found = objects_among(scan, ~cleaner.judge(scan).snow, weights, confidence)
    warn_of(scan.notes)
    return found


def objects_among(
    scan: Scan, kept: Mask, weights: str | PathLike[str] = "default", confidence: float = CONFIDENCE
) -> list[FoundObject]:
    check_confidence(confidence)
    check_centred(scan)
    classifier, points, threads = load_classifier(weights), np.flatnonzero(kept), scan.tree.threads
    xyz = scan.tree.xyz[points]
    centred = xyz - scan.origin
    heights = heights_above_ground(centred)

    def name(groups: list[PointIndices]) -> list[FoundObject]:
        """For now, their rows are places among the kept points."""
        objects, named = [Posed.of(xyz[group]) for group in groups], []
        for group, posed, chances in zip(
            groups, objects, classifier.chances(objects, threads), strict=True
        ):
            stance = Stance(heights[group].min(), heights[group].max(), *posed.box.size[:2])
            verdict = decide(in_context(chances, stance), confidence)
            named.append(FoundObject(**vars(verdict), box=posed.box, rows=group))
        return named

    found = name(segment(centred, heights, threads))
    heaps = [each.rows for each in found if not _moves(each) and each.box.size[0] > _SMALLEST_HEAP]
    parts = name(parts_of(centred, heights, np.concatenate(heaps), threads)) if heaps else []
    if freed := [each for each in parts if _moves(each, max(confidence, _SURE_OF_A_PART))]:
        taken = np.zeros(len(points), np.bool_)
        taken[np.concatenate([each.rows for each in freed])] = True
        rests = [each.rows[~taken[each.rows]] for each in found if taken[each.rows].any()]
        found = [each for each in found if not taken[each.rows].any()]
        found += freed + name([rest for rest in rests if len(rest)])
    found.sort(key=lambda each: scan.ranges[points[each.rows]].min())
    rows = _rows_of(scan, [points[each.rows] for each in found])
    return [replace(each, rows=own) for each, own in zip(found, rows, strict=True)]


def _moves(found: FoundObject, sureness: float = 0.0) -> bool:
    """Whether it is a road user."""
    kin = VEHICLES if found.label in VEHICLES else ["pedestrian"] * (found.label == "pedestrian")
    return sum(found.probabilities.get(name, 0.0) for name in kin) > sureness


def _rows_of(scan: Scan, groups: Sequence[PointIndices]) -> list[PointIndices]:
    number_of_point = np.zeros(len(scan), np.int32)
    for number, group in enumerate(groups, start=1):
        number_of_point[group] = number
    numbers = scan.to_rows(number_of_point)
    rows = np.flatnonzero(numbers)
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    return np.split(rows, np.bincount(numbers)[1:].cumsum())[:-1]
