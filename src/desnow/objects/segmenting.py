"""From a scan's points to the groups that may be objects."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Singles
from desnow.geometry.clusters import cluster
from desnow.geometry.index.neighbours import PointIndices

CLEARANCE = 0.2  # Metres above the ground under which a point is ground, or a kerb.
CEILING = 4.0  # Metres. Above it, crowns and wires would join a whole street into one.
_FEWEST_POINTS = 15  # A smaller group shows no shape.
_LEAST_HEIGHT = 0.4  # Metres. A lower group is rough ground.
_HIGHEST_BOTTOM = 2.0  # Metres. A group that begins higher does not stand on the ground.
_LOW_CEILING = 2.5  # Metres: above a car, and below an awning.
_HEADROOM = 0.25  # Metres under that ceiling. A part that comes nearer was cut from a taller thing.
_PART_GAP_FACTOR = 0.55  # On the gap that separates clusters, when they are split into parts.
_FEWEST_IN_A_PART = 40  # Points. Splitting leaves many small scraps.


class LevelPoints(NamedTuple):
    """A scan's distinct points without its snow, in metres and in level axes."""

    centred: Doubles
    """Around the first sensor."""
    origin: Doubles
    """That sensor's place."""
    heights: Singles
    """Above the ground."""

    def xyz_of(self, group: PointIndices) -> Doubles:
        """From the cloud's (0, 0, 0)."""
        return np.ascontiguousarray((self.centred.T.take(group, axis=1) + self.origin[:, None]).T)


def segment(xyz: Doubles, heights: Singles) -> list[PointIndices]:
    """The groups that stand on the ground, among distinct points around (0, 0, 0)."""
    standing = np.flatnonzero((heights > CLEARANCE) & (heights < CEILING))
    clusters, own = cluster(xyz.T.take(standing, axis=1).T), heights[standing]
    wanted = np.bincount(clusters) >= _FEWEST_POINTS
    for shows_it in (own > _LEAST_HEIGHT, own < _HIGHEST_BOTTOM):
        wanted &= np.bincount(clusters[shows_it], minlength=len(wanted)) > 0
    return _groups(standing, clusters, wanted)


def parts_of(xyz: Doubles, heights: Singles, among: PointIndices) -> list[PointIndices]:
    """The groups that smaller gaps and a lower ceiling separate, such as a car by a hedge."""
    low = among[heights[among] < _LOW_CEILING]
    clusters = cluster(xyz[low], _PART_GAP_FACTOR)
    parts = _groups(low, clusters, np.bincount(clusters) >= _FEWEST_IN_A_PART)
    return [part for part in parts if heights[part].max() < _LOW_CEILING - _HEADROOM]


def _groups(points: PointIndices, clusters: PointIndices, wanted: Mask) -> list[PointIndices]:
    kept = wanted[clusters]
    return grouped(points[kept], clusters[kept])


def grouped(members: PointIndices, numbers: NDArray[np.integer[Any]]) -> list[PointIndices]:
    """The members that share each number, in the numbers' order."""
    # NumPy sorts short integers by counting.
    order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max(initial=0))), kind="stable")
    ordered, starts = members[order], np.flatnonzero(np.diff(numbers[order], prepend=-1))
    return [ordered[start:stop] for start, stop in pairwise([*starts.tolist(), len(order)])]
