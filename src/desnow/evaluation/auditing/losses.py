"""The real things from which a method removed most."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from desnow.cloud import Mask, Origin, Singles, as_origin
from desnow.evaluation.auditing.windows import Placed
from desnow.geometry.clusters import cluster

_LISTED = 10  # Things for each method: a table that fits a screen.
_FEWEST_POINTS = 3  # Fewer make no thing.
_SAME_THING = 2.0  # Metres between two losses that are taken for one thing, seen twice.
_MARGIN = 0.3  # Metres around the removed points, within which the rest of the thing is counted.
_SURROUNDINGS = 2.0  # Metres around them that are kept for a picture.
_MOST_DRAWN = 10_000  # Points of those surroundings.


@dataclass(frozen=True, eq=False)
class Loss:
    """A cluster of witnessed scene that a method removed from one scan."""

    scan: str
    """The file, or the message's number and time."""
    place: Origin
    """The middle of the removed points, in the scan's frame and in metres."""
    size: Origin
    """Their extent along x, y and z."""
    removed: int
    """How many they are."""
    witnessed: int
    """How many points of witnessed scene lie within 0.3 m of their box, themselves included."""
    lost: Singles = field(repr=False)
    """(removed, 3): their coordinates."""
    kept: Singles = field(repr=False)
    """(points, 3): some of the witnessed scene that stayed around them."""
    _where: tuple[int, Origin] = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """As `desnow audit --json` prints it."""
        metres = {name: np.round(getattr(self, name), 2).tolist() for name in ("place", "size")}
        return {"scan": self.scan, **metres, "removed": self.removed, "witnessed": self.witnessed}


def losses_in(placed: Placed, scene: Mask, removed: Mask) -> list[Loss]:
    """The largest clusters of a scan's witnessed scene that a method removed."""
    scan = placed.indexed.witness.scan
    lost = scan.tree.xyz[scene & removed]
    if len(lost) < _FEWEST_POINTS:
        return []
    numbers = cluster(lost - scan.origin)
    sizes = np.bincount(numbers)
    largest = np.argsort(-sizes, kind="stable")[:_LISTED]
    return [
        _loss(placed, lost[numbers == number].astype(np.float32), scene, removed)
        for number in largest[sizes[largest] >= _FEWEST_POINTS]
    ]


def _loss(placed: Placed, lost: Singles, scene: Mask, removed: Mask) -> Loss:
    scan, low, high = placed.indexed.witness.scan, lost.min(axis=0), lost.max(axis=0)
    middle, half = (low + high).astype(np.float64) / 2, (high - low) / 2
    near = scan.points_near(middle[None], float(half.max()) + _SURROUNDINGS)
    near = near[scene[near]]
    witnessed = (abs(scan.tree.xyz[near] - middle) <= half + _MARGIN).all(axis=1)
    kept = near[~removed[near]]
    return Loss(
        scan=placed.indexed.entry.name,
        place=as_origin(middle),
        size=as_origin(2 * half),
        removed=len(lost),
        witnessed=int(witnessed.sum()),
        lost=lost,
        kept=scan.tree.xyz[kept[:: len(kept) // _MOST_DRAWN + 1]].astype(np.float32),
        _where=(placed.stretch, as_origin(placed.pose[:3] @ np.append(middle, 1))),
    )


def largest_of(losses: Iterable[Loss]) -> list[Loss]:
    """The largest first, and each thing only in the scan where it lost most."""
    listed: list[Loss] = []
    for loss in sorted(losses, key=lambda each: -each.removed):
        if not any(_are_one_thing(loss, other) for other in listed):
            listed.append(loss)
    return listed[:_LISTED]


def _are_one_thing(loss: Loss, other: Loss) -> bool:
    (stretch, place), (other_stretch, other_place) = loss._where, other._where
    reach = max(_SAME_THING, *(max(each.size) / 2 for each in (loss, other)))
    return stretch == other_stretch and math.dist(place, other_place) < reach
