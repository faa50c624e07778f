"""A training's state between two epochs. Lightning's own checkpoints are pickles."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from desnow.errors import DesnowError
from desnow.io.weights import Weights, read_weights, write_weights
from desnow.training.run import Epoch
from desnow.training.state import Arrays, to_arrays

_MODEL = "a checkpoint"
_VERSION = 3  # Versions 1 and 2 have the same parts, but learnt from other simulated examples.
_PARTS = ("network", "best", "moments")


@dataclass
class Checkpoint:
    fingerprint: str
    history: list[Epoch] = field(default_factory=list)
    finished: bool = False
    network: Arrays = field(default_factory=dict)
    best: Arrays = field(default_factory=dict)
    """The network at its best validation so far."""
    moments: Arrays = field(default_factory=dict)
    """The optimiser's."""
    version: int = _VERSION
    """Of the file that it was read from."""

    @property
    def is_older(self) -> bool:
        return self.version < _VERSION

    def keep_moments(self, optimiser: torch.optim.Optimizer) -> None:
        state = optimiser.state_dict()["state"]
        named = {f"{i}.{name}": value for i, own in state.items() for name, value in own.items()}
        self.moments = to_arrays(named)

    def restore_moments(self, optimiser: torch.optim.Optimizer) -> None:
        state: dict[int, dict[str, Any]] = defaultdict(dict)
        for key, array in self.moments.items():
            index, _, name = key.partition(".")
            state[int(index)][name] = torch.tensor(array)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})

    def write(self, path: Path) -> None:
        arrays = {
            f"{part}/{name}": array
            for part in _PARTS
            for name, array in getattr(self, part).items()
        }
        history = [asdict(epoch) for epoch in self.history]
        about = {
            "version": _VERSION,
            "fingerprint": self.fingerprint,
            "history": history,
            "finished": self.finished,
        }
        write_weights(path, Weights(_MODEL, arrays, about))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        stored = read_weights(path, _MODEL)
        about = stored.config
        if about.get("version") not in range(1, _VERSION + 1):
            raise DesnowError(f"{path}: comes from a newer desnow; upgrade to resume it")
        network, best, moments = (
            {
                name.partition("/")[2]: array
                for name, array in stored.arrays.items()
                if name.startswith(f"{part}/")
            }
            for part in _PARTS
        )
        history = [Epoch(**epoch) for epoch in about["history"]]
        parts = network, best, moments
        return cls(about["fingerprint"], history, about["finished"], *parts, about["version"])
