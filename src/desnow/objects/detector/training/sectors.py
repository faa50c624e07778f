"""A scene as the network reads it, with the right answer for each pillar."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Singles
from desnow.geometry.ground import heights_above_ground
from desnow.geometry.index.tree import Indices
from desnow.objects.detector.grid import Links
from desnow.objects.detector.pillars import HANDED, Pillars
from desnow.objects.detector.training.scenes import (
    NONE,
    NONE_OR_PARKED,
    PARKED_HEIGHT,
    UNLABELLED,
    Scene,
)

STEPS = 60
"""Into which a unit of a feature is cut, so that it is stored in a byte."""

_FARTHEST = 55.0  # Metres. Beyond it, things have too few points to teach much.
_ENOUGH_POINTS = 15  # A road user with fewer counts for less: it can hardly be told.
_USUAL_PILLARS = 12  # A road user of so many has the weight 1 on each. Smaller ones have more.


class TrainingSector(NamedTuple):
    cells: Indices
    features: NDArray[np.int8]
    kinds: NDArray[np.int8]
    weights: Singles
    shapes: Singles
    """(pillars, 4): what the network's outputs after the logits should be."""

    @classmethod
    def of(cls, scene: Scene) -> "TrainingSector":
        heights = heights_above_ground(scene.xyz)
        heights[np.hypot(scene.xyz[:, 0], scene.xyz[:, 1]) > _FARTHEST] = np.nan
        pillars = Pillars.of(scene.xyz, heights)
        standing = pillars.of_points >= 0
        at, owners, heights = pillars.of_points[standing], scene.owners[standing], heights[standing]

        # A pillar is the thing's that has the most points in it, with a road user's counted thrice.
        things = len(scene.kinds)
        pairs, counts = np.unique(at.astype(np.int64) * things + owners, return_counts=True)
        order = np.argsort(counts * np.where(scene.kinds[pairs % things] < NONE, 3, 1))
        owner, tops = np.zeros(len(pillars.cells), np.intp), np.zeros(things, np.float32)
        owner[pairs[order] // things] = pairs[order] % things
        np.maximum.at(tops, owners, heights)

        kinds, highest = scene.kinds[owner], np.zeros(len(owner), np.float32)
        np.maximum.at(highest, at, heights)
        kinds[(kinds == NONE_OR_PARKED) & (highest > PARKED_HEIGHT)] = NONE
        sure = np.minimum(np.bincount(owners, minlength=things)[owner] / _ENOUGH_POINTS, 1)
        weights = sure * np.sqrt(_USUAL_PILLARS / np.bincount(owner)[owner]).clip(0.5, 1.7)
        weights = np.where(kinds < NONE, weights, 0.8 * (kinds != UNLABELLED))
        places = pillars.places @ (1, 1j)
        ways = (scene.centres[owner, :2] @ (1, 1j) - places) * np.exp(-1j * np.angle(places))
        shapes = np.column_stack([ways.real, ways.imag, np.log(scene.lengths[owner]), tops[owner]])
        return cls(
            pillars.cells,
            np.round(STEPS * pillars.features).astype(np.int8),
            kinds.astype(np.int8),
            weights.astype(np.float32),
            (shapes * (kinds < NONE)[:, None]).astype(np.float32),
        )


def stacked(sectors: Sequence[TrainingSector], *, mirrored: bool) -> tuple[TrainingSector, Links]:
    """Several as one, in which no link joins two of them."""
    each = [Links.of(sector.cells) for sector in sectors]
    sizes = np.array([[len(table) for table in links.around] for links in each], np.int32)
    starts = np.cumsum(sizes, axis=0, dtype=np.int32) - sizes
    links = Links([], [], [])
    for field, tables in enumerate(links):
        for level in range(len(each[0][field])):
            own, target = [links[field][level] for links in each], level + (tables is links.parents)
            table = np.concatenate(own)
            table += (table >= 0) * np.repeat(starts[:, target], [*map(len, own)])[:, None]
            side = 3 if tables is links.around else 2
            tables.append(
                table.reshape(-1, side)[:, ::-1].reshape(table.shape) if mirrored else table
            )
    sector = TrainingSector(*map(np.concatenate, zip(*sectors, strict=True)))
    if mirrored:
        sector.features[:, HANDED] *= -1
        sector.shapes[:, 1] *= -1
    return sector, links
