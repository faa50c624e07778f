"""Which way is up: the normal of the ground, which is the wide plane that nothing lies beyond.

A wall or a ceiling is such a plane too. So +z has the benefit of every doubt, and the farther a
plane would turn the scan over, the more it must show.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from desnow.cloud import Doubles, Origin, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.points import Points
from desnow.geometry.levelling import Z_UP

_LEVEL = math.cos(math.radians(5))  # A road's camber and a braking car tilt a sensor by less.
_UPRIGHT = 0.5  # The z of a normal. A plane that is steeper than 60° is more likely a wall.
_SPOTS = 256  # Sampled places of the scan.
_SPAN = 12  # Points from one of a spot's three to the next. They then lie on more than one ring.
_NEAREST = 1.5  # Metres. What is nearer is the sensor's own vehicle.
_FULL_WEIGHT = 15.0  # Metres. A nearer spot counts less, since it stands for less area.
_ROUGHNESS, _UNEVENNESS = 0.08, 0.012  # Metres off the plane, and more for each metre of range.
_BEYOND = 4.0  # Times that, from which a spot speaks against the plane.
_HEIGHTS = (0.15, 12.0)  # Metres from a sensor to the ground: a small robot's, and a mast's.
_TRIES = 600  # Planes through three spots.
_REACH = 32  # Spots, in the scan's order, among which the second and the third are drawn.
_CHANCE = 0.015  # A `score` that a cut through walls and trees may reach.
_AMPLE = 0.07  # One with which an expected plane needs no other to be tried.
_LEAST = 0.05  # One that shows a tilt.
_LEAST_OVERTURNED = 0.06  # The same, for a plane that is steep or overhead.
_LEAD = 2.0  # Times the score of a likelier plane, which an unlikelier one must have.
_LEAST_WIDTH, _WIDTH_PER_HEIGHT = 1.5, 0.8  # Metres of `width`, for one that is steep or overhead.
_EXPECTED, _BELOW, _OVERHEAD, _BESIDE = range(4)  # Kinds of plane.

Plane: TypeAlias = tuple[float, float, float, float]
"""The unit normal on the sensor's side, and the sensor's height."""


class _Ground(NamedTuple):
    normal: Origin
    height: float
    score: float
    """The share of the scan that lies in the plane, less that which lies beyond it."""
    width: float
    """About the standard deviation of what lies in it, in the direction where that is least."""

    @property
    def is_wide(self) -> bool:
        """Whether it spreads farther than a wall or a ceiling so far away would."""
        return self.width > max(_LEAST_WIDTH, _WIDTH_PER_HEIGHT * self.height)


def find_up(points: Points, place: Origin, expected: Origin = Z_UP) -> Origin:
    """Which way is up for a sensor at a place: exactly +z, or `expected`, if about so."""
    planes = _planes(points.coordinates, len(points), place, expected).tolist()
    if planes[_EXPECTED][4] > _AMPLE:
        return expected
    usual, upright, overhead, steep = (_Ground((x, y, z), *rest) for x, y, z, *rest in planes)
    ground, least = upright, max(_LEAST, _LEAD * usual.score)
    if ground.score <= least and usual.score <= _CHANCE:
        ground = max(overhead, steep, key=lambda each: each.score * each.is_wide)
        least = max(_LEAST_OVERTURNED, _LEAD * upright.score) if ground.is_wide else math.inf
    if ground.score <= least:
        return expected
    return Z_UP if ground.normal[2] > _LEVEL else ground.normal


@inline
def _sample(xyz: Doubles, count: int, place: Origin, spots: Singles) -> None:
    """Fill in (11, spots): three points' offsets from the place, the tolerance, and the weight."""
    total = 0.0
    for spot in range(_SPOTS if count > _SPOTS else 0):
        first = spot * (count - 2 * _SPAN) // _SPOTS
        for part in range(3):
            for axis in range(3):
                offset = xyz[axis, np.uint64(first + part * _SPAN)] - place[axis]
                spots[3 * part + axis, spot] = min(max(offset, -1e6), 1e6)
        reach = math.sqrt(spots[3, spot] ** 2 + spots[4, spot] ** 2 + spots[5, spot] ** 2)
        spots[9, spot] = _ROUGHNESS + _UNEVENNESS * reach
        spots[10, spot] = min(reach, _FULL_WEIGHT) * (reach > _NEAREST)
        total += spots[10, spot]
    for spot in range(_SPOTS):
        spots[10, spot] /= max(total, 1.0)


