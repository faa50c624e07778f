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
from desnow.io.ascii import read_ascii, write_ascii
from desnow.io.records import bytes_left, header_lines, read_records, write_records
from desnow.io.storing import Storage

_DATA = {"binary": "binary", "ascii": "ascii", "compressed": "binary_compressed"}
ENCODINGS = tuple(_DATA)

_TYPES = ("f4", "f8", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8")
_UNROTATED = (1.0, 0.0, 0.0, 0.0)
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
        if header.encoding == "compressed":
            rows = _read_compressed(file, header.layout, count)
        elif header.encoding == "binary":
            rows = read_records(file, header.layout, count)
        else:
            rows = read_ascii(file, header.layout, count)
        # PCL pads its files with zeros. Anything else would be points that we silently lose.
        if header.encoding != "compressed" and file.read(1 << 16).strip(b"\0 \t\r\n\x1a"):
            raise DesnowError(f"holds more than its header's {count:,} points")
    x, y, z, *orientation = header.viewpoint
    return PointCloud(
        rows[[name for name in header.layout.names or () if " " not in name]],
        origin=(x, y, z),
        grid=(header.height, header.width) if header.height > 1 and count else None,
        header={"encoding": header.encoding, "orientation": tuple(orientation)},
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
        if not names or set(types) - set(_TYPES) or min(counts) < 1:
            raise ValueError("a field has an unknown type or no values")
        shapes = [(count,) if count > 1 else () for count in counts]
        layout = np.dtype(list(zip(names, ["<" + kind for kind in types], shapes, strict=True)))
        (width,) = map(int, entries.get("WIDTH") or entries["POINTS"])
        (height,) = map(int, entries.get("HEIGHT", ["1"]))
        (points,) = map(int, entries.get("POINTS", [str(width * height)]))
        check_size(points)
        if min(width, height) < 0 or points != width * height:
            raise ValueError(f"{points} points do not make {width} × {height}")
        viewpoint = tuple(map(float, entries.get("VIEWPOINT", ()))) or (0.0, 0.0, 0.0, *_UNROTATED)
        if len(viewpoint) != 7:
            raise ValueError("the viewpoint needs seven numbers")
        encodings = [name for name, data in _DATA.items() if entries["DATA"] == [data]]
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
    storage = Storage(cloud)
    storage.hold_numbers(_TYPES, "<")
    columns = storage.columns
    colour = columns.get("rgb")
    if (
        encoding == "ascii"
        and colour is not None
        and colour.dtype == "f4"
        and np.isnan(colour).any()
    ):
        columns["rgb"] = colour.view("u4")  # As PCL does: some colours' bits spell NaN.
    height, width = cloud.grid or (1, len(cloud))
    entries = {
        "VERSION": ["0.7"],
        "FIELDS": columns,
        "SIZE": [values.itemsize for values in columns.values()],
        "TYPE": [values.dtype.kind.upper() for values in columns.values()],
        "COUNT": [int(np.prod(values.shape[1:])) for values in columns.values()],
        "WIDTH": [width],
        "HEIGHT": [height],
        "VIEWPOINT": [
            str(value).removesuffix(".0")
            for value in (*cloud.origin, *cloud.header.get("orientation", _UNROTATED))
        ],
        "POINTS": [len(cloud)],
        "DATA": [_DATA[encoding]],
    }
    header = "# .PCD v0.7 - Point Cloud Data file format\n"
    header += "".join(f"{key} {' '.join(map(str, values))}\n" for key, values in entries.items())
    if encoding == "ascii":
        write_ascii(path, header, columns.values())
    elif encoding == "binary":
        write_records(path, header, storage.rows())
    else:
        content = b"".join(values.tobytes() for values in columns.values())
        if len(content) >= 1 << 31:
            raise DesnowError("is too large for compressed PCD; choose --encoding binary")
        packed = lzf.compress(content, len(content) * 17 // 16 + 16) if content else b""
        write_records(
            path, header, np.frombuffer(_SIZES.pack(len(packed), len(content)) + packed, "V1")
        )
    return storage.losses()
