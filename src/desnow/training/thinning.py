"""The ways in which a robot's pipeline thins a scan, for training and testing.

Each takes the points around a sensor at (0, 0, 0). It gives the points that are left, and for each
the row that it came from.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Floats, Mask, PointCloud
from desnow.geometry.scan import Scan
from desnow.simulation.draws import log_uniform

Thinned = tuple[Floats, NDArray[np.intp]]
Thinning = Callable[[Floats], Thinned]

_ECHO_SEPARATION = 1.0  # Metres that a sensor needs between two echoes of one ray.


def _selected(xyz: Floats, kept: Mask) -> Thinned:
    return xyz[kept], np.flatnonzero(kept)


def voxel_grid(xyz: Floats, size: float, *, centroid: bool = True) -> Thinned:
    """A point for each occupied cube of so many metres: its centroid, or else its first point."""
    cells = np.floor(xyz / size).astype(np.int64) & 0x1FFFFF
    keys = cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2]
    _, rows, voxels, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    if not centroid:
        return xyz[rows], rows
    means = [np.bincount(voxels, values) / counts for values in xyz.T]
    return np.column_stack(means).astype(xyz.dtype), rows


def random_share(xyz: Floats, share: float, seed: int = 0) -> Thinned:
    return _selected(xyz, np.random.default_rng(seed).random(len(xyz)) < share)


def every_nth(xyz: Floats, step: int) -> Thinned:
    return _selected(xyz, np.arange(len(xyz)) % step == 0)


def rounded(xyz: Floats, step: float) -> Thinned:
    return np.round(xyz / step) * step, np.arange(len(xyz))


def second_returns(xyz: Floats) -> Thinned:
    """The echoes that a wider beam would have reported second: those just behind an edge."""
    scan = Scan(PointCloud.from_array(xyz), threads=1)
    beside = scan.rays.nearest(np.arange(len(scan)), 2)
    behind = scan.ranges - scan.ranges[beside].min(axis=1) > _ECHO_SEPARATION
    return _selected(xyz, scan.to_rows(behind))


def box_crop(xyz: Floats, low: Sequence[float], high: Sequence[float]) -> Thinned:
    return _selected(xyz, np.asarray(((xyz >= low) & (xyz <= high)).all(axis=1)))


def sector_crop(xyz: Floats, middle: float, width: float) -> Thinned:
    """A span of azimuth, in degrees."""
    azimuth = np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0]))
    return _selected(xyz, abs((azimuth - middle + 180) % 360 - 180) < width / 2)


def in_turn(xyz: Floats, steps: Sequence[Thinning]) -> Thinned:
    rows = np.arange(len(xyz))
    for step in steps:
        xyz, left = step(xyz)
        rows = rows[left]
    return xyz, rows


def random_thinnings(random: Generator) -> list[Thinning]:
    """From one to three steps, in an order that a pipeline might have."""
    reach, ground = log_uniform(random, 5, 60), random.choice([-np.inf, random.uniform(-1.7, 0)])
    corner = random.choice([-reach, random.uniform(-reach, reach / 3)], 2)
    crops: list[Thinning] = [
        partial(box_crop, low=(*corner, ground), high=(reach, reach, random.uniform(0.5, 10))),
        partial(sector_crop, middle=random.uniform(0, 360), width=log_uniform(random, 10, 270)),
    ]
    shares: list[Thinning] = [
        partial(random_share, share=log_uniform(random, 0.03, 0.9), seed=int(random.integers(999))),
        partial(every_nth, step=round(log_uniform(random, 2, 33))),
    ]
    steps: list[Thinning] = [
        second_returns,
        crops[random.integers(len(crops))],
        shares[random.integers(len(shares))],
        partial(voxel_grid, size=log_uniform(random, 0.05, 1), centroid=random.random() < 0.6),
        partial(rounded, step=log_uniform(random, 0.01, 0.25)),
    ]
    count = random.choice([1, 2, 3], p=[0.5, 0.35, 0.15])
    chosen = random.choice(len(steps), count, replace=False, p=[0.07, 0.25, 0.25, 0.3, 0.13])
    return [steps[index] for index in sorted(chosen)]
