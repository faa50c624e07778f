"""From a scan's points to the groups that may be objects."""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.geometry.clusters import cluster
from desnow.geometry.neighbours import PointIndices

_CLEARANCE = 0.2
_CEILING = 4.0  # Above it, crowns and wires would join a whole street into one.
_FEWEST_POINTS, _LEAST_HEIGHT, _HIGHEST_FOOT = 15, 0.4, 2.0
_LOW_CEILING, _HEADROOM, _FINENESS, _FEWEST_IN_A_PART = 2.5, 0.25, 0.55, 40


def segment(xyz: Doubles, heights: Singles, threads: int = 1) -> list[PointIndices]:
    """The groups that stand on the ground, among distinct points around (0, 0, 0)."""
    standing = np.flatnonzero((heights > _CLEARANCE) & (heights < _CEILING))
    return [
        group
        for group in _groups(standing, cluster(xyz[standing], threads), _FEWEST_POINTS)
        if heights[group].max() > _LEAST_HEIGHT and heights[group].min() < _HIGHEST_FOOT
    ]


def parts_of(
    xyz: Doubles, heights: Singles, among: PointIndices, threads: int = 1
) -> list[PointIndices]:
    """What comes loose when the gaps are smaller and the awnings are off: a car by a hedge."""
    low = among[heights[among] < _LOW_CEILING]
    return [
        part
        for part in _groups(low, cluster(xyz[low], threads, _FINENESS), _FEWEST_IN_A_PART)
        if heights[part].max() < _LOW_CEILING - _HEADROOM
    ]


def _groups(points: PointIndices, clusters: PointIndices, fewest: int) -> list[PointIndices]:
    large = np.bincount(clusters)[clusters] >= fewest
    points, clusters = points[large], clusters[large]
    order = np.argsort(clusters, kind="stable")
    return np.split(points[order], np.flatnonzero(np.diff(clusters[order], prepend=-1)))[1:]
