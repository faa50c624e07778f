"""A scan's objects as JSON, and as a label for each row."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from desnow.errors import DesnowError
from desnow.io.atomic import atomic
from desnow.io.labels import CLASS_BITS, write_labels
from desnow.objects.scene import FoundObject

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
            {**vars(each), "box": asdict(each.box), "rows": each.rows.tolist()}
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
            with atomic(as_json, overwrite=overwrite) as partial:
                partial.write_text(self.to_json() + "\n")
        if as_labels:
            write_labels(as_labels, self.labels(), overwrite=overwrite)
