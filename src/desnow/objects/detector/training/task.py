"""The detector's network in PyTorch, and how it is fitted to sectors."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from desnow.datasets.boxes import KINDS
from desnow.objects.detector import network
from desnow.objects.detector.network import CLASSES, LENGTH, Layer
from desnow.objects.detector.training.convolution import Pairs, convolve, pairs_of
from desnow.objects.detector.training.scenes import NONE, NONE_OR_PARKED
from desnow.objects.detector.training.sectors import STEPS, TrainingSector, stacked
from desnow.training.muon import Muon
from desnow.training.state import Arrays, load_arrays
from desnow.training.task import TrainingTask

_BATCH = 10  # Sectors in a step.
_MOMENTUM = 0.9
_DECAY = 0.05  # Of the weights.
_OFFSET_COST, _SIZE_COST = 0.3, 0.2  # In the loss, against 1 for the kind.
_USUAL_WEIGHT = 2000  # It brings a batch's loss to about 1.
_PARKED_ODDS = -0.2  # Their logarithm. Other things being equal, what has no box is no cycle.


class _Weights(nn.Module):
    def __init__(self, columns: int, inputs: int, outputs: int) -> None:
        super().__init__()
        spread = (0.5 if columns == 9 else 1.2) / (columns * inputs) ** 0.5
        self.weight = nn.Parameter(spread * torch.randn(columns * inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(1, outputs))  # A matrix, as the optimiser needs.


class Network(nn.ModuleDict):
    def __init__(self) -> None:
        super().__init__({name: _Weights(*shape) for name, shape in network.shapes().items()})

    def forward(self, features: Tensor, pairs: dict[str, list[Pairs]]) -> Tensor:
        def apply(layer: Layer, values: Tensor, onto: Tensor | None = None) -> Tensor:
            weight, bias = self[layer.name].parameters()
            if layer.links:
                sums = convolve(values, weight, pairs[layer.links][layer.level]).add_(bias)
            else:
                sums = torch.addmm(bias, values, weight)
            sums = sums if onto is None else sums.add_(onto)
            return sums if layer.is_last else sums.relu_()

        return network.forward(apply, features)


class DetectorTask(TrainingTask):
    def __init__(self, sectors: Sequence[TrainingSector], peak_rate: float, seed: int) -> None:
        self.title, self.sectors, self.peak_rate, self.seed = "detector", sectors, peak_rate, seed
        sums = [zlib.crc32(each.features.tobytes()) for each in sectors]
        self.fingerprint = f"{zlib.crc32(repr(sums).encode())} {peak_rate}"
        torch.manual_seed(seed)
        self.network = Network()

    def take_over(self, weights: Arrays) -> bool:
        load_arrays(self.network, weights)
        return True

    def steps(self, processes: int) -> int:
        return max(len(self.sectors) // _BATCH, 1)

    def batches(self, first_epoch: int, rank: int, processes: int) -> Iterator[list[Any]]:
        for epoch in count(first_epoch):
            random = np.random.default_rng((self.seed, epoch, rank))
            order = random.permutation(len(self.sectors))
            for step, drawn in enumerate(np.array_split(order, self.steps(processes))):
                sectors = [self.sectors[index] for index in drawn]
                sector, links = stacked(sectors, mirrored=step % 2 == 1)
                yield [pairs_of(links), *map(torch.from_numpy, sector[1:])]

    def loss(self, batch: list[Any]) -> Tensor:
        pairs, features, kinds, weights, shapes = batch
        outputs = self.network(features / STEPS, pairs)
        of_each = outputs[:, :CLASSES].T.log_softmax(dim=0)
        chances = torch.where(
            kinds == NONE_OR_PARKED,
            torch.logaddexp(of_each[NONE], of_each[KINDS.index("cycle")] + _PARKED_ODDS),
            of_each.gather(0, kinds.long().clamp(max=NONE)[None])[0],
        )
        own = (kinds < NONE).nonzero()[:, 0]
        errors = (outputs[own, CLASSES:] - shapes[own]).abs()
        outward, around, length, top = errors.unbind(dim=1)
        reaches = 0.2 + 0.2 * shapes[own, LENGTH - CLASSES].exp()  # A bus's middle may be far off.
        misfits = _OFFSET_COST * (outward + around) / reaches + _SIZE_COST * (length + top)
        total: Tensor = misfits @ weights[own] - chances @ weights
        return total / _USUAL_WEIGHT

    def optimiser(self) -> torch.optim.Optimizer:
        return Muon(self.network.parameters(), _MOMENTUM, _DECAY)

    def rate(self, epoch: int) -> float:
        """A short warm-up, the peak for a quarter of the time, and then a straight fall."""
        return self.peak_rate * min(0.02 + self.progress / 0.03, 1, 1.4 * (1.005 - self.progress))
