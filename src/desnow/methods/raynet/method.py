"""raynet as a method."""

from dataclasses import dataclass

import numpy as np

from desnow.cloud import Singles
from desnow.compute.threads import both
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights, kept_loaded
from desnow.methods.guard import overrules
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.brightness import spare_bright
from desnow.methods.raynet.model import NAME, Model
from desnow.sensors.plausibility import check_centred


@kept_loaded(NAME)
def _load(weights: Weights) -> tuple[Weights, Model]:
    return weights, Model.from_weights(weights)


@dataclass(frozen=True, kw_only=True)
class Raynet(LearnedMethod):
    """A small learned model for any sensor, which needs no settings, and no intensity."""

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
        removed = probabilities > self.threshold
        likely = removed if self.threshold == 0.5 else probabilities > 0.5
        spares_bright = self.model.stages.spares_bright and scan.cloud.intensity is not None
        _, is_overruled = both(
            lambda: spare_bright(scan, probabilities) if spares_bright else None,
            lambda: overrules(scan, removed, likely),
            scan.threads if spares_bright and removed.any() else 1,
        )
        return np.zeros_like(probabilities) if is_overruled else probabilities
