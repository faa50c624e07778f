"""The settings of one training run, and its record. Neither needs PyTorch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from typing_extensions import Self

from desnow.io.weights import Weights, card_for


@dataclass(frozen=True)
class Run:
    """How a training is carried out."""

    epochs: int = 0
    """With 0, the model's own number."""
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
    most_scans: int = 500
    """Of each kind, evenly spread, for the models that hold all their scans in memory."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What the user wants on the card: credit, terms and limits."""

    def with_default_epochs(self, epochs: int) -> Self:
        return replace(self, epochs=self.epochs or epochs)

    def checkpoint_of(self, title: str) -> Path | None:
        return self.checkpoints and self.checkpoints / f"{title.replace(' ', '-')}.safetensors"

    def card(
        self,
        files: Mapping[str, Sequence[str]],
        recipe: Mapping[str, Any],
        parent: Weights | None = None,
        drives: Iterable[str] = (),
    ) -> dict[str, Any]:
        """What every card holds. `files` names each kind's files within their data set."""
        return card_for(self.notes, parent, drives) | {
            "files": {kind: list(names) for kind, names in files.items() if names},
            "recipe": {"epochs": self.epochs, **recipe, "seed": self.seed},
        }


@dataclass(frozen=True)
class Epoch:
    number: int
    seconds: float
    """Of training so far."""
    loss: float
    validation_loss: float | None = None
    validation_f1: float | None = None


Trained = tuple[Weights, list[Epoch]]
