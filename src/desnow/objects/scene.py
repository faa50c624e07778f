"""`find_objects`: from a snowy scan to named boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.registry import DEFAULT, MethodLike
from desnow.cloud import CloudLike, Mask, PlacementLike
from desnow.datasets.object_sets import VEHICLES
from desnow.errors import check_confidence, warn_of
from desnow.geometry.centring import check_centred
from desnow.geometry.ground import heights_above_ground
from desnow.geometry.locating import locate
from desnow.geometry.neighbours import PointIndices
from desnow.geometry.pose import Box, Posed
from desnow.geometry.scan import Scan
from desnow.methods.base import KeepAll
from desnow.objects.classifier import CONFIDENCE, Classification, decide, load_classifier
from desnow.objects.context import Extent, in_context
from desnow.objects.segmenting import parts_of, segment

_SPLIT_LENGTH = 3.0  # Metres. A longer cluster of clutter may hold a road user, so it is split.
_PART_CONFIDENCE = 0.8  # High, since a piece cut from a hedge or a wall easily looks like a car.


@dataclass(frozen=True)
class FoundObject(Classification):
    """An object of a scan, as `desnow.find_objects` gives it: a `Classification` with a place."""

    box: Box
    """The upright box around its points, in the cloud's frame and in metres."""
    rows: PointIndices
    """Its rows in the cloud, ascending."""


def find_objects(
    cloud: CloudLike,
    method: MethodLike | None = DEFAULT,
    *,
    origin: PlacementLike | None = None,
    units: str | None = None,
    weights: str | PathLike[str] = "default",
    confidence: float = CONFIDENCE,
    threads: int | None = None,
) -> list[FoundObject]:
    """Remove the snow and the ground from a scan with z up, and name what stands there.

    Args:
        cloud: The scan, as `desnow.clean` takes it.
        method: What removes the snow, as `desnow.clean` takes it. With None, nothing does.
        origin: The sensor's place in the cloud's frame, or a list. By default it is found.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.
        weights: default, or a classifier's file from `desnow train`.
        confidence: The probability, from 0 to 1, under which an object is `unknown`.
        threads: By default all cores, up to 8.

    Returns:
        The objects, the nearest first, with the unknown ones among them. Notes on the scan become
        warnings of the class `DesnowWarning`.

    Raises:
        DesnowError: If an argument is not valid, or the cloud is no scan around its sensor.
    """
    chosen = KeepAll() if method is None else method
    parameters: dict[str, Any] = {"threads": threads} if threads else {}
    cleaner = Cleaner(chosen, origin=origin, units=units, **parameters)
    scan = cleaner.index(cloud)
    if not cleaner.settings.finds_sensors:  # The ground's map is centred on the first sensor.
        locate(scan)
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
        judged = classifier.probabilities(objects, threads)
        for group, posed, probabilities in zip(groups, objects, judged, strict=True):
            extent = Extent(heights[group].min(), heights[group].max(), *posed.box.size[:2])
            verdict = decide(in_context(probabilities, extent), confidence)
            named.append(FoundObject(**vars(verdict), box=posed.box, rows=group))
        return named

    found = name(segment(centred, heights, threads))
    clutter = [each for each in found if not _is_road_user(each)]
    large = [each.rows for each in clutter if each.box.size[0] > _SPLIT_LENGTH]
    parts = name(parts_of(centred, heights, np.concatenate(large), threads)) if large else []
    least = max(confidence, _PART_CONFIDENCE)
    if road_users := [each for each in parts if _is_road_user(each, least)]:
        taken = np.zeros(len(points), np.bool_)
        taken[np.concatenate([each.rows for each in road_users])] = True
        rests = [each.rows[~taken[each.rows]] for each in found if taken[each.rows].any()]
        found = [each for each in found if not taken[each.rows].any()]
        found += road_users + name([rest for rest in rests if len(rest)])
    found.sort(key=lambda each: scan.ranges[points[each.rows]].min())
    rows = _rows_of(scan, [points[each.rows] for each in found])
    return [replace(each, rows=own) for each, own in zip(found, rows, strict=True)]


def _is_road_user(found: FoundObject, confidence: float = 0.0) -> bool:
    alike = VEHICLES if found.label in VEHICLES else ["pedestrian"] * (found.label == "pedestrian")
    return sum(found.probabilities.get(name, 0.0) for name in alike) > confidence


def _rows_of(scan: Scan, groups: Sequence[PointIndices]) -> list[PointIndices]:
    number_of_point = np.zeros(len(scan), np.int32)
    for number, group in enumerate(groups, start=1):
        number_of_point[group] = number
    numbers = scan.to_rows(number_of_point)
    rows = np.flatnonzero(numbers)
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    return np.split(rows, np.bincount(numbers)[1:].cumsum())[:-1]
