"""What earlier scans saw in the direction of a ray that is now blocked.

Their rays fall between the present ones, so they show edges and gaps that the present scan cannot.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Origin, Singles, as_origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.direction_grid import DirectionGrid, direction_grid, nearest_directions
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.rays import SAME_RAY
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan

SCANS = 3  # The latest that are used, and the most that the judge has learned from.
FEATURES = 10  # Of each candidate. The weights depend on their order.

_CANDIDATES = 3  # The nearest echoes, whose ranges are candidates too.
_ECHOES = 10  # Around a ray, from all those scans together: about three from each.
_REACH = 0.02  # Radians. An echo farther aside says nothing about the ray.
_WIDTHS = (0.3, 1.0)  # Of the present rays' spacing: the echoes all but on the ray, and around it.
_TOLERANCES = (0.1, 0.3, 1.0)  # Metres within which an echo supports a candidate: fine to coarse.
_PULLING_WIDTH = 0.5  # Of that spacing, within which echoes pull a candidate towards their range.
_SAME_SURFACE = 0.5  # Metres of range within which they do.
_OWN_WEIGHT = 0.6  # Of the candidate against them, where an echo right on the ray has 1.


class EarlierEchoes(NamedTuple):
    """(rays, echoes), nearest in direction first. A missing one has an infinite angle."""

    angles: Singles
    ranges: Singles

    def candidates(self) -> Singles:
        """The nearest ones' ranges, each averaged over its surface."""
        spacings = self.angles[:, -1].clip(SAME_RAY, _REACH)
        return refined(self, spacings, self.ranges[:, :_CANDIDATES].copy())


class EarlierScene:
    """The earlier scans less their snow, indexed by direction from where the sensors are now."""

    def __init__(self, scan: Scan, earlier: Sequence[Registered]) -> None:
        self._scan = scan
        self._views = [self._view(sensor, earlier[:SCANS]) for sensor in range(len(scan.origins))]

    def _view(self, sensor: int, earlier: Sequence[Registered]) -> tuple[DirectionGrid, Singles]:
        kept = [~snow & (scan.sensors == sensor) for scan, snow, _ in earlier]
        count, end = sum(map(np.count_nonzero, kept)), 0
        # The last range, 0, is for the echoes that a search does not find.
        directions, ranges = np.empty((3, count), np.float32), np.zeros(count + 1, np.float32)
        for (scan, _, motion), own in zip(earlier, kept, strict=True):
            place = as_origin(motion[:3] @ (*self._scan.origins[sensor], 1))
            turn = np.array(motion[:3, :3], np.float64, order="C")
            end = _put_seen(scan.coordinates, own, place, turn, directions, ranges, end)
        return direction_grid(directions), ranges

    def around(self, flakes: PointIndices) -> EarlierEchoes:
        scan = self._scan
        offsets = scan.xyz[flakes] - scan.origins[scan.sensors[flakes]]
        directions = offsets / scan.ranges[flakes, None]
        angles, ranges = np.empty((2, len(flakes), _ECHOES), np.float32)
        for sensor, (grid, of_point) in enumerate(self._views):
            own = scan.sensors[flakes] == sensor
            found, angles[own] = nearest_directions(grid, directions[own], _ECHOES, within=_REACH)
            ranges[own] = of_point[found]
        return EarlierEchoes(angles, ranges)


@kernel
def _put_seen(
    xyz: Doubles,
    kept: Mask,
    place: Origin,
    turn: Doubles,
    directions: Singles,
    ranges: Singles,
    end: int,
) -> int:
    """Append some points as they are seen from a place, in turned axes. Gives the new end."""
    for point in range(len(kept)):
        if kept[point]:
            u, v, w = xyz[0, point] - place[0], xyz[1, point] - place[1], xyz[2, point] - place[2]
            x = turn[0, 0] * u + turn[1, 0] * v + turn[2, 0] * w
            y = turn[0, 1] * u + turn[1, 1] * v + turn[2, 1] * w
            z = turn[0, 2] * u + turn[1, 2] * v + turn[2, 2] * w
            reach, at = math.sqrt(x * x + y * y + z * z), np.uint64(end)
            directions[0, at], directions[1, at], directions[2, at] = (
                x / reach,
                y / reach,
                z / reach,
            )
            ranges[at], end = reach, end + 1
    return end


@inline
def _closeness(angle: float, width: float) -> float:
    return 1 / (1 + (angle / width) ** 2) ** 2


@kernel
def refined(echoes: EarlierEchoes, spacings: Singles, candidates: Singles) -> Singles:
    """Each candidate's range, averaged with those of the echoes on its surface."""
    ranges = candidates.copy()
    for ray in range(len(candidates)):
        for candidate in range(candidates.shape[1]):
            pull, weights = 0.0, _OWN_WEIGHT
            for echo in range(_ECHOES):
                offset = echoes.ranges[ray, echo] - candidates[ray, candidate]
                if abs(offset) < _SAME_SURFACE:
                    weight = _closeness(echoes.angles[ray, echo], _PULLING_WIDTH * spacings[ray])
                    weight *= (1 - (offset / _SAME_SURFACE) ** 2) ** 2
                    pull, weights = pull + weight * offset, weights + weight
            ranges[ray, candidate] += pull / weights
    return ranges


@kernel
def support(echoes: EarlierEchoes, spacings: Singles, candidates: Singles) -> Singles:
    """(FEATURES, rays × candidates): the echoes at each candidate, behind it and before it."""
    count = candidates.shape[1]
    sums = np.zeros((len(_WIDTHS), len(_TOLERANCES) + 2, candidates.size), np.float32)
    for ray in range(len(candidates)):
        for echo in range(_ECHOES):
            for row, width in enumerate(_WIDTHS):
                weight = _closeness(echoes.angles[ray, echo], width * spacings[ray])
                for candidate in range(count):
                    offset = echoes.ranges[ray, echo] - candidates[ray, candidate]
                    column = ray * count + candidate
                    for place, tolerance in enumerate(_TOLERANCES):
                        sums[row, place, column] += weight / (1 + (offset / tolerance) ** 4)
                    sums[row, -2, column] += weight * (offset > _TOLERANCES[-1])
                    sums[row, -1, column] += weight * (offset < -_TOLERANCES[-1])
    return np.sqrt(sums).reshape(FEATURES, candidates.size)
