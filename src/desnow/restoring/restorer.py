"""The surface points on the rays that snow blocked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from desnow.cloud import Mask, Singles
from desnow.compute.perceptron import Perceptron
from desnow.compute.threads import share
from desnow.errors import DesnowError, check_confidence
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.rays import Rays
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan
from desnow.io.weights import NON_COMMERCIAL, Stamp, Weights, kept_loaded, stamped_weights
from desnow.methods.base import Method
from desnow.restoring import candidates
from desnow.restoring import earlier as recalled
from desnow.restoring.earlier import EarlierScene
from desnow.restoring.restoration import Restoration
from desnow.sensors.plausibility import check_centred

NAME = "restorer"
MEMORY_JUDGE = "memory_judge"  # Its arrays' name in the weights.
FEATURES_VERSION = 1  # Stored in the weights, which fit these features alone.
CONFIDENCE = 0.62  # The default probability above which a point is restored.

_GRAIN = 250  # The fewest flakes that are worth a thread.


class _Judges(NamedTuple):
    alone: Perceptron
    with_memory: Perceptron | None
    """The first release's weights have none, and so use no earlier scan."""


@kept_loaded(NAME)
def _load(weights: Weights) -> _Judges:
    if weights.config.get("features") != FEATURES_VERSION:
        raise DesnowError("was trained on features that this desnow lacks; upgrade it")
    alone = Perceptron.from_arrays(weights.arrays, "judge", candidates.FEATURES)
    if f"{MEMORY_JUDGE}.0.bias" not in weights.arrays:
        return _Judges(alone, None)
    inputs = 1 + candidates.FEATURES + recalled.FEATURES
    return _Judges(alone, Perceptron.from_arrays(weights.arrays, MEMORY_JUDGE, inputs))


def weights_beside(methods: Iterable[Method]) -> str:
    """The restorer that binds the user to no terms that one of these methods' weights avoids."""
    cards = [card for method in methods for card in method.cards()]
    return "default" if all(card.get(NON_COMMERCIAL) for card in cards) else "simulated"


def propose(
    scan: Scan, rays: Rays, snow: Mask, flakes: PointIndices, more: Singles | None = None
) -> candidates.Candidates:
    coordinates = scan.coordinates
    blocked = candidates.Blocked(coordinates, scan.ranges, scan.origins, scan.sensors, snow)
    more = np.empty((len(flakes), 0), np.float32) if more is None else more
    return candidates.propose(blocked, flakes, rays.nearest(flakes, candidates.RAYS), more)


def propose_with_memory(
    scan: Scan, snow: Mask, flakes: PointIndices, scene: EarlierScene, alone: Perceptron
) -> candidates.Candidates:
    """More candidates, whose features include the earlier echoes and the first judge's opinion."""
    echoes = scene.around(flakes)
    found = propose(scan, scan.rays, snow, flakes, echoes.candidates())
    chosen = np.isin(flakes, found.points)
    echoes = recalled.EarlierEchoes(echoes.angles[chosen], echoes.ranges[chosen])
    ranges = recalled.refined(echoes, found.spacings, found.ranges)
    support = recalled.support(echoes, found.spacings, ranges)
    ranges *= (found.ranges > 0) & (ranges > scan.ranges[found.points, None])
    features = np.vstack([alone.logits(found.features), found.features, support])
    return found._replace(ranges=ranges, features=features)


@dataclass(frozen=True)
class Restorer:
    """Proposes ranges from the echoes around a blocked ray, and has a perceptron judge them.

    In a stream, what the last scans saw in the ray's direction counts too. Give one as `restore=`
    to `desnow.clean` or a `Cleaner`, in place of True.

    Args:
        confidence: How sure a point must be. Lower gives more points, and more wrong ones.
        weights: default, simulated, or a file from `desnow train restorer`.

    Raises:
        DesnowError: If the confidence is not from 0 to 1, or the weights cannot be loaded.
    """

    confidence: float = CONFIDENCE
    weights: str = "default"
    file: Stamp = field(init=False)
    """The weights' path, and when they last changed."""

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        object.__setattr__(self, "file", stamped_weights(NAME, self.weights))
        _load(self.file)

    def restore_points(
        self, scan: Scan, snow: Mask, earlier: Sequence[Registered] = ()
    ) -> Restoration:
        """Find the surface points behind a scan's snow. A `Cleaner` calls this.

        Args:
            scan: The cloud's distinct points, as `Cleaning.scan` has them.
            snow: For each of its distinct points, whether it is snow.
            earlier: The scans just before it, the latest first.

        Returns:
            The restored points, and the rows of the flakes that hid them.

        Raises:
            DesnowError: If the scan does not lie around its sensor.
        """
        check_centred(scan)
        flakes = np.flatnonzero(snow if scan.unplaced is None else snow & ~scan.unplaced)
        if not len(flakes):
            return Restoration.along_rays(scan, flakes, np.zeros(0))
        rays, (alone, with_memory) = scan.rays, _load(self.file)
        scene = EarlierScene(scan, earlier) if earlier and with_memory else None

        def examine(start: int, stop: int) -> tuple[PointIndices, Singles, PointIndices]:
            if scene and with_memory:
                judge = with_memory
                found = propose_with_memory(scan, snow, flakes[start:stop], scene, alone)
            else:
                judge, found = alone, propose(scan, rays, snow, flakes[start:stop])
            points, ranges, sources, features = found
            probabilities = judge.probabilities(features).reshape(ranges.shape) * (ranges > 0)
            (sure,) = np.nonzero(probabilities.max(axis=1) > self.confidence)
            best = sure, probabilities[sure].argmax(axis=1)
            return points[sure], ranges[best], sources[best].astype(np.intp)

        spans = share(examine, len(flakes), scan.threads, _GRAIN)
        points, ranges, sources = map(np.concatenate, zip(*spans, strict=True))
        return Restoration.along_rays(scan, points, ranges, sources)
