"""What the trainer needs to know of a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from desnow.training.state import Arrays


class TrainingTask(ABC):
    """A network, and what it learns from."""

    title: str
    """Also names the checkpoint's file."""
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

    def take_over(self, weights: Arrays) -> bool:
        """Start from the weights of an older checkpoint, if its examples can no longer be made.

        Returns:
            Whether it did.
        """
        return False


def warm_up_and_anneal(progress: float) -> float:
    """A factor on the learning rate."""
    return min(0.02 + progress / 0.1, 1) * (1 + math.cos(math.pi * min(progress, 1))) / 2
