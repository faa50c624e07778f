"""raynet as a method."""

from dataclasses import dataclass

from desnow.cloud import Singles
from desnow.geometry.centring import check_centred
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights, kept_loaded
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.model import NAME, Model


@kept_loaded(NAME)
def _load(weights: Weights) -> tuple[Weights, Model]:
    return weights, Model.from_weights(weights)


@dataclass(frozen=True, kw_only=True)
class Raynet(LearnedMethod):
    """A small learned model for any sensor, which needs no settings and no intensity."""

    name = NAME

    @property
    def stored(self) -> Weights:
        return _load(self.file)[0]

    @property
    def model(self) -> Model:
        return _load(self.file)[1]

    def score_points(self, scan: Scan) -> Singles:
        check_centred(scan)
        return self.model.probabilities(scan)
