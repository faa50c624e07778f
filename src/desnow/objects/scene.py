"""`find_objects`: from a snowy scan to named boxes."""

from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.registry import DEFAULT, MethodLike
from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import index
from desnow.cloud import CloudLike, Mask, PlacementLike
from desnow.errors import DesnowError, check_confidence, warn_of
from desnow.geometry.boxes import Box
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.scan import Scan
from desnow.methods.base import KeepAll
from desnow.objects.classifier import CONFIDENCE, Classification
from desnow.objects.finders import load_finder
from desnow.objects.survey import Survey
from desnow.sensors.placement import locate, located


@dataclass(frozen=True)
class FoundObject(Classification):
    """An object of a scan, as `desnow.find_objects` gives it: a `Classification` with a place."""

    box: Box
    """The upright box around its points, in the cloud's frame and in metres."""
    rows: PointIndices
    """Its rows in the cloud, ascending."""


def find_objects(
    cloud: CloudLike | Cleaning,
    method: MethodLike | None = DEFAULT,
    *,
    origin: PlacementLike | None = None,
    units: str | None = None,
    weights: str | PathLike[str] = "default",
    confidence: float = CONFIDENCE,
    threads: int | None = None,
) -> list[FoundObject]:
    """Remove the snow and the ground from a scan, and name what stands there.

    Args:
        cloud: The scan, as `desnow.clean` takes it. For a stream, pass what its `Cleaner` gave,
            which then settles the method, the origin, the units and the threads.
        method: What removes the snow, as `desnow.clean` takes it. With None, nothing does.
        origin: The sensor's place in the cloud's frame, or a list. By default it is found.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.
        weights: default, towns, or a detector's or a classifier's file from `desnow train`.
        confidence: The probability, from 0 to 1, under which an object is `unknown`.
        threads: By default all cores, up to 8.

    Returns:
        The objects, the nearest first, with the unknown ones among them. Notes on the scan become
        warnings of the class `DesnowWarning`.

    Raises:
        DesnowError: If an argument is not valid, or the cloud is no scan around its sensor.
    """
    if isinstance(cloud, Cleaning):
        if method != DEFAULT or any(each is not None for each in (origin, units, threads)):
            raise DesnowError(
                "give the method, the origin, the units and the threads to the Cleaner"
            )
        scan = scan_of(cloud)
        return objects_among(scan, scan.to_points(~cloud.snow.ravel()), weights, confidence)
    chosen = KeepAll() if method is None else method
    parameters: dict[str, Any] = {"threads": threads} if threads else {}
    settings = Cleaner(chosen, origin=origin, units=units, **parameters).settings
    scan = index(settings, cloud)
    if not settings.finds_sensors:  # The ground's map is centred on the first sensor.
        locate(scan)
    found = objects_among(scan, ~settings.method.judge(scan).snow, weights, confidence)
    warn_of(scan.notes)
    return found


def scan_of(cleaning: Cleaning) -> Scan:
    """Around its sensors, which a filter does not look for."""
    scan = cleaning.scan
    if scan.basis == "assumed":
        scan = located(scan.cloud, scan.threads)
        scan.centred = cleaning.scan.centred
    return scan


def objects_among(
    scan: Scan, kept: Mask, weights: str | PathLike[str] = "default", confidence: float = CONFIDENCE
) -> list[FoundObject]:
    check_confidence(confidence)
    finder = load_finder(fspath(weights))
    survey, classes = (
        Survey.of(scan, kept, finder, confidence, scan.threads),
        finder.classifier.classes,
    )
    order = survey.nearest_first
    of_kinds, (boxes, shares) = survey.things.of_kinds[order], survey.examine(order)
    labels = classes.choose(of_kinds, shares, confidence)
    named = classes.spelt_out(classes.joined(of_kinds, shares), labels)
    return [
        FoundObject(*each, box, survey.rows[number])
        for each, box, number in zip(named, boxes, order, strict=True)
    ]
