"""The default classifier: a few perceptrons that judge an object's descriptor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from desnow.cloud import Doubles, Floats, Singles
from desnow.compute.perceptron import Perceptron
from desnow.compute.threads import share
from desnow.errors import DesnowError
from desnow.geometry.boxes import Posed
from desnow.io.weights import Weights
from desnow.objects import descriptor

NAME = "classifier"

_GRAIN = 8  # The fewest objects that are worth a thread.
_LARGEST_SCORE = 4.0  # Standard deviations. Beyond them, a network's answer is arbitrary.
_STEPS = (-1, 0, 1)  # Standard deviations at which each feature gets a soft step.
INPUTS = descriptor.COUNT * (1 + len(_STEPS))


def softmax(logits: Floats) -> Doubles:
    """Of each row."""
    columns = np.array(logits.T, np.float64, order="C")  # NumPy is slow along short rows.
    odds = np.exp(columns - columns.max(axis=0))
    return np.asarray((odds / odds.sum(axis=0)).T)


@dataclass(frozen=True)
class Standard:
    """The descriptors' means and spreads in training."""

    means: Singles
    spreads: Singles

    def apply(self, descriptors: Singles) -> Singles:
        """(rows, INPUTS). The soft steps let a network cut along one feature, as a tree would."""
        scores = ((descriptors - self.means) / self.spreads).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        return np.hstack([scores, *(np.tanh(2 * (scores - step)) for step in _STEPS)])


@dataclass(frozen=True)
class Ensemble:
    classes: tuple[str, ...]
    standard: Standard
    members: Sequence[Perceptron]
    temperature: float

    def logits(self, objects: Sequence[Posed]) -> Doubles:
        descriptors = np.array([row for posed in objects for row in descriptor.both_ways(posed)])
        columns = np.ascontiguousarray(self.standard.apply(descriptors).T)
        votes = np.array([member.logits(columns) for member in self.members], np.float64)
        return np.asarray(votes.reshape(len(votes), -1, len(objects), 2).mean(axis=(0, 3)).T)

    def probabilities(self, objects: Sequence[Posed], threads: int = 1) -> Doubles:
        spans = share(lambda a, b: self.logits(objects[a:b]), len(objects), threads, _GRAIN)
        return softmax(np.concatenate(spans) / self.temperature)

    def to_weights(self, card: Mapping[str, Any]) -> Weights:
        arrays = {"means": self.standard.means, "spreads": self.standard.spreads}
        for index, member in enumerate(self.members):
            arrays |= member.to_arrays(f"member{index}")
        config = {
            "descriptor": descriptor.VERSION,
            "classes": self.classes,
            "members": len(self.members),
            "temperature": self.temperature,
        }
        return Weights(NAME, arrays, config, card)


def load(weights: Weights) -> Ensemble:
    config, arrays = weights.config, weights.arrays
    if config["descriptor"] != descriptor.VERSION:
        raise DesnowError("was trained on a descriptor that this desnow lacks; upgrade it")
    classes = tuple(config["classes"])
    standard = Standard(*(arrays[name].reshape(descriptor.COUNT) for name in ("means", "spreads")))
    members = [
        Perceptron.from_arrays(arrays, f"member{index}", INPUTS, len(classes))
        for index in range(config["members"])
    ]
    return Ensemble(classes, standard, members, float(config["temperature"]))
