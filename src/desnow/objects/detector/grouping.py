"""From pillars that each point to their road user's middle, to the road users."""

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.objects.detector.network import LENGTH, OFFSET

_REACH = 0.22  # Votes lie within so many metres of a middle, and as many for each metre of length.


def group_pillars(places: Doubles, outputs: Singles, weights: Doubles) -> PointIndices:
    """Each pillar's group, from 0, by the network's outputs for it."""
    outward, around = outputs[:, OFFSET].T
    here = places[:, 0] + 1j * places[:, 1]  # A product of complex numbers is a turn.
    votes = here + (outward + 1j * around) * here / abs(here)
    reaches = _REACH * (1 + np.exp(outputs[:, LENGTH].clip(-2, 3), dtype=np.float64))
    leaders = group(np.column_stack([votes.real, votes.imag]), reaches, weights)
    return np.unique(leaders, return_inverse=True)[1]


def group(votes: Doubles, reaches: Doubles, weights: Doubles) -> PointIndices:
    """For each of some votes (x, y), the one that leads its group.

    The vote with the most support around it leads first, and takes all that are within reach.
    """
    by_x = np.argsort(votes[:, 0])
    x, y, reaches, weights = votes[by_x, 0], votes[by_x, 1], reaches[by_x], weights[by_x]
    spans = x.searchsorted(np.column_stack([x - reaches, x + reaches]))
    order = np.argsort(-_support(x, y, reaches, weights, spans))
    leaders = np.empty_like(by_x)
    leaders[by_x] = _leaders(x, y, reaches, spans, order)
    return leaders


@kernel
def _support(
    x: Doubles, y: Doubles, reaches: Doubles, weights: Doubles, spans: PointIndices
) -> Doubles:
    support = np.zeros(len(x))
    for vote in range(len(x)):
        scale, total = 2 / reaches[vote] ** 2, 0.0
        for other in range(spans[vote, 0], spans[vote, 1]):
            apart = (x[other] - x[vote]) ** 2 + (y[other] - y[vote]) ** 2
            total += weights[other] * max(1 - apart * scale, 0)
        support[vote] = total
    return support


@kernel
def _leaders(
    x: Doubles, y: Doubles, reaches: Doubles, spans: PointIndices, order: PointIndices
) -> PointIndices:
    """A vote that a later leader is nearer to goes over to that one."""
    leaders, nearest = np.arange(len(x)), np.ones(len(x))
    for vote in order:
        if nearest[vote] < 1:
            continue
        for other in range(spans[vote, 0], spans[vote, 1]):
            reach = min(reaches[vote], 1.5 * reaches[other])  # A person stays apart from a car.
            apart = ((x[other] - x[vote]) ** 2 + (y[other] - y[vote]) ** 2) / reach**2
            if apart < nearest[other]:
                leaders[other], nearest[other] = vote, apart
    return leaders
