"""From a scan's points to the groups that may be objects."""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.geometry.clusters import cluster
from desnow.geometry.neighbours import Points

_CLEARANCE = 0.2
_CEILING = 4.0  # Above it, crowns and wires would join a whole street into one.
_FEWEST_POINTS, _LEAST_HEIGHT, _HIGHEST_FOOT = 15, 0.4, 2.0


def segment(xyz: Doubles, heights: Singles, threads: int = 1) -> list[Points]:
    """The groups that stand on the ground, among distinct points around (0, 0, 0)."""
    standing = np.flatnonzero((heights > _CLEARANCE) & (heights < _CEILING))
    if not len(standing):
        return []
    clusters = cluster(xyz[standing], threads)
    order = np.argsort(clusters.astype(np.int32), kind="stable")
    standing, starts = standing[order], np.flatnonzero(np.diff(clusters[order], prepend=-1))
    stops, heights = np.append(starts[1:], len(standing)), heights[standing]
    wanted = (
        (stops - starts >= _FEWEST_POINTS)
        & (np.maximum.reduceat(heights, starts) > _LEAST_HEIGHT)
        & (np.minimum.reduceat(heights, starts) < _HIGHEST_FOOT)
    )
    return [standing[start:stop] for start, stop in zip(starts[wanted], stops[wanted], strict=True)]
