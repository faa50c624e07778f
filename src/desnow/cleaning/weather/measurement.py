"""What one scan shows of the weather. It needs no other scan, so it can be taken in any order."""

import math
import zlib
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from desnow.cleaning.weather.profile import (
    BANDS,
    DEPTH_POWER,
    LOWER,
    ON_WINDOW,
    SECTORS,
    WINDOW,
    Profile,
    packed,
    profile_of,
)
from desnow.cleaning.weather.severity import severity_of
from desnow.cleaning.weather.whiteout import are_flakes, is_whiteout
from desnow.cloud import Mask, Origin, PointCloud, as_origin
from desnow.compute.sampling import evenly
from desnow.geometry.index.neighbours import PointIndices, nearest
from desnow.geometry.levelling import Z_UP
from desnow.geometry.sample import Sample
from desnow.geometry.scan import Basis, Scan, Unjudged

_COUNTED_IN_WHITEOUT = 4_000  # Points, at most: three in each cell. There each needs a search.
_SEARCHED = 400  # Points, whose flakes are searched for an echo behind. That errs by 2% at most.
_FEW = 0.01  # Of the points. So few flakes change the visibility little either way.
_MANY = 0.1  # Of them. So many would change it by much, were they all before the sky.
_MISSED = 0.12  # Of the points. Among so many flakes, a method may take some for surfaces.
_WHITEOUT = Unjudged(
    "nothing was removed, since this is a whiteout: flakes stop most of the rays, and too little "
    "of the scene shows to tell it from them"
)
_COVERED = Unjudged("the sensor sees nothing: every echo is from its own window, which is covered")


class Measurement(NamedTuple):
    """All that a `WeatherTracker` needs of a scan, in 2 kB for each sensor."""

    severity: float
    packed_profile: bytes
    up: Origin = Z_UP
    basis: Basis = "given"
    """How the sensors' places are known."""
    has_bands: bool = True
    """The second release kept none, and its profiles show blind sectors but no visibility."""
    is_compressed: bool = False

    @property
    def profile(self) -> Profile:
        stored = self.packed_profile
        return Profile.unpacked(zlib.decompress(stored) if self.is_compressed else stored)

    def compressed(self) -> "Measurement":
        """In half the space or less, for a run that keeps one for each of a million scans."""
        return self._replace(packed_profile=zlib.compress(self.packed_profile), is_compressed=True)

    @classmethod
    def from_json(cls, values: list[Any]) -> "Measurement":
        """From a journal, which holds bytes in hexadecimal."""
        severity, stored = values[0], bytes.fromhex(values[1])
        if values[2:]:
            return cls(severity, stored, as_origin(values[2]), *values[3:])
        # The second release kept each sector's echoes, its distant ones and their mean logarithm.
        echoes, distant, depth = np.frombuffer(stored, "<f2").astype("f4").reshape(3, -1, SECTORS)
        planes = np.zeros((len(echoes), BANDS + 6, SECTORS), np.float32)
        planes[:, LOWER // 2] = echoes
        planes[:, -2], planes[:, -1] = np.maximum(echoes - distant, 0), np.exp(DEPTH_POWER * depth)
        return cls(severity, packed(planes), has_bands=False)


def measure(scan: Scan, snow: Mask) -> Measurement:
    """Measure a scan, given which of its points are snow.

    If the scan shows that the weather is why it was left alone, its notes say so from now on.
    """
    flakes = snow.nonzero()[0]
    is_unjudged = not len(flakes) and any(isinstance(note, Unjudged) for note in scan.notes)
    if scan.basis == "unsure" and is_unjudged and is_whiteout(placed := _as_expected(scan)):
        scan, snow = placed, np.zeros(len(placed), np.bool_)
    judged, share = None, len(flakes) / max(len(scan), 1)
    if is_whiteout(scan, share + _MISSED):
        every = len(scan) // _COUNTED_IN_WHITEOUT + 1
        found = are_flakes(scan, np.arange(0, len(scan), every))
        if not len(flakes):
            _explain(scan, _WHITEOUT)
        if found.mean() > share + _MISSED:
            judged = Sample.of(scan.coordinates, scan.origins, scan.sensors, every)
            snow, flakes, is_unjudged = np.zeros_like(snow), judged.points[found], False
            snow[flakes] = True
    known = judged.step if judged else 1  # Only every so-manieth point is known to be snow or not.
    planes = profile_of(scan, judged or scan.sample, snow, *_stopped(scan, snow, flakes, known))
    if scan.basis in ("assumed", "unsure") and _extent(scan) < 2 * ON_WINDOW:
        planes[:] = 0  # The window, wherever the sensor may be.
    if not np.count_nonzero(planes[:, :BANDS]) and _extent(scan) < 2 * WINDOW:
        _explain(scan, _COVERED)
        is_unjudged = True
    severity = math.nan if is_unjudged or not len(scan) else severity_of(scan, snow, judged)
    # What was assumed from the stream's other scans has their directions.
    basis = "found" if scan.basis == "assumed" and scan.as_stated is not None else scan.basis
    return Measurement(round(severity, 5), packed(planes), scan.up, basis)


def warm_up_measurement() -> Measurement:
    """Load or compile every kernel that measuring may need, as in a whiteout."""
    scan = Scan(PointCloud.from_array(np.random.default_rng(0).normal(0, 4, (1000, 3))), 1)
    nearest(scan.tree, points := np.arange(len(scan)), 1)
    return measure(scan, are_flakes(scan, points))


def _explain(scan: Scan, cause: Unjudged) -> None:
    scan.notes[:] = [cause, *(note for note in scan.notes if not isinstance(note, Unjudged))]


def _as_expected(scan: Scan) -> Scan:
    """Around the stream's one sensor, since a whiteout also hides where it was taken from."""
    if len(scan.expected) != 1:
        return scan
    placed = copy(scan)
    placed.place(np.array(scan.expected), np.zeros(len(scan), np.uint8))
    placed.basis, placed.unplaced = "found", None
    return placed


def _extent(scan: Scan) -> float:
    """In metres, along the longest axis."""
    some = scan.coordinates[:, : len(scan) : len(scan) // 64 + 1]
    return float(np.ptp(some, axis=1).max()) if len(scan) > 1 else math.inf


def _hiding(scan: Scan, snow: Mask, flakes: PointIndices) -> Mask:
    """Which of some flakes end their ray. A sensor with two returns may see the scene behind."""
    others = scan.rays.other_echoes(flakes)
    return np.asarray((scan.ranges[others] <= scan.ranges[flakes]) | snow[others])


def _stopped(scan: Scan, snow: Mask, flakes: PointIndices, known: int) -> tuple[float, float]:
    """The share of the flakes that end a ray, and the most such rays for each echo of the scene.

    To look would slow a filter down by half, unless it has looked up the rays already.
    """
    if len(flakes) * known <= _FEW * len(scan) or not scan.has_rays:
        return 1.0, math.inf
    some = evenly(flakes, _SEARCHED * known * len(flakes) // len(scan))
    share = np.count_nonzero(_hiding(scan, snow, some)) / len(some)
    if known > 1 or not _MANY * len(scan) < len(flakes) < len(scan):
        return share, math.inf
    # Most may hang before the sky, and hide nothing. The rays beside the scene's own show the rest.
    scene = scan.sample.points[~snow[:: scan.sample.step]]
    beside = scan.rays.nearest(evenly(scene, _SEARCHED), 2).ravel().astype(np.intp)
    stopped = np.count_nonzero(_hiding(scan, snow, beside[snow[beside]]))
    return share, int(stopped) / max(int(np.count_nonzero(~snow[beside])), 1)
