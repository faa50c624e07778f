"""How much snow hangs in the air, whatever the sensor and the scene."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.weather.profile import SECTORS, WINDOW
from desnow.cloud import Doubles, Mask, Origin, Singles
from desnow.compute.sampling import quantile
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.levelling import levelled
from desnow.geometry.scan import Scan
from desnow.sensors.beams_axis import beams_axis

_SAMPLE = 4000  # Points of the scene, and as many flakes, at most: dozens in each sector.
_PATH = 50.0  # Metres of open air that count as a whole beam. No flake echoes from farther.
_LEVEL = 0.105  # The sine of 6°. Every vehicle's sensor has such beams, and they fly the farthest.
_LEAST_LEVEL = 0.02  # Of the points. A sensor with fewer near the horizon is measured on them all.
_FULL = 0.9  # The quantile of the sectors' counts that stands for a sector without sky.
_WITH_SKY = 0.75  # Of that count. A sector with fewer echoes has sky, and not just bad luck.
_LEAST_OPEN = 0.15  # Of the beams, so that a few wrong points in a garage make no blizzard.


class _Sample(NamedTuple):
    """Every so-manieth of some points. The index's order spreads them evenly."""

    step: int
    sectors: NDArray[np.intp]
    """Those of the second sensor follow those of the first."""
    ranges: Singles
    level: Mask
    """Whether each is near the horizon."""


def severity_of(scan: Scan, snow: Mask, known: int = 1) -> float:
    """The flakes on the level beams, divided by those beams.

    One that a surface stops after a third of `_PATH` counts as a third, so that a narrow street
    reads as a field does. `snow` need only be right for every `known`-th point.
    """
    if not len(found := np.flatnonzero(snow)):
        return 0.0
    axis, step = beams_axis(scan, _LEVEL), known * (len(scan) // known // _SAMPLE + 1)
    scene = _sample(scan, step * np.flatnonzero(~snow[::step]), step, axis)
    step = len(found) // _SAMPLE + 1
    flakes = _sample(scan, found[::step], known * step, axis)

    def total(sample: _Sample, weights: Mask) -> Doubles:
        sums = np.bincount(sample.sectors, weights, SECTORS * len(scan.origins))
        return np.asarray(sample.step * sums, np.float64).reshape(-1, SECTORS)

    level = sum(each.step * np.count_nonzero(each.level) for each in (scene, flakes))
    steep = level < _LEAST_LEVEL * len(scan)
    counted = (scene.ranges > WINDOW) & (scene.level | steep)
    in_air = (flakes.ranges > WINDOW) & (flakes.ranges < _PATH)
    stopped = total(flakes, in_air & (flakes.level | steep))
    echoes = total(scene, counted) + stopped
    # Where most echoes are flakes, they show the rays into the sky too.
    beams = echoes.sum() if 2 * stopped.sum() > echoes.sum() else sum(map(_beams_fired, echoes))
    cut_short = counted * np.maximum(1 - scene.ranges / _PATH, 0)
    open_beams = beams - scene.step * float(cut_short.sum())
    return min(float(stopped.sum() / max(open_beams, _LEAST_OPEN * beams, 1)), 1.0)


def _sample(scan: Scan, points: PointIndices, step: int, axis: Origin) -> _Sample:
    sensors = scan.sensors[points].astype(np.intp)
    origins = scan.origins.T if len(scan.origins) == 1 else scan.origins.T.take(sensors, axis=1)
    offsets = levelled(scan.coordinates.take(points, axis=1) - origins, axis)
    x, y, z = offsets.clip(-1e9, 1e9).astype(np.float32)  # Their squares must not overflow.
    ranges = np.sqrt(x * x + y * y + z * z)
    turns = np.arctan2(-y, -x) / np.float32(2 * np.pi) + np.float32(0.5)
    sectors = np.minimum((turns * SECTORS).astype(np.intp), SECTORS - 1) + SECTORS * sensors
    return _Sample(step, sectors, ranges, abs(z) < _LEVEL * ranges)


def _beams_fired(echoes: Doubles) -> float:
    """A beam into the sky leaves no row, so a sector with sky counts as much as a full one."""
    in_view = echoes[echoes > 0]
    if not len(in_view):
        return 0.0
    full = quantile(in_view, _FULL)
    return float(np.where(in_view < _WITH_SKY * full, full, in_view).sum())
