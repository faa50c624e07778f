"""A cloud's distinct points, in the order of a Morton curve, so that close ones lie together."""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Origin
from desnow.compute import lanes
from desnow.compute.jit import Strided, inline, kernel
from desnow.compute.threads import run
from desnow.geometry.index.cells import CROWD, append_cell, list_points
from desnow.geometry.index.morton import Words, encode, partition, refine, sort

Indices = NDArray[np.int32]

PADDING = 16
"""Columns of infinity after each coordinate's points, so that a search may read past the end."""

_LEAF_ROWS = CROWD  # At most. SIMD scans a leaf faster than a search could descend further.
_AHEAD = 64  # Rows between a prefetch and its use.
_CACHED_ROWS = 120_000  # A smaller cloud stays in the cache, and needs no prefetch.
_GRAIN = 20_000  # Rows worth a thread's waking.
NOWHERE: Origin = (np.nan, np.nan, np.nan)

# Once glibc has freed a block this large, it stops handing a scan's working memory back to the
# system between calls. Faulting those pages in again would triple the time of a build.
np.empty(31 << 20, np.uint8)


class Splits(NamedTuple):
    """How the curve was halved until its stretches were short. Each thread starts from a root."""

    links: Indices
    """(nodes, 2): a leaf's first point and its count; or a branch's first child, and 0."""
    roots: Indices
    depth: int


@dataclass(frozen=True)
class Points:
    """The distinct points among some rows."""

    coordinates: Doubles
    """(3, points + PADDING)."""
    point_of_row: Indices
    """The point that each row became, or −1 where the row was left out."""
    splits: Splits

    def __len__(self) -> int:
        return len(self.coordinates[0]) - PADDING

    @property
    def xyz(self) -> Doubles:
        """(points, 3)."""
        return self.coordinates[:, :-PADDING].T


class _Piece(NamedTuple):
    """One thread's distinct points and links, numbered from 0."""

    xyz: Floats
    links: Indices
    depth: int


