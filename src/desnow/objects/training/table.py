"""The descriptors that the default classifier trains on, and how often each is drawn."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Mask, Singles
from desnow.compute import threads
from desnow.datasets.object_sets import CYCLE, SYDNEY_CLASSES, ObjectSet
from desnow.geometry.boxes import Posed
from desnow.objects import descriptor
from desnow.objects.training import views

_log = logging.getLogger(__name__)

_VIEWS = 50_000  # Of all objects together, which bounds the time for a large set.
_VIEWS_OF_ONE = (4, 96)  # The fewest and the most views of one object.
_STREETS = 40  # Synthetic ones, which supply the clutter.
# How often each source is drawn, against 1 for the real objects: the streets' clusters, fragments
# of the real objects, synthetic cycles and people, and Sydney's few cycles.
_SHARES = {"street": 0.2, "fragment": 0.2, "figure": 0.1, "cycle": 0.03}
_FIGURES = 80  # Made beside each street.
_NO_FOLD = -1  # A street's or a cycle's, so that no member leaves it out.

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
    sizes, streets = np.bincount(objects.labels), _STREETS * in_street
    each = int(np.clip(_VIEWS // len(objects), *_VIEWS_OF_ONE))

    def rows_of(index: int) -> list[Row]:
        random = np.random.default_rng((seed, index))

        def rows(pieces: Iterable[tuple[Floats, Sequence[str]]], fold: int, kind: str) -> list[Row]:
            return [
                (_describe(xyz, random), names, fold, kind)
                for xyz, names in pieces
                if kind == "real" or len(xyz) >= views.FEWEST_POINTS
            ]

        if (cycle := index - len(objects) - streets) >= 0:
            seen = [views.another_view(objects.cycles[cycle], random) for _ in range(each)]
            return rows(((xyz, [CYCLE]) for xyz in seen), _NO_FOLD, "cycle")
        if index >= len(objects):
            clutter = rows(views.street_objects(random), _NO_FOLD, "street")
            return clutter + rows(views.cycles_and_people(random, _FIGURES), _NO_FOLD, "figure")
        item = objects.items[index]
        name, whole = objects.classes[item.label], item.xyz
        seen = [whole, *(views.another_view(whole, random) for _ in range(each - 1))]
        cut = [
            piece for xyz in seen[::2] * in_street for piece in views.fragments(xyz, name, random)
        ]
        real = rows(((xyz, [name]) for xyz in seen), item.fold, "real")
        return real + rows(cut, item.fold, "fragment")

    _log.info("Making %d views of each of %d objects", each, len(objects))
    count = len(objects) + streets + len(objects.cycles)
    parts = threads.run(rows_of, count, threads.default_threads())
    descriptors, names, folds, sources = zip(*(row for part in parts for row in part), strict=True)
    right = np.array([[name in own for name in classes] for own in names])
    frequencies, source = np.zeros(len(right)), np.array(sources)
    frequencies[source == "real"] = sizes[right[source == "real"].argmax(axis=1)] ** -0.5
    frequencies /= frequencies.sum()
    for kind, share in _SHARES.items():
        frequencies[source == kind] = share / max(sources.count(kind), 1)
    return Table(np.array(descriptors), right, np.array(folds), frequencies)
