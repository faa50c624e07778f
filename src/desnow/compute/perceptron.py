"""A small multilayer perceptron, run without PyTorch.

A kernel and not `@`, because BLAS would start threads of its own, which spin and slow ours.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.errors import DesnowError

_WIDTH = lanes.SINGLES  # Columns of the features that are computed together.
_AT_ONCE = 8  # Neurons, as `_eight_neurons` computes them.

Layer = tuple[Singles, Singles]
"""Weights of the shape (outputs, inputs), and biases."""


@dataclass(frozen=True)
class Perceptron:
    """Layers with ReLU between them, the last of which gives logits."""

    layers: Sequence[Layer]

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray[Any]], name: str, inputs: int, outputs: int = 1
    ) -> "Perceptron":
        """The kernel checks no bounds, so the shapes are checked here."""
        layers = []
        for index in takewhile(lambda index: f"{name}.{index}.bias" in arrays, count()):
            matrix, biases = arrays.get(f"{name}.{index}.weight"), arrays[f"{name}.{index}.bias"]
            if matrix is None or matrix.shape != (*biases.shape, inputs) or biases.ndim != 1:
                break
            layers.append((matrix, biases))
            inputs = len(biases)
        finite = all(np.isfinite(part).all() for layer in layers for part in layer)
        if not (layers and inputs == outputs and finite):
            raise DesnowError(f"does not hold a whole {name} network")
        return cls(layers)

    def to_arrays(self, name: str) -> dict[str, Singles]:
        return {
            f"{name}.{index}.{part}": np.ascontiguousarray(values)
            for index, layer in enumerate(self.layers)
            for part, values in zip(("weight", "bias"), layer, strict=True)
        }

    @cached_property
    def _packed(self) -> tuple[Singles, NDArray[np.intp], int]:
        """The numbers in the kernel's order, the layers' sizes, and the largest of those."""
        parts, sizes = [], []
        for weights, biases in self.layers:
            padding = (0, -len(biases) % _AT_ONCE), (0, 0)
            table = np.pad(np.column_stack([biases, weights]), padding)
            parts.append(table.reshape(-1, _AT_ONCE, table.shape[1]).transpose(0, 2, 1).ravel())
            sizes.append((len(table), weights.shape[1]))
        numbers = np.concatenate(parts, dtype=np.float32).reshape(-1, _AT_ONCE)
        return numbers, np.array(sizes, np.intp), max(map(max, sizes))

    def logits(self, features: Singles) -> Singles:
        """(outputs, columns), for the columns of the features."""
        numbers, sizes, widest = self._packed
        logits = np.empty((len(self.layers[-1][1]), features.shape[1]), np.float32)
        _forward(numbers, sizes, features, np.zeros((2, widest, _WIDTH), np.float32), logits)
        return logits

    def probabilities(self, features: Singles) -> Singles:
        """Of the first output, for each column of the features."""
        return _sigmoid(self.logits(features)[0])


@inline
def _eight_neurons(
    numbers: Singles, at: int, inputs: Singles, count: int, floor: float, outputs: Singles, row: int
) -> None:
    """As many sums at once as stay in registers, which keeps the multipliers busy."""
    w = numbers[np.uint64(at)]
    low = lanes.repeat(w[0]), lanes.repeat(w[1]), lanes.repeat(w[2]), lanes.repeat(w[3])
    high = lanes.repeat(w[4]), lanes.repeat(w[5]), lanes.repeat(w[6]), lanes.repeat(w[7])
    for index in range(count):
        x, w = lanes.load(inputs, index * _WIDTH), numbers[np.uint64(at + index + 1)]
        low = lanes.add_products(low, x, (w[0], w[1], w[2], w[3]))
        if lanes.eight_fit():
            high = lanes.add_products(high, x, (w[4], w[5], w[6], w[7]))
    for index in range(0 if lanes.eight_fit() else count):
        x, w = lanes.load(inputs, index * _WIDTH), numbers[np.uint64(at + index + 1)]
        high = lanes.add_products(high, x, (w[4], w[5], w[6], w[7]))
    sums = low + high
    for neuron in range(_AT_ONCE):
        lanes.store(outputs, (row + neuron) * _WIDTH, lanes.maximum(sums[neuron], floor))


@kernel
def _forward(
    numbers: Singles, sizes: NDArray[np.intp], features: Singles, scratch: Singles, logits: Singles
) -> None:
    inputs, outputs = scratch[0], scratch[1]
    for first in range(0, logits.shape[1], _WIDTH):
        count = min(_WIDTH, logits.shape[1] - first)
        for row in range(sizes[0, 1]):
            if count == _WIDTH:
                lanes.store(inputs, row * _WIDTH, lanes.load(features[row], first))
            else:
                for lane in range(count):
                    inputs[row, lane] = features[row, first + lane]
        at = 0
        for layer in range(len(sizes)):
            floor = 0.0 if layer < len(sizes) - 1 else -np.inf
            for row in range(0, sizes[layer, 0], _AT_ONCE):
                _eight_neurons(numbers, at, inputs, sizes[layer, 1], floor, outputs, row)
                at += sizes[layer, 1] + 1
            inputs, outputs = outputs, inputs
        for row in range(len(logits)):
            for lane in range(count):
                logits[row, first + lane] = inputs[row, lane]


@kernel
def _sigmoid(logits: Singles) -> Singles:
    for index in range(len(logits)):
        logits[index] = 1 / (1 + np.exp(-logits[index]))
    return logits
