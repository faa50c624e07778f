"""Points that are connected, at the spacing that a sensor has at their range."""

import math

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles
from desnow.compute.jit import Strided, inline, kernel
from desnow.geometry.index.neighbours import PointIndices

_WIDTH, _HEIGHT = 0.15, 0.35  # Of a voxel, in metres. Beams lie further apart than firings.
_LEAST_GAP, _MOST_GAP = 0.4, 2.0  # Metres that are bridged.
_GAP_PER_METRE = 0.02  # Of range, since rays spread.
_BITS = 21  # For each axis of a voxel's key, which then reaches 150 km.
_MIDDLE = 1 << _BITS - 1

Keys = NDArray[np.int64]


def cluster(xyz: Doubles, scale: float = 1.0) -> PointIndices:
    """A number for each of some finite points around (0, 0, 0), shared within a cluster.

    `scale` shrinks the gaps that are bridged.
    """
    keys = _keys(xyz, scale)
    stacks, stack_of_point = _stacks(keys, np.argsort(keys), scale)
    return _joined(stacks, scale)[stack_of_point]


@kernel
def _keys(xyz: Strided, scale: float) -> Keys:
    keys = np.zeros(len(xyz), np.int64)
    for axis in range(3):
        factor = 1 / (scale * (_WIDTH if axis < 2 else _HEIGHT))
        for point in range(len(xyz)):
            place = min(max(xyz[point, axis] * factor + (_MIDDLE + 0.5), 0.0), 2 * _MIDDLE - 1.0)
            keys[point] = keys[point] << _BITS | int(place)
    return keys


@inline
def _gap(x: int, y: int, scale: float) -> float:
    """In voxels."""
    gap = _GAP_PER_METRE * scale * math.sqrt(x * x + y * y)
    return min(max(gap, _LEAST_GAP / _WIDTH), _MOST_GAP / _WIDTH)


@kernel
def _stacks(keys: Keys, order: PointIndices, scale: float) -> tuple[Keys, PointIndices]:
    """Voxels that join one above the other: their x, y, bottom and top, by x and then by y."""
    stacks, stack_of_point = np.empty((len(keys), 4), np.int64), np.empty(len(keys), np.intp)
    count, last, gap = 0, -_MIDDLE, 0.0
    for point in order:
        key, mask = keys[point], 2 * _MIDDLE - 1
        if key - last > gap:
            x, y = (key >> 2 * _BITS) - _MIDDLE, (key >> _BITS & mask) - _MIDDLE
            stacks[count, 0], stacks[count, 1], stacks[count, 2] = x, y, key & mask
            count, gap = count + 1, _gap(x, y, scale)
        stacks[count - 1, 3], stack_of_point[point], last = key & mask, count - 1, key
    return stacks[:count], stack_of_point


@inline
def _root(parents: PointIndices, stack: int) -> int:
    while parents[np.uint64(stack)] != stack:
        above = parents[np.uint64(parents[np.uint64(stack)])]
        parents[np.uint64(stack)] = stack = above
    return stack


@kernel
def _joined(stacks: Keys, scale: float) -> PointIndices:
    """In their order, each stack's neighbours in a later row begin where the last stack's did."""
    parents, firsts = np.arange(len(stacks)), np.zeros(int(_MOST_GAP / _WIDTH) + 1, np.intp)
    places = np.full(len(stacks) + 1, 1 << 62)
    for own in range(len(stacks)):
        places[own] = (stacks[own, 0] << _BITS + 1) + stacks[own, 1]
    for own in range(len(stacks)):
        x, y, bottom, top = stacks[own, 0], stacks[own, 1], stacks[own, 2], stacks[own, 3]
        gap, root = _gap(x, y, scale), _root(parents, own)
        for rows in range(int(gap) + 1):
            place, other = places[own] + (rows << _BITS + 1), max(firsts[rows], own + 1)
            while places[np.uint64(other)] < place - int(gap):
                other += 1
            firsts[rows] = other
            while places[np.uint64(other)] <= place + int(gap):
                near, aside = stacks[np.uint64(other)], places[np.uint64(other)] - place
                apart = max(near[2] - top, bottom - near[3], 0)
                if rows * rows + aside * aside + apart * apart <= gap * gap:
                    theirs = _root(parents, other)
                    parents[np.uint64(max(root, theirs))] = root = min(root, theirs)
                other += 1
    for own in range(len(stacks)):
        parents[own] = _root(parents, own)
    return parents
