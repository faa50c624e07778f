"""Keeping the points that are too bright to be this scan's flakes.

Sensors differ too much in intensity for a network to learn it, so each scan calibrates itself.
Only ranks and ratios are used, which no change of scale alters.
"""

import numpy as np

from desnow.cloud import Singles
from desnow.compute.sampling import evenly, quantile
from desnow.geometry.index.neighbours import nearest
from desnow.geometry.scan import Scan
from desnow.methods.intensity import point_intensities
from desnow.methods.scene_sample import kept_near

_FEWEST = 30  # Flakes, and surface points, that are needed to calibrate.
_SAMPLE = 1024  # Points of each kind that do so.
_DARK_SHARE = 0.95  # Of the flakes are dark. The rest may be obstacles that were taken for flakes.
_BRIGHT = 0.147  # Of the way from dark to the surfaces' median. Whole counts never land on it.
_SPREADS = 2.9  # Of the flakes' own, beyond dark. That is bright too, however bright surfaces are.
_VERY_BRIGHT = 0.447  # The same. From here on, a point is kept even if it is the only bright one.
_NEIGHBOURS = 16  # Among so many, an echo of a thin pole in dense snow finds another.
_SPARED = 0.2  # The factor on a kept point's probability.


def spare_bright(scan: Scan, probabilities: Singles) -> None:
    """Lower the probabilities of bright points, if the scan's flakes prove darker than surfaces."""
    suspected = np.flatnonzero(is_suspected := probabilities > _SPARED)
    if len(suspected) < _FEWEST or (intensity := point_intensities(scan)) is None:
        return
    flakes = evenly(suspected, _SAMPLE)
    # Only those at the flakes' ranges, since many sensors' intensities follow the range.
    surfaces = kept_near(scan, is_suspected, flakes, _DARK_SHARE, _SAMPLE)
    dark = quantile(intensity[flakes], _DARK_SHARE)
    span = quantile(intensity[surfaces], 0.5) - dark if len(surfaces) >= _FEWEST else 0
    if not 0 < span < np.inf:
        return
    spread = dark - quantile(intensity[flakes], 0.5)
    limit = dark + min(_BRIGHT * span, _SPREADS * spread)
    bright = suspected[intensity[suspected] > limit]
    beside = intensity[nearest(scan.tree, bright, _NEIGHBOURS)] > limit
    kept = beside.any(axis=1) | (intensity[bright] > dark + _VERY_BRIGHT * span)
    probabilities[bright[kept]] *= _SPARED
