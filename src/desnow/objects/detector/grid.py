"""A grid of nearly square cells in rings around the sensor, at five scales.

Each cell's axes point away from the sensor and around it. So a thing looks the same to the network
in every direction, and the network need not learn each turn of it.

A cell's number is that of its coarsest ancestor, followed by two bits for each halving. Its
parent's number is thus its own without the last two bits.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.compute.jit import inline, kernel
from desnow.geometry.index.tree import Indices

CELL = 0.2
"""Metres, at the finest level: narrow enough to part two people."""
LEVELS = 5
HALVINGS = LEVELS - 1
_BANDS = 25  # Rings of the coarsest cells.
REACH = CELL * (_BANDS << HALVINGS)
"""Metres from the sensor that the grid covers."""

_IN_BAND = np.round(math.tau * (np.arange(_BANDS + 1) + 0.7)).astype(np.int64)
_FIRST = np.cumsum(_IN_BAND) - _IN_BAND
_BAND_OF = np.repeat(np.arange(_BANDS + 1), _IN_BAND)
_SPREAD = np.array([int(f"{bits:b}", 4) for bits in range(1 << HALVINGS)])  # abcd to 0a0b0c0d.
_GATHERED = np.array([int(f"{bits:08b}"[1::2], 2) for bits in range(1 << 2 * HALVINGS)])
CELLS = int(_IN_BAND.sum()) << 2 * HALVINGS


@inline
def cells_in_ring(ring: int, halvings: int) -> int:
    return int(_IN_BAND[ring >> halvings]) << halvings


@inline
def cell_at(ring: int, step: int, halvings: int) -> int:
    """The number of the cell that is so many steps around a ring."""
    low = (1 << halvings) - 1
    ancestor = _FIRST[ring >> halvings] + (step >> halvings)
    return int(ancestor << 2 * halvings | _SPREAD[ring & low] << 1 | _SPREAD[step & low])


@inline
def place_of(cell: int, halvings: int) -> tuple[int, int]:
    """The ring and the step."""
    ancestor, low = cell >> 2 * halvings, cell & (1 << 2 * halvings) - 1
    band = _BAND_OF[ancestor]
    ring = band << halvings | _GATHERED[low >> 1]
    return ring, (ancestor - _FIRST[band]) << halvings | _GATHERED[low]


class Links(NamedTuple):
    """Between occupied cells, by level. Each table has a row for each cell, and −1 for no link."""

    around: list[Indices]
    """The 3 × 3 cells of the same level, from the inner ring to the outer."""
    children: list[Indices]
    """For the next level's cells, their four of this level."""
    parents: list[Indices]
    """The same links the other way: a cell's parent is in the column of its place there."""

    @classmethod
    def of(cls, cells: Indices) -> "Links":
        """For the finest cells, in ascending order."""
        links = cls([], [], [])
        for halvings in range(HALVINGS, -1, -1):
            links.around.append(_around(cells, halvings))
            if halvings:
                first = np.diff(cells >> 2, prepend=-1) > 0
                own, parent, place = np.arange(len(cells)), np.cumsum(first) - 1, cells & 3
                cells = cells[first] >> 2
                links.children.append(np.full((len(cells), 4), -1, np.int32))
                links.parents.append(np.full((len(own), 4), -1, np.int32))
                links.children[-1][parent, place], links.parents[-1][own, place] = own, parent
        return links


@kernel
def _around(cells: Indices, halvings: int) -> Indices:
    """Each link has its reverse in the opposite column, which training's gradients rely on."""
    numbers = np.zeros(CELLS >> 2 * (HALVINGS - halvings), np.int32)
    table = np.full((len(cells), 9), -1, np.int32)
    for index in range(len(cells)):
        numbers[cells[index]] = index + 1
    for index in range(len(cells)):
        ring, step = place_of(cells[index], halvings)
        own, count = cells_in_ring(ring, halvings), cells_in_ring(ring + 1, halvings)
        facing = (2 * step + 1) * count // (2 * own)
        for column in range(4, 9):
            middle, steps = (step, own) if column < 6 else (facing, count)
            beside = middle + column % 3 - 1
            beside += steps * ((beside < 0) - (beside >= steps))
            other = numbers[cell_at(ring + column // 3 - 1, beside, halvings)] - 1
            if other >= 0:
                table[index, column], table[other, 8 - column] = other, index
    return table
