"""What the trainer needs to know of a network, and of a run."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Run:
    """How a training is carried out."""

    epochs: int
    seed: int = 0
    minutes: float | None = None
    """Stop after so long, if the epochs have not ended. Annealing then follows the clock."""
    validate_every: int = 1
    device: str = "auto"
    devices: int = 1
    """Processes on each machine, joined by DDP."""
    nodes: int = 1
    mixed_precision: bool = False
    checkpoints: Path | None = None
    """A folder from which a killed run resumes."""


@dataclass(frozen=True)
class Epoch:
    number: int
    seconds: float
    """Of training so far."""
    loss: float
    validation_loss: float | None = None
    validation_f1: float | None = None


class Course(ABC):
    """A network, and what it learns from."""

    title: str
    network: nn.Module
    fingerprint: str
    """Of the data and the recipe. A checkpoint resumes only under the same one."""
    progress = 0.0
    """From 0 to 1 over the whole training. The trainer keeps it."""

    @abstractmethod
    def steps(self, processes: int) -> int:
        """Batches in an epoch, for each process."""

    @abstractmethod
    def batches(self, first_epoch: int, rank: int, processes: int) -> Iterator[Any]:
        """Without end, and the same for an epoch wherever the stream began."""

    @abstractmethod
    def loss(self, batch: Any) -> Tensor: ...

    @abstractmethod
    def optimiser(self) -> torch.optim.Optimizer: ...

    @abstractmethod
    def rate(self, epoch: int) -> float:
        """The learning rate."""

    def validate(self, device: torch.device) -> tuple[float, float] | None:
        """The loss and the F1 on held-out data, if there is any."""
        return None


def warm_up_and_anneal(progress: float) -> float:
    """A factor on the learning rate."""
    return min(0.02 + progress / 0.1, 1) * (1 + math.cos(math.pi * min(progress, 1))) / 2
