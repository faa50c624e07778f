"""What a learned method would give at the other thresholds of a page's slider."""

from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from desnow.cleaning.result import Cleaning
from desnow.cleaning.weather.report import Weather
from desnow.cleaning.weather.severity import severity_of
from desnow.cloud import Mask, PointCloud, Singles
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.method import Raynet
from desnow.restoring.restoration import Restoration, Restores

THRESHOLDS = tuple(hundredths / 100 for hundredths in range(1, 100))
"""Those at which a page's slider stops."""

_RESTORED_AGAIN = (0.9, 0.97, 0.99)  # Thresholds at which many flakes stay, and sway the restorer.
_ROUNDING = 1e-5  # Of a reported severity.


@dataclass(frozen=True)
class Slider:
    """What another threshold would do."""

    threshold: float
    """The method's own."""
    least: float
    """Under this one, raynet's guard keeps every point."""
    is_exact: bool
    """It is not if memory was used, since the earlier scans would be judged otherwise too."""
    weather: Sequence[tuple[str, float]] = ()
    """The level and the severity of this scan alone at each of the `THRESHOLDS`, if known."""


def under_guard(method: LearnedMethod, scan: Scan, scores: Singles) -> tuple[float, Singles]:
    """The least threshold that raynet's guard lets pass, and the probabilities from there on.

    On a scan without snow, the guard makes them all 0 once a threshold would remove many points.
    """
    if not isinstance(method, Raynet):
        return THRESHOLDS[0], scores

    def scores_at(threshold: float) -> Singles:
        own = copy(scan)
        own.notes = []
        return replace(method, threshold=threshold).judge(own).probability

    scores = scores if np.any(scores) else scores_at(THRESHOLDS[-1])
    if not np.any(scores) or np.any(scores_at(THRESHOLDS[0])):
        return THRESHOLDS[0], scores
    least = bisect_left(THRESHOLDS[:-1], True, key=lambda each: bool(np.any(scores_at(each))))
    return THRESHOLDS[least], scores


def weather_by_threshold(cleaning: Cleaning, scores: Singles) -> list[tuple[str, float]]:
    """Empty if the severity does not come from the verdict, as in a whiteout."""

    def at(snow: Mask) -> Weather:
        return Weather.of(round(severity_of(cleaning.scan, snow), 5))

    if not abs(at(cleaning.verdict.snow).severity - cleaning.measurement.severity) <= _ROUNDING:
        return []
    return [at(scores > threshold)[:2] for threshold in THRESHOLDS]


def restored_by_threshold(
    restorer: Restores,
    scan: Scan,
    earlier: Sequence[Registered],
    cleaning: Cleaning,
    scores: Singles,
) -> tuple[PointCloud, Singles, Mask]:
    """The points that any threshold restores, the one at which each goes, and the cleaning's own.

    To restore at every threshold would take seconds, so in between a point goes with its flake.
    `scan` has the cleaning's rows first, and then those of its other returns.
    """

    def at(snow: Mask) -> Restoration:
        return restorer.restore_points(scan, snow, earlier).within(slice(0, cleaning.snow.size))

    own, most = at(cleaning.verdict.snow), at(scores > THRESHOLDS[0])
    is_more = ~cleaning.snow.ravel()[most.rows]
    rows = np.append(own.rows, most.rows[is_more])
    until = scan.to_rows(scores)[rows]
    for threshold in _RESTORED_AGAIN:
        if np.count_nonzero(snow := scores > threshold) < np.count_nonzero(cleaning.verdict.snow):
            until[~np.isin(rows, at(snow).rows) & (until > threshold)] = threshold
    cloud = replace(own.cloud, rows=np.append(own.cloud.rows, most.cloud.rows[is_more]))
    return cloud, until, np.arange(len(rows)) < len(own.rows)
