"""The weather report, and how it follows a stream."""

import math
from bisect import bisect
from collections import deque
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from desnow.cleaning.weather.blind_sectors import BlindSectors, Sector
from desnow.cleaning.weather.measurement import Measurement, Profile

Level = Literal["clear", "light", "moderate", "heavy", "unknown"]
LEVELS: tuple[Level, ...] = get_args(Level)
BOUNDS = (0.002, 0.02, 0.06)
"""The severities at which light, moderate and heavy begin."""

_SPAN = 2.0  # Seconds of scans that decide the level: longer than a gust takes to pass.
_MOST_SCANS = 200  # In that span, for a stream whose clock hardly moves.
_DISSENT = 0.2  # The share of those scans that may disagree with a change of level.
_MARGIN = 1.15  # The factor by which the others must have passed the bound.
PERIOD = 0.1  # Seconds between scans that do not say: most sensors turn at 10 Hz.
_ALIKE = 0.04  # The relative change in a sector's ranges from one scan of a drive to the next.
_LEAST_ALIKE = 1 / 3  # Of the sectors. A truck that passes may change the rest.


class Weather(NamedTuple):
    """How much the weather hinders the sensors, as `Cleaning.weather` gives it."""

    level: Level
    """clear, light, moderate or heavy; or unknown, if the scan could not be judged.

    In a stream it follows the last two seconds.
    """
    severity: float
    """From 0 to 1: in this scan, the chance that a level beam hits a flake in 50 m of open air.

    It is NaN where the level is unknown.
    """
    blocked: tuple[Sector, ...] = ()
    """The sectors that have gone blind. A single scan has none, since it shows no change."""

    @classmethod
    def of(cls, severity: float) -> "Weather":
        """Of a scan by itself."""
        level = "unknown" if math.isnan(severity) else LEVELS[bisect(BOUNDS, severity)]
        return cls(level, severity)

    @property
    def is_known(self) -> bool:
        """Whether the scan could be judged."""
        return self.level != "unknown"

    def as_json(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "severity": self.severity if self.is_known else None,
            "blocked": [sector._asdict() for sector in self.blocked],
        }


class WeatherTracker:
    """Turns the measurements of one stream's scans, in order, into their weather."""

    def __init__(self) -> None:
        self._last: Profile | None = None
        self._last_time: float | None = None
        self._clock = 0.0  # Unlike the scans' times, it never stands still or jumps back.
        self._recent: deque[tuple[float, float]] = deque(maxlen=_MOST_SCANS)
        self._level = 0
        self._sensors: list[BlindSectors] = []

    def __call__(
        self, measurement: Measurement, time: float | None = None, *, follows: bool = False
    ) -> Weather:
        """The next scan's weather.

        An unlike scan starts anew, unless it has a time in seconds or surely `follows` the last.
        """
        severity, profile = measurement.severity, measurement.profile
        if not self._continues(profile, follows or time is not None):
            self._recent.clear()
            self._sensors = [BlindSectors(sensor) for sensor in range(len(profile.echoes))]
        step = 0 if time is None or self._last_time is None else time - self._last_time
        step = min(step, 2 * _SPAN) if step > 0 else PERIOD
        self._clock += step
        self._last, self._last_time = profile, time

        counts = zip(self._sensors, profile.echoes, profile.distant, strict=True)
        blocked = (watch(echoes, distant, step) for watch, echoes, distant in counts)
        every = tuple(sector for sectors in blocked for sector in sectors)
        alone = Weather.of(severity)
        level = self._steady_level(severity) if alone.is_known else alone.level
        return Weather(level, severity, every)

    def _continues(self, profile: Profile, surely: bool) -> bool:
        last = self._last
        if last is None or last.echoes.shape != profile.echoes.shape:
            return False
        if surely:
            return True
        changes = abs(profile.depth - last.depth)[(profile.echoes > 0) & (last.echoes > 0)]
        return bool(np.count_nonzero(changes < _ALIKE) >= _LEAST_ALIKE * len(changes))

    def _steady_level(self, severity: float) -> Level:
        """The level stays until nearly all the recent scans are clearly above it, or below."""
        while self._recent and self._recent[0][0] <= self._clock - _SPAN:
            self._recent.popleft()
        if not self._recent:
            self._level = bisect(BOUNDS, severity)
        self._recent.append((self._clock, severity))
        ordered = sorted(each for _, each in self._recent)
        dissenters = int(_DISSENT * len(ordered))
        low, high = ordered[dissenters] / _MARGIN, ordered[-1 - dissenters] * _MARGIN
        self._level = min(max(self._level, bisect(BOUNDS, low)), bisect(BOUNDS, high))
        return LEVELS[self._level]
