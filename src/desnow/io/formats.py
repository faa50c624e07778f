"""`read` and `write`: a file's suffix chooses its format."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Protocol, cast

from desnow.cloud import CloudLike, PlacementLike, PointCloud, as_cloud
from desnow.errors import DesnowError, concerning, needing_extras, unknown, warn_of
from desnow.io import flags, viewpoint
from desnow.io.atomic import atomic, check_same
from desnow.io.cells import beyond_doubles
from desnow.io.ros.recording import is_recording

SUFFIXES = {
    ".bin": "binary",
    ".pcd": "pcd",
    ".ply": "ply",
    ".las": "las",
    ".laz": "las",
    ".feather": "arrow",
    ".parquet": "arrow",
    ".npy": "npy",
    ".csv": "text",
    ".xyz": "text",
    ".txt": "text",
}
"""The module in this package that handles each suffix."""


class Format(Protocol):
    """What each of those modules offers."""

    ENCODINGS: tuple[str, ...]
    """The first is the default."""
    HOLDS: tuple[str, ...]
    """Which it has a place for, of a grid and a viewpoint."""

    def read(self, path: Path, columns: Sequence[str] | None) -> PointCloud: ...

    def write(self, path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
        """Write to `path` what will be renamed to `name`, and say what the format changes."""


def stem(path: Path) -> str:
    """A scan's name without its suffix, which for nuScenes is `.pcd.bin`."""
    return Path(path.stem).stem if path.name.lower().endswith(".pcd.bin") else path.stem


def is_las(path: Path) -> bool:
    return SUFFIXES.get(path.suffix.lower()) == "las"


def format_of(path: Path) -> Format:
    suffix = path.suffix.lower()
    if is_recording(path):
        raise DesnowError(f"{path}: is a recording, not a scan; `desnow clean` can unpack one")
    if suffix not in SUFFIXES:
        raise DesnowError(f"{path}: {unknown('scan format', suffix, SUFFIXES)}")
    with needing_extras():
        return cast(Format, import_module(f"desnow.io.{SUFFIXES[suffix]}"))


def read(
    path: str | PathLike[str],
    *,
    columns: str | Sequence[str] | None = None,
    origin: PlacementLike | None = None,
    units: str | None = None,
) -> PointCloud:
    """Read a scan. Its suffix chooses the format.

    Args:
        path: A .bin, .pcd, .ply, .las, .laz, .feather, .parquet, .npy, .csv, .xyz or .txt file.
        columns: The names of those in a file without a header, as in "x,y,z,ring:u2".
        origin: The sensor's place in the cloud's frame. By default, the file's viewpoint.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.

    Returns:
        Every row, with all its fields.

    Raises:
        DesnowError: If the file is missing, damaged, too large, or of an unknown format.
    """
    if isinstance(columns, str):
        columns = columns.replace(",", " ").split()
    with concerning(path):
        Path(path).stat()
        cloud = format_of(Path(path)).read(Path(path), columns)
        header = {**cloud.header, "format": SUFFIXES[Path(path).suffix.lower()], "path": Path(path)}
        return as_cloud(flags.with_flags(Path(path), replace(cloud, header=header)), origin, units)


def write(path: str | PathLike[str], cloud: CloudLike, *, encoding: str | None = None) -> None:
    """Write a scan, whole or not at all. A warning names the fields that its format cannot hold.

    Args:
        path: The file, whose suffix chooses the format. One that exists is replaced.
        cloud: The scan, as `desnow.clean` takes it.
        encoding: For PCD binary, ascii or compressed; for PLY binary, ascii or big-endian. By
            default it is the one that the cloud was read in.

    Raises:
        DesnowError: If the format or the encoding is unknown, or the file cannot be written.
    """
    if loss := save(Path(path), as_cloud(cloud), overwrite=True, encoding=encoding):
        warn_of([f"{path}: {loss}"])


def save(
    path: Path, cloud: PointCloud, *, overwrite: bool, encoding: str | None = None
) -> str | None:
    """Write a scan, and say what was lost, if anything."""
    writer = format_of(path)
    if encoding is None:
        read_as = cloud.header.get("encoding")
        encoding = read_as if read_as in writer.ENCODINGS else writer.ENCODINGS[0]
    with concerning(path), atomic(path, overwrite=overwrite) as partial:
        if encoding not in writer.ENCODINGS:
            raise unknown(f"{path.suffix} encoding", encoding, writer.ENCODINGS)
        apart = flags.lacks_room(path, cloud)
        stored = flags.without_flags(cloud) if apart else cloud
        losses = writer.write(partial, stored, path, encoding)
        if apart:  # Before the scan, so that no restored point ever passes for a real one.
            if not overwrite:
                check_same(partial, path)
            flags.write_flags(path, cloud, overwrite=overwrite)
        elif overwrite:
            flags.remove_flags(path)
    has_viewpoint = cloud.header.get("viewpoint", viewpoint.IDENTITY) != viewpoint.IDENTITY
    for part, present in (("grid", cloud.grid), ("viewpoint", has_viewpoint)):
        if present and part not in writer.HOLDS:
            losses.append(f"cannot hold the {part}")
    if encoding != "ascii" and (rounded := beyond_doubles(cloud)):
        losses.append(f"cannot hold every digit of {', '.join(rounded)}")
    losses += [f"leaves out the {name} element" for name in cloud.header.get("left_out", ())]
    return f"the {path.suffix} output {'; '.join(losses)}" if losses else None
