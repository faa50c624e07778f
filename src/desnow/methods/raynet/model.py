"""raynet's two networks, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from desnow.cloud import Singles
from desnow.compute.perceptron import Perceptron
from desnow.compute.threads import both
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights
from desnow.methods.raynet import features
from desnow.methods.raynet.stages import Judge, Stages, first_stage, second_stage, warm_up_features

NAME = "raynet"
_FEATURES_VERSION = 2  # From which on weights name their features.
_INPUTS = {"shape": [*features.SHAPE], "rays": [*features.SHAPE, *features.RAYS]}


def judge_by(network: Perceptron) -> Judge:
    return lambda _, features: network.probabilities(features)


def warm_up_networks() -> None:
    """Load or compile the kernels of the features and the networks, and no others."""
    warm_up_features()
    table = np.zeros((1, 1), np.float32)
    Perceptron([(table, table[0])]).probabilities(table)


@dataclass(frozen=True)
class Model:
    shape: Perceptron
    rays: Perceptron
    stages: Stages

    def probabilities(self, scan: Scan) -> Singles:
        """From geometry alone."""
        candidates, _ = both(
            lambda: first_stage(scan, self.stages, judge_by(self.shape)),
            lambda: scan.rays,
            scan.threads,
        )
        return second_stage(scan, self.stages, candidates, judge_by(self.rays))

    def to_weights(self, card: Mapping[str, Any]) -> Weights:
        arrays = self.shape.to_arrays("shape") | self.rays.to_arrays("rays")
        config = {"features": _FEATURES_VERSION, "inputs": _INPUTS, "stages": asdict(self.stages)}
        return Weights(NAME, arrays, config, card)

    @classmethod
    def from_weights(cls, weights: Weights) -> "Model":
        config = weights.config
        if config.get("features") == 1:
            config = {"inputs": features.VERSION_1, "stages": {}}
        elif config.get("features") != _FEATURES_VERSION:
            raise _too_new()
        try:
            inputs, stages = config["inputs"], Stages(**config["stages"])
            shape, rays = (_network(weights, name, inputs[name]) for name in _INPUTS)
        except (KeyError, TypeError) as error:
            raise _too_new() from error
        return cls(shape, rays, stages)


def _network(weights: Weights, name: str, inputs: Sequence[str]) -> Perceptron:
    """The stored network, with a weight of 0 on each feature that it never knew."""
    if not all(each in _INPUTS[name] for each in inputs):
        raise _too_new()
    (matrix, biases), *rest = Perceptron.from_arrays(weights.arrays, name, len(inputs)).layers
    widened = np.zeros((len(biases), len(_INPUTS[name])), np.float32)
    widened[:, list(map(_INPUTS[name].index, inputs))] = matrix
    return Perceptron([(widened, biases), *rest])


def _too_new() -> DesnowError:
    return DesnowError("was trained on features that this desnow lacks; upgrade it")
