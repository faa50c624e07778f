"""Rows as lines of numbers, for the formats whose header states their types."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Rows, check_size
from desnow.errors import DesnowError
from desnow.io.records import bytes_left, truncated

_CHUNK = 50_000


def read_ascii(file: BinaryIO, layout: np.dtype[np.void], count: int) -> Rows:
    """The next `count` lines that are not blank."""
    check_size(count)
    names = layout.names or ()
    values = sum(math.prod(layout[name].shape) for name in names)
    if 2 * count * values > bytes_left(file) + 1:  # Before any memory is taken.
        raise DesnowError(f"is truncated: it is too short for its header's {count:,} points")
    # Some writers give an integer field as 11.0. Only 64-bit ones need parsing as integers.
    lenient = [
        (name, layout[name].base if layout[name].base.itemsize == 8 else "f8", layout[name].shape)
        for name in names
    ]
    rows = np.empty(count, layout)
    lines = filter(bytes.strip, file)
    for start in range(0, count, _CHUNK):
        chunk = rows[start : start + _CHUNK]
        text = list(islice(lines, len(chunk)))
        if len(text) < len(chunk):
            raise truncated(start + len(text), count)
        try:
            parsed = np.loadtxt(text, lenient, comments=None, ndmin=1, encoding="latin-1")
        except ValueError as error:
            cause = str(error).partition(";")[0]
            raise DesnowError(f"is damaged or truncated after point {start:,}: {cause}") from error
        if len(parsed) < len(chunk):
            raise truncated(start + len(parsed), count)
        for name in names:
            with np.errstate(over="ignore", invalid="ignore"):
                chunk[name] = parsed[name]
            if layout[name].base.kind != "f" and (chunk[name] != parsed[name]).any():
                raise DesnowError(f"the field {name} holds a value that is no {layout[name].base}")
    return rows


def text_rows(columns: Iterable[NDArray[Any]]) -> Iterator[tuple[str, ...]]:
    """Each row's values as the shortest text that reads back exactly."""
    flat = [part for values in columns for part in _single_columns(values)]
    for start in range(0, len(flat[0]), _CHUNK):
        texts = (column[start : start + _CHUNK].astype(str).tolist() for column in flat)
        yield from zip(*texts, strict=True)


def _single_columns(values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(len(values), int(np.prod(values.shape[1:]))).T


def write_ascii(path: Path, header: str, columns: Iterable[NDArray[Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(header)
        file.writelines(" ".join(row) + "\n" for row in text_rows(columns))
