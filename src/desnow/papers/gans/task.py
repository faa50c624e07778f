"""Training a GAN on two sets of range images."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor

from desnow.papers.gans.models import GANS, filled
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.encoding import Arc
from desnow.training.task import TrainingTask, warm_up_and_anneal

_STEPS_PER_EPOCH = 100  # Crops are drawn at random, so an epoch only spaces the checkpoints.
_CROPS_TRIED = 20  # Before an empty one is accepted.
# The penalties are least where nothing changes, so they wait until the critic has a say.
_PENALTIES_RISE = (0.04, 0.25)  # Shares of the training.


@dataclass(frozen=True)
class GanRecipe:
    rate: float = 1e-3
    batch: int = 2
    """Crops from each domain."""
    sector: float = 6.4
    """Degrees of azimuth in a crop."""
    epochs: int = 40


class GanTask(TrainingTask):
    def __init__(
        self, design: Design, recipe: GanRecipe, snowy: Tensor, clear: Tensor, seed: int
    ) -> None:
        self.design, self.recipe, self.domains, self.seed = design, recipe, (snowy, clear), seed
        self.title = design.model
        checksums = [zlib.crc32(images.contiguous().numpy().data) for images in self.domains]
        self.fingerprint = repr((design, recipe, checksums))
        torch.manual_seed(seed)
        self.network = self.gan = GANS[design.model](design.depth, design.width)
        self.gan.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def steps(self, processes: int) -> int:
        return _STEPS_PER_EPOCH

    def batches(self, first_epoch: int, rank: int, processes: int) -> Iterator[list[Tensor]]:
        for epoch in count(first_epoch):
            random = np.random.default_rng((self.seed, epoch, rank))
            for _ in range(_STEPS_PER_EPOCH):
                yield [self._crops(images, random) for images in self.domains]

    def _crops(self, images: Tensor, random: np.random.Generator) -> Tensor:
        crops, width = [], images.shape[-1]
        for image in random.integers(len(images), size=self.recipe.batch):
            for _ in range(_CROPS_TRIED):  # A sensor with a narrow view leaves most sectors empty.
                sector = Arc(random.random(), self.recipe.sector / 360)
                first, length = sector.columns(width, self.design.stride)
                columns = torch.arange(first, first + length) % width
                crop = images[image, None, ..., columns.flip(0) if first % 2 else columns]
                if filled(crop).any():
                    break
            crops.append(crop)
        return torch.cat(crops).contiguous(memory_format=torch.channels_last)

    def loss(self, batch: list[Tensor]) -> Tensor:
        losses, weights = self.gan.losses(*batch), self.gan.penalties
        rise = float(np.interp(self.progress, _PENALTIES_RISE, (0, 1)))
        penalty = sum(weight * losses[name] for name, weight in weights.items())
        return losses["adversarial"] + losses["critic"] + rise * penalty

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.gan.parameters(), betas=(0.5, 0.99), fused=True)

    def rate(self, epoch: int) -> float:
        return self.recipe.rate * warm_up_and_anneal(self.progress)
