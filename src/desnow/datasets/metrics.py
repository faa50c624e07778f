"""Counts of right and wrong verdicts, and the scores that follow from them."""

from dataclasses import asdict, dataclass

import numpy as np

from desnow.cloud import Doubles, Mask

_CALIBRATION_BINS = 10  # Of confidence, as is usual for the expected calibration error.


@dataclass(frozen=True)
class Confusion:
    """Adding two pools them. A score is in percent, or None where nothing defines it."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0

    @classmethod
    def of(cls, predicted: Mask, snow: Mask) -> "Confusion":
        hits, called, real = (int(np.count_nonzero(m)) for m in (predicted & snow, predicted, snow))
        return cls(hits, called - hits, real - hits, len(snow) - called - real + hits)

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(
            **{name: count + getattr(other, name) for name, count in asdict(self).items()}
        )

    @property
    def snow(self) -> int:
        return self.true_positives + self.false_negatives

    @property
    def points(self) -> int:
        return self.snow + self.false_positives + self.true_negatives

    @property
    def errors(self) -> int:
        return self.false_positives + self.false_negatives

    @property
    def precision(self) -> float | None:
        return percent(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float | None:
        return percent(self.true_positives, self.snow)

    @property
    def f1(self) -> float | None:
        return percent(
            2 * self.true_positives, self.snow + self.true_positives + self.false_positives
        )

    @property
    def iou(self) -> float | None:
        return percent(self.true_positives, self.snow + self.false_positives)

    def as_dict(self) -> dict[str, float | None]:
        names = ("precision", "recall", "f1", "iou", "points", "snow")
        return {name: getattr(self, name) for name in names} | asdict(self)


def percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def calibration_error(confidences: Doubles, right: Mask) -> float:
    """In percent: the mean gap between confidence and the share that is right, over ten bins."""
    bins = (confidences * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    return 100 * float(abs(np.bincount(bins, confidences - right)).sum()) / len(right)
