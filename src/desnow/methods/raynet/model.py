"""raynet's two networks, and how they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from desnow.cloud import Singles
from desnow.compute.perceptron import Perceptron
from desnow.compute.threads import both
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights
from desnow.methods.raynet import ray_features, shape_features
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
            lambda: first_stage(scan, judge_by(self.shape)), lambda: scan.rays, scan.tree.threads
        )
        return second_stage(scan, rays, suspects, judge_by(self.rays))

    def to_weights(self, card: Mapping[str, Any]) -> Weights:
        arrays = self.shape.to_arrays("shape") | self.rays.to_arrays("rays")
        return Weights(NAME, arrays, {"features": _FEATURES_VERSION}, card)

    @classmethod
    def from_weights(cls, weights: Weights) -> "Model":
        if weights.config.get("features") != _FEATURES_VERSION:
            raise DesnowError("was trained on features that this desnow lacks; upgrade it")
        return cls(
            Perceptron.from_arrays(weights.arrays, "shape", shape_features.COUNT),
            Perceptron.from_arrays(weights.arrays, "rays", ray_features.COUNT),
        )
