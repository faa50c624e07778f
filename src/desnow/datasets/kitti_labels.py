"""KITTI's object labels, which are in its camera's frame, as boxes in the LiDAR's."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from desnow.cloud import Doubles, as_origin
from desnow.errors import DesnowError, concerning
from desnow.geometry.boxes import Box
from desnow.io.calibration import Calibration, lines_of, numbers

CAMERA_AZIMUTH = 38.0
"""Degrees to either side of +x that KITTI's camera sees, and that are labelled."""

_KINDS = {
    **dict.fromkeys(("pedestrian", "person", "person_sitting"), "pedestrian"),
    **dict.fromkeys(("car", "van", "truck", "bus", "tram", "trailer", "vehicle"), "vehicle"),
    **dict.fromkeys(("cyclist", "bicycle", "motorcycle", "motorcyclist", "cycle"), "cycle"),
    **dict.fromkeys(("misc", "sign", "other"), "other"),
}
_NO_BOX = "dontcare"  # It marks a part of the image only.
_NUMBERS = 14  # After the class. Detectors and other data sets add more.


def read_for(scan: Path, unknown: set[str]) -> tuple[list[str], list[Box]] | None:
    """The kinds and boxes of a scan in velodyne/, if label_2/ has a file for it.

    A class that is not known is `other`, and is added to `unknown`.
    """
    folder, name = scan.absolute().parent.parent, f"{scan.stem}.txt"
    labels, calibration = folder / "label_2" / name, folder / "calib" / name
    if scan.absolute().parent.name != "velodyne" or not labels.is_file():
        return None
    with concerning(calibration):
        to_lidar = _camera_to_lidar(calibration)
    kinds, boxes = [], []
    with concerning(labels):
        for line, (word, *values) in lines_of(labels):
            if word.lower() == _NO_BOX:
                continue
            if word.lower() not in _KINDS:
                unknown.add(word)
            kinds.append(_KINDS.get(word.lower(), "other"))
            with concerning(f"line {line}"):
                boxes.append(_box(numbers(values[:_NUMBERS], _NUMBERS), to_lidar))
    return kinds, boxes


def are_in_front(boxes: Sequence[Box]) -> bool:
    """Other data sets borrow this format, and label all around the vehicle."""
    return all(box.centre[0] > -max(box.size) for box in boxes)


def _box(values: Doubles, to_lidar: Doubles) -> Box:
    height, width, length, x, y, z, turn = values[7:].tolist()
    if min(height, width, length) <= 0:
        raise DesnowError("has no size in three dimensions")
    sine, cosine = math.sin(turn), math.cos(turn)
    # The place is the box's foot. A set without a camera keeps the LiDAR's axes, and KITTI's angle.
    if to_lidar[2, 2] > math.sqrt(0.5):
        centre, ahead = to_lidar @ (x, y, z + height / 2, 1), to_lidar @ (-sine, -cosine, 0, 0)
    else:  # A camera's y points down.
        centre, ahead = to_lidar @ (x, y - height / 2, z, 1), to_lidar @ (cosine, 0, -sine, 0)
    return Box(as_origin(centre[:3]), (length, width, height), math.atan2(ahead[1], ahead[0]))


def _camera_to_lidar(path: Path) -> Doubles:
    calibration = Calibration(path)
    to_camera = calibration.transform("R0_rect", 3) @ calibration.transform("Tr_velo_to_cam")
    return np.asarray(np.linalg.inv(to_camera), np.float64)
