"""The text that a cloud was read from, so that cells which do not change come back exactly.

A number loses how it was spelt, and a time in nanoseconds its last digits. So each row carries its
line's number in padding after its fields, where selecting rows keeps it and no field shows it.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Mask, PointCloud, Rows, field_places, row_layout
from desnow.io.text_layout import split

_NUMBER = np.dtype(np.uint64)  # Eight bytes keep rows of doubles aligned.
_SAMPLE = 1000  # Rows. A column with too many digits has them in nearly every row.


@dataclass(frozen=True)
class Cells:
    text: bytes
    starts: NDArray[np.intp]
    """Where each line starts in the text, and where the last ends."""
    values: Rows
    """As they were read, with a field for every cell."""
    delimiter: str | None
    """None in a format whose header states the types, where any blanks part the cells."""

    def lines_of(self, rows: Rows) -> NDArray[np.intp] | None:
        """Each row's line, unless the rows were built anew. `unchanged` catches a wrong one."""
        place = self.values.itemsize
        if rows.itemsize < place + _NUMBER.itemsize or rows.dtype.hasobject or not len(self.values):
            return None
        numbers = rows.getfield(_NUMBER, place)
        return np.minimum(numbers, len(self.values) - 1).astype(np.intp)

    def unchanged(self, field: str, part: int, lines: NDArray[np.intp], now: NDArray[Any]) -> Mask:
        """Which of a column's values are still those on their lines."""
        known = field_places(self.values)
        if field not in known or known[field][0].base.str[1:] != now.dtype.str[1:]:
            return np.zeros(len(now), np.bool_)
        then = self.values[field][lines].reshape(len(lines), -1)
        if part >= then.shape[1]:
            return np.zeros(len(now), np.bool_)
        return np.asarray((then[:, part] == now) | (np.isnan(then[:, part]) & np.isnan(now)))

    def place(self, field: str) -> int:
        """The index of a field's first cell in a line."""
        names = self.values.dtype.names or ()
        return sum(math.prod(self.values.dtype[name].shape) for name in names[: names.index(field)])

    def split(self, lines: NDArray[np.intp]) -> list[list[str]]:
        spans = zip(self.starts[lines].tolist(), self.starts[lines + 1].tolist(), strict=True)
        if self.delimiter is None:
            return [self.text[start:end].decode("latin-1").split() for start, end in spans]
        return [self._cells(self.text[start : end - 1], self.delimiter) for start, end in spans]

    def _cells(self, text: bytes, delimiter: str) -> list[str]:
        line = text.decode(errors="surrogateescape")
        width = len(self.values.dtype.names or ())
        cells = line.split(delimiter.strip(" ") or None)
        if len(cells) == width and '"' not in line:  # Several times faster.
            return cells
        cells = split(line, delimiter) + [""] * width
        return [cell or "nan" for cell in cells] if delimiter == " " else cells


def with_lines(values: Rows, text: bytes, delimiter: str | None = None) -> tuple[Rows, Cells]:
    """Rows that know their lines. `text` has a line for each, with its ending."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    layout = row_layout(field_places(values), values.itemsize + _NUMBER.itemsize)
    rows = np.empty(len(values), layout)
    rows[:] = values
    rows.getfield(_NUMBER, values.itemsize)[:] = np.arange(len(rows))
    return rows, Cells(text, np.append(0, ends + 1), values, delimiter)


def plain(cell: str) -> str:
    """A number as programs parse it."""
    return cell.replace(",", ".").replace("−", "-")


def beyond_doubles(cloud: PointCloud) -> list[str]:
    """The fields of a text file whose cells have more digits than their values keep."""
    cells: Cells | None = cloud.header.get("cells")
    rows = cloud.rows[:: len(cloud) // _SAMPLE + 1]
    if not (cells and cells.delimiter and len(rows)) or (lines := cells.lines_of(rows)) is None:
        return []
    table = cells.split(lines)

    def differs(cell: str, value: float) -> bool:
        stated = Decimal(plain(cell))
        last_digit = Decimal(1).scaleb(max(int(stated.as_tuple().exponent), -300))
        return abs(stated - Decimal(value)) >= last_digit and stated != Decimal(repr(value))

    def is_rounded(field: str) -> bool:
        values = rows[field]
        same = cells.unchanged(field, 0, lines, values) & np.isfinite(values) & (values != 0)
        return any(
            differs(table[row][cells.place(field)], float(values[row]))
            for row in np.flatnonzero(same)
        )

    return [name for name in cloud.fields if rows.dtype[name].kind == "f" and is_rounded(name)]
