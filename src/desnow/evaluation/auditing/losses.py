"""The real things from which a method removed most."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from desnow.cloud import Mask, Origin, Singles, as_origin
from desnow.compute.sampling import evenly
from desnow.evaluation.auditing.stretches import Placed
from desnow.evaluation.auditing.witnessing import Witnessed
from desnow.geometry.clusters import cluster
from desnow.geometry.index.neighbours import PointIndices

_LISTED = 10  # Things for each method: a table that fits a screen.
_FEWEST_POINTS = 5  # Fewer are often flakes that were witnessed by chance.
_SAME_THING = 2.0  # Metres between two losses that are taken for one thing, seen twice.
_FASTEST = 3.0  # Metres that a moving thing may go from one scan to the next.
_LONGEST_GAP = 10  # Scans, over which two of its losses are still taken for one.
_MARGIN = 0.3  # Metres around the removed points, within which the rest of the thing is counted.
_SURROUNDINGS = 2.0  # Metres around them that are kept for a picture.
_MOST_DRAWN = 10_000  # Points of those surroundings.

Kind = Literal["standing", "moving", "own vehicle"]


@dataclass(frozen=True, eq=False)
class Loss:
    """A real thing, or a part of one, that a method removed from one scan."""

    scan: str
    """The file, or the message's number and time."""
    number: int
    """That scan's place in the sequence, from 0."""
    place: Origin
    """The middle of the removed points, in the scan's frame and in metres."""
    size: Origin
    """Their extent along x, y and z."""
    removed: int
    """How many points it removed within 0.3 m of their box, other than witnessed snow."""
    witnessed: int
    """How many lay there, other than witnessed snow."""
    core: int
    """How many of the removed points form the cluster itself, and are surely real."""
    kind: Kind
    """Whether it is "standing", "moving", or the sensor's "own vehicle"."""
    in_gust: bool
    """Whether more witnessed snow lay there, so that the loss may be the core of a gust."""
    lost: Singles = field(repr=False)
    """(removed, 3): their coordinates."""
    kept: Singles = field(repr=False)
    """(points, 3): some of the points that stayed around them."""
    _stretch: int = field(repr=False)
    _place_in_stretch: Origin = field(repr=False)

    @property
    def what(self) -> str:
        """Its kind, in words."""
        return f"{self.kind}, or a gust" if self.in_gust else self.kind

    def as_dict(self) -> dict[str, Any]:
        """As `desnow audit --json` prints it."""
        metres = {name: np.round(getattr(self, name), 2).tolist() for name in ("place", "size")}
        others = {
            name: getattr(self, name)
            for name in ("removed", "witnessed", "core", "kind", "in_gust")
        }
        return {"scan": self.scan, "number": self.number, **metres, **others}


def with_losses_of(
    listed: Sequence[Loss], placed: Placed, evidence: Witnessed, removed: Mask
) -> list[Loss]:
    """A list with one more scan's losses: the largest first, each thing where it lost most."""
    scan, losses = placed.indexed.witness.scan, list(listed)
    lost = np.flatnonzero((evidence.scene | evidence.moving) & removed)
    numbers, moves = np.empty(len(lost), np.intp), evidence.moving[lost]
    for first, own in enumerate((~moves, moves)):  # A passing truck is no part of a parked car.
        numbers[own] = 2 * cluster(scan.xyz[lost[own]] - scan.origin) + first
    numbers[evidence.riding[lost]] = 2 * len(lost)
    sizes = np.bincount(numbers)
    for number in np.argsort(-sizes, kind="stable")[: 2 * _LISTED]:
        if sizes[number] < _FEWEST_POINTS:
            break
        loss = _loss(placed, lost[numbers == number], evidence, removed)
        same = [other for other in losses if _are_one_thing(loss, other)]
        if all(loss.removed > other.removed for other in same):
            others = [other for other in losses if other not in same]
            losses = sorted([*others, loss], key=lambda each: -each.removed)[:_LISTED]
    return losses


def _loss(placed: Placed, points: PointIndices, evidence: Witnessed, removed: Mask) -> Loss:
    """Around some removed points that are surely real."""
    scan = placed.indexed.witness.scan
    low, high = scan.xyz[points].min(axis=0), scan.xyz[points].max(axis=0)
    middle, half = (low + high) / 2, (high - low) / 2
    near = scan.points_near(middle[None], float(half.max()) + _SURROUNDINGS)
    is_inside = (abs(scan.xyz[near] - middle) <= half + _MARGIN).all(axis=1)
    counted = ~evidence.snow[near]
    in_gust = bool(np.count_nonzero(is_inside & ~counted) > len(points))
    if in_gust:  # The unjudged points may then be flakes too.
        counted = evidence.scene[near] | evidence.moving[near]
    near, inside = near[counted], near[counted & is_inside]
    lost, kept = inside[removed[inside]], near[~removed[near]]
    kind: Kind = "moving" if evidence.moving[points[0]] else "standing"
    return Loss(
        scan=placed.indexed.name,
        number=placed.indexed.number,
        place=as_origin(middle),
        size=as_origin(high - low),
        removed=len(lost),
        witnessed=len(inside),
        kind="own vehicle" if evidence.riding[points[0]] else kind,
        core=len(points),
        in_gust=in_gust,
        lost=scan.xyz[lost].astype(np.float32),
        kept=scan.xyz[evenly(kept, _MOST_DRAWN)].astype(np.float32),
        _stretch=placed.stretch,
        _place_in_stretch=as_origin(placed.pose[:3] @ np.append(middle, 1)),
    )


def _are_one_thing(loss: Loss, other: Loss) -> bool:
    if loss.kind == other.kind == "own vehicle":
        return True
    reach, scans = (
        max(_SAME_THING, max(*loss.size, *other.size) / 2),
        abs(loss.number - other.number),
    )
    if loss.kind == other.kind == "moving" and scans <= _LONGEST_GAP:
        reach += _FASTEST * scans
    apart = math.dist(loss._place_in_stretch, other._place_in_stretch)
    return loss._stretch == other._stretch and apart < reach
