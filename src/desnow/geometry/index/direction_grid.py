"""The lookup by direction: unit vectors, counted into cells of azimuth and elevation.

A row of cells is one run in memory, so a window of directions is a few runs. A search guesses its
window from the cells' counts, and widens it until it holds enough. The result is exact, except
among thousands of vectors in one cell, where the work is bounded instead.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Origin, Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.packets import INDEX_MASK
from desnow.geometry.index.points import Indices

Sensors = NDArray[np.uint8]
"""For each point or row, the index of its sensor."""

_PER_CELL = 2.0  # Vectors, if they filled their band of elevations evenly.
_CROWDED = 24.0  # Vectors in the average one's cell, from which the cells are made smaller.
_MOST_CELLS = 8.0  # For each vector.
_LONGEST_RUN = 4096  # Vectors that a search reads of one row.
_SPARE = 1.4  # Times the vectors that are wanted, which the first window should hold.
_GROWTH = 1.5  # Of a window that held too few.
_BATCH = 32  # Vectors read at a time; and spare candidates, at which the worst are dropped.
_SLACK = 3e-4  # A vector may be so much longer than 1, or rounded.
_STRETCH = 1.05  # The most that `azimuth_of` changes for a radian.
_ALL_AROUND = 2.01  # The longest chord.
_NO_SENSORS = np.zeros(0, np.uint8)


class DirectionGrid(NamedTuple):
    """What a search reads. A cell's number is (sensor × rows + row) × columns + column."""

    directions: Singles
    """(3, vectors)."""
    members: Indices
    """The vectors, cell by cell."""
    starts: Indices
    """Each cell's first member, and then their count."""
    rows: int
    columns: int
    bottom: float
    """The z at which the first row begins."""
    scale: float
    """Columns in a radian, and rows in a unit of z."""


class _Candidates(NamedTuple):
    """A search's working memory. A key is a squared chord, with its vector in its last bits."""

    keys: Doubles
    ranked: Doubles
    k: int
    beyond: float
    """A squared chord that a candidate must exceed."""


def direction_grid(
    directions: Singles, sensors: Sensors | None = None, count: int = 1
) -> DirectionGrid:
    """Index (3, N) unit vectors, apart for each of `count` sensors. It leaves out NaN."""
    sensors = _NO_SENSORS if sensors is None or count == 1 else sensors
    vectors = directions.shape[1]
    bottom = max(float(np.fmin.reduce(directions[2], initial=1)), -1.0)
    height = min(max(float(np.fmax.reduce(directions[2], initial=-1)) - bottom, 0.0), 2.0)
    cells, per_cell = np.empty(vectors, np.int32), _PER_CELL
    while True:
        scale = math.sqrt(vectors / (per_cell * count * math.tau * max(height, 0.01)))
        rows, columns = int(height * scale) + 1, int(math.tau * scale) + 1
        starts = np.zeros(count * rows * columns + 3, np.int32)
        grid = DirectionGrid(directions, cells, starts, rows, columns, bottom, columns / math.tau)
        crowding = _count(grid, sensors, cells) / max(vectors, 1)
        if crowding < _CROWDED or per_cell != _PER_CELL:
            break
        per_cell = max(4 * _PER_CELL**2 / crowding, 1 / _MOST_CELLS)  # The view is narrow.
    grid = grid._replace(members=np.empty(vectors, np.int32))
    _fill(grid, cells)
    return grid


def nearest_members(
    grid: DirectionGrid, vectors: NDArray[np.intp], sensors: Sensors, k: int, within: float = np.inf
) -> Indices:
    """(vectors, k): the nearest others to some of the grid's own, each among its sensor's.

    Equal vectors count as one, which is the last of them. Where too few are `within`, −1 follows.
    """
    found = np.full((len(vectors), k), -1, np.int32)
    places = np.ascontiguousarray(grid.directions.take(vectors, axis=1).T, np.float64)
    _search(grid, places, sensors, 0.0, within, found)
    return found


def nearest_directions(
    grid: DirectionGrid, directions: Floats, k: int = 1, *, within: float = np.inf
) -> tuple[Indices, Doubles]:
    """The first sensor's vectors that are nearest to each of (N, 3) unit vectors, nearest first.

    Returns:
        The vectors and their chords, both (N, k). Where too few are `within`, −1 and infinity.
    """
    found = np.full((len(directions), k), -1, np.int32)
    places = np.array(directions, np.float64, order="C")
    _search(grid, places, np.zeros(len(places), np.uint8), -1.0, within, found)
    return found, _chords(grid, places, found)


