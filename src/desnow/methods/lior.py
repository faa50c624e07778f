"""LiOR, the filter that reads intensity, alone and joined with DSOR or DROR."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from desnow.cloud import Mask, PointCloud
from desnow.errors import DesnowError
from desnow.geometry.index.neighbours import are_isolated
from desnow.geometry.scan import ZERO, Scan
from desnow.methods.filters import Dror, Dsor, Filter, Neighbours, Radius
from desnow.methods.intensity import ROUNDING, intensity_scale, point_intensities, row_intensities
from desnow.methods.parameters import About
from desnow.methods.surroundings import rows_around

_FEW = 0.04  # Of the rows. Where more are dim, their surroundings are most of the cloud.
_CELLS_PER_ROW = 4  # That may be marked around them, before that costs more than an index.


@dataclass(frozen=True, kw_only=True)
class _LowIntensity(Filter):
    intensity_threshold: Annotated[
        float, About("brightest snow, on a scale of 0–255", 0, 255, (0.05, 64))
    ] = 0.066
    intensity_scale: Annotated[
        float | None, About("the scan's full intensity; else 1, 255 or 65535, by its peak", 1e-9)
    ] = None
    far_range: Annotated[float, About("metres beyond which every point counts as dim")] = 144.0

    def detect_points(self, scan: Scan) -> Mask:
        if self.iterations > 1 and self.intensity_scale is None:
            # Settled now, since a pass may remove the brightest point.
            scale = intensity_scale(self._intensity(scan))
            return replace(self, intensity_scale=scale).detect_points(scan)
        return super().detect_points(scan)

    def warm_up(self) -> Self:
        for dtype in (np.float32, np.float64) if self._reach else ():
            rows_around(np.eye(3, dtype=dtype), np.ones(3, np.bool_), 1.0, 1.0, 1.0, 0)
        return super().warm_up()

    @property
    def _reach(self) -> tuple[float, float] | None:
        """A radius, and another for each metre of range, beyond which no point sways a verdict."""
        return None

    def _detect_unindexed(self, cloud: PointCloud) -> Mask | None:
        """Where few rows are dim, only they and their surroundings are indexed."""
        is_placed = cloud.origin == ZERO and not (cloud.origins or cloud.seeks_origin)
        intensity, reach = row_intensities(cloud), self._reach
        if not (reach and is_placed and cloud.scale == 1 and type(self).__module__ == __name__):
            return None
        if intensity is None or not len(intensity):
            return None
        xyz, brightest = cloud.xyz, intensity.argmax()
        if not (0 < sum(map(abs, xyz[brightest].tolist())) < 1e30 and intensity[brightest] < 6e4):
            return None  # Only a scan can tell the scale then.
        scale = self.intensity_scale or intensity_scale(intensity[brightest, None])
        if np.count_nonzero(dim := self._dim(intensity, scale)) > _FEW * len(dim):
            return None
        dim[brightest] = True  # It shows the part the scale.
        rows = rows_around(xyz, dim, self.far_range, *reach, _CELLS_PER_ROW * len(dim))
        if not len(rows):
            return None
        part, snow = Scan(cloud[rows], self.threads), np.zeros(len(cloud), np.bool_)
        snow[rows] = part.to_rows(self.detect_points(part))
        return snow

    def _dim(self, intensity: NDArray[np.float32], scale: float) -> Mask:
        return intensity <= self.intensity_threshold * scale / 255 * ROUNDING

    def _intensity(self, scan: Scan) -> NDArray[np.float32]:
        if (intensity := point_intensities(scan)) is None:
            raise DesnowError(
                f"{self.name} needs an intensity for each point, which the cloud lacks; "
                "others do not"
            )
        return intensity

    def _dim_and_isolated(self, scan: Scan, among: Mask, radius: float, neighbours: int) -> Mask:
        intensity = self._intensity(scan)
        scale = self.intensity_scale or intensity_scale(intensity)
        candidates = among & (self._dim(intensity, scale) | (scan.ranges >= self.far_range))
        return are_isolated(scan.tree, candidates, radius, neighbours, self.distance)


@dataclass(frozen=True, kw_only=True)
class Lior(_LowIntensity):
    """Low-intensity outlier removal: dim points with few neighbours."""

    name = "lior"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"thesis": {}}

    min_neighbours: Neighbours = 2
    radius: Radius = 0.05

    @property
    def _reach(self) -> tuple[float, float]:
        return self.radius, 0.0

    def outliers(self, scan: Scan, among: Mask) -> Mask:
        return self._dim_and_isolated(scan, among, self.radius, self.min_neighbours)


@dataclass(frozen=True, kw_only=True)
class _LiorFirst(_LowIntensity):
    """Hands LiOR's outliers on to the filter that follows it among a class's bases."""

    lior_min_neighbours: Neighbours = Lior.min_neighbours
    lior_radius: Radius = Lior.radius

    def outliers(self, scan: Scan, among: Mask) -> Mask:
        among = self._dim_and_isolated(scan, among, self.lior_radius, self.lior_min_neighbours)
        return super().outliers(scan, among)  # type: ignore[safe-super]


@dataclass(frozen=True, kw_only=True)
class LiorDsor(_LiorFirst, Dsor):
    """Points that both LiOR and DSOR call snow."""

    name = "lior-dsor"


@dataclass(frozen=True, kw_only=True)
class LiorDror(_LiorFirst, Dror):
    """Points that both LiOR and DROR call snow."""

    name = "lior-dror"

    @property
    def _reach(self) -> tuple[float, float]:
        return max(self.lior_radius, self.min_radius), self.c
