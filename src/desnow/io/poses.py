"""A sequence's `poses.txt` and `times.txt`, which have a line for each scan."""

from pathlib import Path

import numpy as np

from desnow.cloud import Doubles
from desnow.errors import DesnowError, concerning
from desnow.io.calibration import Calibration

POSES, TIMES = "poses.txt", "times.txt"
_CALIBRATION = "calib.txt"
_MOST_BYTES = 1024  # For each scan. Sixteen numbers in full precision take 400.
_LATEST = 4e9  # Seconds, as a Unix time: the year 2096.


def find_beside(folder: Path, name: str) -> Path | None:
    """The file for a folder of scans: in it, or beside it as SemanticKITTI has it."""
    places = [folder, folder / ".."] if "velodyne" in folder.name else [folder]
    return next((place / name for place in places if (place / name).is_file()), None)


def read_poses(path: Path, scans: int) -> Doubles:
    """(scans, 3, 4): the matrices, 3×4 or 4×4 row by row, that take each into a fixed frame."""
    with concerning(path):
        matrices = _table(path, scans)
        if matrices.shape[1:] not in ((12,), (16,)):
            raise DesnowError("must be UTF-8 text with 12 or 16 numbers on each line")
        if len(matrices) != scans:
            raise DesnowError(f"has {len(matrices):,} poses for the folder's {scans:,} scans")
    return _of_the_lidar(matrices[:, :12].reshape(-1, 3, 4), path.with_name(_CALIBRATION))


def read_times(path: Path, scans: int) -> list[float]:
    """In seconds. Steps of over a second would be those of another unit."""
    with concerning(path):
        times = _table(path, scans)
        is_sound = times.shape == (scans, 1) and (abs(times) < _LATEST).all()
        if not (is_sound and 0 < np.median(np.diff(times[:, 0])) <= 1):
            raise DesnowError("must have each scan's time in seconds")
    return list(map(float, times[:, 0]))


def _table(path: Path, scans: int) -> Doubles:
    if path.stat().st_size > _MOST_BYTES * (scans + 1):
        raise DesnowError(f"is too long for the folder's {scans:,} scans")
    try:
        lines = path.read_text("utf-8-sig").replace(",", " ").splitlines()
        rows = [numbers for line in lines if (numbers := line.partition("#")[0].split())]
        return np.array(rows, np.float64)
    except ValueError:
        return np.empty(0)


def _of_the_lidar(poses: Doubles, path: Path) -> Doubles:
    """SemanticKITTI's poses are its camera's, into whose frame the calibration's Tr leads."""
    with concerning(path):
        if not path.is_file() or "Tr" not in (calibration := Calibration(path)):
            return poses
        to_camera = calibration.transform("Tr")
    back = np.linalg.inv(to_camera)[:3]
    moved: Doubles = back[:, :3] @ poses @ to_camera
    moved[:, :, 3] += back[:, 3]
    return moved
