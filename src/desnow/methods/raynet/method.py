"""raynet as a method."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from desnow.cloud import Singles
from desnow.errors import concerning
from desnow.geometry.centring import check_centred
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights, read_weights
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.model import NAME, Model


@lru_cache(maxsize=8)
def _load(path: Path, changed_at: int) -> tuple[Weights, Model]:
    weights = read_weights(path, NAME)
    with concerning(path):
        return weights, Model.from_weights(weights)


@dataclass(frozen=True, kw_only=True)
class Raynet(LearnedMethod):
    """A small learned model for any sensor, which needs no settings and no intensity."""

    name = NAME

    @property
    def stored(self) -> Weights:
        return _load(*self.file)[0]

    @property
    def model(self) -> Model:
        return _load(*self.file)[1]

    def score_points(self, scan: Scan) -> Singles:
        check_centred(scan)
        return self.model.probabilities(scan)
