"""The ranges at which a blocked ray may have met a surface, and the evidence for each.

The echoes around the ray are seen along it: across, up, and in depth.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.rays import SAME_RAY, Sensors
from desnow.geometry.index.tree import Indices

RAYS = 22  # Searched around a blocked one: enough for `_ECHOES` when many are snow too.
CANDIDATES = 4
"""The depths of the three nearest echoes, each averaged over its surface, and that of a plane."""
FEATURES = 46  # Of each candidate. The weights depend on their order.

_ECHOES = 12  # The most that are looked at, for speed.
_FEWEST_ECHOES = 4  # With fewer around it, a ray points at the sky.
_PLANE_ECHOES = 6  # The nearest, to which a plane is fitted: twice what it needs.
_SAME_SURFACE = 0.25  # Metres of depth within which echoes are averaged.
_TOLERANCES = (0.08, 0.3, 1.0)  # Metres within which an echo supports a candidate: fine to coarse.
_OWN_SHARE = 0.15  # Of the rays' spacing. A nearer echo is the ray's own, seen from a little aside.
_CONFIRMING = 0.25  # Metres of depth within which a present echo confirms a recalled range.
_LEAST_GAP = 0.1  # Metres between a flake and what it hides.

# The rows of the table of echoes.
_ACROSS = 0
_UP = 1
_DEPTH = 2
_ANGLE = 3
_WEIGHT = 4


class Blocked(NamedTuple):
    """A scan's points, and those whose rays are in question."""

    coordinates: Doubles
    ranges: Doubles
    origins: Doubles
    sensors: Sensors
    snow: Mask


class Candidates(NamedTuple):
    points: PointIndices
    """The flakes that have any."""
    ranges: Singles
    """(points, candidates)."""
    sources: Indices
    """(points, candidates): the nearby echo whose depth agrees best."""
    features: Singles
    """(FEATURES, points × candidates)."""

    @property
    def spacings(self) -> Singles:
        """For each flake, the angle to its fourth nearest echo."""
        return np.exp(self.features[0, :: self.ranges.shape[1]])


@inline
def _soft_sign(metres: float) -> float:
    """From −1 to 1, and finest near 0."""
    return metres / (abs(metres) + 0.3)


@inline
def _find_echoes(scan: Blocked, point: int, beside: Indices, echoes: Singles, near: Indices) -> int:
    """Fill in the nearest real echoes. Gives their number, or 0 if the ray needs no point."""
    xyz, ranges, origins, sensors, snow = scan
    ox, oy, oz = origins[sensors[point], 0], origins[sensors[point], 1], origins[sensors[point], 2]
    length = ranges[point]
    x, y, z = xyz[0, point] - ox, xyz[1, point] - oy, xyz[2, point] - oz
    x, y, z = x / length, y / length, z / length
    level = max(math.sqrt(x * x + y * y), 1e-9)
    count = 0
    for other in beside:
        px, py, pz = xyz[0, other] - ox, xyz[1, other] - oy, xyz[2, other] - oz
        depth = px * x + py * y + pz * z
        if count == _ECHOES or depth < 0.9 * ranges[other]:
            break
        across, up = (py * x - px * y) / (level * depth), (pz - z * depth) / (level * depth)
        angle = math.sqrt(across * across + up * up)
        if angle < SAME_RAY and (not snow[other] or ranges[other] < length):
            return 0  # It has a real echo, or a nearer flake stands for it.
        if not snow[other]:
            echoes[_ACROSS, count], echoes[_UP, count] = across, up
            echoes[_DEPTH, count], echoes[_ANGLE, count], near[count] = depth, angle, other
            count += 1
    return count if count >= _FEWEST_ECHOES else 0


@inline
def _surface_depth(echoes: Singles, count: int, depth: float) -> float:
    """The mean depth of the echoes that lie on one surface with a depth."""
    for _ in range(2):
        total = weights = 1e-12
        for echo in range(count):
            offset = (echoes[_DEPTH, echo] - depth) / _SAME_SURFACE
            weight = echoes[_WEIGHT, echo] * max(1 - offset * offset / 2.5, 0) ** 2
            total, weights = total + weight * offset, weights + weight
        depth += _SAME_SURFACE * total / weights
    return depth


@inline
def _plane(echoes: Singles, count: int) -> tuple[float, float, float]:
    """A plane's inverse depth on the ray and its two slopes; inverse depth is linear on a plane."""
    total = a = b = w = aa = bb = ab = aw = bw = 0.0
    for echo in range(min(count, _PLANE_ECHOES)):
        weight = echoes[_WEIGHT, echo] ** 2
        across, up, inverse = echoes[_ACROSS, echo], echoes[_UP, echo], 1 / echoes[_DEPTH, echo]
        total, w = total + weight, w + weight * inverse
        a, aa, aw = a + weight * across, aa + weight * across**2, aw + weight * across * inverse
        b, bb, bw = b + weight * up, bb + weight * up**2, bw + weight * up * inverse
        ab += weight * across * up
    a, b, w = a / total, b / total, w / total
    # The added 1e-3 gives echoes in one line, as on a sparse beam, no slope across it.
    aa, bb, ab = aa / total - a * a + 1e-3, bb / total - b * b + 1e-3, ab / total - a * b
    aw, bw, determinant = aw / total - a * w, bw / total - b * w, aa * bb - ab * ab
    sideways, upwards = (bb * aw - ab * bw) / determinant, (aa * bw - ab * aw) / determinant
    return max(w - sideways * a - upwards * b, 1e-3), sideways, upwards


