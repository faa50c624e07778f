"""What a sensor reports of things: alone in its rays, or standing in a scan that it has taken."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Mask, PointCloud
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan
from desnow.simulation.empty_rays import empty_rays
from desnow.simulation.figures import Placed
from desnow.simulation.raycast import GRAZED, SLICES, STOPPED, Hits, cast, slices_of
from desnow.simulation.sensors import Sensor
from desnow.simulation.solids import REFLECTIVITY, placed

_NEAREST = 0.3  # Metres. No sensor reports a nearer echo.
_APART = 1.0  # Metres between two surfaces on a ray that give an echo each.


class Sighting(NamedTuple):
    """The echoes of things."""

    xyz: Doubles
    things: Indices
    """For each point, the number of the thing that it lies on."""
    reflectivity: Doubles
    """From 0 to 1, as a calibrated sensor would report it."""
    rows: NDArray[np.intp]
    """The sensor's ray that brought it. In a scan, the last row on that ray, or −1 if none."""


def cast_things(
    xyz: Floats,
    things: Sequence[Placed],
    random: Generator,
    *,
    divergence: float = 0.0015,
    noise: float = 0.015,
    dual_return: bool = False,
    sky: bool = True,
) -> tuple[Mask, Sighting]:
    """Stand things in a scan around (0, 0, 0). It gives the rows that they hide, and their echoes.

    `divergence`, `noise` and `dual_return` are a `Sensor`'s. With `sky`, they also meet the rays
    that brought nothing, which are inferred if the sensor is upright.
    """
    ranges = np.sqrt(np.einsum("ij,ij->i", xyz, xyz, dtype=np.float64))
    rows = np.flatnonzero((ranges > 0) & np.isfinite(ranges))
    ranges = ranges[rows]
    directions = xyz.take(rows, axis=0) / ranges[:, None]
    if sky:
        empty = empty_rays(directions, ranges)[0]
        directions = np.concatenate([directions, empty])
        rows = np.append(rows, np.full(len(empty), -1))
        ranges = np.append(ranges, np.full(len(empty), np.inf))
    solids, owners = _solids_of(things)
    hits = cast(directions, solids, divergence, int(random.integers(1 << 31)))

    # A ray with two echoes meets a thing once, so both share the fate of the last.
    slices, touched = slices_of(directions), np.zeros(SLICES, np.bool_)
    touched[slices[np.minimum(*hits.ranges) < ranges]] = True
    near = np.flatnonzero((touched | np.roll(touched, 1) | np.roll(touched, -1))[slices])
    last, measured = near.copy(), near[rows[near] >= 0]
    last[: len(measured)] = measured[_last_echoes(xyz[rows[measured]])]
    rays, ray_of_row = np.unique(last, return_inverse=True)

    sensor = Sensor(
        directions[rays], noise=noise, max_range=np.inf, dropout=0, dual_return=dual_return
    )
    hits = Hits(hits.ranges[:, rays], hits.solids[:, rays], hits.swallowed[rays])
    seen, open_to = _reported(hits, ranges[rays], solids, owners, sensor, random)
    hidden = np.zeros(len(xyz), np.bool_)
    hidden[rows[measured]] = ranges[measured] > open_to[ray_of_row[: len(measured)]]
    return hidden, seen._replace(rows=rows[rays[seen.rows]])


def _last_echoes(xyz: Floats) -> NDArray[np.intp]:
    """For each row, the farthest on its ray."""
    scan = Scan(PointCloud.from_array(xyz), threads=1)
    others = scan.rays.other_echoes()
    last = np.where(scan.ranges[others] > scan.ranges, others, np.arange(len(scan)))
    return scan.to_rows(scan.first_rows()[last])


def _solids_of(things: Sequence[Placed]) -> tuple[Doubles, Indices]:
    """All in one array, and the number of each one's thing."""
    solids = [each.solids for each in things] or [np.empty((0, REFLECTIVITY + 1))]
    owners = np.repeat(np.arange(len(solids), dtype=np.int32), [len(each) for each in solids])
    return np.concatenate(solids), owners


def _reported(
    hits: Hits,
    surfaces: Doubles | float,
    solids: Doubles,
    owners: Indices,
    sensor: Sensor,
    random: Generator,
) -> tuple[Sighting, Doubles]:
    """The echoes on rays that end on surfaces so far away; and how far each ray still sees."""
    stopped, grazed = ranges = hits.ranges.copy()
    behind = np.minimum(stopped, surfaces)
    in_front = grazed < behind
    both = in_front & sensor.dual_return & (behind > grazed + _APART)
    alone = in_front & ~both
    open_to = np.where(alone, grazed, stopped)
    mixed = alone & (behind < grazed + _APART) & (random.random(len(behind)) < sensor.mixed_pixels)
    grazed[mixed] += random.random(mixed.sum()) * (behind[mixed] - grazed[mixed])

    reported = np.empty(ranges.shape, np.bool_)
    reported[STOPPED], reported[GRAZED] = (stopped < surfaces) & ~alone & ~hits.swallowed, in_front
    reported &= (ranges > _NEAREST) & (ranges < sensor.max_range)
    reported &= random.random(reported.shape) >= sensor.dropout
    ray, row = np.nonzero(reported.T)
    measured = ranges[row, ray] + random.normal(0, sensor.noise, len(ray))
    hit = hits.solids[row, ray]
    reflectivity = solids[hit, REFLECTIVITY] * random.uniform(0.7, 1.3, len(ray)) / (1 + row)
    xyz = sensor.directions[ray] * measured[:, None]
    return Sighting(xyz, owners[hit], reflectivity, ray), open_to


def scan_things(
    things: Sequence[Placed], sensor: Sensor, turn: Doubles, place: Doubles, random: Generator
) -> Sighting:
    """In the frame of a sensor at a place, whose axes are the columns of `turn`."""
    solids, owners = _solids_of(things)
    solids = placed(solids, turn.T, -place @ turn)
    hits = cast(sensor.directions, solids, sensor.divergence, int(random.integers(1 << 31)))
    return _reported(hits, np.inf, solids, owners, sensor, random)[0]


def in_view(things: Sequence[Placed], heading: float, half_width: float) -> list[Placed]:
    """Those that may show within so many radians of a heading, from (0, 0)."""
    x, y, _ = np.array([each.foot for each in things]).T
    radii = np.array([math.hypot(*each.size[:2]) / 2 + 3 for each in things])
    away = np.hypot(x, y) + 1e-9
    spread = np.where(radii < away, np.arcsin(np.minimum(radii / away, 1)), math.pi)
    apart = abs((np.arctan2(y, x) - heading + math.pi) % math.tau - math.pi)
    return list(compress(things, apart < half_width + spread))
