"""Another tool's label files, as a method."""

from dataclasses import dataclass
from pathlib import Path

from desnow.cloud import Mask
from desnow.datasets.semantic_kitti import find_predictions, has_class, snow_class_in
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.io.labels import read_labels
from desnow.methods.base import Method


@dataclass(frozen=True, kw_only=True)
class Predictions(Method):
    """A folder with a file for each scan that is a file itself."""

    name = "predictions"

    root: Path
    snow_classes: tuple[int, ...] = ()
    """Without these, a file of only 0 and 1 is a mask, and any other has the data set's classes."""
    of_data_set: tuple[int, ...] = ()
    """By default, those that its manifest or its layout implies."""

    def detect_points(self, scan: Scan) -> Mask:
        if not (path := scan.cloud.header.get("path")):
            raise DesnowError(
                "`predictions=` needs scans that are files; `desnow clean` with `format=` unpacks "
                "a recording"
            )
        labels = read_labels(find_predictions(self.root, path), len(scan.cloud))
        usual = self.of_data_set or (snow_class_in(path.parent),)
        is_mask = labels.max(initial=0) <= 1
        return scan.to_points(has_class(labels, self.snow_classes or ((1,) if is_mask else usual)))
