"""A scan's echoes, counted by their direction from each sensor, in the cloud's own axes."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Origin, Singles
from desnow.compute.jit import kernel
from desnow.geometry.beams import unit_vectors
from desnow.geometry.index.rays import Sensors
from desnow.geometry.sample import RANGE, TURN, Sample, Z
from desnow.geometry.scan import Scan

SECTORS = 72  # In a turn. At 5° each, any 20° hold three whole ones.
DEGREES = 360 // SECTORS
# Degrees of elevation between the bands. Any third of a sensor's beams holds a whole band, though
# some crowd theirs at the horizon. No beam is set at such an odd angle, where it would flicker.
_EDGES = (
    np.array([-35, -25, -20, -16, -12.5, -9.5, -7, -5, -3.5, -2, -0.5, 1, 3, 6, 10, 16, 25]) + 0.15
)
BANDS = len(_EDGES) + 1
LOWER = 10
"""So many bands lie below −2°."""
HALVES = np.array([np.arange(BANDS) < LOWER, np.arange(BANDS) >= LOWER], np.float32)
"""`HALVES @ cells` sums the lower and the upper bands."""

WINDOW = 1.0  # Metres. A nearer echo is from the sensor's window or mount, or marks a lost one.
ON_WINDOW = 0.35  # Metres. Few mounts are so near.
_BESIDE = 2.0  # Metres. A thing this near may have parts that are too near to echo.
_GROUND = -math.sin(math.radians(5))  # A flatter ray may pass over a crest, or glance off water.
_LEAST_GROUND = 0.15  # Of a sensor's echoes.
_FULL = 0.75  # The quantile of a band's counts that stands for a cell without sky.
_TABLE = 4096  # Steps in which an elevation is looked up.
_BAND_OF_SINE = np.searchsorted(
    np.sin(np.radians(_EDGES)), (np.arange(2 * _TABLE + 1) + 0.5) / _TABLE - 1
).astype(np.uint8)
_CODES = 16  # For each doubling of a count, so that a byte holds it to 2%.
_DECODED = (2 ** (np.arange(256) / _CODES) - 1).astype(np.float32)
DEPTH_POWER, _FARTHEST = 2.25, 135.0  # A byte then holds ranges of up to so many metres to 1%.
_PER_METRE = 32  # Steps in which a range's logarithm is looked up.
_LOGARITHMS = np.log((np.arange(_PER_METRE * _FARTHEST + 1) + 0.5) / _PER_METRE).astype(np.float32)
_STOPPED, _ON_WINDOW, _NEAR, _DEPTH = (BANDS + each for each in (0, 2, 4, 5))  # First planes.


class Profile(NamedTuple):
    """Each array's first axis is the sensors', and its last the sectors'."""

    rays: Singles
    """By band: those that reach the scene, or would but for a flake."""
    stopped: Singles
    """For the lower and the upper bands: how many of those a flake stopped."""
    on_window: Singles
    """For them too: the echoes from the window itself."""
    near: Singles
    """The echoes from a thing right beside the sensor."""
    depth: Singles
    """The scene's typical range, to the power `DEPTH_POWER`."""

    @classmethod
    def unpacked(cls, packed: bytes) -> "Profile":
        codes = np.frombuffer(packed, np.uint8)
        planes = _DECODED.take(codes).reshape(-1, BANDS + 6, SECTORS)
        rays, stopped = planes[:, :_STOPPED], planes[:, _STOPPED:_ON_WINDOW]
        return cls(rays, stopped, planes[:, _ON_WINDOW:_NEAR], planes[:, _NEAR], planes[:, _DEPTH])

    def of_sensor(self, sensor: int) -> "Profile":
        """Without the first axis."""
        return Profile(*[each[sensor] for each in self])


def packed(planes: Singles) -> bytes:
    """A profile's arrays, which lie side by side along the second axis."""
    codes = _CODES * np.log2(1 + planes)
    return bytes(np.minimum(codes + 0.5, 255).astype(np.uint8).tobytes())


def profile_of(scan: Scan, sample: Sample, snow: Mask, stopping: float, most: float) -> Singles:
    """A profile's arrays, side by side.

    `stopping` is the share of the flakes with no echo behind. For each echo of the scene, they
    stop at `most` so many rays that would have had one.
    """
    planes = np.zeros((len(scan.origins), BANDS + 6, SECTORS), np.float32)
    flakes = np.zeros((len(scan.origins), BANDS, SECTORS), np.float32)
    tables = _BAND_OF_SINE, _LOGARITHMS
    if _count(sample.seen, sample.step, scan.sensors, snow, *tables, stopping, planes, flakes):
        ordered = planes[:, :BANDS] + flakes
        ordered.sort()
        _add_stopped(flakes, ordered, heights(scan.up), most, planes)
    return planes


