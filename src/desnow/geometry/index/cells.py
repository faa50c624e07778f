"""The points that share a cell of the Morton curve, ordered by x, y and z.

Samples and windows of a scan go by its points' order, which must not depend on that of its rows.
"""

import numpy as np

from desnow.cloud import Floats
from desnow.compute.jit import inline
from desnow.geometry.index.morton import Words, is_at

CROWD = 64
"""Points. A cell with more needs a finer curve."""


@inline
def _precedes(xyz: Floats, row: int, x: float, y: float, z: float) -> bool:
    u, v, w = xyz[row, 0], xyz[row, 1], xyz[row, 2]
    return bool((u < x) | (u == x) & ((v < y) | (v == y) & (w < z)))


@inline
def _rank(listed: Floats, count: int, x: float, y: float, z: float) -> int:
    """How many of the first points come before one."""
    rank = 0
    while count:
        half = count >> 1
        rank += (count - half) * _precedes(listed, rank + half, x, y, z)
        count = half
    return rank


@inline
def list_points(xyz: Floats, words: Words, row_bits: int, listed: Floats) -> int:
    """List a cell's distinct points, and count them. It gives up at one more than `CROWD`."""
    count = rank = 0
    for word in words:
        row = np.uint64(word & ((1 << row_bits) - 1))
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        if count and is_at(listed, rank, x, y, z):
            continue
        rank = _rank(listed, count, x, y, z)
        if rank < count and is_at(listed, rank, x, y, z):
            continue
        if count == CROWD:
            return count + 1
        for later in range(count, rank, -1):
            for axis in range(3):
                listed[later, axis] = listed[later - 1, axis]
        listed[rank, 0], listed[rank, 1], listed[rank, 2], count = x, y, z, count + 1
    return count


@inline
def append_cell(xyz: Floats, words: Words, row_bits: int, distinct: Floats, end: int) -> int:
    """Append a cell's points, put each word's in place of its cell, and give the new end."""
    row_mask = (1 << row_bits) - 1
    if len(words) == 2:  # Nearly all are such, and need no branches to mispredict.
        one, other = words[0] & row_mask, words[1] & row_mask
        x, y, z = xyz[other, 0], xyz[other, 1], xyz[other, 2]
        first = one if _precedes(xyz, one, x, y, z) else other
        second, last = one + other - first, end + 1 - is_at(xyz, one, x, y, z)
        for axis in range(3):
            distinct[end, axis], distinct[last, axis] = xyz[first, axis], xyz[second, axis]
        words[0], words[1] = end << row_bits | first, last << row_bits | second
        return int(last + 1)
    count = list_points(xyz, words, row_bits, distinct[end:])
    for index in range(len(words)):
        row, rank = words[index] & row_mask, 0
        if count > 1:
            rank = _rank(distinct[end:], count, xyz[row, 0], xyz[row, 1], xyz[row, 2])
        words[index] = end + rank << row_bits | row
    return end + count
