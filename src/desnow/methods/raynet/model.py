"""raynet's two networks, and how they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np

from desnow.cloud import Singles
from desnow.errors import DesnowError
from desnow.geometry.rays import Rays
from desnow.geometry.scan import Scan
from desnow.geometry.threads import both
from desnow.io.weights import Weights
from desnow.methods.raynet import ray_features, shape_features
from desnow.methods.raynet.perceptron import Perceptron
from desnow.methods.raynet.stages import Judge, first_stage, second_stage

NAME = "raynet"
_FEATURES_VERSION = 1


def judge_by(network: Perceptron) -> Judge:
    return lambda _, features: network.probabilities(features)


@dataclass(frozen=True)
class Model:
    shape: Perceptron
    rays: Perceptron

    def probabilities(self, scan: Scan) -> Singles:
        suspects, rays = both(
            lambda: first_stage(scan, judge_by(self.shape)), lambda: Rays(scan), scan.tree.threads
        )
        return second_stage(scan, rays, suspects, judge_by(self.rays))

    def to_weights(self, card: Mapping[str, Any]) -> Weights:
        arrays = {
            f"{name}.{index}.{part}": np.ascontiguousarray(values)
            for name, network in (("shape", self.shape), ("rays", self.rays))
            for index, layer in enumerate(network.layers)
            for part, values in zip(("weight", "bias"), layer, strict=True)
        }
        return Weights(NAME, arrays, {"features": _FEATURES_VERSION}, card)

    @classmethod
    def from_weights(cls, weights: Weights) -> "Model":
        if weights.config.get("features") != _FEATURES_VERSION:
            raise DesnowError("was trained on features that this desnow lacks; upgrade it")
        return cls(
            _perceptron(weights, "shape", shape_features.COUNT),
            _perceptron(weights, "rays", ray_features.COUNT),
        )


def _perceptron(weights: Weights, name: str, inputs: int) -> Perceptron:
    """The kernel checks no bounds, so the shapes are checked here."""
    arrays, layers = weights.arrays, []
    for index in takewhile(lambda index: f"{name}.{index}.bias" in arrays, count()):
        matrix, biases = arrays.get(f"{name}.{index}.weight"), arrays[f"{name}.{index}.bias"]
        if matrix is None or matrix.shape != (*biases.shape, inputs) or biases.ndim != 1:
            break
        layers.append((matrix, biases))
        inputs = len(biases)
    if inputs != 1 or not all(np.isfinite(part).all() for layer in layers for part in layer):
        raise DesnowError(f"does not hold a whole {name} network of raynet's")
    return Perceptron(layers)
