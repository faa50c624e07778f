"""What earlier scans show at a point's place, and where the thing that it lies on has come from.

Snow is never in one place twice. A near echo alone proves little, though, since a gust has one
everywhere, and so has the side of a car that has just gone by.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.occupancy import Occupancy
from desnow.geometry.index.places import nearest_to, transformed
from desnow.geometry.index.plan_grid import Ellipsoids, PlanGrid, places_in
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan
from desnow.methods.raynet import features
from desnow.methods.raynet.level import Level
from desnow.methods.raynet.thing_features import NO_POINTS

_DOUBT = (0.02, 0.98)  # Between these probabilities, a point is always weighed.
_NEAR = 0.25  # Metres. A surer flake is weighed only if an earlier scan spared a point so near.
_OWN_VEHICLE = 2.5  # Metres. A point nearer to its sensor may have travelled on with it.
_ECHOES = 4  # Of each scan: the nearest to the point.
_REACH = 0.5  # Metres within which they are sought.
_OFF_LINE = 0.04  # Metres. A pole's width, range noise and the error of the motion add up to it.
_STEP = 1.5  # Metres within which a thing is followed from one scan to the one before.
_OF_ECHOES = len(features.ECHOES)
_TRACES = Ellipsoids.of(features.TRACES.values())
_CAR = Ellipsoids.of([features.CAR])


class Witness:
    """A scan with the probabilities that it got alone, as it and later scans consult it."""

    def __init__(self, scan: Scan, probability: Singles) -> None:
        self.scan, self.probability, self.level = scan, probability, Level(scan)
        self.scored = np.flatnonzero(probability > 0)
        spared = self.scored[probability[self.scored] < _DOUBT[1]]
        self.spared = PlanGrid.of(self.level.places(spared), 1 - probability[spared])
        """The points that came under suspicion, by how likely they are to be real."""
        # A filter has no doubts, so any of its kept points may be one that it removes next time.
        kept = (
            spared[probability[spared] <= 0.5] if len(spared) else np.flatnonzero(probability == 0)
        )
        self.kept = Occupancy(scan, kept[scan.ranges[kept] > _OWN_VEHICLE], _NEAR)


class Testimony(NamedTuple):
    witness: Witness
    motion: Doubles
    """The 4×4 matrix that takes the later scan's points into this one's frame, in metres."""


def in_doubt(current: Witness, earlier: Sequence[Testimony]) -> PointIndices:
    """The points about which the earlier scans may have something to say."""
    points = current.scored[current.probability[current.scored] > _DOUBT[0]]
    chosen = current.probability[points] < _DOUBT[1]
    places = np.ascontiguousarray(current.scan.xyz[points])
    for witness, motion in earlier:
        witness.kept.mark_near(places, motion, chosen)
    return points[chosen]


def describe(current: Witness, earlier: Sequence[Testimony], points: PointIndices) -> Singles:
    """The rows of `features.MEMORY`, given at least one earlier scan."""
    scan, level, own = current.scan, current.level, current.probability[points].clip(1e-3, 0.999)
    xyz, places = np.ascontiguousarray(scan.xyz[points]), level.places(points)
    views, still = level.views(points, places), np.eye(4)

    def echoes_of(witness: Witness, motion: Doubles) -> Singles:
        there = transformed(xyz, motion)
        found, _ = nearest_to(witness.scan.tree, there, _ECHOES, within=_REACH)
        back = level.frame[:3, :3] @ motion[:3, :3].T
        return _echoes(witness.scan.coordinates, witness.probability, there, found, back)

    def traces_of(witness: Witness, at: Singles, shapes: Ellipsoids = _TRACES) -> Singles:
        return np.log(witness.spared.counts(at, views, shapes) + NO_POINTS)  # type: ignore[no-any-return]

    echoes, each_scan, came_from = np.stack([echoes_of(*each) for each in earlier]), [], []
    middle, travel = current.spared.centres(places, _STEP / 2) - places, np.zeros_like(places)
    for (witness, motion), near in zip(earlier, echoes, strict=True):
        there = places_in(xyz.T.copy(), len(xyz), witness.level.frame @ motion)
        # The points that were spared around this one are followed back, as one thing.
        travel = witness.spared.centres(there + middle + travel, _STEP) - there - middle
        came_from.append(there + travel)
        traces = (traces_of(witness, each) for each in (there, came_from[-1]))
        each_scan.append(np.vstack([_summary(near), *traces]))
    flakes = np.count_nonzero(current.probability[current.scored] > _DOUBT[1])
    rows = [
        np.log(own / (1 - own)),
        np.log(np.maximum(scan.ranges[points], 0.1)),
        views[2] / np.maximum(scan.ranges[points], 1e-3),
        np.full(len(points), math.log(flakes / len(scan) + 1e-4)),
        np.full(len(points), min(len(earlier), 3)),
        *traces_of(current, places),
        *traces_of(current, places, _CAR),
        *traces_of(earlier[0].witness, came_from[0], _CAR),
        *_summary(echoes_of(earlier[0].witness, still)),
        *each_scan[0],
        *np.mean(each_scan, axis=0),
        np.log(np.hypot(travel[0], travel[1]) / len(earlier) + 0.02),
        *_lines(echoes),
    ]
    return np.array(rows, np.float32)


@kernel
def _echoes(
    coordinates: Doubles, probability: Singles, places: Doubles, found: Indices, back: Doubles
) -> Singles:
    """(places, echoes, 4): each one's way from its place, and how real it is; or −1 if missing."""
    echoes = np.empty((len(places), _ECHOES, 4), np.float32)
    for place in range(len(places)):
        for rank in range(_ECHOES):
            point = max(found[place, rank], 0)
            x, y = (
                coordinates[0, point] - places[place, 0],
                coordinates[1, point] - places[place, 1],
            )
            z, is_missing = coordinates[2, point] - places[place, 2], found[place, rank] < 0
            for axis in range(3):
                way = back[axis, 0] * x + back[axis, 1] * y + back[axis, 2] * z
                echoes[place, rank, axis] = _REACH if is_missing else way
            echoes[place, rank, 3] = -1 if is_missing else 1 - probability[point]
    return echoes


