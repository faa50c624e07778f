"""Training a VoxNet or a PointNet by the report's recipe."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from desnow.cloud import Doubles
from desnow.datasets.object_sets import ObjectSet
from desnow.io.weights import Weights
from desnow.papers.voxnet.classifier import ObjectDesign, ObjectNetwork
from desnow.training.augmentation import rotation
from desnow.training.run import Run, Trained
from desnow.training.state import to_arrays
from desnow.training.task import TrainingTask, warm_up_and_anneal
from desnow.training.trainer import fit

_MOST_SHIFT = 2.0  # Voxels by which a copy may move.
_SCORING_BATCH = 128  # Copies at once, which bounds the memory.


@dataclass(frozen=True)
class ObjectRecipe:
    copies: int = 12
    """Turned and shifted, beside the object itself."""
    jitter: float = 0.0
    """The noise on a copy's points, in metres."""
    scaling: float = 0.0
    """The share by which a copy may grow or shrink."""
    l2: float = 0.0
    """λ, on the convolutions' kernels."""
    rate: float = 1e-3
    anneal: bool = False
    batch: int = 32
    epochs: int = 8


class Copies:
    """Each object with its copies, made when asked for and the same every time."""

    def __init__(
        self, objects: ObjectSet, design: ObjectDesign, recipe: ObjectRecipe, seed: int
    ) -> None:
        self.design, self.recipe, self.seed = design, recipe, seed
        self.objects = [design.prepare(item.xyz) for item in objects.items]
        self.labels = torch.tensor(objects.labels).repeat_interleave(recipe.copies + 1)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> NDArray[Any]:
        number, copy = divmod(index, self.recipe.copies + 1)
        xyz = self.objects[number]
        if not copy:
            return self.design.encode(xyz)
        random, recipe = np.random.default_rng((self.seed, index)), self.recipe
        xyz = xyz @ rotation(random.uniform(0, 360), 0).T
        xyz *= 1 + random.uniform(-recipe.scaling, recipe.scaling)
        if recipe.jitter:
            xyz += random.normal(0, recipe.jitter, xyz.shape)
        return self.design.encode(xyz, random.uniform(-_MOST_SHIFT, _MOST_SHIFT, 3))

    def probabilities(self, network: ObjectNetwork) -> Doubles:
        """(copies, classes): of each copy by itself, without a vote."""
        batches = torch.split(torch.arange(len(self)), _SCORING_BATCH)
        logits = [network.logits([self[index] for index in batch.tolist()]) for batch in batches]
        return torch.cat(logits).double().softmax(dim=1).numpy()


class _ObjectTask(TrainingTask):
    def __init__(
        self, objects: ObjectSet, design: ObjectDesign, recipe: ObjectRecipe, seed: int
    ) -> None:
        self.copies, self.recipe, self.seed = Copies(objects, design, recipe, seed), recipe, seed
        self.title, self.fingerprint = design.model, repr((design, recipe, objects.checksum))
        torch.manual_seed(seed)
        self.network = design.build(len(objects.classes))

    def steps(self, processes: int) -> int:
        return max(len(self.copies) // (processes * self.recipe.batch), 1)

    def batches(self, first_epoch: int, rank: int, processes: int) -> Iterator[list[Tensor]]:
        for epoch in count(first_epoch):
            order = np.random.default_rng((self.seed, epoch)).permutation(len(self.copies))
            for batch in np.array_split(order[rank::processes], self.steps(processes)):
                inputs = np.stack([self.copies[index] for index in batch.tolist()])
                yield [torch.from_numpy(inputs), self.copies.labels[batch]]

    def loss(self, batch: list[Tensor]) -> Tensor:
        inputs, labels = batch
        kernels = [each.weight for each in self.network.modules() if isinstance(each, nn.Conv3d)]
        penalty = sum(kernel.square().sum() for kernel in kernels) / 2
        return nn.functional.cross_entropy(self.network(inputs), labels) + self.recipe.l2 * penalty

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network.parameters())

    def rate(self, epoch: int) -> float:
        return self.recipe.rate * (warm_up_and_anneal(self.progress) if self.recipe.anneal else 1)


def train_object_network(
    objects: ObjectSet, run: Run, design: ObjectDesign, recipe: ObjectRecipe
) -> Trained:
    run = run.with_default_epochs(recipe.epochs)
    task = _ObjectTask(objects, design, recipe, run.seed)
    history = fit(task, run) or []
    card = run.card({"objects": objects.names}, {**asdict(recipe), "epochs": len(history)})
    card["objects"] = len(objects)
    config = design.to_config() | {"classes": objects.classes}
    return Weights(design.model, to_arrays(task.network.state_dict()), config, card), history
