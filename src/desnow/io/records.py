"""What the formats with a header share: their header's lines, and packed rows after it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from desnow.cloud import Rows, check_size
from desnow.errors import DesnowError

_LONGEST_HEADER = 1 << 20  # Bytes. Real ones have a few hundred.
_MOST_VALUES = 10_000  # For one point. PCL's longest descriptor has 1,980.
_MOST_UNPACKED = 2 << 30  # Bytes: the largest cloud, at over 40 for each point.
_PADDING = b"\0 \t\r\n\x1a"  # PCL pads its files with zeros, and editors add the others.
_BLOCK = 1 << 20  # Bytes read at a time.


def header_lines(file: BinaryIO) -> Iterator[str]:
    """The lines that are not blank. The caller stops at its format's last one."""
    while file.tell() < _LONGEST_HEADER and (line := file.readline(_LONGEST_HEADER)):
        if text := line.decode("utf-8-sig", "surrogateescape").strip():
            yield text
    raise DesnowError("the header does not end; the file is truncated, or of another format")


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def read_records(file: BinaryIO, layout: np.dtype[np.void], count: int) -> Rows:
    check_size(count)
    if bytes_left(file) < count * layout.itemsize:
        raise truncated(bytes_left(file) // layout.itemsize, count)
    return np.fromfile(file, np.uint8, count * layout.itemsize).view(layout)


def truncated(found: int, promised: int) -> DesnowError:
    return DesnowError(f"is truncated: it holds {found:,} of its header's {promised:,} points")


def miscounted(promised: int) -> DesnowError:
    return DesnowError(
        f"holds more than its header's {promised:,} points; correct the count, or export it again"
    )


def check_end(file: BinaryIO, count: int, size: int | None = None) -> None:
    """Refuse data in the rest of the file, or its next `size` bytes: points that we would lose."""
    size = bytes_left(file) if size is None else size
    for start in range(0, size, _BLOCK):
        if file.read(min(_BLOCK, size - start)).translate(None, _PADDING):
            raise miscounted(count)


def check_width(values: int) -> None:
    if values > _MOST_VALUES:
        raise DesnowError(f"{values:,} values for a point are over the limit of {_MOST_VALUES:,}")


def check_unpacked(size: int) -> None:
    if size > _MOST_UNPACKED:
        raise DesnowError(
            f"its points would unpack to {size:,} bytes, over the limit of "
            f"{_MOST_UNPACKED >> 30} GiB; split it into single scans"
        )


def write_records(path: Path, header: str, rows: Rows) -> None:
    with path.open("wb") as file:
        file.write(header.encode(errors="surrogateescape"))
        file.write(np.ascontiguousarray(rows).view(np.uint8).data)
