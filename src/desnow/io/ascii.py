"""Rows as lines of numbers, for the formats whose header states their types."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Rows, check_size
from desnow.errors import DesnowError
from desnow.io.cells import Cells, plain, with_lines
from desnow.io.records import bytes_left, truncated
from desnow.io.storing import Storage

_CHUNK = 50_000  # Rows at a time, which bounds the memory that their text takes.


def read_ascii(file: BinaryIO, layout: np.dtype[np.void], count: int) -> tuple[Rows, Cells]:
    """The next `count` lines that are not blank."""
    check_size(count)
    values = sum(math.prod(layout[name].shape) for name in layout.names or ())
    if 2 * count * values > bytes_left(file) + 1:  # Before any memory is taken.
        raise DesnowError(f"is truncated: it is too short for its header's {count:,} points")
    return parse_ascii(filter(bytes.strip, file), layout, count)


def parse_ascii(
    lines: Iterator[bytes], layout: np.dtype[np.void], count: int
) -> tuple[Rows, Cells]:
    names = layout.names or ()
    # Some writers give an integer field as 11.0. Only 64-bit ones need parsing as integers.
    lenient = [
        (name, layout[name].base if layout[name].base.itemsize == 8 else "f8", layout[name].shape)
        for name in names
    ]
    rows = np.empty(count, layout)
    texts = []
    for start in range(0, count, _CHUNK):
        chunk = rows[start : start + _CHUNK]
        text = list(islice(lines, len(chunk)))
        if len(text) < len(chunk):
            raise truncated(start + len(text), count)
        texts.append(b"".join(text))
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
    return with_lines(rows, b"".join([*texts, b"\n"]))


def text_rows(
    storage: Storage, *, typed: bool = True, decimal_comma: bool = False, verbatim: bool = False
) -> Iterator[tuple[str, ...]]:
    """Each row's cells: as they were read if unchanged, or else the shortest that are exact.

    A `typed` format's readers take whole numbers in one spelling alone. `verbatim` says that the
    output has its input's style, so that decimal marks and empty cells can stay too.
    """
    columns = [
        (values, field, first + index)
        for name, column in storage.columns.items()
        for field, first in [storage.sources.get(name, ("", 0))]
        for index, values in enumerate(column.reshape(-1, math.prod(column.shape[1:])).T)
    ]
    cells: Cells | None = storage.cloud.header.get("cells")
    lines = cells.lines_of(storage.cloud.rows) if cells else None
    for start in range(0, len(storage.cloud), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        table = cells.split(lines[chunk]) if cells and lines is not None else []
        texts = []
        for column, field, part in columns:
            values = column[chunk]
            text, same = np.empty(len(values), object), np.zeros(len(values), np.bool_)
            if cells and lines is not None and values.dtype.kind in ("f" if typed else "fiu"):
                same = cells.unchanged(field, part, lines[chunk], values)
                same &= verbatim | np.isfinite(values)
                if same.any():
                    place = cells.place(field) + part
                    read = [row[place].strip() for row in compress(table, same.tolist())]
                    text[same] = read if verbatim else list(map(plain, read))
            text[~same] = _spelt(values[~same], decimal_comma)
            texts.append(text.tolist())
        yield from zip(*texts, strict=True)


def _spelt(values: NDArray[Any], decimal_comma: bool) -> list[str]:
    texts: list[str] = (values.astype("u1") if values.dtype == "?" else values).astype(str).tolist()
    if decimal_comma and values.dtype.kind == "f":
        return [text.replace(".", ",") for text in texts]
    return texts


def write_ascii(path: Path, header: str, rows: Iterator[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(header)
        file.writelines(" ".join(row) + "\n" for row in rows)