@lru_cache(maxsize=16)
def heights(up: Origin) -> Doubles:
    """(BANDS, SECTORS): the sine of each cell's elevation above the horizon."""
    edges = np.radians([-50, *_EDGES, 40])
    azimuth, elevation = np.meshgrid(
        np.radians(DEGREES * (np.arange(SECTORS) + 0.5)), (edges[:-1] + edges[1:]) / 2
    )
    return (unit_vectors(azimuth.ravel(), elevation.ravel()) @ up).reshape(BANDS, SECTORS)


def ground_cells(rays: Singles, up: Origin) -> Mask:
    """Those in which a sound sensor has echoes wherever it goes; or else its lowest ones."""
    own = heights(up)
    order = np.argsort(own, axis=None, kind="stable")
    lowest = np.searchsorted(rays.ravel()[order].cumsum(), _LEAST_GROUND * rays.sum())
    return own <= max(_GROUND, own.flat[order[lowest]] + 1e-9)


@kernel
def _count(
    seen: Singles,
    step: int,
    sensors: Sensors,
    snow: Mask,
    band_of_sine: NDArray[np.uint8],
    logarithms: Singles,
    stopping: float,
    planes: Singles,
    flakes: Singles,
) -> bool:
    """Fill in a profile as if no flake stopped a ray, and those that do. Says whether any does."""
    depths, has_flakes = np.zeros((2, len(planes), SECTORS)), False
    for index in range(seen.shape[1]):
        reach, point = seen[RANGE, index], np.uint64(index * step)
        if not 0 < reach < 1e9 or ON_WINDOW < reach <= WINDOW:
            continue
        band = band_of_sine[np.uint32(min(max(seen[Z, index] / reach + 1, 0), 2) * _TABLE)]
        sensor, sector = sensors[point], np.uint32(seen[TURN, index] * np.float32(SECTORS))
        if reach <= WINDOW:
            planes[sensor, _ON_WINDOW + (band >= LOWER), sector] += step
        elif snow[point]:
            flakes[sensor, band, sector] += stopping * step
            has_flakes = True
        else:
            planes[sensor, band, sector] += np.float32(step)
            depths[0, sensor, sector] += logarithms[np.uint32(min(reach, _FARTHEST) * _PER_METRE)]
            depths[1, sensor, sector] += 1
            if reach < _BESIDE:
                planes[sensor, _NEAR, sector] += step
    for own in range(len(planes)):
        for each in range(SECTORS):
            total, count = depths[0, own, each], depths[1, own, each]
            planes[own, _DEPTH, each] = math.exp(DEPTH_POWER * total / count) if count else 0
    return has_flakes


@kernel
def _add_stopped(
    flakes: Singles, ordered: Singles, sines: Doubles, most: float, planes: Singles
) -> None:
    """Add the rays that flakes keep from the scene. One on a ray into the sky hides nothing.

    `ordered` has each band's counts of both kinds, from the least to the greatest.
    """
    echoes = stopped = 0.0
    for sensor in range(len(planes)):
        in_view = 0
        for sector in range(SECTORS):
            count = 0.0
            for band in range(BANDS):
                count += planes[sensor, band, sector] + flakes[sensor, band, sector]
            in_view += count > 0
        rank = int(min(SECTORS - (1 - _FULL) * in_view, SECTORS - 1))
        for band in range(BANDS):
            for sector in range(SECTORS):
                scene, own = planes[sensor, band, sector], flakes[sensor, band, sector]
                if sines[band, sector] >= _GROUND:
                    own *= scene / max(ordered[sensor, band, rank] - own, scene, np.float32(1e-6))
                flakes[sensor, band, sector], echoes, stopped = own, echoes + scene, stopped + own
    share = min(most * max(echoes, 1.0) / max(stopped, 1.0), 1.0)
    for sensor in range(len(planes)):
        for band in range(BANDS):
            for sector in range(SECTORS):
                own = share * flakes[sensor, band, sector]
                planes[sensor, band, sector] += own
                planes[sensor, _STOPPED + (band >= LOWER), sector] += own
