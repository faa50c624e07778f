"""Scans with boxes around their road users: in desnow's JSON, or as KITTI labels them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from desnow.cloud import Floats, Mask, PointCloud
from desnow.datasets import kitti_labels
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.errors import DesnowError, concerning, unknown, warn_of
from desnow.geometry.boxes import Box
from desnow.geometry.index.neighbours import PointIndices
from desnow.io.folders import find_scans

KINDS = ("pedestrian", "vehicle", "cycle")
"""Of road user. A box may also be `OTHER`."""
OTHER = "other"
ALL_AROUND = 180.0
"""The labelled azimuth of a scan that is labelled in every direction."""

_VERSION = 1  # Of the JSON.
_MOST_NAMED = 20  # Of the unknown classes, in a note.
_MARGIN = 0.15  # Metres by which a box is widened, and raised to leave out the ground.


@dataclass(frozen=True)
class BoxedScan:
    name: str
    cloud: PointCloud
    kinds: Sequence[str]
    boxes: Sequence[Box]
    """In the cloud's frame, and in metres."""
    labelled_azimuth: float = ALL_AROUND
    """Degrees to either side of +x, beyond which a road user need not have a box."""

    @property
    def xyz(self) -> Floats:
        """In metres."""
        return self.cloud.xyz * self.cloud.scale

    def rows_in_boxes(self) -> list[PointIndices]:
        xyz = self.xyz
        by_x = np.argsort(xyz[:, 0])
        ordered = xyz[by_x, 0]
        rows = []
        for box in self.boxes:
            reach = math.hypot(*box.size[:2]) / 2 + 2 * _MARGIN
            start, stop = ordered.searchsorted([box.centre[0] - reach, box.centre[0] + reach])
            near = by_x[start:stop]
            rows.append(np.sort(near[_inside(box, xyz[near])]))
        return rows

    def offsets(self, places: Floats) -> Floats:
        """(places, 2): seen from above, from the origin that the cloud states."""
        return np.asarray(places[:, :2] - self.cloud.scale * np.array(self.cloud.origin[:2]))

    def is_labelled(self, places: Floats) -> Mask:
        x, y = self.offsets(places).T
        return np.asarray(abs(np.degrees(np.arctan2(y, x))) <= self.labelled_azimuth)


def _inside(box: Box, xyz: Floats) -> Mask:
    x, y, z = (xyz - box.centre).T
    cosine, sine = math.cos(box.heading), math.sin(box.heading)
    length, width, height = box.size
    return np.asarray(
        (abs(cosine * x + sine * y) <= length / 2 + _MARGIN)
        & (abs(cosine * y - sine * x) <= width / 2 + _MARGIN)
        & (abs(z - _MARGIN) <= height / 2)
    )


@dataclass(frozen=True)
class BoxedFile:
    """A scan whose boxes have been read, and whose points have not."""

    name: str
    path: Path
    kinds: Sequence[str]
    boxes: Sequence[Box]
    labelled_azimuth: float

    def read(self, reading: ReadSettings = AS_STORED) -> BoxedScan:
        cloud = reading.read(self.path)
        return BoxedScan(self.name, cloud, self.kinds, self.boxes, self.labelled_azimuth)


def find_boxed(root: Path) -> list[BoxedFile]:
    """The scans under a folder that have boxes. KITTI's own test scans, for one, have none."""
    files, from_kitti, other_classes = [], [], set[str]()
    for path in find_scans(root):
        name = path.relative_to(root).as_posix() if root.is_dir() else path.name
        if beside := _json_beside(path):
            with concerning(beside):
                files.append(BoxedFile(name, path, *_read_json(beside)))
        elif labels := kitti_labels.read_for(path, other_classes):
            from_kitti.append(BoxedFile(name, path, *labels, kitti_labels.CAMERA_AZIMUTH))
    if other_classes:
        names = ", ".join(sorted(other_classes)[:_MOST_NAMED])
        warn_of(
            [f"{root}: classes that are not known count as {OTHER}, not as road users: {names}"]
        )
    if not kitti_labels.are_in_front([box for each in from_kitti for box in each.boxes]):
        from_kitti = [replace(each, labelled_azimuth=ALL_AROUND) for each in from_kitti]
    if not (files or from_kitti):
        raise DesnowError(
            f"{root}: no scan has boxes. Put NAME.json beside each scan, or lay them out as "
            "KITTI does, in velodyne/, label_2/ and calib/"
        )
    return files + from_kitti


def _json_beside(scan: Path) -> Path | None:
    """nuScenes's scans have two suffixes."""
    names = (scan.with_suffix(".json"), scan.with_suffix("").with_suffix(".json"))
    return next(filter(Path.is_file, names[: 1 + scan.name.endswith(".pcd.bin")]), None)


def _read_json(path: Path) -> tuple[list[str], list[Box], float]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DesnowError(f"is not JSON: {error}") from error
    match content:
        case {"version": int(version)} if version > _VERSION:
            raise DesnowError(f"has format version {version}; upgrade desnow to read it")
        case {"boxes": list(entries)}:
            azimuth = content.get("labelled_azimuth", ALL_AROUND)
        case _:
            raise DesnowError('needs an object with a list named "boxes"')
    if not (_are_numbers([azimuth]) and 0 < azimuth <= ALL_AROUND):
        raise DesnowError('"labelled_azimuth" must be a number of degrees, over 0 and at most 180')
    kinds, boxes = [], []
    for number, entry in enumerate(entries, start=1):
        with concerning(f"box {number}"):
            kind, box = _parse_box(entry)
        kinds.append(kind)
        boxes.append(box)
    return kinds, boxes, azimuth


def _parse_box(entry: Any) -> tuple[str, Box]:
    if isinstance(entry, dict) and "center" in entry:
        entry = {"centre": entry["center"], **entry}
    match entry:
        case {"kind": str(kind), "centre": [x, y, z], "size": [a, b, c], "heading": heading}:
            if not (_are_numbers([x, y, z, a, b, c, heading]) and min(a, b, c) > 0):
                raise DesnowError("needs finite numbers, and sizes over 0")
            if abs(heading) > 2 * math.tau:
                raise DesnowError(f"has the heading {heading}, which must be in radians")
            if (kind := kind.strip().lower()) not in (*KINDS, OTHER):
                raise unknown("kind", kind, (*KINDS, OTHER))
            return kind, Box((x, y, z), (a, b, c), heading)
    raise DesnowError('needs a "kind", a "centre" and a "size" of three numbers, and a "heading"')


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
