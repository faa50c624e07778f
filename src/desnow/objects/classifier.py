"""What every classifier offers, and `classify`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from os import PathLike, fspath
from typing import Protocol

import numpy as np

from desnow.cloud import CloudLike, Doubles, as_cloud
from desnow.errors import DesnowError, check_confidence, needing_extras
from desnow.geometry.boxes import Posed
from desnow.io.weights import Weights, kept_loaded, stamped_weights
from desnow.objects import ensemble
from desnow.objects.classes import UNKNOWN as UNKNOWN
from desnow.objects.classes import Classes
from desnow.objects.classes import kind_of as kind_of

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

    @property
    def classes(self) -> Classes:
        return Classes.of(self.labels)

    def probabilities(self, objects: Sequence[Posed], threads: int = 1) -> Doubles:
        """(objects, labels). An object with too few points is surely `unknown`."""
        judged = np.array([each.points.shape[1] >= _FEWEST_POINTS for each in objects], np.bool_)
        table = np.zeros((len(objects), len(self.labels)))
        table[~judged, self.classes.unknown] = 1
        if chosen := list(compress(objects, judged)):
            table[judged, : len(self.model.classes)] = self.model.probabilities(chosen, threads)
        return table

    def classify(self, points: CloudLike, confidence: float = CONFIDENCE) -> Classification:
        (row,) = self.probabilities([_posed(points)]).tolist()
        return decide(dict(zip(self.labels, row, strict=True)), check_confidence(confidence))


def decide(probabilities: dict[str, float], confidence: float) -> Classification:
    classes, table = Classes.of(tuple(probabilities)), np.array([[*probabilities.values()]])
    labels = classes.choose(*classes.split(table), confidence)
    return Classification(*classes.spelt_out(table, labels)[0])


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