@inline
def azimuth_of(x: Any, y: Any) -> Any:
    """From 0 to 2π, to within two degrees. Unlike the library's, it vectorises."""
    one, quarter = np.float32(1), np.float32(math.pi / 4)
    slant = (abs(y) - abs(x)) / (abs(x) + abs(y) + np.float32(1e-30))
    angle: Any = quarter + slant * (one - (one - quarter) * slant * slant)
    angle = np.float32(math.pi) - angle if x < 0 else angle
    return np.float32(math.tau) - angle if y < 0 else angle


@kernel
def _count(grid: DirectionGrid, sensors: Sensors, cells: Indices) -> int:
    """Find each vector's cell, and count it two cells later. Gives how many pairs share a cell."""
    xs, ys, zs, starts = grid.directions[0], grid.directions[1], grid.directions[2], grid.starts
    scale, bottom, columns = np.float32(grid.scale), np.float32(grid.bottom), np.int32(grid.columns)
    top, right, nowhere = np.float32(grid.rows - 1), np.float32(columns - 1), len(starts) - 3
    for vector in range(len(cells)):
        x, y, z = xs[vector], ys[vector], zs[vector]
        row, column = max(z - bottom, np.float32(0)) * scale, azimuth_of(x, y) * scale
        row, column = row if row < top else top, column if column < right else right
        cell = np.int32(row) * columns + np.int32(column)
        cells[vector] = cell if abs(x) + abs(y) + abs(z) < 2 else nowhere
    for vector in range(len(sensors)):
        cells[vector] += sensors[vector] * grid.rows * columns * (cells[vector] != nowhere)
    pairs: Any = 0
    for vector in range(len(cells)):
        starts[np.uint64(cells[vector] + 2)] += 1
    for index in range(len(starts) - 1):
        pairs += np.int64(starts[index]) * starts[index]
    return int(pairs)


@kernel
def _fill(grid: DirectionGrid, cells: Indices) -> None:
    starts, total = grid.starts, 0
    for cell in range(len(starts)):
        total += starts[cell]
        starts[cell] = total
    for vector in range(len(cells)):  # Each cell's start moves on to the next one's.
        own = np.uint64(cells[vector] + 1)
        grid.members[np.uint64(starts[own])] = vector
        starts[own] += 1


Window: TypeAlias = tuple[int, int, int, int]
"""The first and the last row, and the first column and how many. Columns wrap around."""


@inline
def _window(grid: DirectionGrid, place: Origin, azimuth: float, chord: float) -> Window:
    """The cells that hold all that lies within a chord of a place."""
    x, y, z = place
    level = math.sqrt(x * x + y * y)
    rise = chord * min(level + chord, 1.0) + _SLACK
    low, high = (z - rise - grid.bottom) * grid.scale, (z + rise - grid.bottom) * grid.scale
    first, last = int(min(max(low, 0.0), grid.rows - 1.0)), int(min(high + 1, grid.rows)) - 1
    sine = chord / level
    if not sine < 0.7:
        return first, last, 0, grid.columns
    turn = _STRETCH * sine * (1 + sine * sine / 4) + 2e-6
    left = math.floor((azimuth - turn) * grid.scale)
    width = math.floor((azimuth + turn) * grid.scale) - left + 1
    left += grid.columns * (left < 0)
    return first, last, min(left, grid.columns - 1), min(width, grid.columns)


@inline
def _density(grid: DirectionGrid, z: float, azimuth: float, base: int) -> float:
    """Vectors in a steradian, over the nine cells around a direction. It is never 0."""
    row = int(min(max((z - grid.bottom) * grid.scale, 0.0), grid.rows - 1.0))
    column, count = min(int(azimuth * grid.scale), grid.columns - 1), 1
    left, right = max(column - 1, 0), min(column + 2, grid.columns)
    for near in range(max(row - 1, 0), min(row + 2, grid.rows)):
        cell = base + near * grid.columns
        count += grid.starts[np.uint64(cell + right)] - grid.starts[np.uint64(cell + left)]
    return float(count * grid.scale**2 / 9)


