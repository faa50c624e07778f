"""The thesis's tables 8 to 13, each of which sets a network against one variant of it."""

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean

import torch

from desnow.compute.workers import run_each
from desnow.datasets.semantic_kitti import Sample
from desnow.errors import DesnowError
from desnow.io.atomic import check_writable
from desnow.io.weights import checkpoints_for, write_weights
from desnow.papers.segmentation.design import PUBLISHED, Design
from desnow.papers.segmentation.recipes import Recipe, recipe_for
from desnow.papers.segmentation.training import train_network
from desnow.training.devices import find_device
from desnow.training.run import Run

_VALIDATE_EVERY = 5  # Epochs.


@dataclass(frozen=True)
class Variant:
    model: str
    reported_f1: float
    change: str = ""
    """From the published network, in words."""
    augment: bool = True
    depth: int | None = None
    channels: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.model} {self.change}".strip()

    @property
    def design(self) -> Design:
        design = replace(PUBLISHED[self.model], depth=self.depth or PUBLISHED[self.model].depth)
        # The thesis takes the dropout away with the channels.
        return replace(design, channels=self.channels, dropout=0.0) if self.channels else design


_SALSANEXT, _CYLINDER3D = Variant("salsanext", 91.14), Variant("cylinder3d", 94.58)
TABLES = {
    8: (_SALSANEXT, Variant("salsanext", 91.17, "without augmentation", augment=False)),
    9: (_SALSANEXT, Variant("salsanext", 90.72, "with 3 blocks", depth=3)),
    10: (
        _SALSANEXT,
        Variant("salsanext", 89.49, "with 2 channels", channels=("range", "intensity")),
    ),
    11: (_CYLINDER3D, Variant("cylinder3d", 93.32, "without augmentation", augment=False)),
    12: (_CYLINDER3D, Variant("cylinder3d", 93.71, "with 3 blocks", depth=3)),
    13: (Variant("polarnet", 94.15), Variant("polarnet", 93.55, "with 2 blocks", depth=2)),
}


@dataclass(frozen=True)
class Size:
    """By default, the thesis's."""

    width: int = 32
    sector: float = 360.0
    share: float = 1.0
    """Of the thesis's epochs."""

    @classmethod
    def for_device(cls, device: str) -> "Size":
        return cls(8, 22.5, 0.25) if find_device(device).type == "cpu" else cls()

    def __str__(self) -> str:
        return (
            f"width {self.width}, {self.sector:g}° of a scan at a time, "
            f"{100 * self.share:g}% of the thesis's epochs"
        )


@dataclass(frozen=True)
class Trial:
    """One training of a variant."""

    variant: Variant
    size: Size
    seed: int

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    @property
    def design(self) -> Design:
        return replace(self.variant.design, width=self.size.width)

    @property
    def recipe(self) -> Recipe:
        model, augment = self.variant.model, self.variant.augment
        recipe = recipe_for(model, "thesis", augment=augment, sector=self.size.sector)
        return replace(recipe, epochs=max(math.ceil(self.size.share * recipe.epochs), 1))

    def weights_in(self, folder: Path) -> Path:
        return folder / f"{self.variant} seed {self.seed}.safetensors".replace(" ", "-")


def train_trials(
    trials: Sequence[Trial],
    training: Sequence[Sample],
    held_out: Sequence[Sample],
    folder: Path,
    *,
    device: str,
    jobs: int = 1,
    overwrite: bool = False,
) -> Iterator[tuple[Trial, Path | DesnowError]]:
    """Each trial with its weights file, as it finishes.

    Checkpoints stay in the folder. So a second call trains only what is left, and refuses a folder
    that other data or another size has filled, unless it is to `overwrite` them.
    """
    for path in (trial.weights_in(folder) for trial in trials):
        check_writable(path, overwrite=overwrite or checkpoints_for(path).exists())
        if overwrite:
            shutil.rmtree(checkpoints_for(path), ignore_errors=True)
    train = partial(_train, training=training, held_out=held_out, folder=folder, device=device)
    threads = max(torch.get_num_threads() // jobs, 1)

    def train_apart(trial: Trial) -> Path:
        """Trainings in one process would share their random numbers and the GIL."""
        with ProcessPoolExecutor(1, get_context("spawn"), torch.set_num_threads, (threads,)) as own:
            return own.submit(train, trial).result()

    return run_each(train if jobs == 1 else train_apart, trials, workers=jobs)


def _train(
    trial: Trial, training: Sequence[Sample], held_out: Sequence[Sample], folder: Path, device: str
) -> Path:
    path = trial.weights_in(folder)
    run = Run(
        seed=trial.seed,
        validate_every=_VALIDATE_EVERY,
        device=device,
        mixed_precision=True,
        checkpoints=checkpoints_for(path),
    )
    trained = train_network(trial.design, trial.recipe, run, training, held_out)
    assert trained  # There is no other rank.
    write_weights(path, trained[0])
    return path


def better_of(f1s: Mapping[Variant, Sequence[float]]) -> str | None:
    """Of two variants, the one whose mean leads by more than the seeds of either differ.

    That may be "neither". With one seed, there is no telling.
    """
    behind, ahead = sorted(f1s, key=lambda variant: mean(f1s[variant]))
    if min(map(len, f1s.values())) < 2:
        return None
    spread = max(max(each) - min(each) for each in f1s.values())
    return str(ahead) if mean(f1s[ahead]) - mean(f1s[behind]) > spread else "neither"
