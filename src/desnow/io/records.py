"""What the formats with a header share: their header's lines, and packed rows after it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from desnow.cloud import Rows, check_size
from desnow.errors import DesnowError

_LONGEST_HEADER = 1 << 20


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


def write_records(path: Path, header: str, rows: Rows) -> None:
    with path.open("wb") as file:
        file.write(header.encode(errors="surrogateescape"))
        file.write(np.ascontiguousarray(rows).view(np.uint8).data)
