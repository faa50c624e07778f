"""CSV and XYZ text, as people and their programs save it."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud, check_size, pack
from desnow.errors import DesnowError
from desnow.fields import AXES, default_columns, find_field, has_axes
from desnow.io import colour, sydney
from desnow.io.ascii import text_rows
from desnow.io.cells import with_lines
from desnow.io.records import check_width
from desnow.io.storing import Storage
from desnow.io.text_layout import TextLayout, find_layout, is_number, split

ENCODINGS: tuple[str, ...] = ("ascii",)
HOLDS: tuple[str, ...] = ()

_LARGEST_FILE = 2 << 30  # Bytes. All of it is held in memory, several times over.
_TRUNCATES = np.lib.NumpyVersion(np.__version__) < "2.3.0"  # It reads 1.5 as the integer 1.
_NOTHING = ' \t,;"\x1a'
_COMMENT = re.compile(r"#(?![A-Z][A-Z/0]+[!?,;\t])")  # A spreadsheet's #N/A or #REF! is a cell.
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    if path.stat().st_size > _LARGEST_FILE:
        raise DesnowError("is over the limit of 2 GiB for text; split it into single scans")
    every_line = path.read_text("utf-8-sig", "surrogateescape").split("\n")
    if stamped := sydney.has_times(every_line):
        every_line = [sydney.with_plain_time(line) for line in every_line]
    lines = [line for line in every_line if line.strip(_NOTHING)]
    if not lines:
        return PointCloud.from_array(np.empty((0, 3)))
    layout = find_layout(lines, named=bool(columns))
    rows = [line for line in lines[layout.first_row :] if not _COMMENT.match(line)]
    check_size(len(rows))
    of_sydney = sydney.TEXT_COLUMNS.get(layout.width) if stamped else None
    check_width(layout.width)
    names = tuple(columns or layout.names or of_sydney or default_columns(layout.width))
    if len(set(names)) != layout.width or len(names) != layout.width or not has_axes(names):
        raise DesnowError(
            f"its {layout.width} columns need different names, with x, y and z among them, not "
            f"{','.join(names)}; give them with `columns=`"
        )
    try:
        values = _parse(rows, layout, names)
    except _BadRowError as error:
        line = every_line.index(rows[error.args[0]]) + 1
        raise DesnowError(f"line {line}: {error.args[1]}") from error
    table = pack(dict(zip(names, values, strict=True)))
    if names == of_sydney:  # Without its layout: written again, it must not pass for Sydney's.
        return sydney.turned_up(PointCloud(table))
    if not (columns or layout.names):
        _check_unnamed(values, layout)
    text = "\n".join([*rows, ""]).encode(errors="surrogateescape")
    table, cells = with_lines(table, text, layout.delimiter)
    return PointCloud(table, header={"text": (path.suffix.lower(), layout, names), "cells": cells})


class _BadRowError(Exception):
    """With the row's index, and what is wrong with it."""


def _parse(rows: list[str], layout: TextLayout, names: Sequence[str]) -> list[NDArray[Any]]:
    """The columns: coordinates as float64, and others as integers, floats or text."""
    if not rows:
        return [np.empty(0)] * layout.width
    axes = {find_field(axis, tuple(names)) for axis in AXES}
    are_axes = [name in axes for name in names]
    try:
        return _parse_tidy(rows, layout, are_axes)
    except ValueError:
        return _parse_cells(rows, layout, are_axes)


def _parse_tidy(rows: list[str], layout: TextLayout, are_axes: list[bool]) -> list[NDArray[Any]]:
    """NumPy's parser is many times faster, but takes only a full table of numbers."""
    first = split(rows[0], layout.delimiter)
    kinds = [
        ("", "i8" if cell.lstrip("+-").isdecimal() and not is_axis else "f8")
        for cell, is_axis in zip(first, are_axes, strict=True)
    ]
    if layout.decimal_comma:
        rows = [row.replace(".", "?").replace(",", ".") for row in rows]
    delimiter = layout.delimiter.strip(" ") or None
    whole = [column for column, (_, kind) in enumerate(kinds) if kind == "i8" and _TRUNCATES]
    strict: dict[int | str, Any] = dict.fromkeys(whole, int)
    table = np.loadtxt(rows, kinds, comments=None, delimiter=delimiter, converters=strict, ndmin=1)
    return [_narrowed(table[name]) for name in table.dtype.names or ()]


