"""What the whole scan is like at a point's range. Snow crowds one shell, and thinning is in all."""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.neighbours import PointIndices

BANDS = 40
"""Of range: four to an octave from 0.125 m on, with room to read past the last one in use."""

_FIRST_BAND = (1023 - 3) * 4  # The top 14 bits of 0.125 as a float64.
_NEAR = 1  # Bands on each side that count as the point's own range.
_FAR = 6  # The last band, counted from the point's own, that counts as just beyond it.


@inline
def _band(own_range: float) -> int:
    """From the exponent and two bits of the mantissa, which is far quicker than a logarithm."""
    bits = int(np.float64(own_range).view(np.int64) >> 50)
    return min(max(bits - _FIRST_BAND, _NEAR), BANDS - _FAR - 1)


@kernel
def count_by_band(ranges: Doubles, points: PointIndices) -> Doubles:
    counts = np.zeros(4 * BANDS)  # Four sets, so that no sum waits for the one before it.
    for index in range(len(points)):
        counts[np.uint64((index & 3) * BANDS + _band(ranges[np.uint64(points[index])]))] += 1
    for index in range(BANDS, len(counts)):
        counts[index % BANDS] += counts[index]
    return counts[:BANDS]


@inline
def _odds(some: Doubles, others: Doubles, first: int, last: int) -> float:
    hits = misses = 1.0
    for band in range(max(first, 0), last + 1):
        hits, misses = hits + some[band], misses + others[band]
    return float(np.log2(hits / misses))


@kernel
def of_isolation(isolated: Doubles, dense: Doubles) -> Singles:
    """(3, BANDS): the last shape features, from the counts of the two kinds of point."""
    table = np.zeros((3, BANDS), np.float32)
    table[0] = _odds(isolated, dense, 0, BANDS - 1)
    for band in range(BANDS - _FAR):
        table[1, band] = _odds(isolated, dense, band - _NEAR, band + _NEAR)
        table[2, band] = _odds(isolated, dense, band + _NEAR + 1, band + _FAR)
    return table


@kernel
def fill(table: Singles, ranges: Doubles, points: PointIndices, rows: Singles) -> None:
    """Give each point, in its column of `rows`, the table's column for its band."""
    for index, point in enumerate(points):
        band = np.uint64(_band(ranges[np.uint64(point)]))
        for row in range(len(table)):
            rows[row, index] = table[row, band]