@inline
def _find_sides(echoes: Singles, count: int, sides: Indices) -> None:
    """The two nearest echoes to the left, to the right, above and below; or −1."""
    for slot in range(len(sides)):
        sides[slot] = -1
    for echo in range(count):
        across, up = echoes[_ACROSS, echo], echoes[_UP, echo]
        slot = 2 * (across < 0) if abs(across) > abs(up) else 4 + 2 * (up < 0)
        slot += sides[slot] >= 0
        sides[slot] = echo if sides[slot] < 0 else sides[slot]


@inline
def _describe(echoes: Singles, count: int, sides: Indices, depth: float, own: Singles) -> None:
    """The features that differ between a ray's candidates."""
    row = 0
    for echo in range(_FEWEST_ECHOES):
        own[row], row = _soft_sign(echoes[_DEPTH, echo] - depth), row + 1
    for echo in sides:
        own[row], row = _soft_sign(echoes[_DEPTH, echo] - depth) if echo >= 0 else 0, row + 1
    for tolerance in _TOLERANCES:
        support = 1e-3
        a = b = aa = bb = 0.0
        for echo in range(count):
            weight = echoes[_WEIGHT, echo] / (1 + ((echoes[_DEPTH, echo] - depth) / tolerance) ** 4)
            across, up = echoes[_ACROSS, echo], echoes[_UP, echo]
            support, a, b = support + weight, a + weight * across, b + weight * up
            aa, bb = aa + weight * across * across, bb + weight * up * up
        for value in (support * support, abs(a), b, aa, bb):
            own[row], row = value / support, row + 1
    behind = 0.0
    for echo in range(count):
        behind += echoes[_WEIGHT, echo] * (echoes[_DEPTH, echo] > depth + _TOLERANCES[1])
    own[row], own[row + 1] = behind, math.sqrt(depth)


@kernel
def propose(scan: Blocked, points: PointIndices, beside: Indices, recalled: Singles) -> Candidates:
    """For flakes, the rays beside theirs, and any ranges that earlier scans suggest for each.

    A candidate's range is 0 if it is not behind its flake. So is a recalled one's if no echo
    beside the ray confirms it, since what the earlier scans saw may have moved away.
    """
    proposed = CANDIDATES + recalled.shape[1]
    chosen, ranges = np.empty_like(points), np.empty((len(points), proposed), np.float32)
    sources = np.empty((len(points), proposed), np.int32)
    features = np.empty((len(points) * proposed, FEATURES), np.float32)
    echoes, near = np.empty((5, _ECHOES), np.float32), np.empty(_ECHOES, np.int32)
    sides, shared, found = np.empty(8, np.int32), np.empty(16, np.float32), 0
    for index, point in enumerate(points):
        count = _find_echoes(scan, point, beside[index], echoes, near)
        spacing = echoes[_ANGLE, _FEWEST_ECHOES - 1]
        if not count or echoes[_ANGLE, 0] < _OWN_SHARE * spacing:
            continue
        shared[0], shared[1] = math.log(spacing), count
        total = 0.0
        for echo in range(count):
            for part in (_ACROSS, _UP, _ANGLE):
                echoes[part, echo] /= spacing
            echoes[_WEIGHT, echo] = 1 / (1 + echoes[_ANGLE, echo] ** 2) ** 2
            total += echoes[_WEIGHT, echo]
        for echo in range(count):
            echoes[_WEIGHT, echo] /= total
        _find_sides(echoes, count, sides)
        for slot, side in enumerate(sides):
            shared[2 + slot] = 1 / (1 + echoes[_ANGLE, side]) if side >= 0 else 0
        inverse, sideways, upwards = _plane(echoes, count)
        misfit = 0.0
        for echo in range(min(count, _PLANE_ECHOES)):
            there = inverse + sideways * echoes[_ACROSS, echo] + upwards * echoes[_UP, echo]
            misfit += abs(_soft_sign(1 / max(there, 1e-3) - echoes[_DEPTH, echo]))
        shared[10], shared[11] = misfit, echoes[_ANGLE, 0]
        shared[12] = 1 / echoes[_ANGLE, count - 1]
        shared[13] = _soft_sign(abs(sideways) / inverse**2)
        shared[14] = _soft_sign(upwards / inverse**2)
        for candidate in range(proposed):
            is_plane = candidate == CANDIDATES - 1
            if candidate >= CANDIDATES:
                depth = recalled[index, candidate - CANDIDATES]
            elif is_plane:
                depth = 1 / inverse
            else:
                depth = _surface_depth(echoes, count, echoes[_DEPTH, candidate])
            own = features[found * proposed + candidate]
            shared[15] = is_plane
            for row in range(len(shared)):
                own[row] = shared[row]
            own[len(shared)] = _soft_sign(depth - 1 / inverse)
            _describe(echoes, count, sides, depth, own[len(shared) + 1 :])
            best = 0
            for echo in range(1, _FEWEST_ECHOES):
                closer = abs(echoes[_DEPTH, echo] - depth) < abs(echoes[_DEPTH, best] - depth)
                best = echo if closer else best
            sources[found, candidate] = near[best]
            is_there = candidate < CANDIDATES or abs(echoes[_DEPTH, best] - depth) < _CONFIRMING
            is_behind = depth > scan.ranges[point] + _LEAST_GAP
            ranges[found, candidate] = depth if is_there and is_behind else 0
        chosen[found], found = point, found + 1
    columns = np.ascontiguousarray(features[: found * proposed].T)
    return Candidates(chosen[:found], ranges[:found], sources[:found], columns)
