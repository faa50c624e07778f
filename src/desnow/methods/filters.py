"""The statistical filters. `docs/methods.md` gives their definitions."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.geometry.index.neighbours import Distance, are_isolated, mean_distances
from desnow.geometry.scan import Scan
from desnow.methods.base import Method
from desnow.methods.parameters import About

_MOST_NEIGHBOURS = 1000  # Far above any published setting; the search grows with it.

Metric = Annotated[Distance, About("the distance between points")]
Nearest = Annotated[int, About("nearest points to average", 1, _MOST_NEIGHBOURS, (1, 24))]
Deviations = Annotated[float, About("standard deviations above the mean", -100, 100, (0.001, 10))]
Neighbours = Annotated[int, About("other points needed to stay", 1, _MOST_NEIGHBOURS, (1, 24))]
Radius = Annotated[float, About("search radius, in metres", tuned=(0.01, 3))]


@dataclass(frozen=True, kw_only=True)
class Filter(Method):
    """A rule on a point's neighbours, which may be applied repeatedly."""

    distance: Metric = "l1"
    iterations: Annotated[int, About("passes, each on what the last one kept", 1, 100)] = 1

    @abstractmethod
    def outliers(self, scan: Scan, among: Mask) -> Mask:
        """Which of the points `among` the rule calls snow, in one pass."""

    def detect_points(self, scan: Scan) -> Mask:
        snow = self.outliers(scan, np.ones(len(scan), np.bool_))
        for _ in range(self.iterations - 1):
            kept_rows = np.flatnonzero(scan.to_rows(~snow))
            rest = scan.of_rows(kept_rows)
            found = rest.to_rows(self.outliers(rest, np.ones(len(rest), np.bool_)))
            if not found.any():
                break
            snow[scan.point_of_row[kept_rows[found]]] = True
        return snow


def _spacing(scan: Scan, k: int, s: float, distance: Distance) -> tuple[Doubles, float]:
    """Each point's mean distance to its k nearest, and μ + sσ over all of those."""
    if len(scan) <= k:  # Too few points to judge: none reaches the limit.
        return np.full(len(scan), -np.inf), 0.0
    spacing = mean_distances(scan.tree, k, distance)
    return spacing, float(spacing.mean() + s * spacing.std(ddof=1))


@dataclass(frozen=True, kw_only=True)
class Sor(Filter):
    """Statistical outlier removal: points far from their nearest neighbours."""

    name = "sor"

    distance: Metric = "l2"
    k: Nearest = 2
    s: Deviations = 3.0

    def outliers(self, scan: Scan, among: Mask) -> Mask:
        spacing, limit = _spacing(scan, self.k, self.s, self.distance)
        return among & (spacing > limit)


@dataclass(frozen=True, kw_only=True)
class Dsor(Filter):
    """Dynamic statistical outlier removal: SOR with a limit that grows with range."""

    name = "dsor"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "thesis": {},
        "original": {"distance": "l2", "k": 4, "s": 0.01, "r": 0.05},
    }

    k: Nearest = 4
    s: Deviations = 0.04
    r: Annotated[float, About("growth of the limit with each metre", tuned=(0.005, 1))] = 0.08

    def outliers(self, scan: Scan, among: Mask) -> Mask:
        spacing, limit = _spacing(scan, self.k, self.s, self.distance)
        return among & (spacing >= limit * self.r * scan.ranges)


@dataclass(frozen=True, kw_only=True)
class Ror(Filter):
    """Radius outlier removal: points with few neighbours within a fixed radius."""

    name = "ror"

    distance: Metric = "l2"
    min_neighbours: Neighbours = 2
    radius: Radius = 0.8

    def outliers(self, scan: Scan, among: Mask) -> Mask:
        return are_isolated(scan.tree, among, self.radius, self.min_neighbours, self.distance)


@dataclass(frozen=True, kw_only=True)
class Dror(Filter):
    """Dynamic radius outlier removal: ROR with a radius that grows with horizontal range."""

    name = "dror"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "thesis": {},
        "original": {
            "distance": "l2",
            "min_neighbours": 2,
            "min_radius": 0.04,
            "c": 6 * math.sin(math.radians(0.16)),
        },
    }

    min_neighbours: Neighbours = 7
    min_radius: Annotated[float, About("smallest radius, in metres", tuned=(0.01, 1))] = 0.08
    c: Annotated[float, About("radius for each metre of range", tuned=(0.002, 0.2))] = 0.032

    def outliers(self, scan: Scan, among: Mask) -> Mask:
        radii = np.maximum(self.c * scan.horizontal_ranges, self.min_radius)
        return are_isolated(scan.tree, among, radii, self.min_neighbours, self.distance)
