"""Real objects as figures that can stand in a synthetic town, and be seen by another sensor.

Each point becomes a small block that covers the gap to the next ray.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles
from desnow.datasets.boxes import KINDS
from desnow.datasets.object_sets import SYDNEY_CYCLES, VEHICLES, sydney_files
from desnow.errors import DesnowError
from desnow.geometry.boxes import Posed
from desnow.geometry.ground import heights_above_ground
from desnow.geometry.index.neighbours import PointIndices
from desnow.io.formats import read
from desnow.objects.detector.training.scenes import (
    NONE,
    NONE_OR_PARKED,
    PARKED_HEIGHT,
    UNBOXED,
    Scene,
)
from desnow.objects.segmenting import CLEARANCE, segment
from desnow.simulation.draws import log_uniform
from desnow.simulation.figures import Figure
from desnow.simulation.solids import blocks_at, placed, turning
from desnow.simulation.town.layout import Stock
from desnow.training.thinning import voxel_grid

_SYDNEY_KINDS: dict[str, str | None] = {
    "pedestrian": "pedestrian",
    **dict.fromkeys(VEHICLES, "vehicle"),
    **dict.fromkeys(SYDNEY_CYCLES, "cycle"),
    **dict.fromkeys(("pillar", "pole", "post", "traffic_lights", "traffic_sign", "tree", "trunk")),
    **dict.fromkeys(("bench", "building", "ticket_machine", "trash", "umbrella", "vegetation")),
}
_FEWEST_POINTS = {"pedestrian": 40, "cycle": 50, "vehicle": 200, None: 30}
_SPACING = (0.0035, 0.008)  # Radians between rays, sideways and at least upwards.
_COARSEST = 0.3  # Metres between beams. A thing that was seen by fewer has no shape to give.
_FINEST = 0.04  # Metres. Smaller blocks only cost time.
_LONGEST = 14.0  # Metres.


def _figures(xyz: Doubles, ground: float, kind: str | None) -> Iterator[tuple[str, Figure]]:
    """An object around its sensor, and its mirror image, each with its role in a town."""
    if len(xyz) < _FEWEST_POINTS[kind]:
        return
    box = Posed.of(xyz).box
    (x, y, _), (length, width, _), top = box.centre, box.size, xyz[:, 2].max() - ground
    away, azimuth = math.hypot(x, y), math.atan2(y, x)
    gaps = np.diff(np.sort(xyz[:, 2] / np.hypot(xyz[:, 0], xyz[:, 1])))
    rise = away * max(_SPACING[1], (gaps**2).sum() / (gaps.sum() + 1e-9))
    if rise > _COARSEST or length > _LONGEST or away < 3 or (kind == "vehicle" and width < 1):
        return
    finest = _FINEST * (1 if length < 2.5 else 2)
    seen = voxel_grid((xyz - (x, y, ground)) @ turning(azimuth), finest, centroid=False)[0]
    block = (0.02, max(away * _SPACING[0], finest), max(rise, finest))
    aspect = box.heading - azimuth
    solids = placed(blocks_at(np.asarray(seen, np.float64), block), turning(-aspect), (0, 0, 0))
    if kind == "vehicle":
        role, length, width = "car" if length < 6.5 else "heavy", max(length, 3.8), max(width, 1.7)
    elif kind == "cycle":
        role, length = "rider" if top > 1.5 else "cycle", max(length, 1.7)
    else:
        role = kind or ("furniture" if length < 1.2 else "plant")
    for side in (1, -1):
        mirrored = placed(solids, np.diag([1.0, side, 1.0]), (0, 0, 0))
        yield role, Figure(mirrored, (length, width, top), kind, side * aspect)


def of_sydney(root: Path, random: Generator) -> Iterator[tuple[str, Figure]]:
    if not (paths := sydney_files(root, _SYDNEY_KINDS)):
        raise DesnowError(f"{root}: does not hold Sydney's objects/ and folds/")
    for path in paths:
        name, xyz = path.name.partition(".")[0], read(path).xyz.astype(np.float64)
        if name in ("tree", "building", "vegetation"):
            yield from _pieces(xyz, 8, random)
        kind = _SYDNEY_KINDS[name]
        ground = xyz[:, 2].min() - 0.1  # It was cut away, with what lay just above it.
        if kind == "pedestrian":  # Legs may be hidden.
            ground = min(ground, xyz[:, 2].max() - 1.55)
        yield from _figures(xyz, ground, kind)


def of_scene(scene: Scene, random: Generator) -> Iterator[tuple[str, Figure]]:
    """Its road users, its false alarms, and what else surely is none."""
    heights, kinds = heights_above_ground(scene.xyz), scene.kinds[scene.owners]
    is_none = (kinds == NONE) | ((kinds == NONE_OR_PARKED) & (heights > PARKED_HEIGHT))
    things: list[tuple[PointIndices, str | None]] = [
        (np.flatnonzero((scene.owners == index) & (heights > CLEARANCE)), (*KINDS, None)[kind])
        for index, kind in enumerate(scene.kinds)
        if kind <= NONE and index >= len(UNBOXED)
    ]
    for cluster in segment(scene.xyz, heights):
        if np.isin(kinds[cluster], (NONE, NONE_OR_PARKED)).all():
            could_be_parked = np.ptp(scene.xyz[cluster, :2], axis=0).max() > 0.6
            if is_none[cluster].mean() > 0.3 or not could_be_parked:
                things.append((cluster, None))
    for points, kind in things:
        if len(points) and heights[points].min() < 1:
            xyz = scene.xyz[points]
            yield from _figures(xyz, float(np.median(xyz[:, 2] - heights[points])), kind)
    yield from _pieces(scene.xyz[is_none & (heights > CLEARANCE)], 20, random)


def _pieces(xyz: Doubles, count: int, random: Generator) -> Iterator[tuple[str, Figure]]:
    """Of crowns, hedges and walls, set on the ground: real textures at the size of road users."""
    spots = voxel_grid(xyz, 1.0)[0]
    for spot in random.permutation(spots)[:count]:
        half = log_uniform(random, 0.3, 2.5)
        piece = xyz[(((xyz - spot) / (half, half, random.uniform(0.4, 1.3))) ** 2).sum(axis=1) < 1]
        if len(piece):
            yield from _figures(piece, piece[:, 2].min() - 0.1, None)


def stock_of(figures: Iterable[tuple[str, Figure]]) -> Stock:
    stock = defaultdict(list)
    for role, figure in figures:
        stock[role].append(figure)
    return dict(stock)
