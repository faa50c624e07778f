"""PLY, in ascii and both byte orders: the vertices, with the grid and camera that PCL adds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from desnow.cloud import PointCloud, Rows, field_places, pack, row_layout
from desnow.errors import DesnowError
from desnow.io import colour, viewpoint
from desnow.io.ascii import text_rows, write_ascii
from desnow.io.ply_elements import (
    Element,
    length_of,
    read_element,
    skip_element,
    stored_bytes,
    stored_cells,
)
from desnow.io.records import check_end, header_lines, write_records
from desnow.io.storing import Storage

_FORMATS = {"binary": "binary_little_endian", "ascii": "ascii", "big-endian": "binary_big_endian"}
ENCODINGS: tuple[str, ...] = tuple(_FORMATS)
HOLDS: tuple[str, ...] = ("grid", "viewpoint")

_NAMES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: kind for kind, name in _NAMES.items()} | {
    np.dtype(kind).name: kind for kind in (*_NAMES, "i8", "u8")
}
_GRID = ("num_rows", "num_cols")
_POSE = tuple(part + axis for part in ("view_p", "x_axis", "y_axis", "z_axis") for axis in "xyz")
_VIEWPORT = ("viewporty", "viewportx")
_MILLIMETRE = 1e-3  # Metres. A viewpoint that moves less when it is stored needs no note.


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    with path.open("rb") as file:
        encoding, elements, comments = _read_header(file)
        vertices = next((element for element in elements if element.name == "vertex"), None)
        if not vertices:
            raise DesnowError("has no vertex element")
        if not vertices.properties:
            raise DesnowError("its vertices have no properties")
        camera, others, ascii = {}, list[str](), encoding == "ascii"
        for element in elements:
            if element is vertices:
                rows, cells = read_element(file, element, ascii=ascii)
            elif _is_camera(element):
                (row,), _ = read_element(file, element, ascii=ascii)
                camera = {name: float(str(row[name])) for name in row.dtype.names}
                # PCL leaves the lens at 0. A camera that has one took photographs, not the scan.
                if any(camera[name] for name in camera.keys() - {*_POSE, *_VIEWPORT}):
                    camera, others = {}, [*others, "camera"]
            else:
                skip_element(file, element, ascii=ascii)
                others += [element.name] * bool(element.count)
        check_end(file, vertices.count)

    pose = _pose(camera)
    header = {"encoding": encoding, "left_out": others, "cells": cells, "lists": vertices.lists}
    shown = _with_needed_lengths(rows, vertices)
    return PointCloud(
        shown,
        origin=(pose[0], pose[1], pose[2]),
        grid=_grid(comments, camera, len(rows)),
        header={
            **header,
            "counts": set(shown.dtype.names or ()) - set(rows.dtype.names or ()),
            "viewpoint": pose,
            "comments": [line for line in comments if not _grid_entry(line)],
        },
    )


def _is_camera(element: Element) -> bool:
    has_pose = dict(element.properties).keys() >= set(_POSE)
    return element.name == "camera" and element.count == 1 and has_pose and not element.lists


def _pose(camera: dict[str, float]) -> tuple[float, ...]:
    values = [camera.get(name, np.nan) for name in _POSE]
    if not np.isfinite(values).all():
        return viewpoint.IDENTITY
    return (*values[:3], *viewpoint.to_quaternion(np.reshape(values[3:], (3, 3))))


def _grid_entry(comment: str) -> dict[str, float]:
    match comment.split():
        case ["obj_info", name, size] if name in _GRID:
            return {name: float(size) if size.isdecimal() else 0}
    return {}


def _grid(comments: list[str], camera: dict[str, float], count: int) -> tuple[int, int] | None:
    stated = camera | {name: size for line in comments for name, size in _grid_entry(line).items()}
    for names in (_GRID, _VIEWPORT):
        height, width = (stated.get(name, 0) for name in names)
        if height > 1 and count and height * width == count and not (height % 1 or width % 1):
            return int(height), int(width)
    return None


def _count_field(name: str) -> str:
    return f"{name}_count"


def _with_needed_lengths(rows: Rows, vertices: Element) -> Rows:
    """Rows that show a list's length only where it varies."""
    names = {name: name for name in rows.dtype.names or ()}
    for name in vertices.lists:
        if (rows[length_of(name)] == rows[name].shape[1]).all():
            del names[length_of(name)]
        elif _count_field(name) in names:
            raise DesnowError(f"the list {name} needs the name {_count_field(name)}; rename that")
        else:
            names[length_of(name)] = _count_field(name)
    places = {shown: field_places(rows)[name] for name, shown in names.items()}
    return rows.view(row_layout(places, rows.itemsize))


