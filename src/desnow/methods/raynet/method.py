"""raynet as a method."""

from dataclasses import dataclass

from desnow.cloud import Singles
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights, kept_loaded
from desnow.methods.base import Verdict
from desnow.methods.guard import margin_of
from desnow.methods.interleaving import interleaved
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
        return self.verdict_on(scan).probability

    def verdict_on(self, scan: Scan) -> Verdict:
        check_centred(scan)
        return interleaved(scan, self._verdict_on_whole)

    def _verdict_on_whole(self, scan: Scan) -> Verdict:
        probabilities = self.model.probabilities(scan)
        if scan.unplaced is not None:  # They stay anyway, and must not sway the guard.
            probabilities[scan.unplaced] = 0
        removed = probabilities > self.threshold
        likely = removed if self.threshold == 0.5 else probabilities > 0.5
        if (margin := margin_of(scan, self.model.guard, removed, likely)) <= 0:
            probabilities[:] = 0
        elif self.model.stages.spares_bright:
            spare_bright(scan, probabilities)
        return Verdict(probabilities > self.threshold, probabilities, margin)
