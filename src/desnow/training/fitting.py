"""Fitting a perceptron to a table of features."""

import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from desnow.cloud import Mask, Singles
from desnow.compute import threads
from desnow.compute.perceptron import Perceptron
from desnow.errors import DesnowError
from desnow.training.checkpoint import Checkpoint
from desnow.training.run import Run
from desnow.training.state import Arrays, load_arrays, to_arrays
from desnow.training.task import TrainingTask, warm_up_and_anneal
from desnow.training.trainer import fit

_log = logging.getLogger(__name__)

_BATCH = 4096  # Rows. A perceptron is so small that fewer would leave the device idle.
_LEAST_STEPS = 50  # In an epoch; a small table gets smaller batches.
_RATE = 1e-2  # The peak learning rate, from random weights.
_FINE_TUNING_RATE = 1e-3  # Lower, so that trained weights keep what they know.


@dataclass(frozen=True)
class Table:
    features: Singles
    """A row for each point."""
    truth: Mask
    weight: Singles

    @classmethod
    def of_examples(
        cls, tabulate: Callable[[Generator], "Table"], examples: int, seed: tuple[int, ...]
    ) -> "Table":
        """Each example has its own random numbers, so threads do not change the result."""

        def make(index: int) -> Table:
            if index % 100 == 0:
                _log.info("Making examples: %d of %d", index, examples)
            return tabulate(np.random.default_rng((*seed, index)))

        return cls.joined(threads.run(make, examples, threads.default_threads()))

    @classmethod
    def empty(cls, features: int) -> "Table":
        return cls(np.zeros((0, features), "f4"), np.zeros(0, np.bool_), np.zeros(0, "f4"))

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        columns = zip(*((each.features, each.truth, each.weight) for each in tables), strict=True)
        return cls(*map(np.concatenate, columns))


class _TableTask(TrainingTask):
    released_inputs: Sequence[Sequence[int]] = ()
    """For each release, the places of the features that it had. By default, they come first."""
    decay = 0.0

    def __init__(
        self, title: str, table: Table, sizes: Sequence[int], peak_rate: float, seed: int
    ) -> None:
        self.title, self.peak_rate, self.seed = title, peak_rate, seed
        self.fingerprint = f"{zlib.crc32(table.truth.tobytes())} {sizes} {peak_rate}"
        self.tensors = [
            torch.from_numpy(part).float() for part in (table.features, table.truth, table.weight)
        ]
        torch.manual_seed(seed)
        layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
        self.network = nn.Sequential(*layers[:-1])

    def steps(self, processes: int) -> int:
        rows = len(self.tensors[0])
        return min(rows, max(rows // _BATCH, _LEAST_STEPS))

    def batches(self, first_epoch: int, rank: int, processes: int) -> Iterator[list[Tensor]]:
        """Slices of whole tensors, which a DataLoader would collate row by row."""
        for epoch in count(first_epoch):
            random = np.random.default_rng((self.seed, epoch, rank))
            order = random.permutation(len(self.tensors[0]))
            for rows in torch.from_numpy(order).tensor_split(self.steps(processes)):
                yield [tensor.index_select(0, rows) for tensor in self.tensors]

    def loss(self, batch: list[Tensor]) -> Tensor:
        features, truth, weight = batch
        return nn.functional.binary_cross_entropy_with_logits(
            self.network(features)[:, 0], truth, weight
        )

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), weight_decay=self.decay, fused=True)

    def take_over(self, weights: Arrays) -> bool:
        """The old network becomes a part of this one, whose other units at first add nothing."""
        own = to_arrays(self.network.state_dict())
        if own.keys() != weights.keys() or any(
            np.greater(old.shape, own[name].shape).any() for name, old in weights.items()
        ):
            return False
        for name, old in weights.items():
            units = own[name][: len(old)]
            units[:] = 0
            places = [each for each in self.released_inputs if len(each) == old.shape[-1]]
            if name == "0.weight" and places:
                units[:, places[0]] = old
            else:
                units[..., : old.shape[-1]] = old
        load_arrays(self.network, own)
        return True

    def rate(self, epoch: int) -> float:
        return self.peak_rate * warm_up_and_anneal(self.progress)


def stored_inputs(title: str, run: Run) -> int | None:
    """How many features the perceptron in a run's checkpoint reads, if there is one."""
    path = run.checkpoint_of(title)
    return Checkpoint.read(path).network["0.weight"].shape[1] if path and path.exists() else None


def fit_perceptron(
    title: str,
    table: Table,
    start: Perceptron | Sequence[int],
    run: Run,
    released_inputs: Sequence[Sequence[int]] = (),
    decay: float = 0.01,
) -> Perceptron:
    """Train on from a perceptron, or from nothing with hidden layers of the given sizes.

    The table's features are standardised in place. The result has that folded into its first layer.
    """
    features = table.features
    if not len(features):
        raise DesnowError(f"the {title} has no points to learn from; give more examples or epochs")
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= mean
    scale = (
        np.sqrt(np.einsum("ij,ij->j", features, features, dtype=np.float64) / len(features)) + 0.01
    )
    features /= scale

    if isinstance(start, Perceptron):
        (matrix, biases), *rest = start.layers
        layers = [(matrix * scale, biases + matrix @ mean), *rest]
        sizes = [len(mean), *(len(biases) for _, biases in layers)]
        task = _TableTask(title, table, sizes, _FINE_TUNING_RATE, run.seed)
        parts = (part for layer in layers for part in layer)
        load_arrays(task.network, dict(zip(task.network.state_dict(), parts, strict=True)))
    else:
        task = _TableTask(title, table, [len(mean), *start, 1], _RATE, run.seed)
    task.released_inputs, task.decay = released_inputs, decay
    fit(task, run)

    learned = list(to_arrays(task.network.state_dict()).values())
    learned[0] = (learned[0] / scale).astype(np.float32)
    learned[1] = learned[1] - learned[0] @ mean
    return Perceptron(list(zip(learned[::2], learned[1::2], strict=True)))
