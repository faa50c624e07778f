"""Telling a LiDAR's clouds from those of other sensors, on a topic or in a folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from desnow.cloud import PointCloud
from desnow.errors import DesnowError, concerning, needing_extras
from desnow.io.formats import SUFFIXES, read

_RADAR = "it looks like a radar"
_CAMERA = "it looks like a depth camera"
_NO_POINTS = "it has no columns x, y and z"
_SPARSE = "it has too few points for a LiDAR"

_FEWEST_POINTS = 500  # In a LiDAR's scan. Smaller clouds are markers or detections.
_MOST_RADAR_POINTS = 10_000  # A larger cloud with a field for speed is an FMCW LiDAR's.
_RADAR_FIELD = re.compile(r"doppler|rcs|snr|velocity|speed|range_rate|^v_?[rx]", re.IGNORECASE)
_CAMERA_NAME = re.compile(r"optical|depth|stereo")
_LARGEST_SAMPLE = 4 << 20  # Bytes: 10,000 points as text. A larger file is no radar's.
_FEWEST_FILES = 3  # One or two sparse files may be a covered LiDAR's.


def objection_to_topic(cloud: PointCloud, names: str) -> str | None:
    """Why a topic is no LiDAR's, by its largest cloud, and its own and its frame's `names`."""
    if "ring" in cloud:
        return None
    if "radar" in names or _has_radar_fields(cloud):
        return _RADAR
    coloured = ("rgb" in cloud or "rgba" in cloud) and cloud.intensity is None
    if coloured or _CAMERA_NAME.search(names) or _looks_along_z(cloud):
        return _CAMERA
    return _SPARSE if len(cloud) < _FEWEST_POINTS else None


def other_sensors(
    paths: Iterable[Path], root: Path, columns: str | None = None
) -> Iterator[tuple[list[Path], str]]:
    """Each series of files under `root` that is no LiDAR's, and why.

    A series is the files of one folder whose names differ only in digits. Its largest file decides.
    """
    series = defaultdict(list)
    for path in paths:
        series[path.parent, re.sub(r"\d+", "", path.name)].append(path)
    judged = [(files, _objection_to_files(files, root, columns)) for files in series.values()]
    # Where nothing is denser, the sparse files are what the user wants cleaned.
    has_lidar = any(objection is None for _, objection in judged)
    for files, objection in judged:
        if objection and (objection != _SPARSE or (has_lidar and len(files) >= _FEWEST_FILES)):
            yield files, objection


def _objection_to_files(files: Sequence[Path], root: Path, columns: str | None) -> str | None:
    """Names count for less than a topic's: a data set of radar and LiDAR is named after both."""
    largest = max(files, key=_size)
    names = (root.resolve().name / largest.relative_to(root)).as_posix().lower()
    with suppress(DesnowError):
        if SUFFIXES[largest.suffix.lower()] == "arrow" and not _holds_points(largest):
            return _NO_POINTS
    if _size(largest) > _LARGEST_SAMPLE and not _CAMERA_NAME.search(names):
        return None
    try:
        cloud = read(largest, columns=columns)
    except DesnowError:  # A radar's own layout; or else the file's task reports it.
        return _RADAR if "radar" in largest.relative_to(root).as_posix().lower() else None
    if "ring" in cloud:
        return None
    if _has_radar_fields(cloud) or ("radar" in names and len(cloud) < _MOST_RADAR_POINTS):
        return _RADAR
    if _CAMERA_NAME.search(names) and _looks_along_z(cloud):
        return _CAMERA
    return _SPARSE if len(cloud) < _FEWEST_POINTS else None


def _holds_points(table: Path) -> bool:
    with needing_extras(), concerning(table):
        from desnow.io.arrow import holds_points

        return holds_points(table)


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _has_radar_fields(cloud: PointCloud) -> bool:
    return len(cloud) < _MOST_RADAR_POINTS and any(map(_RADAR_FIELD.search, cloud.fields))


def _looks_along_z(cloud: PointCloud) -> bool:
    """A camera has all its points a short way along z, where no LiDAR does."""
    xyz = cloud.xyz.astype(np.float64)
    x, y, z = xyz[np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)].T
    return len(z) > 0 and bool((2.5 * z >= np.hypot(x, y)).all() and np.median(z) < 30)