def _order(encoding: str | None) -> str:
    return ">" if encoding == "big-endian" else "<"


def _read_header(file: BinaryIO) -> tuple[str, list[Element], list[str]]:
    lines = header_lines(file)
    if next(lines).lower() != "ply":
        raise DesnowError("is not a PLY file: it does not begin with the word ply")
    encodings = {name: encoding for encoding, name in _FORMATS.items()}
    encoding, comments = None, []
    elements: list[Element] = []
    for line in lines:
        match line.split():
            case ["end_header"] if encoding:
                break
            case ["format", name, _] if name.lower() in encodings:
                encoding = encodings[name.lower()]
            case ["comment" | "obj_info", *_]:
                comments.append(line)
            case ["element", name, count] if count.isdecimal() and len(count) < 20:
                elements.append(Element(name, int(count), "<"))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append((name, _TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                elements[-1].properties.append((name, _TYPES[kind]))
                elements[-1].lists[name] = _TYPES[length]
            case _:
                raise DesnowError(f"the PLY header is damaged at the line {line[:60]!r}")
    assert encoding
    for element in elements:
        element.order = _order(encoding)
    return encoding, elements, comments


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    # PCL cannot read the lists that it writes, so only what was read as a list becomes one.
    lists = {
        field: kind
        for field, kind in cloud.header.get("lists", {}).items()
        if field in cloud.fields and cloud[field].ndim == 2
    }
    storage = Storage(cloud, colour.convert(cloud, "ply"))
    storage.hold_numbers(_NAMES, _order(encoding), whole=lists)
    lengths = _put_lengths_first(storage, lists, _order(encoding))
    pose = viewpoint.viewpoint_of(cloud)
    camera = np.append(pose[:3], viewpoint.to_matrix(pose[3:])).astype(_order(encoding) + "f4")
    has_camera = pose != viewpoint.IDENTITY

    def type_name(column: str) -> str:
        return _NAMES[storage.columns[column].dtype.str[1:]]

    lines = ["ply", f"format {_FORMATS[encoding]} 1.0", *cloud.header.get("comments", ())]
    lines += [f"obj_info {key} {size}" for key, size in zip(_GRID, cloud.grid or (), strict=False)]
    lines.append(f"element vertex {len(cloud)}")
    for column in storage.columns:
        if column in lists:
            types = f"{type_name(length_of(column))} {type_name(column)}"
            lines.append(f"property list {types} {column}")
        elif " " not in column:
            lines.append(f"property {type_name(column)} {column}")
    if has_camera:
        lines += ["element camera 1", *(f"property float {part}" for part in _POSE)]
    header = "\n".join([*lines, "end_header\n"])

    if encoding == "ascii":
        rows: Any = text_rows(storage)
        if lists:
            layout = pack({key: values[:0] for key, values in storage.columns.items()}).dtype
            rows = (stored_cells(layout, row) for row in rows)
        write_ascii(path, header, rows)
    else:
        rows = storage.rows()
        if lists:
            rows = rows[:, None].view(np.uint8)[stored_bytes(rows.dtype, lengths)]
        write_records(path, header, rows)
    if has_camera:
        text = " ".join(camera.astype(str)) + "\n"
        with path.open("ab") as file:
            file.write(text.encode() if encoding == "ascii" else camera.tobytes())
    moved = abs(camera[:3] - np.array(pose[:3])).max() > _MILLIMETRE
    return storage.losses() + ["rounds the viewpoint"] * bool(moved)


def _put_lengths_first(storage: Storage, lists: dict[str, str], order: str) -> dict[str, Any]:
    """Give each list a column of lengths before it, in place of its count field."""
    lengths = {}
    for name, kind in lists.items():
        count, width = storage.columns[name].shape
        is_length = _count_field(name) in storage.cloud.header["counts"] & storage.columns.keys()
        given = storage.columns.pop(_count_field(name)) if is_length else np.full(count, width)
        lengths[name] = given.clip(0, width).astype(order + (kind if kind in _NAMES else "u4"))
    columns = {}
    for name, values in storage.columns.items():
        if name in lengths:
            columns[length_of(name)] = lengths[name]
        columns[name] = values
    storage.columns = columns
    return lengths
