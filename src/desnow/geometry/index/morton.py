"""Ordering rows along a Morton (Z-order) curve.

A row becomes one int64 *word*: its cell on the curve in the high bits, and its row number in the
low ones. The cells depend on the points alone, and not on the rows' order or their repeats.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Floats, Origin
from desnow.compute import lanes
from desnow.compute.jit import Strided, inline, kernel
from desnow.compute.threads import run

Words = NDArray[np.int64]
Counts = NDArray[np.uint32]
Box = tuple[float, float, float, float, float, float]

_AXIS_BITS = 14  # A scan's cells are then 1 to 4 cm wide, and few hold two points.
_ROW_BITS = 63 - 3 * _AXIS_BITS  # More rows than these can number get coarser cells.
_EMPTY = -1
# Anything larger is a marker for missing data, and its square might overflow.
_LARGEST: Any = np.finfo(np.float32).max
_GRAIN = 25_000  # Rows worth a thread's waking.
_BLOCK = 512  # Words that stay in the first cache, with their rows.
_TRIAL_ROWS, _LEAST_REPEATS = 1024, 0.15  # With a lesser share, looking costs more than it saves.
_RECENT_BITS = 11  # Of a cell's hash. So many rows are remembered, which stay in the first cache.
_DIGIT_BITS = 14  # At most. Three passes then sort the words.
_SPREAD = np.sum([(np.arange(1 << _AXIS_BITS) >> n & 1) << 3 * n for n in range(_AXIS_BITS)], 0)
"""Each number, with its bit n moved to bit 3n."""

NO_BOX: Box = (np.inf, np.inf, np.inf, -np.inf, -np.inf, -np.inf)


def encode(xyz: Floats, origin: Origin, threads: int) -> tuple[Words, list[Words], int]:
    """Words for the rows that are finite and not at `origin`.

    Returns:
        The words; others for rows that were seen to repeat an earlier one, with that one's number
        in place of the cell; and how many bits hold the row.
    """
    row_bits, words = max(len(xyz).bit_length(), _ROW_BITS), np.empty(len(xyz), np.int64)
    at = tuple(np.array(origin, xyz.dtype).tolist())  # As the rows would store it.
    box, spans = _bounds(xyz, at), max(min(threads, len(xyz) // _GRAIN), 1)

    def encode_span(span: int) -> tuple[Words, Words]:
        start, stop = len(xyz) * span // spans, len(xyz) * (span + 1) // spans
        own = _encode(xyz, start, stop, at, box, row_bits, words)
        # A dual-return sensor gives most of its echoes twice, and then a third less needs sorting.
        trial = own[len(own) // 2 :][:_TRIAL_ROWS].copy()
        if len(_without_repeats(xyz, trial, row_bits)[1]) < _LEAST_REPEATS * _TRIAL_ROWS:
            return own, own[:0]
        return _without_repeats(xyz, own, row_bits)

    kept, repeats = zip(*run(encode_span, spans, threads), strict=True)
    end = len(kept[0])
    for each in kept[1:]:
        words[end : end + len(each)], end = each, end + len(each)
    return words[:end], list(repeats), row_bits


def partition(words: Words, row_bits: int, parts: int) -> list[Words]:
    """Cut words into about even stretches of the curve. The rows of a cell stay together."""
    if parts == 1 or len(words) == 0:
        return [words] if len(words) else []
    sample = np.sort(words[:: len(words) // 256 | 1])
    lower_parts = parts // 2
    count = _cut(words, sample[len(sample) * lower_parts // parts] >> row_bits << row_bits)
    lower, upper = words[:count], words[count:]
    return partition(lower, row_bits, lower_parts) + partition(upper, row_bits, parts - lower_parts)


@kernel
def _cut(words: Words, pivot: int) -> int:
    """Move the words under the pivot to the front, and count them."""
    count = 0
    for index in range(len(words)):
        word = words[index]
        words[index], words[np.uint64(count)] = words[np.uint64(count)], word
        count += word < pivot
    return count


@inline
def grow(box: Box, x: float, y: float, z: float) -> Box:
    """The smallest box that holds `box` and a point."""
    return (
        x if x < box[0] else box[0],
        y if y < box[1] else box[1],
        z if z < box[2] else box[2],
        x if x > box[3] else box[3],
        y if y > box[4] else box[4],
        z if z > box[5] else box[5],
    )


@inline
def _longest_side(box: Box) -> float:
    return max(box[3] - box[0], box[4] - box[1], box[5] - box[2])


@inline
def _cells_across(row_bits: int) -> float:
    """A box ends in the middle of the last cell, which no rounding can then leave."""
    return (1 << (63 - row_bits) // 3) - 0.5


@inline
def _cell(x: float, y: float, z: float) -> int:
    """Of a place that is counted in cells."""
    u, v, w = np.uint64(np.int64(x)), np.uint64(np.int64(y)), np.uint64(np.int64(z))
    return int(4 * _SPREAD[u] + 2 * _SPREAD[v] + _SPREAD[w])


@inline
def _is_measurement(x: float, y: float, z: float, origin: Any) -> bool:
    if x == origin[0] and y == origin[1] and z == origin[2]:
        return False
    if abs(x) + abs(y) + abs(z) <= _LARGEST:
        return True
    return bool(abs(x) <= _LARGEST and abs(y) <= _LARGEST and abs(z) <= _LARGEST)


@kernel
def _bounds(xyz: Strided, origin: Origin) -> Box:
    own: Any = xyz.dtype.type  # In the rows' own type, which spares converting each value.
    at, big = (own(origin[0]), own(origin[1]), own(origin[2])), own(np.inf)
    box = (big, big, big, -big, -big, -big)
    for row in range(len(xyz)):
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        is_outside = x < box[0] or y < box[1] or z < box[2] or x > box[3] or y > box[4]
        if (is_outside or z > box[5]) and _is_measurement(x, y, z, at):
            box = grow(box, x, y, z)
    return grow(grow(NO_BOX, box[0], box[1], box[2]), box[3], box[4], box[5])


@kernel
def _encode(
    xyz: Strided, start: int, stop: int, origin: Origin, box: Box, row_bits: int, words: Words
) -> Words:
    """The words of some rows, which it stores from `start` on."""
    own: Any = xyz.dtype.type
    at, end = (own(origin[0]), own(origin[1]), own(origin[2])), start
    scale = _cells_across(row_bits) / max(_longest_side(box), 1e-300)
    for number in range(0, len(_SPREAD), 8):  # Between scans, the table leaves the caches.
        lanes.prefetch(_SPREAD, number)
    for row in range(start, stop):
        x, y, z = xyz[np.uint64(row), 0], xyz[np.uint64(row), 1], xyz[np.uint64(row), 2]
        if _is_measurement(x, y, z, at):
            cell = _cell((x - box[0]) * scale, (y - box[1]) * scale, (z - box[2]) * scale)
            words[np.uint64(end)], end = cell << row_bits | row, end + 1
    return words[start:end]


@kernel
def _without_repeats(xyz: Strided, words: Words, row_bits: int) -> tuple[Words, Words]:
    """In place, the words that repeat no recent row; and the repeats."""
    repeats, recent = np.empty(len(words), np.int64), np.full(1 << _RECENT_BITS, _EMPTY, np.int64)
    earlier, row_mask = np.empty(_BLOCK, np.int64), (1 << row_bits) - 1
    later, kept, repeated = np.empty(_BLOCK, np.int64), 0, 0
    for first in range(0, len(words), _BLOCK):
        alike = 0
        for index in range(first, min(first + _BLOCK, len(words))):
            word = words[np.uint64(index)]
            mixed = np.uint64(word >> row_bits) * np.uint64(0x9E3779B97F4A7C15)
            slot = mixed >> np.uint64(64 - _RECENT_BITS)
            last, recent[slot] = recent[slot], word
            words[np.uint64(kept)] = later[np.uint64(alike)] = word
            earlier[np.uint64(alike)] = last & row_mask
            is_alike: Any = np.uint64(last ^ word) <= np.uint64(row_mask)
            kept, alike = kept + 1 - is_alike, alike + is_alike
        for index in range(alike):
            row, other = np.uint64(later[index] & row_mask), np.uint64(earlier[index])
            if is_at(xyz, row, xyz[other, 0], xyz[other, 1], xyz[other, 2]):
                repeats[np.uint64(repeated)] = other << np.uint64(row_bits) | row
                repeated += 1
            else:
                words[kept], kept = later[index], kept + 1
    return words[:kept], repeats[:repeated]


@inline
def is_at(xyz: Floats, row: Any, x: float, y: float, z: float) -> bool:
    return bool((xyz[row, 0] == x) & (xyz[row, 1] == y) & (xyz[row, 2] == z))


@kernel
def sort(words: Words, row_bits: int, spare: Words) -> None:
    """By their cells, digit after digit."""
    bits, source, target = 6, words, spare[: len(words)]
    while bits < _DIGIT_BITS and 1 << bits < len(words):
        bits += 1
    passes = (3 * _AXIS_BITS + bits - 1) // bits
    bits = (3 * _AXIS_BITS + passes - 1) // passes
    mask = (1 << bits) - 1
    starts, coming = np.empty(1 << bits, np.uint32), np.zeros(1 << bits, np.uint32)
    for index in range(len(words)):
        coming[np.uint64(words[index] >> row_bits & mask)] += 1
    for turn in range(passes):
        total = 0
        for digit in range(len(starts)):
            starts[digit], total, coming[digit] = total, total + coming[digit], 0
        shift, later = min(row_bits + turn * bits, 63), min(row_bits + (turn + 1) * bits, 63)
        if turn < passes - 1:
            for index in range(len(words)):
                _deal(source[index], shift, mask, starts, target)
                coming[np.uint64(source[index] >> later & mask)] += 1
        else:
            for index in range(len(words)):
                _deal(source[index], shift, mask, starts, target)
        source, target = target, source
    for index in range(len(words) * (passes % 2)):
        words[index] = source[index]


@inline
def _deal(word: int, shift: int, mask: int, starts: Counts, target: Words) -> None:
    digit = np.uint64(word >> shift & mask)
    at = starts[digit]
    target[at], starts[digit] = word, at + 1


@inline
def refine(xyz: Floats, words: Words, row_bits: int) -> None:
    """Give the words of one crowded cell those of a finer curve, fitted to their own box."""
    box, row_mask, cells = NO_BOX, (1 << row_bits) - 1, _cells_across(row_bits)
    for word in words:
        row = word & row_mask
        box = grow(box, xyz[row, 0], xyz[row, 1], xyz[row, 2])
    side = _longest_side(box)
    for index in range(len(words)):
        row = words[index] & row_mask
        # Dividing first, since the inverse of a subnormal side would overflow.
        x = (xyz[row, 0] - box[0]) / side * cells
        y = (xyz[row, 1] - box[1]) / side * cells
        z = (xyz[row, 2] - box[2]) / side * cells
        words[index] = _cell(x, y, z) << row_bits | row
