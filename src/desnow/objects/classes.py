"""The classes that objects may have, the kinds that those fall into, and the choice of a label."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles
from desnow.datasets.boxes import KINDS
from desnow.datasets.object_sets import VEHICLES

UNKNOWN = "unknown"
PEDESTRIAN, VEHICLE, CYCLE, CLUTTER = map(
    (*KINDS, None).index, ("pedestrian", "vehicle", "cycle", None)
)
"""The kinds' numbers. Clutter is whatever is no road user."""

Numbers = NDArray[np.intp]


def kind_of(label: str) -> str | None:
    """The kind of road user that a class is, if it is one."""
    return "vehicle" if label in VEHICLES else label if label in KINDS else None


@dataclass(frozen=True)
class Classes:
    """A class's probability is that of its kind, times its *share* of that kind.

    Arrays have a row for each object, and a column for each class or for each kind.
    """

    names: tuple[str, ...]
    kinds: Numbers
    """Of each class."""

    @staticmethod
    @cache
    def of(names: tuple[str, ...]) -> "Classes":
        return Classes(names, np.array([(*KINDS, None).index(kind_of(name)) for name in names]))

    @property
    def unknown(self) -> int:
        return self.names.index(UNKNOWN)

    def split(self, probabilities: Doubles) -> tuple[Doubles, Doubles]:
        """Into those of the kinds, and the shares."""
        members = np.eye(CLUTTER + 1)[self.kinds]
        some = probabilities + 1e-30  # A kind that cannot be is shared out evenly.
        return probabilities @ members, some / (some @ members)[:, self.kinds]

    def joined(self, of_kinds: Doubles, shares: Doubles) -> Doubles:
        return of_kinds[:, self.kinds] * shares

    def choose(self, of_kinds: Doubles, shares: Doubles, confidence: float) -> Numbers:
        """Doubt between classes of vehicle is no reason to deny that it is one."""
        probabilities = self.joined(of_kinds, shares)
        best = probabilities.max(axis=1)
        labels = np.where(best < confidence, self.unknown, probabilities.argmax(axis=1))
        vehicles = np.where(self.kinds == VEHICLE, shares, -1).argmax(axis=1)
        return np.where(of_kinds[:, VEHICLE] > np.maximum(confidence, best), vehicles, labels)

    def spelt_out(
        self, probabilities: Doubles, labels: Numbers
    ) -> list[tuple[str, float, dict[str, float]]]:
        """The fields of each object's `Classification`."""
        order = np.argsort(-probabilities, axis=1, kind="stable")
        names = np.array(self.names, object)
        ranked = zip(
            names[order].tolist(), np.take_along_axis(probabilities, order, 1).tolist(), strict=True
        )
        chances = [dict(zip(*each, strict=True)) for each in ranked]
        return [(label, own[label], own) for label, own in zip(names[labels], chances, strict=True)]
