"""The flags of restored rows, in a file beside a scan whose format has no room for them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from desnow.cloud import PointCloud
from desnow.fields import RESTORED
from desnow.io.labels import read_labels, write_labels


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.{RESTORED}")


def _is_bare(path: Path) -> bool:
    return path.suffix.lower() in (".bin", ".npy")


def with_flags(path: Path, cloud: PointCloud) -> PointCloud:
    if not _is_bare(path) or RESTORED in cloud or not _beside(path).is_file():
        return cloud
    return cloud.with_field(RESTORED, read_labels(_beside(path), len(cloud)).astype(np.uint8))


def lacks_room(path: Path, cloud: PointCloud) -> bool:
    """Readers of a bare table count on its columns, and would misread one more."""
    if not _is_bare(path) or RESTORED not in cloud.fields:
        return False
    if path.suffix.lower() == ".bin":
        return RESTORED not in (getattr(cloud.header.get("binary"), "names", None) or ())
    return len({cloud[name].dtype for name in cloud.fields if name != RESTORED}) == 1


def without_flags(cloud: PointCloud) -> PointCloud:
    return replace(cloud, rows=cloud.rows[[name for name in cloud.fields if name != RESTORED]])


def write_flags(path: Path, cloud: PointCloud, *, overwrite: bool) -> None:
    write_labels(_beside(path), cloud[RESTORED] != 0, overwrite=overwrite)


def remove_flags(path: Path) -> None:
    if _is_bare(path):
        _beside(path).unlink(missing_ok=True)
