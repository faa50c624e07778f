"""A check, by geometry alone, that the points which a model would remove are falling snow.

A model takes a lone echo for a flake. In a thinned cloud every echo is alone, and the model removes
the scene. No single point shows this, but the removed points as a whole do. Two logistic rules
weigh five measures of them, and both must agree. `benchmarks/guard.py` fits the rules.
"""

import math
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import inline, kernel
from desnow.geometry.neighbours import PointIndices, nearest
from desnow.geometry.scan import Scan
from desnow.geometry.tree import Indices

_UNCHECKED_SHARE = 0.0025  # Of a scan. So few points say nothing as a whole.
_REMOVED_SAMPLE = 128  # Points. They give a share to within 4%, for 2% of a small scan's time.
_KEPT_SAMPLE = 256  # Points. Their share of lone points must be told from 0, so it needs more.
_KEPT_CANDIDATES = 2048  # Points among which the near kept ones are sought.
_DENSE_SPACING = 0.02  # Of the range: two firings of a sensor with steps of 0.6°.
_DENSE_RADIUS = 0.03  # Metres. Close to the sensor, range noise sets the spacing.
_STEEP_SLOPE = 5.0  # Change of range for each unit across the ray. Few surfaces are so oblique.


class Evidence(NamedTuple):
    """Logarithms of odds and of ratios. Each is high for falling snow."""

    floating: float
    """That a removed point is far before or behind the echoes of the two rays beside it."""
    apart: float
    """That the two points nearest to a removed one are removed too, and so on no surface."""
    volume: float
    """Of the space that the removed points fill, with their ranges as the unit of length."""
    dense_scene: float
    """That a kept point, as near to the sensor as the removed ones, has two close neighbours."""
    contrast: float
    """Of the removed points' spacing to that of those kept points."""


# A weight for each measure, and a bias. The first rule notices a scene that is thinned. A model
# that removes every lone point leaves a dense scene, so the second rule does not ask for one.
RULES = np.array(
    [
        [2.0, 1.3, 0.9, 3.0, 0.0, -7.7],
        [3.5, 1.5, 0.5, 0.0, 3.6, -12.1],
    ]
)


def needs_check(scan: Scan, removed: Mask) -> bool:
    """Whether these are more than a few points, or rows: rounding piles many rows on one point."""
    count = np.count_nonzero(removed)
    return bool(count) and bool(
        count > _UNCHECKED_SHARE * len(scan)
        or np.count_nonzero(scan.to_rows(removed)) > _UNCHECKED_SHARE * len(scan.cloud)
    )


def looks_like_snow(scan: Scan, removed: Mask) -> bool:
    """Whether these points, as a whole, hang in the air of a scene that is sampled finely."""
    return bool(removed.any() and (RULES @ (*weigh(scan, removed), 1) > 0).all())


def weigh(scan: Scan, removed: Mask) -> Evidence:
    """The measures of at least one removed point, from a sample of them and of the kept ones."""
    flakes, count = _evenly(removed, _REMOVED_SAMPLE)
    flakes = flakes[scan.rays.order(flakes)]
    kept = _kept_beside(scan.ranges, removed, flakes)
    return _measure(
        scan.tree.nodes.coordinates,
        scan.ranges,
        removed,
        count,
        (flakes, nearest(scan.tree, flakes, 2), scan.rays.nearest(flakes, 2)),
        (kept, nearest(scan.tree, kept, 2)),
    )


@kernel
def _evenly(mask: Mask, most: int) -> tuple[PointIndices, int]:
    """Some of the points in a mask, and the number of them all."""
    count = 0
    for value in mask:
        count += value
    points, found = np.empty(count + 1, np.intp), 0
    for point in range(len(mask)):
        points[np.uint64(found)] = point
        found += mask[point]
    return points[: count : count // most + 1].copy(), count


@kernel
def _kept_beside(ranges: Doubles, removed: Mask, flakes: PointIndices) -> PointIndices:
    """Kept points as near to the sensor as three quarters of the flakes, or the nearest tenth."""
    some = np.arange(0, len(ranges), len(ranges) // _KEPT_CANDIDATES + 1)
    some = some[~removed[some]]
    if not len(some):
        return some
    reach = max(_quantile(ranges[flakes], 0.75), _quantile(ranges[some], 0.1))
    near = some[ranges[some] <= reach]
    return near[:: len(near) // _KEPT_SAMPLE + 1].copy()


@kernel
def _quantile(values: Doubles, share: float) -> float:
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


@inline
def _distance(xyz: Doubles, point: int, other: int) -> float:
    x, y = xyz[0, point] - xyz[0, other], xyz[1, point] - xyz[1, other]
    return math.sqrt(x * x + y * y + (xyz[2, point] - xyz[2, other]) ** 2)


@inline
def _log_odds(hits: int, count: int, prior_misses: int) -> float:
    """With one hit and some misses added, so that a few points prove little."""
    return math.log((hits + 1) / (count - hits + prior_misses))


@kernel
def _measure(
    xyz: Doubles,
    ranges: Doubles,
    removed: Mask,
    count: int,
    removed_sample: tuple[PointIndices, Indices, Indices],
    kept_sample: tuple[PointIndices, Indices],
) -> Evidence:
    flakes, in_space, in_direction = removed_sample
    first_spacing, second_spacing = np.empty(len(flakes)), np.empty(len(flakes))
    floating = apart = 0
    for index, flake in enumerate(flakes):
        first, second = in_space[index]
        first_spacing[index] = _distance(xyz, flake, first) / ranges[flake]
        second_spacing[index] = _distance(xyz, flake, second) / ranges[flake]
        apart += removed[first] and removed[second]
        steep = 0
        for other in in_direction[index]:
            along = ranges[other] - ranges[flake]
            # By the law of cosines, this is the squared gap between the rays at the flake.
            across = (_distance(xyz, flake, other) ** 2 - along**2) * ranges[flake] / ranges[other]
            steep += along**2 > _STEEP_SLOPE**2 * across
        floating += steep > 0

    kept, in_space = kept_sample
    kept_spacing, dense = np.ones(max(len(kept), 1)), 0
    for index, point in enumerate(kept):
        distance = _distance(xyz, point, in_space[index, 1])
        kept_spacing[index] = distance / ranges[point]
        dense += distance < max(_DENSE_SPACING * ranges[point], _DENSE_RADIUS)
    return Evidence(
        _log_odds(floating, len(flakes), 4),
        _log_odds(apart, len(flakes), 1),
        np.log(count * _quantile(first_spacing, 0.5) ** 3),
        _log_odds(dense, len(kept), 2),
        np.log(_quantile(second_spacing, 0.5) / _quantile(kept_spacing, 0.5)),
    )
