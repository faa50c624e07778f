"""`read` and `write`: a file's suffix chooses its format."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from desnow.cloud import CloudLike, PointCloud, as_cloud
from desnow.errors import DesnowError, DesnowWarning, concerning, unknown
from desnow.io.atomic import atomic
from desnow.io.records import losses

SUFFIXES = {".bin": "binary"}
"""The module in this package that handles each suffix."""


class Format(Protocol):
    """What each of those modules offers."""

    def read(self, path: Path, columns: Sequence[str] | None) -> PointCloud: ...

    def write(self, path: Path, cloud: PointCloud, name: Path) -> NDArray[np.void]:
        """Write to `path` what will be renamed to `name`, and give the rows as stored."""


def is_scan(path: Path) -> bool:
    """Whether a folder's entry is a scan. Hidden files, such as macOS's `._` ones, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def stem(path: Path) -> str:
    """A scan's name without its suffix, which for nuScenes is `.pcd.bin`."""
    return Path(path.stem).stem if path.name.lower().endswith(".pcd.bin") else path.stem


def format_of(path: Path) -> Format:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise DesnowError(f"{path}: {unknown('scan format', suffix, SUFFIXES)}")
    return cast(Format, import_module(f"desnow.io.{SUFFIXES[suffix]}"))


def read(
    path: str | PathLike[str],
    *,
    columns: str | Sequence[str] | None = None,
    origin: ArrayLike | None = None,
) -> PointCloud:
    """Read a scan. `columns` names those of a file without a header, as in "x,y,z,ring:u2"."""
    if isinstance(columns, str):
        columns = columns.replace(",", " ").split()
    with concerning(path):
        Path(path).stat()
        return as_cloud(format_of(Path(path)).read(Path(path), columns), origin)


def write(path: str | PathLike[str], cloud: CloudLike) -> None:
    """Write a scan, whole or not at all. A warning names the fields that its format cannot hold."""
    if loss := save(Path(path), as_cloud(cloud), overwrite=True):
        warnings.warn(f"{path}: {loss}", DesnowWarning, stacklevel=2)


def save(path: Path, cloud: PointCloud, *, overwrite: bool) -> str | None:
    """Write a scan, and say what was lost, if anything."""
    writer = format_of(path)
    with atomic(path, overwrite=overwrite) as partial:
        return losses(cloud, writer.write(partial, cloud, path))
