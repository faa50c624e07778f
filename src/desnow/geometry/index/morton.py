"""Ordering rows along a Morton (Z-order) curve.

A row becomes one int64 *word*: its cell on the curve in the high bits, and its row number in the
low ones. Sorting plain integers is several times faster than an argsort.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Floats, Origin
from desnow.compute.jit import Strided, inline, kernel
from desnow.compute.threads import run, share

Words = NDArray[np.int64]
Box = tuple[float, float, float, float, float, float]

_EMPTY = np.iinfo(np.int64).max
# Anything larger is a marker for missing data, and its square might overflow.
_LARGEST: Any = np.finfo(np.float32).max
_GRAIN = 50_000  # Rows worth a thread's waking.
_BLOCK = 448  # Not a power of two, whose rows would collide in the cache.
_TRIAL_ROWS, _LEAST_REPEATS = 1024, 0.15  # With a lesser share, looking costs more than it saves.
_RECENT_BITS = 11  # Of a cell's hash. So many rows are remembered, which stay in the first cache.

NO_BOX: Box = (np.inf, np.inf, np.inf, -np.inf, -np.inf, -np.inf)


def encode(xyz: Floats, origin: Origin, threads: int) -> tuple[Words, Words, int]:
    """Words for the rows that are finite and not at `origin`.

    Returns:
        The words; others for rows that were seen to repeat an earlier one, with that one's number
        in place of the cell; and how many bits hold the row.
    """
    row_bits = len(xyz).bit_length()
    at = tuple(np.array(origin, xyz.dtype).tolist())  # As the rows would store it.
    box = _bounds(xyz)
    words = np.empty(len(xyz), np.int64)
    share(
        lambda start, stop: _encode(xyz, start, stop, at, box, row_bits, words),
        len(xyz),
        threads,
        _GRAIN,
    )
    # A dual-return sensor gives most of its echoes twice, and then a third less needs sorting.
    trial = words[len(words) // 2 :][:_TRIAL_ROWS].copy()
    if len(_without_repeats(xyz, trial, row_bits)[1]) < _LEAST_REPEATS * _TRIAL_ROWS:
        return _cut(words, _EMPTY)[0], words[:0], row_bits
    spans = np.split(words, range(_GRAIN, len(words), _GRAIN))  # The same for any threads.
    found = run(lambda index: _without_repeats(xyz, spans[index], row_bits), len(spans), threads)
    kept, repeats = map(np.concatenate, zip(*found, strict=True))
    return kept, repeats, row_bits


def partition(words: Words, row_bits: int, parts: int) -> list[Words]:
    """Cut words into about even stretches of the curve. The rows of a cell stay together."""
    if parts == 1 or len(words) == 0:
        return [words] if len(words) else []
    sample = np.sort(words[:: len(words) // 256 | 1])
    lower_parts = parts // 2
    lower, upper = _cut(words, sample[len(sample) * lower_parts // parts] >> row_bits << row_bits)
    return partition(lower, row_bits, lower_parts) + partition(upper, row_bits, parts - lower_parts)


def _cut(words: Words, pivot: int) -> tuple[Words, Words]:
    count = np.count_nonzero(words < pivot)
    if 0 < count < len(words):
        words.partition(count)
    return words[:count], words[count:]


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
def _last_cell(row_bits: int) -> int:
    return (1 << min(16, (62 - row_bits) // 3)) - 1


@inline
def _spread(coordinate: float) -> int:
    """Move bit i of a coordinate's whole part to bit 3i."""
    bits = np.int64(np.int32(coordinate))
    bits = (bits | bits << 16) & 0xFF0000FF
    bits = (bits | bits << 8) & 0xF00F00F00F
    bits = (bits | bits << 4) & 0xC30C30C30C3
    return int((bits | bits << 2) & 0x249249249249)


@inline
def _cell(x: float, y: float, z: float, box: Box, scale: float) -> int:
    return (
        _spread((x - box[0]) * scale) << 2
        | _spread((y - box[1]) * scale) << 1
        | _spread((z - box[2]) * scale)
    )


@inline
def _is_finite(x: float, y: float, z: float) -> bool:
    return bool((abs(x) <= _LARGEST) & (abs(y) <= _LARGEST) & (abs(z) <= _LARGEST))


