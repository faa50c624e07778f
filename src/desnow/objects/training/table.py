"""The descriptors that the default classifier trains on, and how often each is drawn."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Mask, Singles
from desnow.compute import threads
from desnow.datasets.object_sets import SYDNEY_CLASSES, ObjectSet
from desnow.geometry.pose import Posed
from desnow.objects import descriptor
from desnow.objects.training import views

_log = logging.getLogger(__name__)

_VIEWS = 50_000  # Of all objects together, which bounds the time for a large set.
_VIEWS_OF_ONE = (4, 96)  # The fewest and the most views of one object.
_STREETS = 40  # Synthetic ones, which supply the clutter.
_STREET_SHARE = 0.2  # How often their clusters are drawn, against 1 for the real objects.
_FRAGMENT_SHARE = 0.2  # The same, for fragments of the real objects.
_NO_FOLD = -1  # A street's, so that no member leaves it out.

Row = tuple[Singles, Sequence[str], int, str]
"""A descriptor, its right names, its fold, and the kind of its source."""


class Table(NamedTuple):
    descriptors: Singles
    right: Mask
    """(rows, classes): the answers that are right. Clutter may have several."""
    folds: NDArray[np.intp]
    frequencies: Doubles
    """How often each row is drawn, up to a factor."""


def _describe(xyz: Floats, random: np.random.Generator) -> Singles:
    posed = Posed.of(xyz)
    for axis, chance in enumerate((0.4, 0.15)):
        posed = posed.mirrored(axis) if random.random() < chance else posed
    return descriptor.describe(posed.points)


def tabulate(objects: ObjectSet, classes: Sequence[str], seed: int) -> Table:
    """Clutter is known only for Sydney's classes; others bring theirs in a folder `unknown`."""
    in_street = objects.classes == SYDNEY_CLASSES
    sizes = np.bincount(objects.labels)
    each = int(np.clip(_VIEWS // len(objects), *_VIEWS_OF_ONE))

    def rows_of(index: int) -> list[Row]:
        random = np.random.default_rng((seed, index))

        def rows(pieces: Iterable[tuple[Floats, Sequence[str]]], fold: int, kind: str) -> list[Row]:
            return [
                (_describe(xyz, random), names, fold, kind)
                for xyz, names in pieces
                if kind == "real" or len(xyz) >= views.FEWEST_POINTS
            ]

        if index >= len(objects):
            return rows(views.street_objects(random), _NO_FOLD, "street")
        item = objects.items[index]
        name, whole = objects.classes[item.label], item.xyz
        seen = [whole, *(views.another_view(whole, random) for _ in range(each - 1))]
        cut = [
            piece for xyz in seen[::2] * in_street for piece in views.fragments(xyz, name, random)
        ]
        real = rows(((xyz, [name]) for xyz in seen), item.fold, "real")
        return real + rows(cut, item.fold, "fragment")

    _log.info("Making %d views of each of %d objects", each, len(objects))
    parts = threads.run(rows_of, len(objects) + _STREETS * in_street, threads.default_threads())
    descriptors, names, folds, sources = zip(*(row for part in parts for row in part), strict=True)
    right = np.array([[name in own for name in classes] for own in names])
    frequencies, source = np.zeros(len(right)), np.array(sources)
    frequencies[source == "real"] = sizes[right[source == "real"].argmax(axis=1)] ** -0.5
    frequencies /= frequencies.sum()
    for kind, share in (("street", _STREET_SHARE), ("fragment", _FRAGMENT_SHARE)):
        frequencies[source == kind] = share / max(sources.count(kind), 1)
    return Table(np.array(descriptors), right, np.array(folds), frequencies)