@kernel
def _summary(echoes: Singles) -> Singles:
    """The rows of `features.ECHOES`."""
    rows = np.empty((_OF_ECHOES, len(echoes)), np.float32)
    for place in range(len(echoes)):
        close = real = upright = 0.0
        for rank in range(_ECHOES):
            x, y, z, weight = echoes[place, rank]
            level = x * x + y * y
            if rank in (0, _ECHOES - 1):
                rows[min(rank, 1), place] = math.log(level + z * z + 4e-4) / 2
            close += max(weight, 0) / (1 + (level + z * z) / 0.08**2)
            real += max(weight, 0)
            upright += (weight >= 0) * (1 + weight) / (1 + (level / _OFF_LINE**2) ** 2)
        rows[2, place], rows[3, place], rows[4, place] = close, real, upright
    return rows


@inline
def _on_line(
    echoes: Singles, place: int, a: float, b: float, c: float
) -> tuple[float, float, float]:
    """For a line through a place: the shares of the scans on it, and of the echoes off it."""
    scans = real = off = 0.0
    for scan in range(len(echoes)):
        best = -1.0
        for rank in range(_ECHOES):
            x, y, z, weight = echoes[scan, place, rank]
            if x * x + y * y + z * z - (a * x + b * y + c * z) ** 2 < _OFF_LINE**2:
                best = max(best, weight)
            else:
                off += weight >= 0
        scans, real = scans + (best >= 0), real + max(best, 0.0)
    return scans / len(echoes), real / len(echoes), off / len(echoes)


@kernel
def _lines(echoes: Singles) -> Singles:
    """The last rows of `features.MEMORY`, from the lines to each of the earlier scans' echoes."""
    rows = np.zeros((5, echoes.shape[1]), np.float32)
    for place in range(echoes.shape[1]):
        rows[4, place] = _ECHOES
        for scan in range(len(echoes)):
            for rank in range(_ECHOES):
                x, y, z, weight = echoes[scan, place, rank]
                size = math.sqrt(x * x + y * y + z * z)
                if weight >= 0 and size > 0:
                    scans, real, off = _on_line(echoes, place, x / size, y / size, z / size)
                    sine = abs(z) / size
                    for row, value in enumerate((scans, real, scans * sine, real * sine)):
                        rows[row, place] = max(rows[row, place], value)
                    rows[4, place] = min(rows[4, place], off)
    return rows
