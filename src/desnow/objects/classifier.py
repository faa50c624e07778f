"""What every classifier offers, and `classify`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from os import PathLike, fspath
from typing import Protocol

import numpy as np

from desnow.cloud import CloudLike, Doubles, as_cloud
from desnow.datasets.boxes import KINDS
from desnow.datasets.object_sets import VEHICLES
from desnow.errors import DesnowError, check_confidence, needing_extras
from desnow.geometry.boxes import Posed
from desnow.io.weights import Weights, kept_loaded, stamped_weights
from desnow.objects import ensemble

UNKNOWN = "unknown"
CONFIDENCE = 0.5  # The probability under which an object is unknown: likelier wrong than right.
MODELS = (ensemble.NAME, "voxnet", "voxnet-dmp", "voxnet-conv", "pointnet")

_FEWEST_POINTS = 10  # Fewer show no shape.
_LARGEST = 60.0  # Metres. A cloud that spans more is a scan, or is in other units.


@dataclass(frozen=True)
class Classification:
    """The result of `desnow.classify`."""

    label: str
    """The likeliest class, or `unknown`."""
    confidence: float
    """That label's probability."""
    probabilities: dict[str, float]
    """Likeliest first. They add up to 1, with `unknown` for none of the classes."""


class Model(Protocol):
    """The default ensemble, or one of the papers' networks."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def probabilities(self, objects: Sequence[Posed], threads: int = 1) -> Doubles:
        """(objects, classes)."""


@dataclass(frozen=True)
class Classifier:
    model: Model

    @property
    def labels(self) -> tuple[str, ...]:
        """Every answer that it may give."""
        return self.model.classes + (UNKNOWN,) * (UNKNOWN not in self.model.classes)

    def probabilities(self, objects: Sequence[Posed], threads: int = 1) -> list[dict[str, float]]:
        """By name. An object with too few points is surely `unknown`."""
        judged = [each.points.shape[1] >= _FEWEST_POINTS for each in objects]
        chosen, classes = list(compress(objects, judged)), self.model.classes
        rows = iter(self.model.probabilities(chosen, threads).tolist() if chosen else ())
        return [
            dict.fromkeys(self.labels, 0.0)
            | (dict(zip(classes, next(rows), strict=True)) if enough else {UNKNOWN: 1.0})
            for enough in judged
        ]

    def classify(self, points: CloudLike, confidence: float = CONFIDENCE) -> Classification:
        return decide(self.probabilities([_posed(points)])[0], check_confidence(confidence))


def kind_of(label: str) -> str | None:
    """The kind of road user that a class is, if it is one."""
    return "vehicle" if label in VEHICLES else label if label in KINDS else None


def decide(probabilities: dict[str, float], confidence: float) -> Classification:
    """Doubt between kinds of vehicle is no reason to deny that it is one."""
    ranked = dict(sorted(probabilities.items(), key=lambda item: -item[1]))
    label = next(iter(ranked))
    if sum(ranked.get(name, 0) for name in VEHICLES) > max(confidence, ranked[label]):
        label = next(name for name in ranked if name in VEHICLES)
    elif ranked[label] < confidence:
        label = UNKNOWN
    return Classification(label, ranked[label], ranked)


def from_weights(weights: Weights) -> Classifier:
    if weights.model not in MODELS:
        raise DesnowError(f"holds weights for {weights.model}, which names no objects")
    try:
        if weights.model == ensemble.NAME:
            return Classifier(ensemble.load(weights))
        with needing_extras():
            from desnow.papers.voxnet.classifier import load
        return Classifier(load(weights))
    except (LookupError, TypeError, ValueError) as error:
        raise DesnowError(f"does not describe a {weights.model} model") from error


_load = kept_loaded(None)(from_weights)


def load_classifier(weights: str | PathLike[str] = "default") -> Classifier:
    return _load(stamped_weights(ensemble.NAME, fspath(weights)))


def _posed(points: CloudLike) -> Posed:
    cloud = as_cloud(points)
    xyz = cloud.xyz
    finite = np.isfinite(xyz).all(axis=1)
    if not finite.any():
        raise DesnowError("the object has no points" + " with finite coordinates" * bool(len(xyz)))
    xyz = xyz[finite].astype(np.float64) * cloud.scale
    if (size := float(np.ptp(xyz.clip(-1e300, 1e300), axis=0).max())) > _LARGEST:
        raise DesnowError(
            f"the points span {size:.3g} m, too much for one object in metres; for a whole scan, "
            "use find_objects"
        )
    return Posed.of(xyz)


def classify(
    points: CloudLike, *, weights: str | PathLike[str] = "default", confidence: float = CONFIDENCE
) -> Classification:
    """Name one segmented object.

    Args:
        points: The object, as `desnow.clean` takes a cloud, with z up and at any heading and
            position. It is in metres, unless it is a `PointCloud` with other units.
        weights: default, or a classifier's file from `desnow train`.
        confidence: The probability, from 0 to 1, under which the object is `unknown`.

    Returns:
        The label, and every class's probability. With fewer than ten points it is `unknown`.

    Raises:
        DesnowError: If the object has no finite point or spans over 60 m, if the confidence is
            out of range, or if the weights are no classifier's.
    """
    return load_classifier(weights).classify(points, confidence)
