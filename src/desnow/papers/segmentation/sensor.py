"""The sensor that some weights were trained on, and whether a scan plainly comes from another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Origin, PointCloud, Singles
from desnow.compute.jit import kernel
from desnow.compute.sampling import evenly
from desnow.errors import DesnowError
from desnow.geometry.beams import beam_elevations, elevations
from desnow.geometry.scan import Scan
from desnow.methods.intensity import intensity_scale, point_intensities
from desnow.papers.grids.range_image import Projection
from desnow.sensors.placement import as_stated

_BIN = 0.1  # Degrees.
_SAMPLE = 8192  # Points whose elevations describe a scan.
_FEWEST_TO_COMPARE = 500  # Points. Fewer do not show which sensor took them.
_LEAST_OVERLAP = 0.75  # Other drives of one sensor reach 0.9, and other sensors about 0.6.
_FARTHEST = 1000.0  # Metres, beyond any vehicle's sensor.
_FEWEST_POINTS = 100  # A file with fewer is no scan to learn from.
_GREY = 10 / 255  # Stands in for an unknown intensity; 0 would say snow.


@dataclass(frozen=True)
class Measurements:
    """A scan's points as the networks take them."""

    xyz: Singles
    """From the sensor."""
    intensity: Singles
    """From 0 to 1."""
    scale: float | None
    """What the scan's own intensities run to, or None if it has none."""

    @classmethod
    def of(cls, scan: Scan) -> "Measurements":
        xyz = np.empty((3, len(scan)), np.float32).T
        _centre(scan.coordinates, scan.origin, xyz.T)
        raw = point_intensities(scan)
        if raw is None:
            return cls(xyz, np.full(len(scan), _GREY, np.float32), None)
        scale = intensity_scale(raw)
        raw /= np.float32(scale)
        return cls(xyz, raw.clip(0, 1, out=raw), scale)

    @classmethod
    def to_learn_from(cls, scan: Scan) -> "Measurements":
        if len(scan) < _FEWEST_POINTS:
            raise DesnowError("has too few points to learn from; leave it out")
        return cls.of(scan)


@kernel
def _centre(coordinates: Doubles, origin: Origin, axes: Singles) -> None:
    for axis in range(3):
        for point in range(axes.shape[1]):
            offset = coordinates[axis, point] - origin[axis]
            axes[axis, point] = min(max(offset, -_FARTHEST), _FARTHEST)


def beam_rows(cloud: PointCloud) -> Projection:
    """A row for each of the sensor's beams, and a second layer if its rays have two echoes."""
    xyz, rings = points_and_rings(cloud)
    projection = Projection(tuple(beam_elevations(xyz, rings)))
    shown = np.count_nonzero(projection.project(xyz).owners >= 0)
    return replace(projection, layers=1 if shown > 0.98 * len(xyz) else 2)


def points_and_rings(cloud: PointCloud) -> tuple[Doubles, NDArray[Any] | None]:
    scan = as_stated(cloud)
    rings = cloud["ring"][scan.first_rows()] if "ring" in cloud else None
    return scan.xyz - scan.origin, rings


@dataclass(frozen=True)
class SensorProfile:
    intensity_scale: float | None
    """None where the network reads no intensity."""
    elevations: Sequence[tuple[int, float]]
    """The bins that hold points, each with its share of them."""

    @classmethod
    def of(cls, scans: Sequence[Measurements], *, with_intensity: bool) -> "SensorProfile":
        shares = np.mean([_histogram(scan.xyz) for scan in scans], axis=0).round(5)
        scale = max(scan.scale or 0 for scan in scans) if with_intensity else None
        return cls(scale, [(int(index), float(shares[index])) for index in np.flatnonzero(shares)])

    def difference(self, scan: Measurements) -> str | None:
        """How a scan plainly differs, if it does. A handful of points cannot show that."""
        if len(scan.xyz) < _FEWEST_TO_COMPARE:
            return None
        bins, shares = zip(*self.elevations, strict=True)
        if np.minimum(_histogram(scan.xyz)[list(bins)], shares).sum() < _LEAST_OVERLAP:
            return "this scan's beams lie at other elevations"
        if self.intensity_scale and scan.scale != self.intensity_scale:
            found = f"has intensities up to {scan.scale:g}" if scan.scale else "has no intensity"
            return f"this scan {found}, where that sensor's run to {self.intensity_scale:g}"
        return None


def _histogram(xyz: Singles) -> Doubles:
    """Shares by elevation. A point counts in two bins, so that a beam on an edge does not jump."""
    places = (elevations(evenly(xyz, _SAMPLE)) + 90) / _BIN
    lower, size = places.astype(np.intp), round(180 / _BIN) + 2
    onward = places - lower
    counts = np.bincount(lower, 1 - onward, size) + np.bincount(lower + 1, onward, size)
    return np.asarray(counts / len(places), np.float64)
