"""The detector's network in PyTorch, and how it is fitted to sectors."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from desnow.datasets.boxes import KINDS
from desnow.geometry.index.tree import Indices
from desnow.objects.detector import network
from desnow.objects.detector.grid import Links
from desnow.objects.detector.network import CLASSES, LENGTH, Layer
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
_ROWS = 256  # Tables grow to a multiple of it, since a processor's products compile for each size.
_REVERSES = {"around": "reversed", "children": "parents", "parents": "children"}


def _gathered(values: Tensor, table: Tensor) -> Tensor:
    return values.index_select(0, table.view(-1)).view(len(table), -1)


class _Convolve(torch.autograd.Function):
    """The gradient is gathered through the reverse links: scattering it is slow on a CPU."""

    @staticmethod
    def forward(
        context: Any, values: Tensor, weight: Tensor, table: Tensor, reverse: Tensor
    ) -> Tensor:
        context.save_for_backward(values, weight, reverse)
        return _gathered(values, table) @ weight

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        values, weight, reverse = context.saved_tensors
        spread, columns = _gathered(gradients[0], reverse), reverse.shape[1]
        transposed = weight.view(columns, values.shape[1], -1).transpose(1, 2).flatten(0, 1)
        of_weight = (values.T @ spread).view(values.shape[1], columns, -1).transpose(0, 1)
        return spread @ transposed, of_weight.flatten(0, 1), None, None


class _Weights(nn.Module):
    def __init__(self, columns: int, inputs: int, outputs: int) -> None:
        super().__init__()
        spread = (0.5 if columns == 9 else 1.2) / (columns * inputs) ** 0.5
        self.weight = nn.Parameter(spread * torch.randn(columns * inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(1, outputs))  # A matrix, as the optimiser needs.


class Network(nn.ModuleDict):
    def __init__(self) -> None:
        super().__init__({name: _Weights(*shape) for name, shape in network.shapes().items()})

    def forward(self, features: Tensor, tables: dict[str, list[Tensor]]) -> Tensor:
        """Each level's last row is empty and stays zero, and stands for a missing link."""

        def apply(layer: Layer, values: Tensor, onto: Tensor | None = None) -> Tensor:
            weight, bias = (each.to(values.dtype) for each in self[layer.name].parameters())
            if layer.links:
                table = tables[layer.links][layer.level]
                reverse = tables[_REVERSES[layer.links]][layer.level]
                sums: Tensor = _Convolve.apply(values, weight, table, reverse).add_(bias)  # type: ignore[no-untyped-call]
            else:
                sums = torch.addmm(bias, values, weight)
            sums = sums if onto is None else sums.add_(onto)
            sums.data[-1] = 0
            return sums if layer.is_last else sums.relu_()

        return network.forward(apply, features)


def as_tensors(sector: TrainingSector, links: Links) -> tuple[Tensor, dict[str, list[Tensor]]]:
    """The features and the tables, with empty rows added to each level."""
    sizes = [len(table) + _ROWS - len(table) % _ROWS for table in links.around]

    def padded(table: Indices, own_level: int, linked_level: int) -> Tensor:
        whole = np.full((sizes[own_level], table.shape[1]), sizes[linked_level] - 1, np.int32)
        np.copyto(whole[: len(table)], table, where=table >= 0)
        return torch.from_numpy(whole)

    tables = {
        "around": [padded(each, level, level) for level, each in enumerate(links.around)],
        "children": [padded(each, level + 1, level) for level, each in enumerate(links.children)],
        "parents": [padded(each, level, level + 1) for level, each in enumerate(links.parents)],
    }
    tables["reversed"] = [table.flip(1) for table in tables["around"]]
    features = np.pad(sector.features, ((0, sizes[0] - len(sector.features)), (0, 0)))
    return torch.from_numpy(features), tables


class DetectorTask(TrainingTask):
    def __init__(
        self, sectors: Sequence[TrainingSector], peak_rate: float, seed: int, dtype: torch.dtype
    ) -> None:
        self.title, self.sectors, self.peak_rate, self.seed = "detector", sectors, peak_rate, seed
        sums = [zlib.crc32(each.features.tobytes()) for each in sectors]
        self.fingerprint = f"{zlib.crc32(repr(sums).encode())} {peak_rate}"
        torch.manual_seed(seed)
        self.network, self.dtype = Network(), dtype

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
                yield [*as_tensors(sector, links), *map(torch.from_numpy, sector[2:])]

    def loss(self, batch: list[Any]) -> Tensor:
        features, tables, kinds, weights, shapes = batch
        outputs = self.network(features.to(self.dtype) / STEPS, tables)[: len(kinds)].float()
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
        return Muon(self.network.parameters(), _MOMENTUM, _DECAY, self.dtype)

    def rate(self, epoch: int) -> float:
        """A short warm-up, the peak for a quarter of the time, and then a straight fall."""
        return self.peak_rate * min(0.02 + self.progress / 0.03, 1, 1.4 * (1.005 - self.progress))
