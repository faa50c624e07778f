"""Whether a cloud's times span many scans, and which slice of time each row is in.

No format says what unit its times have: even LAS's `gps_time` is found in nanoseconds. But units
are a thousand apart, so only one of them gives a LiDAR's number of points in a tenth of a second.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles

SAMPLE_STEP = 256  # Rows. The smallest slice then has twenty in the sample.
FEWEST_ROWS = 5_000  # In a slice. Fewer show too little of its sensor and of its surfaces.
FEWEST_SLICES = 4  # One turn of a slow sensor may take three.

_PERIOD = 0.1  # Seconds: one turn of most sensors.
_MOST_ROWS = 3_000_000  # In a slice: those of several of the densest sensors.
_UNITS = (1, 1e-3, 1e-6, 1e-9)  # In seconds.
_SCANS_APART = 0.03  # Seconds. Times so far apart are whole scans', and not their points'.
_LONGEST_STEP = 0.5  # Seconds. Longer steps of whole numbers are those of a smaller unit.
_SLACK = 1e-5  # Of a period, so that rounding leaves a scan's first points in its own slice.
_TIME = re.compile(r"(scalar_)?((gps|abs|offset|point)_?)?(time(_?stamps?)?(_[mun]?s)?|t)", re.I)


def time_field(layout: np.dtype[Any]) -> str | None:
    names: Sequence[str] = layout.names or ()
    return next((n for n in names if _TIME.fullmatch(n) and layout[n].kind in "fiu"), None)


class Clock(NamedTuple):
    unit: float
    """In seconds."""
    start: float
    """The first row's time, in that unit."""
    last_slice: float | None
    """None if all the rows of a scan have one time, which then names its slice."""

    def slices(self, times: Doubles) -> Doubles:
        """For each time, the seconds from the start at which its slice begins."""
        seconds = (times - self.start) * self.unit
        if self.last_slice is None:
            return seconds
        return _PERIOD * np.minimum(np.floor(seconds / _PERIOD + _SLACK), self.last_slice)


def find_clock(sample: NDArray[Any], start: float, end: float) -> Clock | None:
    """From every `SAMPLE_STEP`-th of the times, and their span. None for a single scan."""
    times = sample[np.isfinite(sample)].astype(np.float64)
    distinct = np.unique(times)
    if len(distinct) < FEWEST_SLICES or not np.isfinite(end - start):
        return None
    step, are_whole = float(np.median(np.diff(distinct))), bool((distinct % 1 == 0).all())
    for unit in _UNITS:
        # A last slice of under half a period joins the one before it.
        last = max(round((end - start) * unit / _PERIOD) - 1, 0)
        clock = Clock(unit, start, None if step * unit >= _SCANS_APART else float(last))
        rows = SAMPLE_STEP * np.unique(clock.slices(times), return_counts=True)[1]
        is_full = (rows >= FEWEST_ROWS) & (rows <= _MOST_ROWS)
        if is_full.sum() >= FEWEST_SLICES and not (are_whole and step * unit > _LONGEST_STEP):
            return clock
    return None
