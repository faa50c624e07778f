"""raynet as a method."""

from dataclasses import dataclass

import numpy as np

from desnow.cloud import Singles
from desnow.geometry.centring import check_centred
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights, kept_loaded
from desnow.methods.guard import looks_like_snow, needs_check
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.model import NAME, Model

_TOO_THIN = (
    "nothing was removed, since the cloud is too thin to tell snow from the scene: its lone points "
    "look like thinned surfaces. Clean before thinning, such as a voxel grid or subsampling"
)


@kept_loaded(NAME)
def _load(weights: Weights) -> tuple[Weights, Model]:
    return weights, Model.from_weights(weights)


@dataclass(frozen=True, kw_only=True)
class Raynet(LearnedMethod):
    """A small learned model for any sensor, which needs no settings and no intensity."""

    name = NAME
    uses_memory = True

    @property
    def finds_sensors(self) -> bool:
        return True

    @property
    def stored(self) -> Weights:
        return _load(self.file)[0]

    @property
    def model(self) -> Model:
        return _load(self.file)[1]

    def score_points(self, scan: Scan) -> Singles:
        check_centred(scan)
        probabilities = self.model.probabilities(scan)
        # The evidence is taken at 0.5, so that a cloud passes or fails at every threshold alike.
        if needs_check(scan, probabilities > self.threshold) and not looks_like_snow(
            scan, probabilities > 0.5
        ):
            scan.notes.append(_TOO_THIN)
            return np.zeros_like(probabilities)
        return probabilities
