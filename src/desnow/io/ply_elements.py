"""The rows of a PLY element, whose properties may be lists.

In memory each list is padded to the longest, after a field that holds its length.
"""

import math
import mmap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Mask, Rows, check_size
from desnow.errors import DesnowError, damaged
from desnow.io.ascii import parse_ascii, read_ascii
from desnow.io.cells import Cells
from desnow.io.records import bytes_left, check_unpacked, check_width, read_records

Lengths = Mapping[str, NDArray[Any]]


@dataclass
class Element:
    name: str
    count: int
    order: str
    properties: list[tuple[str, str]] = field(default_factory=list)
    lists: dict[str, str] = field(default_factory=dict)
    """For the properties that are lists, the type of their length."""

    def layout(self, widths: Mapping[str, int]) -> np.dtype[np.void]:
        check_width(len(self.properties) + sum(widths.values()))
        parts: list[Any] = []
        for name, kind in self.properties:
            if name in self.lists:
                parts.append((length_of(name), self.order + self.lists[name]))
            parts.append((name, self.order + kind, (widths[name],) if name in self.lists else ()))
        try:
            return np.dtype(parts)
        except ValueError as error:
            raise DesnowError(f"the PLY header is damaged: {error}") from error

    def padded_layout(self, lengths: Lengths) -> np.dtype[np.void]:
        layout = self.layout({name: int(each.max(initial=1)) for name, each in lengths.items()})
        check_unpacked(self.count * layout.itemsize)
        return layout

    def cut_short(self) -> DesnowError:
        return damaged(f"it does not hold its header's {self.count:,} rows of {self.name}")


def length_of(name: str) -> str:
    """The field for a list's length. It holds a space, as no property's name can."""
    return f"{name} length"


def read_element(file: BinaryIO, element: Element, *, ascii: bool) -> tuple[Rows, Cells | None]:
    check_size(element.count)
    if not element.lists:
        layout = element.layout({})
        if ascii:
            return read_ascii(file, layout, element.count)
        return read_records(file, layout, element.count), None
    if ascii:
        return _read_ascii_lists(file, element)
    start = file.tell()
    lengths = _binary_lengths(file, element)
    layout, size = element.padded_layout(lengths), file.tell() - start
    file.seek(start)
    content = np.zeros((element.count, layout.itemsize), np.uint8)
    content[stored_bytes(layout, lengths)] = np.fromfile(file, np.uint8, size)
    return content.view(layout)[:, 0], None


def skip_element(file: BinaryIO, element: Element, *, ascii: bool) -> None:
    if not element.properties:
        return
    if not ascii:
        _binary_lengths(file, element)
    elif sum(1 for _ in _lines(file, element)) < element.count:
        raise element.cut_short()


def stored_bytes(layout: np.dtype[np.void], lengths: Lengths) -> Mask:
    """For each padded row, which of its bytes are in the file."""
    stored = np.ones((len(next(iter(lengths.values()))), layout.itemsize), np.bool_)
    fields: Any = layout.fields
    for name, length in lengths.items():
        kind, offset = fields[name]
        index = np.arange(kind.itemsize) // kind.base.itemsize
        stored[:, offset : offset + kind.itemsize] = index < length[:, None]
    return stored


def stored_cells(layout: np.dtype[np.void], row: Sequence[str]) -> list[str]:
    """A padded row's cells that are in the file."""
    names, cells, stored = layout.names or (), iter(row), list[str]()
    for name in names:
        values = list(islice(cells, math.prod(layout[name].shape)))
        stored += values[: int(stored[-1])] if layout[name].shape else values
    return stored


def _lines(file: BinaryIO, element: Element) -> Iterator[bytes]:
    if element.count * len(element.properties) > bytes_left(file):
        raise element.cut_short()
    return islice(filter(bytes.strip, file), element.count)


def _read_ascii_lists(file: BinaryIO, element: Element) -> tuple[Rows, Cells]:
    def properties(line: bytes) -> list[list[bytes]]:
        cells, parts, at = line.split(), [], 0
        for name, _ in element.properties:
            size = 1
            if name in element.lists:
                if at >= len(cells) or not cells[at].isdigit():
                    raise element.cut_short()
                size += int(cells[at][:20])
            parts.append(cells[at : at + size])
            at += size
        if at != len(cells):
            raise element.cut_short()
        return parts

    lines, names = list(_lines(file, element)), [name for name, _ in element.properties]
    sizes = np.array([list(map(len, properties(line))) for line in lines], np.intp)
    sizes = sizes.reshape(-1, len(names))
    lengths = {name: sizes[:, names.index(name)] - 1 for name in element.lists}
    layout = element.padded_layout(lengths)
    widths = [1 + sum(layout[name].shape) for name in names]

    def padded(line: bytes) -> bytes:
        parts = zip(properties(line), widths, strict=True)
        return b" ".join(b" ".join(part) + b" 0" * (n - len(part)) for part, n in parts) + b"\n"

    return parse_ascii(map(padded, lines), layout, element.count)


def _binary_lengths(file: BinaryIO, element: Element) -> Lengths:
    """The length of every list. Leaves the file at the element's end."""
    start, left = file.tell(), bytes_left(file)
    shortest = element.layout(dict.fromkeys(element.lists, 0)).itemsize
    if element.count * shortest > left:
        raise element.cut_short()
    if not (element.lists and element.count):
        file.seek(start + element.count * shortest)
        return {name: np.zeros(0, np.intp) for name in element.lists}

    # Lists nearly always have one length, which needs no walk from row to row.
    first = _walk(file, element, 1)
    size = file.tell() - start
    if element.count * size <= left:
        layout = element.layout({name: int(length[0]) for name, length in first.items()})
        rows = np.memmap(file, layout, "r", start, (element.count,))
        lengths = {name: np.array(rows[length_of(name)]) for name in first}
        if all((lengths[name] == first[name]).all() for name in first):
            file.seek(start + element.count * size)
            return lengths
    file.seek(start)
    return _walk(file, element, element.count)


def _walk(file: BinaryIO, element: Element, count: int) -> Lengths:
    order: Literal["big", "little"] = "big" if element.order == ">" else "little"
    lengths: dict[str, list[int]] = {name: [] for name in element.lists}
    steps = [
        (lengths.get(name), int(element.lists.get(name, "u0")[1]), int(kind[1]))
        for name, kind in element.properties
    ]
    at = file.tell()
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for _ in range(count):
            for found, counter, size in steps:
                length = 1
                if found is not None:
                    found.append(length := int.from_bytes(content[at : at + counter], order))
                at += counter + length * size
            if at > len(content):
                raise element.cut_short()
    file.seek(at)
    return {name: np.array(found) for name, found in lengths.items()}
