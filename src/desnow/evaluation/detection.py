"""Scoring the objects of whole scans against boxes: how many are found, and how many right."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from desnow.datasets.boxes import KINDS, BoxedScan
from desnow.datasets.metrics import calibration_error
from desnow.geometry.index.neighbours import PointIndices
from desnow.objects.classifier import kind_of
from desnow.objects.scene import FoundObject

RANGES = (10.0, 20.0, 30.0, 40.0)
"""Metres at which the bands end. What is farther is not scored."""

_FEWEST_ROWS = {"pedestrian": 20, "vehicle": 50, "cycle": 20}  # In a box that must be found.
_OVERLAP = 0.5  # The IoU of rows that finds a box, and the share of rows in boxes that is right.


class Outcome(NamedTuple):
    """Of a box, which is found or not; or of an object, which is right or not."""

    kind: str
    band: int
    success: bool
    confidence: float = math.nan
    """An object's probability of being of its kind."""


@dataclass
class Tally:
    boxes: list[Outcome] = field(default_factory=list)
    objects: list[Outcome] = field(default_factory=list)
    scans: int = 0

    def add(
        self, scan: BoxedScan, objects: Sequence[FoundObject], clear: BoxedScan | None = None
    ) -> None:
        """If the scan is a `clear` one in simulated weather, that one says which boxes count."""
        self.scans += 1
        members = scan.rows_in_boxes()
        sizes = [len(rows) for rows in (clear.rows_in_boxes() if clear else members)]
        for kind in KINDS:
            own = [each for each in objects if kind_of(each.label) == kind]
            numbers, boxed = np.zeros(len(scan.cloud), np.intp), np.zeros(len(scan.cloud), np.bool_)
            for number, each in enumerate(own, start=1):
                numbers[each.rows] = number
            for box_kind, box, rows, size in zip(
                scan.kinds, scan.boxes, members, sizes, strict=True
            ):
                if box_kind == kind:
                    boxed[rows] = True
                    band = _band(scan, box.centre)
                    if band is not None and size >= _FEWEST_ROWS[kind]:
                        self.boxes.append(Outcome(kind, band, _is_found(numbers[rows], own)))
            for each in own:
                if (band := _band(scan, each.box.centre)) is not None:
                    right = bool(boxed[each.rows].mean() >= _OVERLAP)
                    sure = sum(p for name, p in each.probabilities.items() if kind_of(name) == kind)
                    self.objects.append(Outcome(kind, band, right, sure))

    def counts(self, kind: str, band: int | None = None) -> dict[str, int]:
        boxes, objects = (_among(each, kind, band) for each in (self.boxes, self.objects))
        return {
            "found": sum(each.success for each in boxes),
            "boxes": len(boxes),
            "right": sum(each.success for each in objects),
            "objects": len(objects),
        }

    def calibration(self, kind: str) -> dict[str, float | None]:
        """In percent: the objects' mean confidence, and its gap from the share that is right."""
        if not (objects := _among(self.objects, kind, None)):
            return {"confidence": None, "calibration_error": None}
        sure, right = np.array([(each.confidence, each.success) for each in objects]).T
        return {
            "confidence": 100 * sure.mean(),
            "calibration_error": calibration_error(sure, right),
        }

    def to_json(self) -> dict[str, Any]:
        kinds = {
            kind: self.counts(kind)
            | self.calibration(kind)
            | {
                "by_range": [
                    {"to": end} | self.counts(kind, band) for band, end in enumerate(RANGES)
                ]
            }
            for kind in KINDS
        }
        return {"scans": self.scans, "kinds": kinds}


def _among(outcomes: Iterable[Outcome], kind: str, band: int | None) -> list[Outcome]:
    return [each for each in outcomes if each.kind == kind and band in (None, each.band)]


def _band(scan: BoxedScan, centre: Sequence[float]) -> int | None:
    places = np.array([centre], np.float64)
    band = bisect_left(RANGES, math.hypot(*scan.offsets(places)[0]))
    return band if band < len(RANGES) and scan.is_labelled(places)[0] else None


def _is_found(numbers: PointIndices, objects: Sequence[FoundObject]) -> bool:
    """`numbers` gives the object of each of a box's rows, from 1."""
    shared = np.bincount(numbers, minlength=len(objects) + 1)[1:]
    either = len(numbers) + np.array([len(each.rows) for each in objects]) - shared
    return bool((shared >= _OVERLAP * either).any())
