"""KITTI's object labels, which are in its camera's frame, as boxes in the LiDAR's."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from desnow.cloud import Doubles, as_origin
from desnow.errors import DesnowError, concerning, unknown
from desnow.geometry.boxes import Box

CAMERA_AZIMUTH = 38.0
"""Degrees to either side of +x that KITTI's camera sees, and that are labelled."""

_KINDS = {
    **dict.fromkeys(("pedestrian", "person", "person_sitting"), "pedestrian"),
    **dict.fromkeys(("car", "van", "truck", "bus", "tram", "trailer", "vehicle"), "vehicle"),
    **dict.fromkeys(("cyclist", "bicycle", "motorcycle", "motorcyclist", "cycle"), "cycle"),
    **dict.fromkeys(("misc", "sign", "other"), "other"),
}
_NO_BOX = "dontcare"  # It marks a part of the image only.
_NUMBERS = 14  # After the class. A detector's output adds its score.


def read_for(scan: Path) -> tuple[list[str], list[Box]] | None:
    """The kinds and boxes of a scan in velodyne/, if label_2/ has a file for it."""
    folder, name = scan.absolute().parent.parent, f"{scan.stem}.txt"
    labels, calibration = folder / "label_2" / name, folder / "calib" / name
    if scan.absolute().parent.name != "velodyne" or not labels.is_file():
        return None
    with concerning(calibration):
        to_lidar = _camera_to_lidar(calibration)
    kinds, boxes = [], []
    with concerning(labels):
        for line, (word, *values) in _lines(labels):
            if word.lower() == _NO_BOX:
                continue
            with concerning(f"line {line}"):
                if word.lower() not in _KINDS:
                    raise unknown("class", word, _KINDS)
                kinds.append(_KINDS[word.lower()])
                boxes.append(_box(_numbers(values, _NUMBERS, _NUMBERS + 1), to_lidar))
    return kinds, boxes


def are_in_front(boxes: Sequence[Box]) -> bool:
    """Other data sets borrow this format, and label all around the vehicle."""
    return all(box.centre[0] > -max(box.size) for box in boxes)


def _box(values: Doubles, to_lidar: Doubles) -> Box:
    height, width, length, x, y, z, turn = values[7:_NUMBERS].tolist()
    if min(height, width, length) <= 0:
        raise DesnowError("has no size in three dimensions")
    centre = to_lidar @ (x, y - height / 2, z, 1)  # The camera's y points down, to the box's foot.
    ahead = to_lidar @ (math.cos(turn), 0, -math.sin(turn), 0)
    return Box(as_origin(centre[:3]), (length, width, height), math.atan2(ahead[1], ahead[0]))


def _camera_to_lidar(path: Path) -> Doubles:
    entries = {key.rstrip(":").lower(): values for _, (key, *values) in _lines(path)}
    rectifying, to_camera = np.eye(4), np.eye(4)
    for key, matrix in (("R0_rect", rectifying[:3, :3]), ("Tr_velo_to_cam", to_camera[:3])):
        with concerning(key):
            matrix[:] = _numbers(entries.get(key.lower(), []), matrix.size).reshape(3, -1)
    if abs(np.linalg.det(rectifying @ to_camera) - 1) > 0.1:
        raise DesnowError("R0_rect and Tr_velo_to_cam must each hold a rotation")
    return np.asarray(np.linalg.inv(rectifying @ to_camera), np.float64)


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DesnowError("is not UTF-8 text; save it in that encoding") from error
    for number, line in enumerate(lines, start=1):
        if words := line.split():
            yield number, words


def _numbers(words: Sequence[str], *counts: int) -> Doubles:
    if len(words) not in counts:
        raise DesnowError(f"needs {counts[0]} numbers, and has {len(words)}")
    try:
        return np.asarray_chkfinite(words, np.float64)
    except ValueError as error:
        raise DesnowError(f"needs finite numbers with a decimal point: {error}") from error
