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
_TABLE = 4096  # Steps in which a direction is looked up.
_BAND_OF_SINE = np.searchsorted(
    np.sin(np.radians(_EDGES)), (np.arange(2 * _TABLE + 1) + 0.5) / _TABLE - 1
).astype(np.uint8)
_STEPS = (np.arange(_TABLE + 1) + 0.5).clip(max=_TABLE - 0.5) / _TABLE
_SECTOR_OF_SLOPE = (np.degrees(np.arctan2(_STEPS, 1 - _STEPS)) // DEGREES).astype(np.uint8)
_CODES = 16  # For each doubling of a count, so that a byte holds it to 2%.
_DECODED = (2 ** (np.arange(256) / _CODES) - 1).astype(np.float32)
DEPTH_POWER, _FARTHEST = 2.25, 135.0  # A byte then holds ranges of up to so many metres to 1%.
_SPARSE = 12_000  # Points. A larger scan shows its depth by a third of those that are counted.
_SCENE, _FLAKE, _ON_GLASS, _NEAR = range(4)  # Kinds of echo. A near one is of the scene too.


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

    def packed(self) -> bytes:
        planes = (*self[:3], self.near[:, None], self.depth[:, None])
        codes = _CODES * np.log2(1 + np.concatenate(planes, axis=1))
        return bytes(np.minimum(codes + 0.5, 255).astype(np.uint8).tobytes())

    @classmethod
    def unpacked(cls, packed: bytes) -> "Profile":
        codes = np.frombuffer(packed, np.uint8)
        planes = _DECODED.take(codes).reshape(-1, BANDS + 6, SECTORS)
        return cls(planes[:, :-6], planes[:, -6:-4], planes[:, -4:-2], planes[:, -2], planes[:, -1])

    def of_sensor(self, sensor: int) -> "Profile":
        """Without the first axis."""
        return Profile(*(each[sensor] for each in self))


def profile_of(scan: Scan, snow: Mask, step: int, stopping: float, most: float) -> Profile:
    """From every so-manieth point.

    `stopping` is the share of the flakes with no echo behind. For each echo of the scene, they
    stop at `most` so many rays that would have had one.
    """
    counts = np.zeros((4, len(scan.origins), BANDS, SECTORS), np.float32)
    depths = np.zeros((2, len(scan.origins), SECTORS), np.float32)
    tables = _BAND_OF_SINE, _SECTOR_OF_SLOPE
    _count(scan.coordinates, scan.origins, scan.sensors, snow, step, *tables, counts, depths)
    scene, flakes, on_window, near = counts
    if flakes.any():
        flakes *= stopping
        flakes *= np.where(heights(scan.up) < _GROUND, 1, _share_with_scene(scene, flakes))
        flakes *= min(most * max(float(scene.sum()), 1) / max(float(flakes.sum()), 1), 1)
    power = np.exp(DEPTH_POWER * depths[0] / np.maximum(depths[1], 1)) * (depths[1] > 0)
    return Profile(scene + flakes, HALVES @ flakes, HALVES @ on_window, near.sum(axis=1), power)


def _share_with_scene(scene: Singles, flakes: Singles) -> Singles:
    """Of each cell's rays. A flake on a ray into the sky hides nothing."""
    echoes = scene + flakes
    in_view = np.count_nonzero(echoes.any(axis=1), axis=1)
    ranks = np.minimum(SECTORS - (1 - _FULL) * in_view, SECTORS - 1).astype(np.intp)
    full = np.sort(echoes)[np.arange(len(echoes)), :, ranks]
    return np.asarray(scene / np.maximum(np.maximum(full[:, :, None] - flakes, scene), 1e-6))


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
    xyz: Doubles,
    origins: Doubles,
    sensors: Sensors,
    snow: Mask,
    step: int,
    band_of_sine: NDArray[np.uint8],
    sector_of_slope: NDArray[np.uint8],
    counts: Singles,
    depths: Singles,
) -> None:
    """`depths` takes the sum of some of the scene's logarithmic ranges, and their number."""
    for index, point in enumerate(range(0, len(sensors), step)):
        sensor = sensors[point]
        x, y = xyz[0, point] - origins[sensor, 0], xyz[1, point] - origins[sensor, 1]
        z = xyz[2, point] - origins[sensor, 2]
        reach = math.sqrt(x * x + y * y + z * z)
        if not 0 < reach < 1e9 or ON_WINDOW < reach <= WINDOW:
            continue
        band = band_of_sine[np.uint64((z / reach + 1) * _TABLE)]
        sector = np.int64(sector_of_slope[np.uint64(abs(y) / (abs(x) + abs(y) + 1e-30) * _TABLE)])
        sector = SECTORS // 2 - 1 - sector if x < 0 else sector
        sector = SECTORS - 1 - sector if y < 0 else sector
        kind = _ON_GLASS if reach <= WINDOW else _FLAKE if snow[point] else _SCENE
        counts[kind, sensor, band, sector] += step
        if kind == _SCENE and reach < _BESIDE:
            counts[_NEAR, sensor, band, sector] += step
        if kind == _SCENE and (index % 3 == 0 or len(sensors) < _SPARSE):
            depths[0, sensor, sector] += math.log(min(reach, _FARTHEST))
            depths[1, sensor, sector] += 1
