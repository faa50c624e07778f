"""A bound on the points that get a costly second look, so that a whiteout cannot stall a stream.

It depends on the scan alone, and never on the clock. A second look changes neighbours' logits
alike, so a sample shows what it would make of the rest, and which of those it could still sway.
"""

import math
from collections.abc import Callable

import numpy as np

from desnow.cloud import Singles
from desnow.geometry.index.neighbours import PointIndices

_EXTRA = 0.25  # Of the points in doubt.
_SAMPLED = 0.4  # Of the budget goes to the sample.
_KEEPING = 2.0  # A factor on the certainty of a point that would stay, which does less harm.


def second_look(
    judge: Callable[[PointIndices], Singles], points: PointIndices, before: Singles, budget: int
) -> Singles:
    """Ascending points' probabilities, given those that they had.

    It judges `budget` points, or up to thrice as many where a sample would otherwise miss a wire.
    """
    if len(points) <= (budget := budget + min(int(_EXTRA * len(points)), 2 * budget)):
        return judge(points)
    step, rounds = math.ceil(len(points) / (_SAMPLED * budget)), 1 + (len(points) > 2 * budget)
    first, places = _logits(before), np.arange(len(points))
    after, is_judged = np.empty(len(points), np.float32), places % step == 0
    after[is_judged] = judge(points[is_judged])
    each = (budget - np.count_nonzero(is_judged)) // rounds
    for _ in range(rounds):
        changes = _logits(after[is_judged]) - first[is_judged]
        logits = first + np.interp(places, places[is_judged], changes)
        certainty = np.maximum(logits, -_KEEPING * logits)
        certainty[is_judged] = np.inf
        chosen = np.sort(certainty.argpartition(each)[:each])
        after[chosen], is_judged[chosen] = judge(points[chosen]), True
    return np.where(is_judged, after, 1 / (1 + np.exp(-logits.astype(np.float32))))


def _logits(probabilities: Singles) -> Singles:
    bounded = probabilities.clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(bounded / (1 - bounded)))
