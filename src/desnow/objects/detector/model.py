"""The detector: from a scan's points to the groups that may be road users."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Floats, Singles
from desnow.errors import DesnowError
from desnow.geometry.index.neighbours import PointIndices
from desnow.io.weights import Weights
from desnow.objects.detector.grid import Links
from desnow.objects.detector.grouping import group_pillars
from desnow.objects.detector.network import CLASSES, TOP, Network
from desnow.objects.detector.pillars import VERSION, Pillars
from desnow.objects.ensemble import softmax
from desnow.objects.segmenting import grouped

NAME = "detector"
CONFIG = {"features": VERSION, "joins_pieces": True}
"""Of the weights that training writes."""

_LEAST_CHANCE = 0.25  # Of being a road user's, at which a pillar joins a group.
_HEADROOM = 0.35  # Metres above a road user's expected height that its points may reach.
_FEWEST_POINTS = 10  # Fewer show no shape.


class Detections(NamedTuple):
    groups: list[PointIndices]
    """No point is in two."""
    probabilities: Doubles
    """(groups, CLASSES): of each kind, and last of none."""


@dataclass(frozen=True)
class Detector:
    network: Network
    joins_pieces: bool
    """Of long vehicles. Weights say so themselves, so that a file's results do not change."""

    @classmethod
    def from_weights(cls, weights: Weights) -> "Detector":
        if weights.config.get("features") != VERSION:
            raise DesnowError("was trained on features that this desnow lacks; upgrade it")
        joins_pieces = bool(weights.config.get("joins_pieces"))
        return cls(Network.from_arrays(weights.arrays), joins_pieces)

    def detect(self, xyz: Doubles, heights: Singles, threads: int = 1) -> Detections:
        """For points around a sensor at (0, 0, 0), with their heights above the ground."""
        pillars = Pillars.of(xyz, heights)
        outputs = self.network(pillars.features, Links.of(pillars.cells), threads)
        chances = softmax(outputs[:, :CLASSES])
        voters = np.flatnonzero(chances[:, -1] < 1 - _LEAST_CHANCE)
        outputs, chances = outputs[voters], chances[voters]
        numbers = group_pillars(pillars.places[voters], outputs, chances, join=self.joins_pieces)

        voter_of_pillar = np.full(len(pillars.cells) + 1, -1, np.int32)
        voter_of_pillar[voters] = np.arange(len(voters))
        voter_of_point = voter_of_pillar.take(pillars.of_points)
        points = np.flatnonzero(voter_of_point >= 0)
        weights = np.sqrt(np.bincount(voter_of_point[points]))

        def mean(values: Floats) -> Doubles:
            return np.asarray(
                np.bincount(numbers, weights * values) / np.bincount(numbers, weights)
            )

        groups, tops = numbers[voter_of_point[points]], mean(outputs[:, TOP])
        is_low = heights[points] < tops[groups] + _HEADROOM  # A crown may hang over a car.
        is_large = np.bincount(groups[is_low], minlength=len(tops)) >= _FEWEST_POINTS
        kept, probabilities = is_low & is_large[groups], np.column_stack([*map(mean, chances.T)])
        return Detections(grouped(points[kept], groups[kept]), probabilities[is_large])
