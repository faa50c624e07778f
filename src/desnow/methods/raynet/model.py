"""raynet's networks, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from desnow.cloud import Doubles, Singles
from desnow.compute.perceptron import Perceptron
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights
from desnow.methods.guard import UNFITTED_RULES
from desnow.methods.raynet import features
from desnow.methods.raynet.stages import Judge, Stages, first_stage, second_stage

NAME = "raynet"
_FEATURES_VERSION = 2  # From which on weights name their features.


def judge_by(network: Perceptron) -> Judge:
    return lambda _, features: network.probabilities(features)


@dataclass(frozen=True)
class Model:
    shape: Perceptron
    rays: Perceptron
    stages: Stages
    memory: Perceptron | None = None
    guard: Doubles = field(default_factory=lambda: UNFITTED_RULES)

    def probabilities(self, scan: Scan) -> Singles:
        """From this scan alone, and before the guard."""
        if len(scan) < self.stages.fewest_points:
            return np.zeros(len(scan), np.float32)
        candidates = first_stage(scan, self.stages, judge_by(self.shape))
        return second_stage(scan, self.stages, candidates, judge_by(self.rays))

    def to_weights(self, card: Mapping[str, Any]) -> Weights:
        arrays: dict[str, Any] = {"guard": self.guard}
        arrays |= self.shape.to_arrays("shape") | self.rays.to_arrays("rays")
        inputs = self.stages.inputs()
        if self.memory:
            arrays |= self.memory.to_arrays("memory")
            inputs["memory"] = [*features.MEMORY]
        config = {"features": _FEATURES_VERSION, "inputs": inputs, "stages": asdict(self.stages)}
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
            rows = stages.inputs() | ({"memory": [*features.MEMORY]} if "memory" in inputs else {})
            networks = {name: _network(weights, name, inputs[name], rows[name]) for name in rows}
        except (KeyError, TypeError) as error:
            raise _too_new() from error
        guard = weights.arrays.get("guard", UNFITTED_RULES)
        if guard.shape != UNFITTED_RULES.shape:
            raise DesnowError("does not hold the guard's rules whole")
        return cls(stages=stages, guard=guard, **networks)


def _network(weights: Weights, name: str, inputs: Sequence[str], rows: list[str]) -> Perceptron:
    if not all(each in rows for each in inputs):
        raise _too_new()
    return widened(Perceptron.from_arrays(weights.arrays, name, len(inputs)), inputs, rows)


def widened(network: Perceptron, inputs: Sequence[str], rows: list[str]) -> Perceptron:
    """A network that read `inputs`, with a weight of 0 on each of the rows that it never knew."""
    (matrix, biases), *rest = network.layers
    wider = np.zeros((len(biases), len(rows)), np.float32)
    wider[:, list(map(rows.index, inputs))] = matrix
    return Perceptron([(wider, biases), *rest])


def _too_new() -> DesnowError:
    return DesnowError("was trained on features that this desnow lacks; upgrade it")
