"""Fitting a perceptron to a table of features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor, nn

from desnow.cloud import Mask, Singles
from desnow.methods.raynet.perceptron import Perceptron
from desnow.nn.trainer import fit

_BATCH = 4096
_LEAST_STEPS = 50  # In an epoch; a small table gets smaller batches.


@dataclass(frozen=True)
class Table:
    features: Singles
    """A row for each point."""
    snow: Mask
    weight: Singles

    @classmethod
    def join(cls, tables: Sequence["Table"]) -> "Table":
        return cls(
            *map(
                np.concatenate, zip(*((t.features, t.snow, t.weight) for t in tables), strict=True)
            )
        )


class _Batches:
    """Shuffled slices of whole tensors, which a DataLoader would collate row by row."""

    def __init__(self, tensors: Sequence[Tensor], seed: int) -> None:
        self.tensors = tensors
        self.count = min(len(tensors[0]), max(len(tensors[0]) // _BATCH, _LEAST_STEPS))
        self.random = torch.Generator().manual_seed(seed)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[Tensor]]:
        for rows in torch.randperm(len(self.tensors[0]), generator=self.random).tensor_split(
            self.count
        ):
            yield [tensor.index_select(0, rows) for tensor in self.tensors]


class _Classifier(lightning.LightningModule):
    def __init__(self, sizes: Sequence[int], rate: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            values = layer(values.relu() if index else values)
        return values[:, 0]

    def training_step(self, batch: list[Tensor]) -> Tensor:
        features, snow, weight = batch
        loss = nn.functional.binary_cross_entropy_with_logits(self(features), snow, weight)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(snow))
        return loss

    def configure_optimizers(self) -> Any:
        optimiser = torch.optim.AdamW(self.parameters(), self.rate, weight_decay=0.01, fused=True)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.rate, total_steps=steps)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def fit_perceptron(
    table: Table,
    start: Perceptron | Sequence[int],
    *,
    title: str,
    epochs: int,
    seed: int,
    device: str,
) -> Perceptron:
    """Train on from a perceptron, or from nothing with hidden layers of the given sizes.

    Training sees standardised features. The result has that folded into its first layer.
    """
    mean = table.features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features = table.features - mean
    scale = (
        np.sqrt(np.einsum("ij,ij->j", features, features, dtype=np.float64) / len(features)) + 0.01
    )
    features /= scale

    torch.manual_seed(seed)
    if isinstance(start, Perceptron):
        (matrix, biases), *rest = start.layers
        layers = [(matrix * scale, biases + matrix @ mean), *rest]
        module = _Classifier([len(mean), *(len(biases) for _, biases in layers)], rate=1e-3)
        values = (torch.tensor(part) for layer in layers for part in layer)
        module.load_state_dict(dict(zip(module.state_dict(), values, strict=True)))
    else:
        module = _Classifier([len(mean), *start, 1], rate=1e-2)
    tensors = [torch.from_numpy(part).float() for part in (features, table.snow, table.weight)]
    fit(module, _Batches(tensors, seed), title=title, epochs=epochs, device=device)

    learned = [parameter.detach().cpu().numpy() for parameter in module.parameters()]
    learned[0] = (learned[0] / scale).astype(np.float32)
    learned[1] = learned[1] - learned[0] @ mean
    return Perceptron(list(zip(learned[::2], learned[1::2], strict=True)))
