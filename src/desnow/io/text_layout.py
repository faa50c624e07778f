"""Working out how a text file of points is laid out, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from desnow.errors import DesnowError
from desnow.fields import has_axes

_DELIMITERS = (";", "\t", ",", " ")
_NUMBER = re.compile(r"[-+−]?((\d+([.,]\d+|\.)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_SAMPLE = 200  # Lines: enough to get past any title.


@dataclass(frozen=True)
class TextLayout:
    delimiter: str
    """A space stands for any run of blanks."""
    decimal_comma: bool = False
    names: tuple[str, ...] | None = None
    """The header's, if there is one."""
    prefix: str = ""
    """What stands before the header's first name, such as CloudCompare's `//`."""
    first_row: int = 0
    width: int = 0


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split(line: str, delimiter: str) -> list[str]:
    """A line's cells, without the empty ones at its end."""
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    try:
        (read,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise DesnowError(f"is not a UTF-8 text file of points: {error}") from error
    cells = [cell.strip() for cell in read]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_layout(lines: Sequence[str], *, named: bool) -> TextLayout:
    """`lines` are those that hold anything. `named` says that the user names the columns."""
    sample = lines[:_SAMPLE]
    tables = {delimiter: [split(line, delimiter) for line in sample] for delimiter in _DELIMITERS}
    numbers = {d: [sum(map(is_number, cells)) for cells in table] for d, table in tables.items()}
    headers = {d: _find_header(sample, d) for d in _DELIMITERS}
    delimiter = max(
        _DELIMITERS, key=lambda d: (sum(n for n in numbers[d] if n >= 3), bool(headers[d]))
    )
    table = tables[delimiter]
    rows = [cells for cells, count in zip(table, numbers[delimiter], strict=True) if count >= 3]
    comma = any("," in cell and is_number(cell) for cells in rows for cell in cells)

    if header := headers[delimiter]:
        index, prefix, names = header
        after = index + 1
        # CloudCompare can put the number of points on a line of its own.
        after += after < len(table) and table[after] == [str(len(lines) - after - 1)]
        return TextLayout(delimiter, comma, names, prefix, after, len(names))
    if not rows:
        raise DesnowError(
            "has no line of three or more numbers; it must be UTF-8 text, with a point a line"
        )
    width = Counter(map(len, rows)).most_common(1)[0][0]
    # A title may hold numbers, but does not start with one. A damaged first row is no title.
    first = next(
        index
        for index, cells in enumerate(table)
        if (len(cells) > 1 and is_number(cells[0]))
        or (len(cells) == width and sum(map(is_number, cells)) >= width - 1)
        or cells is rows[-1]
    )
    has_heading = first and len(table[first - 1]) == width and not sample[first - 1].startswith("#")
    if has_heading and not named:
        raise DesnowError(
            f"the line {sample[first - 1][:60]!r} names no x, y and z in metres; say what the "
            "columns are with `columns=`"
        )
    return TextLayout(delimiter, comma, None, "", first, width)


def _find_header(lines: Sequence[str], delimiter: str) -> tuple[int, str, tuple[str, ...]] | None:
    """The last line before the numbers that names the axes."""
    found = None
    for index, line in enumerate(lines):
        bare = line.lstrip("/#% ")
        cells = split(bare, delimiter)
        if len(cells) >= 3 and all(map(is_number, cells)):
            break
        names = tuple(cell or f"column{place + 1}" for place, cell in enumerate(cells))
        if has_axes(names):
            found = index, line.removesuffix(bare), names
    return found
