"""The two ways to divide a scan into objects: with a detector, or with a classifier alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from desnow.compute.threads import both
from desnow.datasets.boxes import KINDS
from desnow.datasets.object_sets import CYCLE, VEHICLES
from desnow.geometry.boxes import Box, Posed
from desnow.geometry.index.neighbours import PointIndices
from desnow.io.weights import Weights, kept_loaded, stamped_weights
from desnow.objects.classifier import (
    UNKNOWN,
    Classifier,
    decide,
    from_weights,
    kind_of,
    load_classifier,
)
from desnow.objects.context import Extent, in_context
from desnow.objects.detector import model
from desnow.objects.detector.model import Detector
from desnow.objects.segmenting import LevelPoints, parts_of, segment

_SPLIT_LENGTH = 3.0  # Metres. A longer cluster of clutter may hold a road user, so it is split.
_PART_CONFIDENCE = 0.8  # High, since a piece cut from a hedge or a wall easily looks like a car.
_NO_ROAD_USER = (0.0,) * len(KINDS) + (1.0,)


class Thing(NamedTuple):
    points: PointIndices
    box: Box
    probabilities: dict[str, float]


def _classified(
    classifier: Classifier, points: LevelPoints, groups: list[PointIndices], threads: int
) -> list[Thing]:
    objects = [Posed.of(points.xyz[group]) for group in groups]
    boxes = [each.box for each in objects]
    return list(map(Thing, groups, boxes, classifier.probabilities(objects, threads)))


@dataclass(frozen=True)
class DetectorFinder:
    """The detector picks out the road users, and clustering divides the rest."""

    detector: Detector
    classifier: Classifier

    def find(self, points: LevelPoints, confidence: float, threads: int) -> list[Thing]:
        groups, of_groups = self.detector.detect(points.centred, points.heights, threads)
        heights = points.heights.copy()
        for group in groups:
            heights[group] = np.nan
        classify = partial(_classified, self.classifier, points, threads=threads)
        rest, detected = both(
            lambda: classify(segment(points.centred, heights, threads)),
            lambda: classify(groups),
            threads,
        )
        things, chances = detected + rest, [*of_groups.tolist(), *[_NO_ROAD_USER] * len(rest)]
        return [
            Thing(each.points, each.box, _shared_out(own, each.probabilities))
            for each, own in zip(things, chances, strict=True)
        ]


def _shared_out(of_kinds: Sequence[float], of_classes: dict[str, float]) -> dict[str, float]:
    """The detector says how likely each kind is, and the classifier divides that among classes.

    What looks like a road user to the classifier alone is none that it knows.
    """
    chances = dict(zip((*KINDS, None), of_kinds, strict=True))
    shared = {name: p * chances[None] for name, p in of_classes.items() if not kind_of(name)}
    shared[UNKNOWN] += max(chances[None] - sum(shared.values()), 0)
    vehicles = {name: of_classes[name] + 1e-9 * (name == "car") for name in VEHICLES}
    factor = chances["vehicle"] / sum(vehicles.values())
    shared |= {name: p * factor for name, p in vehicles.items()}
    return shared | {name: chances[name] for name in ("pedestrian", CYCLE)}


@dataclass(frozen=True)
class ClusterFinder:
    """For a classifier of the user's own classes, which no detector knows."""

    classifier: Classifier

    def find(self, points: LevelPoints, confidence: float, threads: int) -> list[Thing]:
        _, centred, heights = points

        def name(groups: list[PointIndices]) -> list[Thing]:
            things = []
            for group, box, alone in _classified(self.classifier, points, groups, threads):
                extent = Extent(heights[group].min(), heights[group].max(), *box.size[:2])
                things.append(Thing(group, box, in_context(alone, extent)))
            return things

        def as_road_user(thing: Thing) -> float:
            label = decide(thing.probabilities, confidence).label
            alike = VEHICLES if label in VEHICLES else {label} & {"pedestrian", CYCLE}
            return sum(thing.probabilities.get(name, 0.0) for name in alike)

        found = name(segment(centred, heights, threads))
        clutter = [each for each in found if not as_road_user(each)]
        large = [each.points for each in clutter if each.box.size[0] > _SPLIT_LENGTH]
        parts = name(parts_of(centred, heights, np.concatenate(large), threads)) if large else []
        least = max(confidence, _PART_CONFIDENCE)
        if not (road_users := [each for each in parts if as_road_user(each) > least]):
            return found
        taken = np.zeros(len(heights), np.bool_)
        taken[np.concatenate([each.points for each in road_users])] = True
        rests = [each.points[~taken[each.points]] for each in found if taken[each.points].any()]
        found = [each for each in found if not taken[each.points].any()]
        return found + road_users + name([rest for rest in rests if len(rest)])


@kept_loaded(None)
def _load(weights: Weights) -> DetectorFinder | ClusterFinder:
    if weights.model == model.NAME:
        return DetectorFinder(Detector.from_weights(weights), load_classifier())
    return ClusterFinder(from_weights(weights))


def load_finder(weights: str) -> DetectorFinder | ClusterFinder:
    return _load(stamped_weights(model.NAME, weights))
