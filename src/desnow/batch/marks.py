"""Marking the snow, for an output that keeps every row."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from desnow.cloud import Mask, PointCloud
from desnow.errors import DesnowError, concerning
from desnow.io.formats import is_las
from desnow.io.labels import write_labels

SNOW = "snow"
"""The field that is 1 in a row of snow; and the suffix of a file that stands in for it."""
NOISE = 7
"""LAS's class for noise. Its other one, 18, does not exist before point format 6."""

_CLASS = "classification"


def with_marks(cloud: PointCloud, snow: Mask) -> PointCloud:
    if SNOW in cloud:
        raise DesnowError(f"already has a field named {SNOW}; use `labels=` instead of `mark=`")
    return cloud.with_field(SNOW, snow.astype(np.uint8))


def save_marked(
    path: Path,
    cloud: PointCloud,
    snow: Mask,
    store: Callable[[Path, PointCloud], str | None],
    *,
    overwrite: bool,
) -> str | None:
    if is_las(path):
        has_classes = _CLASS in cloud
        cloud = cloud.copy() if has_classes else cloud.with_field(_CLASS, np.zeros(len(snow), "u1"))
        cloud[_CLASS][snow] = NOISE
    elif _is_bare_table(path, cloud):
        write_labels(path.with_name(f"{path.name}.{SNOW}"), snow, overwrite=overwrite)
    else:
        with concerning(path):
            cloud = with_marks(cloud, snow)
    return store(path, cloud)


def _is_bare_table(path: Path, cloud: PointCloud) -> bool:
    """Its readers count on its columns, and would misread one more."""
    is_uniform = len({cloud[name].dtype for name in cloud.fields}) == 1
    return path.suffix.lower() == ".bin" or (path.suffix.lower() == ".npy" and is_uniform)
