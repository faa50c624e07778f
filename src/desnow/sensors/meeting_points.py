"""Where sight lines meet, and how surely a sensor made them do so."""

import math

import numpy as np

from desnow.cloud import Origin
from desnow.compute.jit import inline, kernel
from desnow.sensors.sight_lines import AIMED, LEAST_RANGE, Lines, miss, support, supports, way_to

_LEAST_CROSSING = 0.05  # A sine. Lines that are more nearly parallel meet anywhere along them.
_FARTHEST = 300.0  # Metres from a point to its sensor. Parallel lines of a lattice meet beyond.
_CUTOFF = 4.0  # Times the loss's scale. A line that misses by more has under 0.4% of the weight.
_NEAR = 3.0  # Metres. Within it, the size of the sensor's optics limits a line's worth.
_DAMPING = 1e-4  # Of the trace. It holds a place still along an axis that no line fixes.
_FEWEST_LINES = 8  # Fewer pass through a place by chance.
_LEAST_FAN = 0.025  # Radians, RMS, out of any plane. The ground's own lines fan out less.
_DECOY_ANGLE = 0.3  # Radians, as seen from the lines' points, between a place and its decoys.
_CHANCE = 2.0  # Times the decoys' support, which a place on a surface may have without a sensor.


@kernel
def crossing(lines: Lines, pairs: int) -> Origin:
    """Among the places where some pairs of lines meet, the one with the most support."""
    best, most, count = (np.nan, np.nan, np.nan), 0, np.uint64(lines.shape[1])
    state = np.uint64(1)  # Of Knuth's generator: the same lines must give the same place.
    for _ in range(pairs if count else 0):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        i = (state >> np.uint64(40)) * count >> np.uint64(24)
        j = (state >> np.uint64(16) & np.uint64(0xFFFFFF)) * count >> np.uint64(24)
        x, y, z = lines[0, j] - lines[0, i], lines[1, j] - lines[1, i], lines[2, j] - lines[2, i]
        cosine = lines[3, i] * lines[3, j] + lines[4, i] * lines[4, j] + lines[5, i] * lines[5, j]
        if 1 - cosine**2 < _LEAST_CROSSING**2:
            continue
        along_i = x * lines[3, i] + y * lines[4, i] + z * lines[5, i]
        along_j = x * lines[3, j] + y * lines[4, j] + z * lines[5, j]
        way = (along_i - cosine * along_j) / (1 - cosine**2)
        if abs(way) > _FARTHEST:
            continue
        place = (
            lines[0, i] + way * lines[3, i],
            lines[1, i] + way * lines[4, i],
            lines[2, i] + way * lines[5, i],
        )
        found = support(lines, place) if miss(lines, int(j), place) < AIMED**2 else 0
        if found > most:
            best, most = place, found
    return best


@inline
def _solve(diagonal: Origin, beside: Origin, right: Origin) -> Origin:
    """A damped symmetric system of three equations, by Cramer's rule."""
    damping = _DAMPING * (diagonal[0] + diagonal[1] + diagonal[2]) + 1e-30
    xx, yy, zz = diagonal[0] + damping, diagonal[1] + damping, diagonal[2] + damping
    (xy, yz, xz), (x, y, z) = beside, right
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    scale = 1 / (xx * a + xy * b + xz * c)
    return (
        scale * (a * x + b * y + c * z),
        scale * (b * x + d * y + e * z),
        scale * (c * x + e * y + f * z),
    )


@kernel
def refine(lines: Lines, place: Origin, widest: float, narrowest: float, steps: int) -> Origin:
    """Gauss-Newton steps on the lines' angles, with a robust loss whose scale narrows.

    Least squares on the lines' distances would instead pull a narrow view's sensor into its scene.
    """
    for step in range(steps):
        scale = (widest * (narrowest / widest) ** min(1.5 * step / steps, 1.0)) ** 2
        xx = xy = xz = yy = yz = zz = gx = gy = gz = 0.0
        for line in range(lines.shape[1]):
            x, y, z = way_to(lines, line, place)
            u, v, w = lines[3, line], lines[4, line], lines[5, line]
            whole, along = x * x + y * y + z * z, x * u + y * v + z * w
            if along * along < (1 - _CUTOFF**2 * scale) * whole or whole < LEAST_RANGE**2:
                continue
            inverse = 1 / whole
            weight = (scale / (scale + 1 - along * along * inverse)) ** 2 / (whole + _NEAR**2)
            gx += weight * along * (u - along * inverse * x)
            gy += weight * along * (v - along * inverse * y)
            gz += weight * along * (w - along * inverse * z)
            radial = weight * inverse
            xx, xy = xx + weight - radial * x * x, xy - radial * x * y
            yy, yz = yy + weight - radial * y * y, yz - radial * y * z
            zz, xz = zz + weight - radial * z * z, xz - radial * x * z
        x, y, z = _solve((xx, yy, zz), (xy, yz, xz), (gx, gy, gz))
        place = place[0] + x, place[1] + y, place[2] + z
    return place


@inline
def _decoys_support(lines: Lines, place: Origin, way: float) -> int:
    """Of the third best of the six places that lie so many metres from one, along the axes."""
    x, y, z = place
    first = second = third = 0
    for shift in (-way, way):
        for decoy in ((x + shift, y, z), (x, y + shift, z), (x, y, z + shift)):
            found = support(lines, decoy)
            third = max(third, min(second, found))
            first, second = max(first, found), max(second, min(first, found))
    return third


@kernel
def certainty(lines: Lines, place: Origin) -> float:
    """By how many standard deviations a place has more support than chance would give it.

    Chance is read from the third best of six decoys around the place. Lines along the ground
    support every place on it, and so four decoys; those of a narrow view, only two.
    """
    count, total_range = 0, 0.0
    xx = xy = xz = yy = yz = zz = 0.0
    for line in range(lines.shape[1]):
        if supports(lines, line, place):
            x, y, z = way_to(lines, line, place)
            whole = x * x + y * y + z * z
            count, total_range = count + 1, total_range + math.sqrt(whole)
            xx, yy, zz = xx + x * x / whole, yy + y * y / whole, zz + z * z / whole
            xy, yz, xz = xy + x * y / whole, yz + y * z / whole, xz + x * z / whole
    # The determinant over the sum of the minors is about the least eigenvalue.
    minors = xx * yy + yy * zz + xx * zz - xy * xy - yz * yz - xz * xz
    determinant = xx * (yy * zz - yz * yz) + xy * (2 * yz * xz - xy * zz) - yy * xz * xz
    if count < _FEWEST_LINES or determinant <= _LEAST_FAN**2 * count * minors:
        return 0.0
    third = _decoys_support(lines, place, _DECOY_ANGLE * total_range / count)
    return (count - _CHANCE * third) / math.sqrt(count + _CHANCE**2 * third)