@kernel
def _bounds(xyz: Strided) -> Box:
    big: Any = xyz.dtype.type(np.inf)  # In the rows' own type, which spares converting each value.
    box = (big, big, big, -big, -big, -big)
    for row in range(len(xyz)):
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        if abs(x) + abs(y) + abs(z) <= _LARGEST or _is_finite(x, y, z):
            box = grow(box, x, y, z)
    return grow(grow(NO_BOX, box[0], box[1], box[2]), box[3], box[4], box[5])


@kernel
def _encode(
    xyz: Strided, start: int, stop: int, origin: Origin, box: Box, row_bits: int, words: Words
) -> None:
    block = np.empty((3, _BLOCK), xyz.dtype)  # Rows are copied here, where the loop vectorises.
    scale = _last_cell(row_bits) / max(_longest_side(box), 1e-300)
    for first in range(start, stop, _BLOCK):
        own_words = words[first : min(first + _BLOCK, stop)]
        for index in range(len(own_words)):
            for axis in range(3):
                block[axis, index] = xyz[np.uint64(first + index), axis]
        for index in range(len(own_words)):
            x, y, z = block[0, index], block[1, index], block[2, index]
            elsewhere = (x != origin[0]) | (y != origin[1]) | (z != origin[2])
            word = _cell(x, y, z, box, scale) << row_bits | first + index
            own_words[index] = word if _is_finite(x, y, z) & elsewhere else _EMPTY


@kernel
def _without_repeats(xyz: Strided, words: Words, row_bits: int) -> tuple[Words, Words]:
    """In place, the words that are not empty and repeat no recent row; and the repeats."""
    repeats = np.empty(len(words), np.int64)
    recent, row_mask = np.full(1 << _RECENT_BITS, -1, np.int64), (1 << row_bits) - 1
    kept = repeated = 0
    for index in range(len(words)):
        word = words[index]
        if word == _EMPTY:
            continue
        mixed = np.uint64(word >> row_bits) * np.uint64(0x9E3779B97F4A7C15)
        slot = mixed >> np.uint64(64 - _RECENT_BITS)
        earlier, recent[slot] = recent[slot], word & row_mask
        row, other = np.uint64(word & row_mask), np.uint64(max(earlier, 0))
        is_repeat = (
            (earlier >= 0)
            & (xyz[row, 0] == xyz[other, 0])
            & (xyz[row, 1] == xyz[other, 1])
            & (xyz[row, 2] == xyz[other, 2])
        )
        words[np.uint64(kept)] = word
        repeats[np.uint64(repeated)] = earlier << row_bits | word & row_mask
        kept, repeated = kept + 1 - is_repeat, repeated + is_repeat
    return words[:kept], repeats[:repeated]


@inline
def _sort(words: Words, spare: Words) -> None:
    """By merging ever longer runs. Numba's own sort takes ten times as long to compile."""
    count, run = len(words), 1
    while run < count:
        for start in range(0, count, 2 * run):
            middle, stop = min(start + run, count), min(start + 2 * run, count)
            left, right = start, middle
            for index in range(start, stop):
                first = words[np.uint64(left)] if left < middle else _EMPTY
                second = words[np.uint64(right)] if right < stop else _EMPTY
                spare[np.uint64(index)] = min(first, second)
                left, right = left + (first < second), right + (first >= second)
        for index in range(count):
            words[index] = spare[index]
        run *= 2


@inline
def refine(xyz: Floats, words: Words, row_bits: int, spare: Words) -> None:
    """Sort the words of one crowded cell again, on a finer curve fitted to their own box."""
    box = NO_BOX
    row_mask = (1 << row_bits) - 1
    for word in words:
        row = word & row_mask
        box = grow(box, xyz[row, 0], xyz[row, 1], xyz[row, 2])
    side = _longest_side(box)
    if side == 0:
        return
    for index in range(len(words)):
        row = words[index] & row_mask
        # Dividing first, since the inverse of a subnormal side would overflow.
        x = (xyz[row, 0] - box[0]) / side
        y = (xyz[row, 1] - box[1]) / side
        z = (xyz[row, 2] - box[2]) / side
        cell = _cell(x, y, z, (0.0, 0.0, 0.0, 1.0, 1.0, 1.0), float(_last_cell(row_bits)))
        words[index] = cell << row_bits | row
    _sort(words, spare)