def _parse_cells(rows: list[str], layout: TextLayout, are_axes: list[bool]) -> list[NDArray[Any]]:
    cells = [split(row, layout.delimiter) for row in rows]
    for index, row in enumerate(cells):
        # A short row is whole only if delimiters stand for its empty cells.
        whole = layout.delimiter != " " and rows[index].count(layout.delimiter) + 1 >= layout.width
        if len(row) > layout.width or (len(row) < layout.width and not whole):
            raise _BadRowError(index, f"has {len(row)} values where the others have {layout.width}")
        row += [""] * (layout.width - len(row))
    return [
        _column(column, layout.decimal_comma, is_axis=is_axis)
        for is_axis, column in zip(are_axes, zip(*cells, strict=True), strict=True)
    ]


def _column(cells: Sequence[str], decimal_comma: bool, *, is_axis: bool) -> NDArray[Any]:
    numbers = ["nan" if cell.lower() in _MISSING else cell.replace("−", "-") for cell in cells]
    wrong_mark = "." if decimal_comma else ","
    faults = [
        index for index, cell in enumerate(numbers) if wrong_mark in cell or not is_number(cell)
    ]
    if faults and (is_axis or len(faults) <= len(cells) // 2):
        raise _BadRowError(
            faults[0],
            f"{cells[faults[0]]!r} is not a number like the others; use one decimal mark, and no "
            "thousands separators or units",
        )
    if faults:
        return np.array(cells)
    if not is_axis and all(
        cell.lstrip("+-").isdecimal() and abs(int(cell[:30])) < 1 << 63 for cell in numbers
    ):
        return _narrowed(np.array(numbers, np.int64))
    return np.array([cell.replace(",", ".") for cell in numbers], np.float64)


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Integers in 32 bits where they fit, since not every format has 64."""
    fits = values.dtype.kind == "i" and values.min() >= -(1 << 31) and values.max() < 1 << 31
    return values.astype(np.int32) if fits else values


def _check_unnamed(values: list[NDArray[Any]], layout: TextLayout) -> None:
    """Refuse what is likely not x, y and z first, though no header says so."""
    x = values[0]
    whole = all(
        column.dtype.kind in "fi" and (column == np.floor(column)).all() for column in values
    )
    if layout.delimiter == "," and layout.width >= 6 and whole:
        raise DesnowError(
            "holds only whole numbers, so its commas may be decimal marks; save it with "
            "semicolons, or name its columns with `columns=`"
        )
    rises = len(x) > 3 and (np.diff(x) >= 0).all()
    counts_up = rises and (x[0] > 1e8 or (x[-1] > x[0] and (x == np.floor(x)).all()))
    if layout.width > 3 and (counts_up or np.median(x) > 1e8):
        raise DesnowError(
            "its first column looks like a time or an index; name the columns, as in "
            '`columns="t,x,y,z"`'
        )


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    storage = Storage(cloud, colour.convert(cloud, "text"))
    for field in cloud.fields:
        kind = cloud[field].dtype
        if kind.kind in "fiubU":
            storage.hold(field, field, np.uint8 if kind.kind == "b" else kind, spread=True)
    names = tuple(storage.columns)
    suffix, layout, names_read = cloud.header.get("text", (None, None, ()))
    same_columns = names[: len(names_read) if layout and layout.names else None] == names_read
    same_style = suffix == name.suffix.lower() and same_columns
    if not same_style:
        usual = len(names) <= 4 and tuple(map(str.lower, names)) == default_columns(len(names))
        spaced = TextLayout(" ", names=None if usual else names, prefix="//")
        layout = TextLayout(",", names=names) if name.suffix.lower() == ".csv" else spaced

    for column, values in storage.columns.items():
        if values.dtype.kind == "U":
            storage.columns[column] = np.array([_as_text(cell) for cell in values.tolist()], str)
    rows = text_rows(storage, typed=False, decimal_comma=layout.decimal_comma, verbatim=same_style)
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, delimiter=layout.delimiter, lineterminator="\n")
        if layout.names:
            file.write(layout.prefix)
            writer.writerow(map(_as_text, names))
        writer.writerows(rows)
    return storage.losses()


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return _FORMULA.sub("'", cell)
