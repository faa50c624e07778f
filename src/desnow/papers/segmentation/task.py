"""Training a network on labelled scans."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import count, islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from desnow.compute.threads import default_threads
from desnow.compute.workers import in_order
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import Sample
from desnow.errors import concerning
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.encoding import Arc, Input, build_network, encode, move, predict
from desnow.papers.segmentation.recipes import Recipe
from desnow.papers.segmentation.sensor import Measurements
from desnow.sensors.placement import as_stated
from desnow.training.task import TrainingTask, warm_up_and_anneal

_FEWEST_POINTS = 100  # In a sector; with fewer, another is drawn.
_SCANS_KEPT = 400  # About a gigabyte.
_UNJUDGED = -1  # The label of a point that weighs nothing.

Labels = NDArray[np.int8]
"""For each point: 1 for snow, 0 for scene, or `_UNJUDGED`."""
LabelledInput = tuple[Input, Tensor]


@lru_cache(maxsize=_SCANS_KEPT)
def measure(sample: Sample) -> tuple[Measurements, Labels]:
    cloud, snow = sample.read()
    scan = as_stated(cloud, threads=1)
    judged = scan.to_points(sample.judged())
    with concerning(sample.scan):
        return Measurements.to_learn_from(scan), np.where(
            judged, scan.to_points(snow), _UNJUDGED
        ).astype(np.int8)


class SegmentationTask(TrainingTask):
    def __init__(
        self,
        design: Design,
        recipe: Recipe,
        training: Sequence[Sample],
        held_out: Sequence[Sample],
        seed: int,
    ) -> None:
        self.design, self.recipe, self.seed = design, recipe, seed
        self.training, self.held_out = training, held_out
        scans = [(each.drive, each.scan.name) for each in (*training, *held_out)]
        self.title, self.fingerprint = design.model, repr((design, recipe, scans))
        torch.manual_seed(seed)
        self.network = build_network(design).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def steps(self, processes: int) -> int:
        return -(-len(self.training) // (processes * self.recipe.batch))

    def batches(self, first_epoch: int, rank: int, processes: int) -> Iterator[list[LabelledInput]]:
        def plans() -> Iterator[tuple[None, Callable[[], LabelledInput]]]:
            for epoch in count(first_epoch):
                order = np.random.default_rng((self.seed, epoch)).permutation(len(self.training))
                places = self.steps(processes) * self.recipe.batch * processes
                for place in range(rank, places, processes):
                    sample = self.training[order[place % len(order)]]
                    yield None, partial(self._encode, sample, (self.seed, epoch, place))

        made = in_order(plans(), min(default_threads(), 4), lambda _: 0)
        inputs = (each for _, each in made if each)
        while True:
            yield list(islice(inputs, self.recipe.batch))

    def _encode(self, sample: Sample, seed: tuple[int, int, int]) -> LabelledInput:
        scan, labels = measure(sample)
        random = np.random.default_rng(seed)
        xyz, kept = self.recipe.augmentation.apply(scan.xyz, random)
        xyz, intensity, labels = xyz.compress(kept, axis=0), scan.intensity[kept], labels[kept]
        while True:  # A sensor with a narrow view leaves most sectors empty.
            sector = Arc(random.random(), self.recipe.sector / 360)
            encoded = encode(self.design, xyz, intensity, sector)
            seen = labels[encoded.points]
            if len(seen) >= min(_FEWEST_POINTS, len(xyz) * self.recipe.sector / 3600):
                return encoded.input, torch.from_numpy(seen)

    def loss(self, batch: list[LabelledInput]) -> Tensor:
        inputs, labels = zip(*batch, strict=True)
        return self._cross_entropy(predict(self.network, inputs), torch.cat(labels))

    def _cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        snow = labels > 0
        weight = 2 * torch.where(snow, self.recipe.snow_weight, 1 - self.recipe.snow_weight)
        weight *= labels != _UNJUDGED
        return nn.functional.binary_cross_entropy_with_logits(logits.float(), snow.float(), weight)

    def optimiser(self) -> torch.optim.Optimizer:
        parameters, kind = self.network.parameters(), self.recipe.optimiser
        if kind == "sgd":
            return torch.optim.SGD(parameters, momentum=0.9, weight_decay=1e-4)
        if kind == "adamw":
            return torch.optim.AdamW(parameters)
        return torch.optim.Adam(parameters, amsgrad=kind == "amsgrad")

    def rate(self, epoch: int) -> float:
        decay = self.recipe.decay
        factor = warm_up_and_anneal(self.progress) if decay is None else decay**epoch
        return self.recipe.rate * factor

    def validate(self, device: torch.device) -> tuple[float, float] | None:
        """On whole scans and every point, as the method will be used."""
        counts, losses = Confusion(), []
        for scan, labels in map(measure, self.held_out):
            encoded = encode(self.design, scan.xyz, scan.intensity)
            logits = predict(self.network, [move(encoded.input, device)]).float().cpu()
            truth = torch.from_numpy(labels[encoded.points])
            losses.append(float(self._cross_entropy(logits, truth)))
            found, judged = (
                encoded.decode(logits.sigmoid().numpy(), len(labels)),
                labels != _UNJUDGED,
            )
            counts += Confusion.of(found[judged] > 0.5, labels[judged] > 0)
        return (float(np.mean(losses)), counts.f1 or 0.0) if losses else None
