"""The places at which a method errs most, by the labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Singles
from desnow.geometry.clusters import cluster
from desnow.view.layers import Layer

LISTED = {Layer.WRONGLY_REMOVED: 10, Layer.MISSED: 5}
"""How many spots of each kind a method has. A deleted obstacle matters more than a flake."""

_FEWEST_POINTS = 3  # Fewer are no place worth a look.


class Spot(NamedTuple):
    """A cluster of points that were wrongly removed, or missed."""

    layer: Layer
    points: int
    centre: list[float]
    extent: float
    """The diagonal of their box, in metres."""


def worst_spots(xyz: Singles, layers: NDArray[np.uint8]) -> tuple[list[Spot], NDArray[np.uint8]]:
    """The largest of each kind first; and each point's place among them, counted from 1."""
    spots, places = [], np.zeros(len(xyz), np.uint8)
    for layer, most in LISTED.items():
        wrong = xyz[points := np.flatnonzero(layers == layer)].astype(np.float64)
        if len(wrong) < _FEWEST_POINTS:
            continue
        sizes = np.bincount(numbers := cluster(wrong))
        for number in np.argsort(-sizes, kind="stable")[:most]:
            if sizes[number] >= _FEWEST_POINTS:
                own = wrong[numbers == number]
                low, high = own.min(axis=0), own.max(axis=0)
                extent = float(np.linalg.norm(high - low))
                spots.append(Spot(layer, len(own), ((low + high) / 2).tolist(), extent))
                places[points[numbers == number]] = len(spots)
    return spots, places