@inline
def _vote(spots: Singles, plane: Plane, votes: Singles) -> float:
    """Give each spot its weight if it lies in the plane, or the negative if beyond; and sum."""
    x, y, z = np.float32(plane[0]), np.float32(plane[1]), np.float32(plane[2])
    height = np.float32(plane[3])
    for spot in range(_SPOTS):
        first = x * spots[0, spot] + y * spots[1, spot] + z * spots[2, spot] + height
        middle = x * spots[3, spot] + y * spots[4, spot] + z * spots[5, spot] + height
        last = x * spots[6, spot] + y * spots[7, spot] + z * spots[8, spot] + height
        # A plane that passes near the sensor would otherwise hold a whole beam's echoes.
        tolerance = min(spots[9, spot], np.float32(0.4) * height)
        is_in = (max(abs(first), abs(middle), abs(last)) < tolerance) & (
            abs(first - last) + abs(first - middle) < np.float32(0.5) * tolerance
        )
        is_beyond = middle < np.float32(-_BEYOND) * spots[9, spot]
        votes[spot] = spots[10, spot] * (np.float32(is_in) - np.float32(is_beyond))
    a = b = c = d = np.float32(0)
    for spot in range(0, _SPOTS, 4):
        a, b, c, d = a + votes[spot], b + votes[spot + 1], c + votes[spot + 2], d + votes[spot + 3]
    return float(a + b + c + d)


@inline
def _facing_sensor(normal: Origin, point: Origin) -> Plane:
    x, y, z = normal
    height = -(x * point[0] + y * point[1] + z * point[2])
    scale = math.copysign(1 / math.sqrt(x * x + y * y + z * z + 1e-60), height)
    return x * scale, y * scale, z * scale, height * scale


@inline
def _through(spots: Singles, first: int, second: int, third: int) -> Plane:
    x, y, z = float(spots[3, first]), float(spots[4, first]), float(spots[5, first])
    a, b, c = spots[3, second] - x, spots[4, second] - y, spots[5, second] - z
    u, v, w = spots[3, third] - x, spots[4, third] - y, spots[5, third] - z
    return _facing_sensor((b * w - c * v, c * u - a * w, a * v - b * u), (x, y, z))


@inline
def _fitted(spots: Singles, plane: Plane, votes: Singles) -> tuple[Plane, float]:
    """By least squares on the spots that voted for a plane; and their width."""
    n = sx = sy = sz = xx = yy = zz = xy = xz = yz = 1e-30
    for spot in range(_SPOTS):
        if votes[spot] > 0:
            x, y, z = float(spots[3, spot]), float(spots[4, spot]), float(spots[5, spot])
            n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
    x, y, z = sx / n, sy / n, sz / n
    xx, yy, zz = xx / n - x * x, yy / n - y * y, zz / n - z * z
    xy, xz, yz = xy / n - x * y, xz / n - x * z, yz / n - y * z
    # One step of inverse iteration, by the covariance's adjugate.
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    u, v, w, _ = plane
    normal = a * u + ab * v + ac * w, ab * u + b * v + bc * w, ac * u + bc * v + c * w
    width = math.sqrt(max((a + b + c) / (xx + yy + zz + 1e-30), 0.0))
    return _facing_sensor(normal, (x, y, z)), width


@inline
def _kind(plane: Plane, expected: Origin) -> int:
    if plane[0] * expected[0] + plane[1] * expected[1] + plane[2] * expected[2] > _LEVEL:
        return _EXPECTED
    return _BELOW if plane[2] > _UPRIGHT else _OVERHEAD if plane[2] < -_UPRIGHT else _BESIDE


@kernel
def _planes(xyz: Doubles, count: int, place: Origin, expected: Origin) -> Doubles:
    """(4, 6): the best `_Ground` of each kind."""
    spots, votes = np.zeros((11, _SPOTS), np.float32), np.empty(_SPOTS, np.float32)
    _sample(xyz, count, place, spots)
    best, unfitted = np.zeros((4, 6)), np.zeros(4)
    state = np.uint64(1)  # Of Knuth's generator: the same scan must give the same planes.
    for _ in range(_TRIES):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        draw: Any = np.int64(state >> np.uint64(24))
        first, second, third = draw % _SPOTS, (draw >> 16) % _REACH, (draw >> 28) % _REACH
        plane = _through(spots, first, (first + second) % _SPOTS, (first - third) % _SPOTS)
        if not _HEIGHTS[0] < plane[3] < _HEIGHTS[1]:
            continue
        kind, score, width = _kind(plane, expected), 0.0, 0.0
        for fits in range(4):
            score = _vote(spots, plane, votes)
            if fits == 3 or (not fits and score <= 0.8 * unfitted[kind]):
                break
            unfitted[kind] = unfitted[kind] if fits else max(score, unfitted[kind])
            plane, width = _fitted(spots, plane, votes)
        (x, y, z, height), kind = plane, _kind(plane, expected)
        if width and score > best[kind, 4]:
            for column, value in enumerate((x, y, z, height, score, width)):
                best[kind, column] = value
            if kind == _EXPECTED and score > _AMPLE:
                break
    return best
