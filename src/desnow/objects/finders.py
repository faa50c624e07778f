"""The two ways to divide a scan into objects: with a detector, or with a classifier alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles
from desnow.geometry.boxes import Box, Posed
from desnow.geometry.index.neighbours import PointIndices
from desnow.io.weights import Weights, kept_loaded, stamped_weights
from desnow.objects.classes import CLUTTER, Numbers, kind_of
from desnow.objects.classifier import Classifier, decide, from_weights, load_classifier
from desnow.objects.context import Extent, in_context
from desnow.objects.detector import model
from desnow.objects.detector.model import Detector
from desnow.objects.segmenting import LevelPoints, parts_of, segment

_SPLIT_LENGTH = 3.0  # Metres. A longer cluster of clutter may hold a road user, so it is split.
_PART_CONFIDENCE = 0.8  # High, since a piece cut from a hedge or a wall easily looks like a car.


class Things(NamedTuple):
    """A scan's objects, before the costly look at their shapes."""

    groups: list[PointIndices]
    of_kinds: Doubles
    examine: Callable[[Numbers], tuple[list[Box], Doubles]]
    """For some of them: their boxes, and the classes' shares of their kinds."""


def _classified(
    classifier: Classifier, points: LevelPoints, groups: Sequence[PointIndices], threads: int
) -> tuple[list[Box], Doubles]:
    objects = [Posed.of(points.xyz_of(group)) for group in groups]
    return [each.box for each in objects], classifier.probabilities(objects, threads)


@dataclass(frozen=True)
class DetectorFinder:
    """The detector picks out the road users, and clustering divides the rest."""

    detector: Detector
    classifier: Classifier

    def find(self, points: LevelPoints, confidence: float, threads: int) -> Things:
        groups, of_kinds = self.detector.detect(points.centred, points.heights, threads)
        heights = points.heights.copy()
        for group in groups:
            heights[group] = np.nan
        rest = segment(points.centred, heights)
        groups, as_clutter = groups + rest, np.eye(CLUTTER + 1)[[CLUTTER] * len(rest)]

        def examine(some: Numbers) -> tuple[list[Box], Doubles]:
            boxes, alone = _classified(self.classifier, points, [groups[n] for n in some], threads)
            return boxes, self._shares(alone)

        return Things(groups, np.vstack([of_kinds, as_clutter]), examine)

    def _shares(self, probabilities: Doubles) -> Doubles:
        """What looks like a road user to the classifier alone is no clutter that it knows."""
        classes = self.classifier.classes
        probabilities[:, classes.unknown] += probabilities @ (classes.kinds != CLUTTER)
        probabilities[:, classes.names.index("car")] += 1e-9
        return classes.split(probabilities)[1]


class _Cluster(NamedTuple):
    points: PointIndices
    box: Box
    probabilities: dict[str, float]


@dataclass(frozen=True)
class ClusterFinder:
    """For a classifier of the user's own classes, which no detector knows."""

    classifier: Classifier

    def find(self, points: LevelPoints, confidence: float, threads: int) -> Things:
        found, classes = self._clusters(points, confidence, threads), self.classifier.classes
        table = [each.probabilities[name] for each in found for name in classes.names]
        of_kinds, shares = classes.split(np.reshape(table, (-1, len(classes.names))))
        groups = [each.points for each in found]
        return Things(groups, of_kinds, lambda some: ([found[n].box for n in some], shares[some]))

    def _clusters(self, points: LevelPoints, confidence: float, threads: int) -> list[_Cluster]:
        centred, heights = points.centred, points.heights

        def name(groups: list[PointIndices]) -> list[_Cluster]:
            boxes, table = _classified(self.classifier, points, groups, threads)
            named = []
            for group, box, row in zip(groups, boxes, table.tolist(), strict=True):
                extent = Extent(heights[group].min(), heights[group].max(), *box.size[:2])
                alone = dict(zip(self.classifier.labels, row, strict=True))
                named.append(_Cluster(group, box, in_context(alone, extent)))
            return named

        def as_road_user(cluster: _Cluster) -> float:
            kind = kind_of(decide(cluster.probabilities, confidence).label)
            return sum(p for n, p in cluster.probabilities.items() if kind and kind_of(n) == kind)

        found = name(segment(centred, heights))
        clutter = [each for each in found if not as_road_user(each)]
        large = [each.points for each in clutter if each.box.size[0] > _SPLIT_LENGTH]
        parts = name(parts_of(centred, heights, np.concatenate(large))) if large else []
        least = max(confidence, _PART_CONFIDENCE)
        if not (road_users := [each for each in parts if as_road_user(each) > least]):
            return found
        taken = np.zeros(len(heights), np.bool_)
        taken[np.concatenate([each.points for each in road_users])] = True
        rests = [each.points[~taken[each.points]] for each in found if taken[each.points].any()]
        found = [each for each in found if not taken[each.points].any()]
        return found + road_users + name([rest for rest in rests if len(rest)])


Finder = DetectorFinder | ClusterFinder


@kept_loaded(None)
def _load(weights: Weights) -> Finder:
    if weights.model == model.NAME:
        return DetectorFinder(Detector.from_weights(weights), load_classifier())
    return ClusterFinder(from_weights(weights))


def load_finder(weights: str) -> Finder:
    return _load(stamped_weights(model.NAME, weights))
