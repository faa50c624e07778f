"""A scan's objects as JSON, and as a label for each row."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.steps import conclude
from desnow.cloud import PointCloud
from desnow.errors import DesnowError, concerning, warn_of
from desnow.geometry.boxes import Box
from desnow.geometry.levelling import Z_UP
from desnow.io.atomic import atomic, check_apart
from desnow.io.labels import CLASS_BITS, write_labels
from desnow.methods.base import Method
from desnow.objects.finders import load_finder
from desnow.objects.scene import FoundObject, find_objects
from desnow.objects.tracking.tracker import Tracker
from desnow.stream.sources import Source
from desnow.stream.windows import Windows

_VERSION = 1


@dataclass(frozen=True)
class Listing:
    scan: str
    rows: int
    classes: Sequence[str]
    objects: Sequence[FoundObject]

    def to_json(self) -> str:
        """On one line: indented, each row's index would take its own."""
        objects = [
            {**vars(each), "box": _box_as_json(each.box), "rows": each.rows.tolist()}
            for each in self.objects
        ]
        classes = dict(enumerate(self.classes, start=1))
        return json.dumps(
            {"version": _VERSION, "scan": self.scan, "classes": classes, "objects": objects}
        )

    def labels(self) -> NDArray[np.uint32]:
        """As in SemanticKITTI: a class in the low 16 bits and an object in the high, from 1."""
        if len(self.objects) > CLASS_BITS:
            raise DesnowError(f"{len(self.objects):,} objects are too many for a label file")
        labels = np.zeros(self.rows, np.uint32)
        for number, found in enumerate(self.objects, start=1):
            labels[found.rows] = (number << 16) + self.classes.index(found.label) + 1
        return labels

    def write(self, as_json: Path | None, as_labels: Path | None, *, overwrite: bool) -> None:
        if as_json:
            with atomic(as_json, overwrite=overwrite) as unfinished:
                unfinished.write_text(self.to_json() + "\n")
        if as_labels:
            write_labels(as_labels, self.labels(), overwrite=overwrite)


class Lister:
    """Lists the objects of one scan, or tracks them through a source's scans."""

    def __init__(self, method: Method, weights: str, confidence: float) -> None:
        self._method, self._classes = method, load_finder(weights).classifier.labels
        self._find = partial(find_objects, weights=weights, confidence=confidence)
        self._new_tracker = partial(Tracker, weights=weights, confidence=confidence)

    def of_scan(self, name: str, cloud: PointCloud) -> Listing:
        return Listing(name, len(cloud), self._classes, self._find(cloud, self._method))

    def of_source(
        self, source: Source, folders: Sequence[Path | None], *, overwrite: bool
    ) -> Iterator[Listing | DesnowError]:
        """Also writes each into the folders for JSON and for labels. A failure stops no other."""

        def targets(stem: object) -> list[Path | None]:
            suffixes = zip(folders, (".json", ".label"), strict=True)
            return [folder and folder / f"{stem}{suffix}" for folder, suffix in suffixes]

        stems: list[object] = [f"{number:06}" for number in range(source.total)]
        if not source.topic:
            stems = [Path(entry.name).with_suffix("") for entry in source.entries]
        check_apart([], (path for stem in stems for path in targets(stem) if path))
        settings = Cleaner(self._method).settings
        windows, stream, tracker = Windows(settings), None, self._new_tracker()
        for stem, entry in zip(stems, source.entries, strict=False):
            if entry.stream is not stream:
                stream, tracker = entry.stream, self._new_tracker()
            try:
                with concerning(entry):
                    cleaning, *_ = conclude(settings, windows.add(entry))
                    found = tracker(cleaning)
                    warn_of([*cleaning.notes, *tracker.notes])
                listing = Listing(entry.name, len(cleaning.snow), self._classes, found)
                listing.write(*targets(stem), overwrite=overwrite)
                yield listing
            except DesnowError as error:
                yield DesnowError(str(error))


def _box_as_json(box: Box) -> dict[str, Any]:
    """Only a tilted sensor's boxes say which way is up."""
    return {name: value for name, value in asdict(box).items() if (name, value) != ("up", Z_UP)}
