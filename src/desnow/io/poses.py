"""A sequence's `poses.txt`: a line for each scan, with its 3×4 or 4×4 matrix row by row."""

from pathlib import Path

import numpy as np

from desnow.cloud import Doubles
from desnow.errors import DesnowError, concerning
from desnow.io.calibration import Calibration

_NAME = "poses.txt"
_CALIBRATION = "calib.txt"
_MOST_BYTES = 1024  # For each scan. Sixteen numbers in full precision take 400.


def find_poses(folder: Path) -> Path | None:
    """The file for a folder of scans: in it, or beside it as SemanticKITTI has it."""
    places = [folder, folder / ".."] if "velodyne" in folder.name else [folder]
    return next((place / _NAME for place in places if (place / _NAME).is_file()), None)


def read_poses(path: Path, scans: int) -> Doubles:
    """(scans, 3, 4): the matrices that take each scan into a fixed frame."""
    with concerning(path):
        if path.stat().st_size > _MOST_BYTES * (scans + 1):
            raise DesnowError(f"is too long for the folder's {scans:,} scans")
        try:
            lines = path.read_text("utf-8-sig").replace(",", " ").splitlines()
            rows = [numbers for line in lines if (numbers := line.partition("#")[0].split())]
            matrices = np.array(rows, np.float64)
        except ValueError:
            matrices = np.empty(0)
        if matrices.shape[1:] not in ((12,), (16,)):
            raise DesnowError("must be UTF-8 text with 12 or 16 numbers on each line")
        if len(matrices) != scans:
            raise DesnowError(f"has {len(matrices):,} poses for the folder's {scans:,} scans")
    return _of_the_lidar(matrices[:, :12].reshape(-1, 3, 4), path.with_name(_CALIBRATION))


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
