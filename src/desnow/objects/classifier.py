"""What every classifier offers, and `classify`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from os import PathLike, fspath

import numpy as np

from desnow.cloud import CloudLike, Doubles, as_cloud
from desnow.datasets.object_sets import VEHICLES
from desnow.errors import DesnowError, check_confidence, import_optional
from desnow.geometry.pose import Posed
from desnow.io.weights import Weights, kept_loaded, stamped_weights

DEFAULT = "classifier"
UNKNOWN = "unknown"
CONFIDENCE = 0.5

MODELS = {
    DEFAULT: "desnow.objects.ensemble",
    **dict.fromkeys(
        ("voxnet", "voxnet-dmp", "voxnet-conv", "pointnet"), "desnow.papers.voxnet.classifier"
    ),
}
"""The module whose `load` makes each model's classifier from its weights."""

_FEWEST_POINTS = 10
_LARGEST = 60.0


@dataclass(frozen=True)
class Classification:
    label: str
    """The likeliest class, or `unknown`."""
    confidence: float
    """That label's probability."""
    probabilities: dict[str, float]
    """Likeliest first. They add up to 1, with `unknown` for none of the classes."""


@dataclass(frozen=True)
class Classifier(ABC):
    classes: tuple[str, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        """Every answer that it may give."""
        return self.classes + (UNKNOWN,) * (UNKNOWN not in self.classes)

    @abstractmethod
    def probabilities(self, objects: Sequence[Posed], threads: int = 1) -> Doubles:
        """(objects, classes)."""

    def chances(self, objects: Sequence[Posed], threads: int = 1) -> list[dict[str, float]]:
        """By name. An object with too few points is surely `unknown`."""
        judged = [each.points.shape[1] >= _FEWEST_POINTS for each in objects]
        chosen = list(compress(objects, judged))
        rows = iter(self.probabilities(chosen, threads).tolist() if chosen else ())
        return [
            dict.fromkeys(self.labels, 0.0)
            | (dict(zip(self.classes, next(rows), strict=True)) if enough else {UNKNOWN: 1.0})
            for enough in judged
        ]

    def classify(self, points: CloudLike, confidence: float = CONFIDENCE) -> Classification:
        return decide(self.chances([_posed(points)])[0], check_confidence(confidence))


def decide(chances: dict[str, float], confidence: float) -> Classification:
    """Doubt between kinds of vehicle is no reason to deny that it is one."""
    ranked = dict(sorted(chances.items(), key=lambda item: -item[1]))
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
        classifier: Classifier = import_optional(MODELS[weights.model]).load(weights)
    except (LookupError, TypeError, ValueError) as error:
        raise DesnowError(f"does not describe a {weights.model} model") from error
    return classifier


_load = kept_loaded(None)(from_weights)


def load_classifier(weights: str | PathLike[str] = "default") -> Classifier:
    return _load(stamped_weights(DEFAULT, fspath(weights)))


def _posed(points: CloudLike) -> Posed:
    xyz = as_cloud(points).xyz
    finite = np.isfinite(xyz).all(axis=1)
    if not finite.any():
        raise DesnowError("the object has no points" + " with finite coordinates" * bool(len(xyz)))
    xyz = xyz[finite].astype(np.float64)
    if (size := float(np.ptp(xyz.clip(-1e300, 1e300), axis=0).max())) > _LARGEST:
        raise DesnowError(
            f"the points span {size:.3g} m, too much for one object in metres; for a whole scan, "
            "use find_objects, or `desnow classify --scene`"
        )
    return Posed.of(xyz)


def classify(
    points: CloudLike, *, weights: str | PathLike[str] = "default", confidence: float = CONFIDENCE
) -> Classification:
    """Name one segmented object, in metres with z up, at any heading and position.

    It is `unknown` where no class reaches `confidence`, or with fewer than ten points.
    """
    return load_classifier(weights).classify(points, confidence)
