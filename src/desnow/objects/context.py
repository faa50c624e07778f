"""For a classifier without a detector: how a cluster stands on the ground, and among what."""

from typing import NamedTuple

from desnow.objects.classifier import UNKNOWN


class Extent(NamedTuple):
    """In metres. The bottom and the top are heights above the ground."""

    bottom: float
    top: float
    length: float
    width: float


class _Limits(NamedTuple):
    highest_bottom: float
    tops: tuple[float, float]
    lengths: tuple[float, float]
    widest: float

    def admit(self, extent: Extent) -> bool:
        return (
            extent.bottom <= self.highest_bottom
            and self.tops[0] <= extent.top <= self.tops[1]
            and self.lengths[0] <= extent.length <= self.lengths[1]
            and extent.width <= self.widest
        )


# Generous, since an object may be half hidden, or cut off by the sensor's top beam.
_LIMITS = {
    **dict.fromkeys(("car", "4wd"), _Limits(1.1, (0.9, 2.3), (1.0, 6.2), 2.6)),
    **dict.fromkeys(("ute", "van"), _Limits(1.1, (1.4, 3.2), (1.4, 7.5), 2.8)),
    **dict.fromkeys(("truck", "bus"), _Limits(0.9, (1.9, 4.1), (2.0, 20.0), 3.2)),
    "pedestrian": _Limits(0.6, (0.9, 2.2), (0.2, 1.4), 1.0),
    "cycle": _Limits(0.6, (0.7, 2.2), (0.4, 2.8), 1.3),
}
# How common a class is among a street's clusters, against its share in training.
_ODDS = {UNKNOWN: 2.0, "ute": 0.5, "van": 0.5, "truck": 0.1, "bus": 0.1}


def in_context(probabilities: dict[str, float], extent: Extent) -> dict[str, float]:
    """A class that cannot have such an extent passes its probability to `unknown`."""
    weighed = {name: p * _ODDS.get(name, 1.0) for name, p in probabilities.items()}
    for name, limits in _LIMITS.items():
        if name in weighed and not limits.admit(extent):
            weighed[UNKNOWN], weighed[name] = weighed[UNKNOWN] + weighed[name], 0.0
    total = sum(weighed.values())
    return {name: p / total for name, p in weighed.items()}
