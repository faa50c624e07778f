"""Keeping a data set whole: its labels follow the rows of its scans."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from desnow.batch.plan import Task
from desnow.cloud import Mask, PointCloud
from desnow.datasets.semantic_kitti import labels_path
from desnow.errors import DesnowError
from desnow.fields import RESTORED
from desnow.io.formats import is_las
from desnow.io.labels import read_labels, write_labels


def carry_labels(
    task: Task, given: PointCloud, gone: Mask, kept: PointCloud, *, overwrite: bool
) -> str | None:
    """A blanked or a restored row is unlabelled. Gives a note if the labels fit no longer."""
    try:
        labels = read_labels(labels_path(task.source), len(given))
    except DesnowError as error:
        return f"{error}, so it was left out"
    if len(kept) == len(given):
        own = labels * ~gone
    else:
        own = np.zeros(len(kept), np.uint32)
        own[_is_recorded(kept)] = labels[~gone & _is_recorded(given)]
    write_labels(labels_path(task.output), as_stored(own, kept, task.output), overwrite=overwrite)
    return None


def as_stored(labels: NDArray[np.uint32], cloud: PointCloud, path: Path) -> NDArray[np.uint32]:
    """LAS has no rows without coordinates."""
    return labels[np.isfinite(cloud.xyz).all(axis=1)] if is_las(path) else labels


def _is_recorded(cloud: PointCloud) -> Mask:
    return cloud[RESTORED] == 0 if RESTORED in cloud else np.ones(len(cloud), np.bool_)
