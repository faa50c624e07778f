"""A scan's labels, where they come from, and what their classes are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Mask
from desnow.datasets.model_labels import SNOW
from desnow.datasets.semantic_kitti import (
    WADS_SNOW,
    has_class,
    labels_path,
    snow_class_in,
    unjudged_class_in,
)
from desnow.evaluation.auditing.witnessing import apart_from
from desnow.geometry.scan import Scan
from desnow.io.labels import CLASS_BITS, read_labels
from desnow.stream.sources import Entry
from desnow.view.layers import Trait

# SemanticKITTI's classes, with the two that WADS adds.
_NAMES = {
    **{0: "unlabelled", 1: "outlier", 10: "car", 11: "bicycle", 13: "bus", 15: "motorcycle"},
    **{16: "on rails", 18: "truck", 20: "other vehicle", 30: "person", 31: "bicyclist"},
    **{32: "motorcyclist", 40: "road", 44: "parking", 48: "pavement", 49: "other ground"},
    **{50: "building", 51: "fence", 52: "other structure", 60: "lane marking"},
    **{70: "vegetation", 71: "trunk", 72: "terrain", 80: "pole", 81: "traffic sign"},
    **{99: "other object", WADS_SNOW: "falling snow", 111: "ground snow", 252: "moving car"},
    **{253: "moving bicyclist", 254: "moving person", 255: "moving motorcyclist"},
    **{256: "moving on rails", 257: "moving bus", 258: "moving truck", 259: "moving other vehicle"},
}


@dataclass(frozen=True)
class Labels:
    values: NDArray[np.uint32]
    """One for each row."""
    snow_classes: Sequence[int] = (WADS_SNOW,)
    unjudged_class: int | None = None
    """Only labels that a model made have one."""
    in_open_air: Mask | None = None
    """The rows that an audit found there. Otherwise they follow from the labels."""

    @classmethod
    def of_mask(cls, snow: Mask) -> "Labels":
        return cls(SNOW * snow.astype(np.uint32), (SNOW,))

    def traits(self, scan: Scan) -> NDArray[np.uint8]:
        """For each point. As in `evaluate`, it is snow, or judged, if any of its rows is."""
        unjudged = [] if self.unjudged_class is None else [self.unjudged_class]
        snow = scan.to_points(has_class(self.values, self.snow_classes))
        judged = scan.to_points(~has_class(self.values, unjudged))
        traits = np.select([snow, judged], [Trait.SNOW, Trait.SCENE], Trait.UNJUDGED)
        if self.in_open_air is None:
            in_open_air = apart_from(scan, snow, judged & ~snow)
        else:
            in_open_air = scan.to_points(self.in_open_air)
        return np.asarray(traits + Trait.IN_OPEN_AIR * in_open_air, np.uint8)

    def classes(self, scan: Scan) -> tuple[NDArray[np.intp], dict[int, str]]:
        """Each point's class, and the names of those that occur."""
        snow_first = has_class(self.values, self.snow_classes) * (CLASS_BITS + 1)
        numbers = scan.largest((self.values & CLASS_BITS) + snow_first).astype(np.intp) & CLASS_BITS
        present = np.flatnonzero(np.bincount(numbers)).tolist()
        own = dict.fromkeys(self.snow_classes, _NAMES[WADS_SNOW])
        if self.unjudged_class is not None:
            own[self.unjudged_class] = "not judged"
        others = set(present) - set(own)
        # A data set with a number that SemanticKITTI lacks means something else by the rest too.
        names = {0: "scene"} if others == {0} else _NAMES if others <= set(_NAMES) else {}
        return numbers, {number: (names | own).get(number, "class") for number in present}


@dataclass(frozen=True)
class Labelling:
    """Where the labels of the shown scans come from."""

    file: Path | None = None
    """One scan's. Otherwise, those that lie where a data set has them."""
    snow_classes: Sequence[int] = ()
    given: Mapping[int, Labels] | None = None
    """By the scan's number, in place of any files."""

    def of(self, entry: Entry, rows: int) -> Labels | None:
        if self.file and entry.in_map and self.given is None:
            own, total = entry.in_map()
            return Labels(read_labels(self.file, total)[own], self.snow_classes or [WADS_SNOW])
        if self.given is not None or entry.path is None:
            return (self.given or {}).get(entry.number)
        beside, folder = labels_path(entry.path), entry.path.parent
        # Those of the scan before it was cleaned are no error.
        if not (self.file or (beside.is_file() and beside.stat().st_size == 4 * rows)):
            return None
        return Labels(
            read_labels(self.file or beside, rows),
            self.snow_classes or [snow_class_in(folder)],
            unjudged_class_in(folder),
        )
