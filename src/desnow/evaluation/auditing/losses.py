"""The real things from which a method removed most."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from desnow.cloud import Doubles, Mask, Origin, Singles, as_origin
from desnow.compute.sampling import evenly
from desnow.evaluation.auditing.stretches import Placed
from desnow.geometry.clusters import cluster

_LISTED = 10  # Things for each method: a table that fits a screen.
_FEWEST_POINTS = 5  # Fewer are often flakes that were witnessed by chance.
_SAME_THING = 2.0  # Metres between two losses that are taken for one thing, seen twice.
_MARGIN = 0.3  # Metres around the removed points, within which the rest of the thing is counted.
_SURROUNDINGS = 2.0  # Metres around them that are kept for a picture.
_MOST_DRAWN = 10_000  # Points of those surroundings.


@dataclass(frozen=True, eq=False)
class Loss:
    """A cluster of witnessed scene that a method removed from one scan."""

    scan: str
    """The file, or the message's number and time."""
    number: int
    """That scan's place in the sequence, from 0."""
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
    _stretch: int = field(repr=False)
    _place_in_stretch: Origin = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """As `desnow audit --json` prints it."""
        metres = {name: np.round(getattr(self, name), 2).tolist() for name in ("place", "size")}
        counts = {"removed": self.removed, "witnessed": self.witnessed}
        return {"scan": self.scan, "number": self.number, **metres, **counts}


def with_losses_of(
    listed: Sequence[Loss], placed: Placed, scene: Mask, removed: Mask
) -> list[Loss]:
    """A list with one more scan's losses: the largest first, each thing where it lost most."""
    scan, losses = placed.indexed.witness.scan, list(listed)
    lost = scan.xyz[np.flatnonzero(scene & removed)]
    numbers = cluster(lost - scan.origin)
    sizes = np.bincount(numbers)
    for number in np.argsort(-sizes, kind="stable")[:_LISTED]:
        if sizes[number] < (losses[-1].removed + 1 if len(losses) == _LISTED else _FEWEST_POINTS):
            break
        loss = _loss(placed, lost[numbers == number], scene, removed)
        same = [other for other in losses if _are_one_thing(loss, other)]
        if all(loss.removed > other.removed for other in same):
            others = [other for other in losses if other not in same]
            losses = sorted([*others, loss], key=lambda each: -each.removed)[:_LISTED]
    return losses


def _loss(placed: Placed, lost: Doubles, scene: Mask, removed: Mask) -> Loss:
    scan, low, high = placed.indexed.witness.scan, lost.min(axis=0), lost.max(axis=0)
    middle, half = (low + high) / 2, (high - low) / 2
    near = scan.points_near(middle[None], float(half.max()) + _SURROUNDINGS)
    near = near[scene[near]]
    witnessed = (abs(scan.xyz[near] - middle) <= half + _MARGIN).all(axis=1)
    kept = near[~removed[near]]
    return Loss(
        scan=placed.indexed.name,
        number=placed.indexed.number,
        place=as_origin(middle),
        size=as_origin(high - low),
        removed=len(lost),
        witnessed=int(witnessed.sum()),
        lost=lost.astype(np.float32),
        kept=scan.xyz[evenly(kept, _MOST_DRAWN)].astype(np.float32),
        _stretch=placed.stretch,
        _place_in_stretch=as_origin(placed.pose[:3] @ np.append(middle, 1)),
    )


def _are_one_thing(loss: Loss, other: Loss) -> bool:
    reach = max(_SAME_THING, max(*loss.size, *other.size) / 2)
    apart = math.dist(loss._place_in_stretch, other._place_in_stretch)
    return loss._stretch == other._stretch and apart < reach
