"""What one scan shows of the weather. It needs no other scan, so it can be taken in any order."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Origin, Singles
from desnow.compute.sampling import quantile
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.levelling import Z_UP, levelled
from desnow.geometry.scan import Scan, Unjudged
from desnow.sensors.beams_axis import beams_axis

SECTORS = 72  # In a turn. At 5° each, any 20° hold three whole ones.

_SAMPLE = 4000  # Points of the scene, and as many flakes, at most: dozens in each sector.
_WINDOW = 1.0  # Metres. A nearer echo is from the sensor's window or mount, or marks a lost one.
_BESIDE = 2.0  # Metres. A thing this near may have parts that are too near to echo.
_PATH = 50.0  # Metres of open air that count as a whole beam. No flake echoes from farther.
_LEVEL = 0.105  # The sine of 6°. Every vehicle's sensor has such beams, and they fly the farthest.
_LEAST_LEVEL = 0.02  # Of the points. A sensor with fewer near the horizon is measured on them all.
_FULL = 0.9  # The quantile of the sectors' counts that stands for a sector without sky.
_WITH_SKY = 0.75  # Of that count. A sector with fewer echoes has sky, and not just bad luck.
_LEAST_OPEN = 0.15  # Of the beams, so that a few wrong points in a garage make no blizzard.
_STORED = np.dtype("<f2")  # Three digits are enough, and a run keeps these for each file.


class Profile(NamedTuple):
    """The scene around the sensors, without its snow. Each array is (sensors, SECTORS)."""

    echoes: Singles
    """How many come from beyond the window."""
    distant: Singles
    """How many of those are not from a thing right beside the sensor."""
    depth: Singles
    """The mean logarithm of their ranges."""


class Measurement(NamedTuple):
    """All that a `WeatherTracker` needs of a scan, in a few hundred bytes."""

    severity: float
    packed_profile: bytes

    @property
    def profile(self) -> Profile:
        values = np.frombuffer(self.packed_profile, _STORED).astype(np.float32)
        return Profile(*values.reshape(len(Profile._fields), -1, SECTORS))


class _Sample(NamedTuple):
    """Every so-manieth of some points. The index's order spreads them evenly."""

    step: int
    sectors: NDArray[np.intp]
    """Those of the second sensor follow those of the first."""
    ranges: Singles
    level: Mask
    """Whether each is near the horizon."""


def measure(scan: Scan, snow: Mask) -> Measurement:
    """Measure a scan, given which of its points are snow.

    The severity is the flakes on the level beams, divided by those beams. One that a surface stops
    after a third of `_PATH` counts as a third, so that a narrow street reads as a field does.
    """
    step, found = len(scan) // _SAMPLE + 1, np.flatnonzero(snow)
    solid = step * np.flatnonzero(~snow[::step])
    scene = _sample(scan, solid, step, Z_UP)  # The profile's sectors are the cloud's own.

    def total(sample: _Sample, weights: Mask | Singles) -> Doubles:
        sums = np.bincount(sample.sectors, weights, SECTORS * len(scan.origins))
        return np.asarray(sample.step * sums, np.float64).reshape(-1, SECTORS)

    beyond = scene.ranges > _WINDOW
    echoes = total(scene, beyond)
    depth = total(scene, np.log(np.maximum(scene.ranges, _WINDOW))) / np.maximum(echoes, 1)
    profile = np.minimum(
        [echoes, total(scene, scene.ranges > _BESIDE), depth], np.finfo(_STORED).max
    )

    if (axis := beams_axis(scan, _LEVEL)) != Z_UP:
        scene = _sample(scan, solid, step, axis)
    step = len(found) // _SAMPLE + 1
    flakes = _sample(scan, found[::step], step, axis)
    steep = np.count_nonzero(scene.level) < _LEAST_LEVEL * len(scene.level)
    counted = beyond & (scene.level | steep)
    in_air = (flakes.ranges > _WINDOW) & (flakes.ranges < _PATH)
    stopped = total(flakes, in_air & (flakes.level | steep))
    beams = sum(map(_beams_fired, total(scene, counted) + stopped))
    cut_short = counted * np.maximum(1 - scene.ranges / _PATH, 0)
    open_beams = beams - scene.step * float(cut_short.sum())
    severity = stopped.sum() / max(open_beams, _LEAST_OPEN * beams, 1)
    if not len(found) and (not len(scan) or any(isinstance(n, Unjudged) for n in scan.notes)):
        severity = math.nan
    return Measurement(round(min(float(severity), 1.0), 5), profile.astype(_STORED).tobytes())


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
