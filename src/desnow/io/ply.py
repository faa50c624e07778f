"""PLY, in ascii and both byte orders. Only the vertices are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from desnow.cloud import PointCloud
from desnow.errors import DesnowError
from desnow.io.ascii import read_ascii, write_ascii
from desnow.io.records import bytes_left, header_lines, read_records, write_records
from desnow.io.storing import Storage

_FORMATS = {"binary": "binary_little_endian", "ascii": "ascii", "big-endian": "binary_big_endian"}
ENCODINGS = tuple(_FORMATS)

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


@dataclass
class _Element:
    name: str
    count: int
    properties: list[tuple[str, str]] = field(default_factory=list)
    list_lengths: dict[str, str] = field(default_factory=dict)
    """For the properties that are lists, the type of their length."""


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    with path.open("rb") as file:
        encoding, elements, comments = _read_header(file)
        order = ">" if encoding == "big-endian" else "<"
        names = [element.name for element in elements]
        if "vertex" not in names:
            raise DesnowError("has no vertex element")
        vertices = elements[names.index("vertex")]
        if vertices.list_lengths:
            raise DesnowError(
                f"cannot read the vertex list {min(vertices.list_lengths)}; remove it"
            )
        try:
            layout = np.dtype([(name, order + kind) for name, kind in vertices.properties])
        except ValueError as error:
            raise DesnowError(f"the PLY header is damaged: {error}") from error
        if not layout.names:
            raise DesnowError("its vertices have no properties")
        for element in elements[: names.index("vertex")]:
            _skip(file, element, encoding, order)
        rows = (read_ascii if encoding == "ascii" else read_records)(file, layout, vertices.count)
        others = [element.name for element in elements if element is not vertices and element.count]
        if not others and file.read(1 << 16).strip(b"\0 \t\r\n\x1a"):
            raise DesnowError(f"holds more than its header's {vertices.count:,} points")
    return PointCloud(rows, header={"encoding": encoding, "comments": comments, "left_out": others})


def _read_header(file: BinaryIO) -> tuple[str, list[_Element], list[str]]:
    lines = header_lines(file)
    if next(lines) != "ply":
        raise DesnowError("is not a PLY file: it does not begin with the word ply")
    encodings = {name: encoding for encoding, name in _FORMATS.items()}
    encoding, comments = None, []
    elements: list[_Element] = []
    for line in lines:
        match line.split():
            case ["end_header"] if encoding:
                break
            case ["format", name, _] if name in encodings:
                encoding = encodings[name]
            case ["comment" | "obj_info", *_]:
                comments.append(line)
            case ["element", name, count] if count.isdecimal() and len(count) < 20:
                elements.append(_Element(name, int(count)))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append((name, _TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                elements[-1].properties.append((name, _TYPES[kind]))
                elements[-1].list_lengths[name] = _TYPES[length]
            case _:
                raise DesnowError(f"the PLY header is damaged at the line {line[:60]!r}")
    assert encoding
    return encoding, elements, comments


def _skip(file: BinaryIO, element: _Element, encoding: str, order: str) -> None:
    ended = DesnowError(f"is truncated within its {element.name} element")
    if element.count > bytes_left(file):
        raise ended
    if encoding == "ascii":
        if sum(1 for _ in islice(filter(bytes.strip, file), element.count)) < element.count:
            raise ended
        return
    for _ in range(element.count):
        for name, kind in element.properties:
            length = 1
            if name in element.list_lengths:
                counter = file.read(int(element.list_lengths[name][1]))
                length = int.from_bytes(counter, "big" if order == ">" else "little")
            size = length * int(kind[1])
            if size > 1 << 24 or len(file.read(size)) < size:
                raise ended


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    storage = Storage(cloud)
    storage.hold_numbers(_NAMES, ">" if encoding == "big-endian" else "<", spread=True)
    lines = [
        "ply",
        f"format {_FORMATS[encoding]} 1.0",
        *cloud.header.get("comments", ()),
        f"element vertex {len(cloud)}",
        *(f"property {_NAMES[v.dtype.str[1:]]} {column}" for column, v in storage.columns.items()),
        "end_header\n",
    ]
    if encoding == "ascii":
        write_ascii(path, "\n".join(lines), storage.columns.values())
    else:
        write_records(path, "\n".join(lines), storage.rows())
    return storage.losses()
