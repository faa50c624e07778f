"""From pillars that each point to their road user's middle, to the road users."""

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.objects.classes import VEHICLE
from desnow.objects.detector.network import LENGTH, OFFSET

Plane = NDArray[np.complex128]
"""Places, as x + iy."""

_REACH = 0.22  # Votes lie within so many metres of a middle, and as many for each metre of length.
_ALONG, _ACROSS = 0.5, 1.2  # A share of its length, and metres, that a vehicle surely fills.


def group_pillars(
    places: Doubles, outputs: Singles, chances: Doubles, *, join: bool
) -> PointIndices:
    """Each pillar's group, from 0, by the network's outputs for it and its kinds' chances."""
    outward, around = outputs[:, OFFSET].T
    here = places[:, 0] + 1j * places[:, 1]  # A product of complex numbers is a turn.
    votes, weights = here + (outward + 1j * around) * here / abs(here), 1 - chances[:, -1]
    lengths = np.exp(outputs[:, LENGTH].clip(-2, 3), dtype=np.float64)
    leaders = group(np.column_stack([votes.real, votes.imag]), _REACH * (1 + lengths), weights)
    numbers = np.unique(leaders, return_inverse=True)[1]
    if not join:
        return numbers
    wholes = whole_vehicles(numbers, here, votes, lengths, chances[:, VEHICLE] / weights)
    return np.unique(wholes, return_inverse=True)[1][numbers]


def whole_vehicles(
    numbers: PointIndices, places: Plane, votes: Plane, lengths: Doubles, as_vehicle: Doubles
) -> PointIndices:
    """For each group of some pillars, the one that it is a piece of, which is mostly itself.

    The votes of a long vehicle scatter along it. But no vehicle's middle lies within another.
    """
    sizes = np.bincount(numbers)

    def mean(values: Doubles) -> Doubles:
        return np.asarray(np.bincount(numbers, values) / sizes)

    middles = mean(votes.real) + 1j * mean(votes.imag)
    doubled = (places - middles[numbers]) ** 2  # Opposite directions then add up.
    axes = np.exp(0.5j * np.arctan2(mean(doubled.imag), mean(doubled.real)))
    vehicles = np.flatnonzero(mean(as_vehicle) > 0.5)
    vehicles = vehicles[np.argsort(-sizes[vehicles], kind="stable")]
    ways = (middles[vehicles, None] - middles[vehicles]) / axes[vehicles]
    within = (abs(ways.real) < _ALONG * mean(lengths)[vehicles]) & (abs(ways.imag) < _ACROSS)
    wholes = np.arange(len(sizes))
    for piece, larger in zip(*np.nonzero(np.tril(within, -1)), strict=True):
        if wholes[vehicles[piece]] == vehicles[piece]:
            wholes[vehicles[piece]] = wholes[vehicles[larger]]
    return wholes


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
