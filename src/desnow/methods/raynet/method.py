"""raynet as a method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from desnow.cloud import Mask, Singles
from desnow.errors import concerning
from desnow.geometry.centring import check_centred
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights, find_weights, read_weights
from desnow.methods.base import Method
from desnow.methods.parameters import About
from desnow.methods.raynet.model import NAME, Model


@lru_cache(maxsize=8)
def _load(path: Path, changed_at: int) -> tuple[Weights, Model]:
    weights = read_weights(path, NAME)
    with concerning(path):
        return weights, Model.from_weights(weights)


@dataclass(frozen=True, kw_only=True)
class Raynet(Method):
    """A small learned model for any sensor, which needs no settings and no intensity."""

    name = NAME

    weights: Annotated[str, About("default, simulated, or a file from `desnow train`")] = "default"
    threshold: Annotated[
        float, About("probability above which a point is snow", 0, 1, tuned=(0.05, 0.99))
    ] = 0.5
    stored: Weights = field(init=False, repr=False, compare=False)
    model: Model = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        path = find_weights(NAME, self.weights)
        stored, model = _load(path.absolute(), path.stat().st_mtime_ns)
        object.__setattr__(self, "stored", stored)
        object.__setattr__(self, "model", model)

    def score_points(self, scan: Scan) -> Singles:
        check_centred(scan)
        return self.model.probabilities(scan)

    def detect_points(self, scan: Scan) -> Mask:
        return self.score_points(scan) > self.threshold

    def cards(self) -> list[Mapping[str, Any]]:
        return [{**self.stored.card, "sha256": self.stored.digest()}]
