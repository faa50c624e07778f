"""A data set whose labels a model made, and which leaves some points without a verdict."""

from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Mask, PointCloud
from desnow.datasets.semantic_kitti import labels_path, write_manifest
from desnow.errors import DesnowError, concerning
from desnow.fields import AXES, SENSOR
from desnow.geometry.scan import Scan
from desnow.io.formats import save
from desnow.io.labels import write_labels

SNOW = 1  # As after `prepare`. The scene is 0.
UNJUDGED = 2  # Neither snow nor scene.


def classes(snow: Mask, judged: Mask) -> NDArray[np.uint32]:
    return np.where(judged, snow, UNJUDGED).astype(np.uint32)


class LabelWriter:
    """Writes scans and their labels into an empty folder, as a drive of that name."""

    def __init__(self, root: Path) -> None:
        with concerning(root):
            if root.exists() and any(root.iterdir()):
                raise DesnowError("is not empty; name a new folder for the labels")
        self._root, self._numbers = root, count()
        self._scans = root / "sequences" / root.resolve().name / "velodyne"

    def write(self, scan: Scan, snow: Mask, scene: Mask) -> None:
        """The masks are of the scan's points, each of which becomes one row."""
        if not (number := next(self._numbers)):  # First, so that an interrupted run reads rightly.
            write_manifest(self._root, SNOW, UNJUDGED, overwrite=False)
        path = self._scans / f"{number:06}.pcd"
        rows = np.sort(scan.first_rows())
        labels = scan.to_rows(classes(snow, snow | scene))[rows]
        write_labels(labels_path(path), labels, overwrite=False)
        save(path, _around_sensor(scan, rows), overwrite=False, encoding="binary")


def _around_sensor(scan: Scan, rows: NDArray[np.intp]) -> PointCloud:
    """In metres from the sensor, so that a reader needs no option. Methods read nothing else."""
    xyz = scan.xyz[scan.point_of_row[rows]] - scan.origin
    fields = dict(zip(AXES, xyz.T.astype(np.float32), strict=True))
    if (intensity := scan.cloud.intensity) is not None:
        fields["intensity"] = intensity[rows]
    if len(scan.origins) > 1:
        fields[SENSOR] = scan.to_rows(scan.sensors)[rows]
    return PointCloud.from_fields(fields)
