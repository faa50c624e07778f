"""A second look at the points in doubt, with what the earlier scans show of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from desnow.cloud import Singles
from desnow.compute.perceptron import Perceptron
from desnow.compute.threads import share
from desnow.geometry.index.neighbours import PointIndices
from desnow.methods.base import Method, Verdict
from desnow.methods.raynet.budget import second_look
from desnow.methods.raynet.memory_features import Testimony, Witness, describe, in_doubt
from desnow.methods.raynet.method import Raynet

_BUDGET = (250, 0.004)  # Points, and a share of the scan's. More save no further obstacle.
_REAL = 0.07  # A probability. Below it, the network would take a real point for every 20 flakes.
_GRAIN = 300  # Points worth a thread's waking.


def reviewed(
    method: Method, verdict: Verdict, current: Witness, earlier: Sequence[Testimony]
) -> Verdict:
    """Only a network that was trained on a method's own mistakes may add to what it removes."""
    points = in_doubt(current, earlier)
    if isinstance(method, Raynet) and (network := method.model.memory):
        scores = current.probability.copy()
        points = points[scores[points] > min(_REAL, method.threshold)]
        scores[points] = _probabilities(network, current, earlier, points)
        if verdict.margin == math.inf:  # The guard has seen too few flakes to say that it snows.
            scores = np.minimum(scores, current.probability)
        return replace(verdict, snow=scores > method.threshold, scores=scores)
    points, spared = points[verdict.snow[points]], np.zeros_like(verdict.snow)
    spared[points] = _probabilities(_lent_network(), current, earlier, points) <= 0.5
    return verdict.sparing(spared)


@cache
def _lent_network() -> Perceptron:
    """That of the weights which anyone may use."""
    network = Raynet(weights="simulated").model.memory
    assert network
    return network


def _probabilities(
    network: Perceptron, current: Witness, earlier: Sequence[Testimony], points: PointIndices
) -> Singles:
    def judge(some: PointIndices) -> Singles:
        def judge_span(start: int, stop: int) -> Singles:
            return network.probabilities(describe(current, earlier, some[start:stop]))

        return np.concatenate(share(judge_span, len(some), current.scan.threads, _GRAIN))

    budget = int(_BUDGET[0] + _BUDGET[1] * len(current.scan))
    return second_look(judge, points, current.probability[points], budget)
