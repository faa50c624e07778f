"""The Point Cloud Library's PCD, in its three encodings.

pypcd4 is not used: it rounds ascii to ten decimals, and splits a field of several values in a
way that misreads PCL's compressed files.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from desnow.cloud import PointCloud, Rows, check_size
from desnow.errors import DesnowError
from desnow.io import colour
from desnow.io.ascii import read_ascii, text_rows, write_ascii
from desnow.io.records import (
    bytes_left,
    check_end,
    check_unpacked,
    check_width,
    header_lines,
    read_records,
    write_records,
)
from desnow.io.storing import NUMBER_TYPES, Storage
from desnow.io.viewpoint import IDENTITY, viewpoint_of

_DATA = {"binary": "binary", "ascii": "ascii", "compressed": "binary_compressed"}
ENCODINGS: tuple[str, ...] = tuple(_DATA)
HOLDS: tuple[str, ...] = ("grid", "viewpoint")

_BOOL = "b1"
_SIZES = struct.Struct("<II")
_MOST_LZF_GAIN = 90  # Three bytes stand for at most 264.


@dataclass(frozen=True)
class _Header:
    layout: np.dtype[np.void]
    """With a field for each padding, whose name holds a space as no real one can."""
    width: int
    height: int
    viewpoint: tuple[float, ...]
    encoding: str


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    with path.open("rb") as file:
        header = _read_header(file)
        count = header.width * header.height
        cells = None
        if header.encoding == "compressed":
            rows = _read_compressed(file, header.layout, count)
        elif header.encoding == "binary":
            rows = read_records(file, header.layout, count)
        else:
            rows, cells = read_ascii(file, header.layout, count)
        check_end(file, count)
    x, y, z, *_ = header.viewpoint
    return PointCloud(
        rows[[name for name in header.layout.names or () if " " not in name]],
        origin=(x, y, z),
        grid=(header.height, header.width) if header.height > 1 and count else None,
        header={"encoding": header.encoding, "cells": cells, "viewpoint": header.viewpoint},
    )


def _read_header(file: BinaryIO) -> _Header:
    entries = {}
    for line in header_lines(file):
        key, *values = line.split()
        entries[key.upper()] = values
        if key.upper() == "DATA":
            break
    try:
        names = [f"_ {i}" if name == "_" else name for i, name in enumerate(entries["FIELDS"])]
        types = [f"{t.lower()}{s}" for t, s in zip(entries["TYPE"], entries["SIZE"], strict=True)]
        counts = [int(count) for count in entries.get("COUNT", ["1"] * len(names))]
        # ROS leaves padding of no bytes, which holds nothing.
        fields = [
            (name, "<" + kind, (count,) if count > 1 else ())
            for name, kind, count in zip(names, types, counts, strict=True)
            if count or " " not in name
        ]
        empty = any(n < (" " not in name) for name, n in zip(names, counts, strict=True))
        if not fields or set(types) - {*NUMBER_TYPES, _BOOL} or empty:
            raise ValueError("a field has an unknown type or no values")
        check_width(sum(counts))
        layout = np.dtype(fields)
        (width,) = map(int, entries.get("WIDTH") or entries["POINTS"])
        (height,) = map(int, entries.get("HEIGHT", ["1"]))
        (points,) = map(int, entries.get("POINTS", [str(width * height)]))
        check_size(points)
        if min(width, height) < 0 or points != width * height:
            raise ValueError(f"{points} points do not make {width} × {height}")
        viewpoint = tuple(map(float, entries.get("VIEWPOINT", ()))) or IDENTITY
        if len(viewpoint) != 7:
            raise ValueError("the viewpoint needs seven numbers")
        stated = " ".join(entries["DATA"]).lower()
        encodings = [name for name, data in _DATA.items() if stated == data]
        if not encodings:
            raise ValueError(f"the encoding must be one of {', '.join(_DATA.values())}")
    except KeyError as error:
        raise DesnowError(f"the PCD header lacks its {error.args[0]} line") from error
    except ValueError as error:
        raise DesnowError(f"the PCD header is damaged: {error}") from error
    return _Header(layout, width, height, viewpoint, encodings[0])


def _read_compressed(file: BinaryIO, layout: np.dtype[np.void], count: int) -> Rows:
    if count == 0:
        return np.empty(0, layout)
    check_unpacked(count * layout.itemsize)
    sizes = file.read(_SIZES.size)
    packed_size, size = _SIZES.unpack(sizes.ljust(_SIZES.size, b"\xff"))
    if packed_size > bytes_left(file):
        raise DesnowError("is truncated: its compressed points end early")
    if size != count * layout.itemsize or size > _MOST_LZF_GAIN * packed_size:
        raise DesnowError(f"its compressed data does not hold its header's {count:,} points")
    try:
        content = lzf.decompress(file.read(packed_size), size)
    except ValueError:
        content = None
    if content is None or len(content) != size:
        raise DesnowError("its compressed data is damaged")
    rows = np.empty(count, layout)
    for name, (kind, offset, *_) in (layout.fields or {}).items():  # One field after another.
        rows[name] = np.frombuffer(content, kind, count, offset * count)
    return rows


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    storage = Storage(cloud, colour.convert(cloud, "pcd"))
    # Only PCL 1.13 and later know the type B, so a flag from another format becomes a byte.
    types = (*NUMBER_TYPES, _BOOL) if cloud.header.get("format") == "pcd" else NUMBER_TYPES
    storage.hold_numbers(types, "<", whole=cloud.fields)
    columns = storage.columns
    for column in {"rgb", "rgba"} & columns.keys() if encoding == "ascii" else ():
        if columns[column].dtype == "f4" and not np.isfinite(columns[column]).all():
            columns[column] = columns[column].view("u4")  # As PCL does: some colours spell NaN.
    height, width = cloud.grid or (1, len(cloud))
    entries = {
        "VERSION": ["0.7"],
        "FIELDS": columns,
        "SIZE": [values.itemsize for values in columns.values()],
        "TYPE": [values.dtype.kind.upper() for values in columns.values()],
        "COUNT": [int(np.prod(values.shape[1:])) for values in columns.values()],
        "WIDTH": [width],
        "HEIGHT": [height],
        "VIEWPOINT": [str(value).removesuffix(".0") for value in viewpoint_of(cloud)],
        "POINTS": [len(cloud)],
        "DATA": [_DATA[encoding]],
    }
    header = "# .PCD v0.7 - Point Cloud Data file format\n"
    header += "".join(f"{key} {' '.join(map(str, values))}\n" for key, values in entries.items())
    if encoding == "ascii":
        write_ascii(path, header, text_rows(storage))
    elif encoding == "binary":
        write_records(path, header, storage.rows())
    else:
        content = b"".join(values.tobytes() for values in columns.values())
        if len(content) >= 1 << 31:
            raise DesnowError('is too large for compressed PCD; choose `encoding="binary"`')
        packed = lzf.compress(content, len(content) * 17 // 16 + 16) if content else b""
        sizes = _SIZES.pack(len(packed), len(content))
        write_records(path, header, np.frombuffer(sizes + packed, "V1"))
    return storage.losses()