def distinct_points(xyz: Floats, *, without: Origin = NOWHERE, threads: int = 1) -> Points:
    """The finite rows of an (N, 3) array, merging equal ones and leaving out `without`."""
    words, repeats, row_bits = encode(xyz, without, threads)
    parts = partition(words, row_bits, max(1, min(threads, len(words) // _GRAIN)))

    def divide(index: int) -> _Piece:
        # NumPy asks for huge pages, which a large cloud faults in much faster than Numba's.
        rows = len(parts[index])
        distinct, links = np.empty((rows, 3), xyz.dtype), np.empty((2 * rows, 2), np.int32)
        pending, spare = np.empty((rows, 3), np.int32), np.empty(rows, np.int64)
        points, nodes, depth = _divide(xyz, parts[index], row_bits, distinct, links, pending, spare)
        return _Piece(distinct[:points], links[:nodes], depth)

    pieces = run(divide, len(parts), threads)
    *first_points, point_count = 0, *accumulate(len(piece.xyz) for piece in pieces)
    *roots, node_count = 0, *accumulate(len(piece.links) for piece in pieces)
    coordinates, links = np.empty((3, point_count + PADDING)), np.empty((node_count, 2), np.int32)
    coordinates[:, -PADDING:] = np.inf
    point_of_row = np.full(len(xyz), -1, np.int32)

    def join(index: int) -> None:
        _join(pieces[index], first_points[index], roots[index], coordinates, links)
        _map_rows(parts[index], row_bits, first_points[index], point_of_row)

    run(join, len(parts), threads)
    for each in repeats:
        _map_repeats(each, row_bits, point_of_row)
    depth = max((piece.depth for piece in pieces), default=0)
    return Points(coordinates, point_of_row, Splits(links, np.array(roots, np.int32), depth))


@inline
def _first_of_upper_half(words: Words, start: int, stop: int) -> int:
    """Where the highest bit that varies among sorted words turns to 1."""
    varying = words[start] ^ words[stop - 1]
    for shift in (1, 2, 4, 8, 16, 32):
        varying |= varying >> shift
    highest_of_lower_half = words[start] | varying >> 1
    count = stop - start
    while count > 1:  # A binary search without branches to mispredict.
        half = count >> 1
        start += half * (words[np.uint64(start + half)] <= highest_of_lower_half)
        count -= half
    return start + 1


@inline
def _append_distinct(xyz: Floats, words: Words, row_bits: int, distinct: Floats, end: int) -> int:
    """Append the words' distinct points, and put each word's point in place of its cell."""
    one, row_mask, count = np.uint64(1), (1 << row_bits) - 1, np.uint64(len(words))
    index = np.uint64(0)
    while index < count:
        point, word = np.uint64(end), words[index]
        while index + one == count or words[index + one] ^ word > row_mask:
            row = np.uint64(word & row_mask)
            x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
            distinct[point, 0], distinct[point, 1], distinct[point, 2] = x, y, z
            words[index] = np.int64(point) << row_bits | word & row_mask
            point, index = point + one, index + one
            if index == count:
                return int(np.int64(point))
            word = words[index]
        stop = index + one
        while stop < count and words[stop] ^ word <= row_mask:
            stop += one
        end = append_cell(xyz, words[index:stop], row_bits, distinct, int(np.int64(point)))
        index = stop
    return end


@kernel
def _divide(
    xyz: Strided,
    words: Words,
    row_bits: int,
    distinct: Floats,
    links: Indices,
    pending: Indices,
    spare: Words,
) -> tuple[int, int, int]:
    """Fill in the distinct points and the links. Gives how many there are, and the tree's depth."""
    point_count, node_count, deepest = 0, 1, 0
    node, start, stop, depth, top, is_sorted = 0, 0, len(words), 1, 0, False
    while True:
        if not is_sorted:
            sort(words[start:stop], row_bits, spare)
        deepest, crowded, is_sorted = max(deepest, depth), stop - start > _LEAF_ROWS, True
        if crowded and (words[start] ^ words[stop - 1]) >> row_bits == 0:
            own = words[start:stop]
            crowded = list_points(xyz, own, row_bits, distinct[point_count:]) > CROWD
            if crowded:
                refine(xyz, own, row_bits)
                is_sorted = False
                continue
        if crowded:
            middle = _first_of_upper_half(words, start, stop)
            links[node, 0], links[node, 1] = node_count, 0
            pending[top, 0], pending[top, 1], pending[top, 2] = node_count + 1, stop, depth + 1
            node, stop, depth, top = node_count, middle, depth + 1, top + 1
            node_count += 2
        else:
            # A large cloud's rows are far apart in memory: send for those of the leaves to come.
            ahead = words[start + _AHEAD : stop + _AHEAD]
            for index in range(len(ahead) * (len(xyz) > _CACHED_ROWS)):
                lanes.prefetch(xyz, ahead[index] & ((1 << row_bits) - 1))
            end = _append_distinct(xyz, words[start:stop], row_bits, distinct, point_count)
            links[node, 0], links[node, 1] = point_count, end - point_count
            if not top:
                return end, node_count, deepest
            point_count, start, top = end, stop, top - 1
            node, stop, depth = pending[top, 0], pending[top, 1], pending[top, 2]


@kernel
def _join(piece: _Piece, first_point: int, root: int, coordinates: Doubles, links: Indices) -> None:
    xs, ys, zs, flat = coordinates[0], coordinates[1], coordinates[2], piece.xyz.flat
    for point in range(len(piece.xyz)):
        at = np.uint64(first_point + point)
        xs[at], ys[at], zs[at] = flat[3 * point], flat[3 * point + 1], flat[3 * point + 2]
    for node in range(len(piece.links)):
        link, count = piece.links[node, 0], piece.links[node, 1]
        links[root + node, 0] = link + (first_point if count else root)
        links[root + node, 1] = count


@kernel
def _map_rows(words: Words, row_bits: int, first_point: int, point_of_row: Indices) -> None:
    for word in words:
        point_of_row[np.uint64(word & ((1 << row_bits) - 1))] = first_point + (word >> row_bits)


@kernel
def _map_repeats(repeats: Words, row_bits: int, point_of_row: Indices) -> None:
    for word in repeats:
        point = point_of_row[np.uint64(word >> row_bits)]
        point_of_row[np.uint64(word & ((1 << row_bits) - 1))] = point