@kernel
def densities(grid: DirectionGrid, sensors: Sensors, step: int) -> Doubles:
    """Vectors in a steradian, around every so-manieth of them."""
    found, xyz = np.empty((len(sensors) + step - 1) // step), grid.directions
    for index in range(len(found)):
        at = index * step
        base = sensors[at] * grid.rows * grid.columns
        found[index] = _density(
            grid, float(xyz[2, at]), float(azimuth_of(xyz[0, at], xyz[1, at])), base
        )
    return found


@inline
def _keep_best(grid: DirectionGrid, own: _Candidates, count: int) -> int:
    """Sort the candidates by counting the lesser ones, and keep k distinct ones at most."""
    keys, ranked, k, _ = own
    lanes.store(keys, count, lanes.repeat(np.inf))
    for index in range(count):
        rank = 0
        for first in range(0, count, lanes.DOUBLES):
            rank += lanes.count_less(lanes.load(keys, first), keys[index])
        ranked[np.uint64(rank)] = keys[index]
    kept, last = 0, np.int64(-1)
    for index in range(count):
        word = np.float64(ranked[index]).view(np.int64)
        if word ^ last <= INDEX_MASK and kept:
            one, other, xyz = word & INDEX_MASK, last & INDEX_MASK, grid.directions
            kept -= (
                (xyz[0, one] == xyz[0, other])
                & (xyz[1, one] == xyz[1, other])
                & (xyz[2, one] == xyz[2, other])
            )
        if kept == k:
            break
        keys[np.uint64(kept)], last = ranked[index], word
        kept += 1
    return kept


@inline
def _squared_chord(grid: DirectionGrid, vector: int, place: Origin) -> float:
    xyz, at = grid.directions, np.uint64(vector)
    x, y, z = xyz[0, at] - place[0], xyz[1, at] - place[1], xyz[2, at] - place[2]
    return float(x * x + y * y + z * z)


@inline
def _read_run(
    grid: DirectionGrid,
    run: tuple[int, int],
    place: Origin,
    own: _Candidates,
    count: int,
    bound: float,
) -> tuple[int, float]:
    """Add the members of some cells to `count` candidates. Gives the new count and bound."""
    start, stop = grid.starts[np.uint64(run[0])], grid.starts[np.uint64(run[1])]
    excess = max(stop - start - _LONGEST_RUN, 0) // 2
    for first in range(start + excess, stop - excess, _BATCH):
        for member in range(np.uint64(first), np.uint64(min(first + _BATCH, stop))):
            vector = grid.members[member]
            squared = _squared_chord(grid, vector, place)
            word = np.float64(squared + 1e-300).view(np.int64) & ~INDEX_MASK | vector
            own.keys[np.uint64(count)] = np.int64(word).view(np.float64)
            count += (squared < bound) & (squared > own.beyond)
        if count >= own.k + _BATCH:
            count = _keep_best(grid, own, count)
            bound = min(bound, own.keys[count - 1] * (1 + 1e-7)) if count == own.k else bound
    return count, bound


@kernel
def _search(
    grid: DirectionGrid,
    places: Doubles,
    sensors: Sensors,
    beyond: float,
    within: float,
    found: Indices,
) -> None:
    """Fill in the nearest whose chords lie between `beyond` and `within`."""
    k, columns, widest = found.shape[1], grid.columns, min(within, _ALL_AROUND)
    room = k + 2 * _BATCH + lanes.DOUBLES
    own = _Candidates(np.empty(room), np.empty(room), k, beyond)
    for query in range(len(places)):
        place = places[query, 0], places[query, 1], places[query, 2]
        if not abs(place[0]) + abs(place[1]) + abs(place[2]) < 2:
            continue
        azimuth = float(azimuth_of(np.float32(place[0]), np.float32(place[1])))
        base, count = sensors[query] * grid.rows * columns, 0
        chord = math.sqrt((_SPARE * k + 2) / (math.pi * _density(grid, place[2], azimuth, base)))
        while True:
            chord = min(chord, widest)
            first_row, last_row, left, width = _window(grid, place, azimuth, chord)
            count, bound = 0, chord * chord
            for row in range(first_row, last_row + 1):
                cell, wrapped = base + row * columns, max(left + width - columns, 0)
                run = cell + left, cell + left + width - wrapped
                count, bound = _read_run(grid, run, place, own, count, bound)
                if wrapped:
                    count, bound = _read_run(grid, (cell, cell + wrapped), place, own, count, bound)
            if count >= k or chord == widest:
                count = _keep_best(grid, own, count)
                if count == k or chord == widest:
                    break
            chord *= _GROWTH
        for rank in range(count):
            found[query, rank] = np.float64(own.keys[rank]).view(np.int64) & INDEX_MASK


@kernel
def _chords(grid: DirectionGrid, places: Doubles, found: Indices) -> Doubles:
    chords = np.full(found.shape, np.inf)
    for query in range(len(found)):
        place = places[query, 0], places[query, 1], places[query, 2]
        for rank in range(found.shape[1]):
            if found[query, rank] >= 0:
                chords[query, rank] = math.sqrt(_squared_chord(grid, found[query, rank], place))
    return chords
