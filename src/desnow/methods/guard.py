"""A check, by geometry alone, that the points which a model would remove are falling snow.

A model takes a lone echo for a flake. In a thinned cloud every echo is alone, and the model removes
the scene. No single point shows this, but the removed points as a whole do. Two logistic rules
weigh five measures of them, and both must agree. They are fitted with a model's weights.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import inline, kernel
from desnow.compute.sampling import evenly, quantile
from desnow.geometry.index.neighbours import PointIndices, nearest
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan, Unjudged
from desnow.methods.base import Verdict
from desnow.methods.scene_sample import kept_near

NOTED_SHARE = 0.0025
"""Of a scan. If the guard keeps fewer points than this, the user need not hear of it."""

_UNCHECKED_SHARE = 0.0001  # Of a scan. So few points say nothing as a whole.
_REMOVED_SAMPLE = 128  # Points. They give a share to within 4%, for 2% of a small scan's time.
_KEPT_SAMPLE = 256  # Points. Their share of lone points must be told from 0, so it needs more.
_THIN_SAMPLE = 192  # Points, of which the nearest quarter shows whether the scene is thin.
_LEAST_DENSE = 0.25  # Of those. Even the sparsest raw scans have twice as many.
_NEAR_SHARE = 0.75  # Of the removed points lie within the range at which the scene is examined.
_DENSE_SPACING = 0.02  # Of the range: two firings of a sensor with steps of 0.6°.
_DENSE_RADIUS = 0.03  # Metres. Close to the sensor, range noise sets the spacing.
_STEEP_SLOPE = 5.0  # Change of range for each unit across the ray. Few surfaces are so oblique.
_PLAIN_MARGIN = 2.0  # Odds of about seven to one. It is chosen, not fitted.
_TINY = 1e-30  # Keeps a logarithm finite.
_TOO_THIN = Unjudged(
    "nothing was removed, since the cloud is too thin to tell snow from the scene: its lone points "
    "look like thinned surfaces. Clean before thinning, such as a voxel grid or subsampling"
)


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


UNFITTED_RULES = np.array([[2.0, 1.3, 0.9, 3.0, 0.0, -7.7], [3.5, 1.5, 0.5, 0.0, 3.6, -12.1]])
"""What weights without rules of their own are held to: a weight for each measure, and a bias.

The first rule notices a scene that is thinned. A model that removes every lone point leaves a dense
scene, so the second rule does not ask for one.
"""


def margin_of(scan: Scan, rules: Doubles, removed: Mask, likely: Mask) -> float:
    """How surely a model is right. Under 0 every point must stay; if it is too thin, with a note.

    Args:
        scan: What the model judged.
        rules: Those of its weights.
        removed: The points that it would remove.
        likely: Those over a probability of 0.5, so that a cloud passes at every threshold alike.
    """
    share, margin = share_of(scan, removed), -math.inf
    if share > _UNCHECKED_SHARE and likely.any():
        margin = float(min(rules @ (*weigh(scan, likely), 1)))
    if margin > 0:
        return margin
    if share > NOTED_SHARE or _is_thin(scan):
        scan.notes.append(_TOO_THIN)
    elif share <= _UNCHECKED_SHARE:
        return math.inf
    return margin


def steadied(scan: Scan, verdict: Verdict, earlier_margins: Iterable[float]) -> Verdict:
    """Once the guard has stepped in, only a plain case passes until that scan is forgotten."""
    if not (0 < verdict.margin < _PLAIN_MARGIN and any(each <= 0 for each in earlier_margins)):
        return verdict
    if share_of(scan, verdict.snow) > NOTED_SHARE and _TOO_THIN not in scan.notes:
        scan.notes.append(_TOO_THIN)
    return verdict.sparing(np.ones_like(verdict.snow))


def _is_thin(scan: Scan) -> bool:
    """Whether most of the nearest points of a scan with next to no snow stand alone."""
    if len(scan) < _THIN_SAMPLE:
        return False
    some = np.arange(0, len(scan), len(scan) // _THIN_SAMPLE)
    near = np.sort(some[scan.ranges[some].argsort()[: len(some) // 4]])
    xyz, none = scan.coordinates, np.empty((0, 2), np.int32)
    _, (_, _, dense) = _measure(
        xyz, scan.ranges, np.zeros(len(scan), np.bool_), near, nearest(scan.tree, near, 2), none
    )
    return dense < _LEAST_DENSE * len(near)


def share_of(scan: Scan, removed: Mask) -> float:
    """Of the points or of the rows, whichever is more: rounding piles many rows on one point."""
    share = np.count_nonzero(removed) / max(len(scan), 1)
    if 0 < share <= NOTED_SHARE:
        share = max(share, np.count_nonzero(scan.to_rows(removed)) / len(scan.cloud))
    return float(share)


def weigh(scan: Scan, removed: Mask) -> Evidence:
    """The measures of at least one removed point, from a sample of them and of the kept ones."""
    all_flakes = np.flatnonzero(removed)
    flakes = evenly(all_flakes, _REMOVED_SAMPLE)
    kept = kept_near(scan, removed, flakes, _NEAR_SHARE, _KEPT_SAMPLE)
    sample = np.concatenate([flakes, kept])
    spacings, (floating, apart, dense) = _measure(
        scan.coordinates,
        scan.ranges,
        removed,
        sample,
        nearest(scan.tree, sample, 2),
        scan.rays.nearest(flakes, 2),
    )
    first, second = (quantile(each[: len(flakes)], 0.5) for each in spacings)
    of_kept = quantile(spacings[1, len(flakes) :], 0.5) if len(kept) else 1.0
    return Evidence(
        _log_odds(floating, len(flakes), 4),
        _log_odds(apart, len(flakes), 1),
        math.log(len(all_flakes) * first**3 + _TINY),
        _log_odds(dense, len(kept), 2),
        math.log((second + _TINY) / (of_kept + _TINY)),
    )


@inline
def _distance(xyz: Doubles, point: int, other: int) -> float:
    x, y = xyz[0, point] - xyz[0, other], xyz[1, point] - xyz[1, other]
    return math.sqrt(x * x + y * y + (xyz[2, point] - xyz[2, other]) ** 2)


def _log_odds(hits: int, count: int, prior_misses: int) -> float:
    """With one hit and some misses added, so that a few points prove little."""
    return math.log((hits + 1) / (count - hits + prior_misses))


@kernel
def _measure(
    xyz: Doubles,
    ranges: Doubles,
    removed: Mask,
    sample: PointIndices,
    in_space: Indices,
    in_direction: Indices,
) -> tuple[Doubles, tuple[int, int, int]]:
    """The distances to two neighbours, over the range; and the floating, apart and dense points.

    The sample's removed points come first, and they alone have neighbours in direction.
    """
    spacings = np.empty((2, len(sample)))
    floating = apart = dense = 0
    for index, point in enumerate(sample):
        first, second = in_space[index, 0], in_space[index, 1]
        spacings[0, index] = _distance(xyz, point, first) / ranges[point]
        spacings[1, index] = _distance(xyz, point, second) / ranges[point]
        if not removed[point]:
            dense += spacings[1, index] < max(_DENSE_SPACING, _DENSE_RADIUS / ranges[point])
            continue
        apart += removed[first] and removed[second]
        steep = 0
        for other in in_direction[index]:
            along = ranges[other] - ranges[point]
            # By the law of cosines, this is the squared gap between the rays at the point.
            across = (_distance(xyz, point, other) ** 2 - along**2) * ranges[point] / ranges[other]
            steep += along**2 > _STEEP_SLOPE**2 * across
        floating += steep > 0
    return spacings, (floating, apart, dense)
