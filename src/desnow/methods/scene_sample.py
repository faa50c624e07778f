"""The part of the scene that a verdict's flakes are compared with."""

import numpy as np

from desnow.cloud import Mask
from desnow.compute.sampling import evenly, quantile
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.scan import Scan

_CANDIDATES = 1536  # Points among which the near kept ones are sought.
_NEAREST_SHARE = 0.1  # Of the kept points count as near, however far they are.


def kept_near(
    scan: Scan, removed: Mask, flakes: PointIndices, share: float, most: int
) -> PointIndices:
    """Some kept points that are as near to their sensor as a share of the flakes are."""
    step = len(scan) // _CANDIDATES + 1
    kept = step * np.flatnonzero(~removed[::step])
    if not len(kept):
        return kept
    ranges = scan.ranges[kept]
    limit = max(quantile(scan.ranges[flakes], share), quantile(ranges, _NEAREST_SHARE))
    return evenly(kept[ranges <= limit], most)
