"""Following the weather of a stream: as its scans come, or once they all have."""

import math
from bisect import bisect, bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import median_low

import numpy as np

from desnow.cleaning.weather.baseline import Baseline
from desnow.cleaning.weather.measurement import Measurement
from desnow.cleaning.weather.profile import DEPTH_POWER, Profile
from desnow.cleaning.weather.report import (
    BOUNDS,
    LEVELS,
    PERIOD,
    Level,
    Weather,
    with_visibility,
)
from desnow.cleaning.weather.sectors import DELAY, LONGEST_STEP
from desnow.cleaning.weather.watch import Watch

_SPAN = 2.0  # Seconds of scans that decide the level: longer than a gust takes to pass.
_MOST_SCANS = 200  # In that span, for a stream whose clock hardly moves.
_FEWEST_SCANS = 3  # That show a change at either end of a stream.
_DISSENT = 0.2  # The share of those scans that may disagree with a change of level.
_MARGIN = 1.15  # The factor by which the others must have passed the bound.
_WHITEOUT = 0.7  # A severity that is heavy at once, since no vehicle can wait to be sure of it.
_ALIKE = 0.04  # The relative change in a sector's ranges from one scan of a drive to the next.
_LEAST_ALIKE = 1 / 3  # Of the sectors. A truck that passes may change the rest.
_MOST_STOPPED = 0.3  # Of the rays. With more flakes, those in the sky are too many to allow for.
_SURE_LOSS = 0.8  # A visibility that is worth telling though the flakes are unknown.


class WeatherTracker:
    """Turns the measurements of one stream's scans, in order, into their weather."""

    def __init__(self, baseline: Baseline | None = None) -> None:
        self.clock = 0.0
        """Seconds. Unlike the scans' times, it never stands still or jumps back."""
        self.has_restarted = False
        """Whether the last scan's level owes nothing to those before it."""
        self._healthy = dict(enumerate(baseline.sensors if baseline else ()))
        self._last: Profile | None = None
        self._last_time: float | None = None
        self._recent: deque[tuple[float, float]] = deque(maxlen=_MOST_SCANS)
        self._level = 0
        self._watches = [Watch(*each) for each in self._healthy.items()]
        self._has_judged, self._has_found, self._has_bands = bool(baseline), False, True

    def baseline(self) -> Baseline | None:
        """What the sensors usually see, if they all have had echoes."""
        usual = tuple(filter(None, (watch.usual for watch in self._watches)))
        return Baseline(usual) if usual and len(usual) == len(self._watches) else None

    def __call__(
        self,
        measurement: Measurement,
        time: float | None = None,
        *,
        follows: bool | Callable[[], bool] = False,
    ) -> Weather:
        """The next scan's weather.

        An unlike scan gets a level of its own, unless it has a time in seconds or surely `follows`
        the last, which may be a function to ask only then. What the sensor usually sees is kept as
        long as it seems to be the same sensor.
        """
        severity, profile = measurement.severity, measurement.profile
        step = 0 if time is None or self._last_time is None else time - self._last_time
        step = min(step, 2 * _SPAN) if step > 0 else PERIOD
        self.clock += step
        goes_on = follows is True or time is not None or self._is_alike(profile)
        goes_on = goes_on or bool(follows() if callable(follows) else follows)
        self._last, self._last_time = profile, time
        if not goes_on:
            self._recent.clear()
        self.has_restarted = not self._recent or step >= _SPAN
        level: Level = "unknown" if math.isnan(severity) else LEVELS[self._steady(severity)]
        return self._with_view(Weather(level, severity), measurement, profile, step, goes_on)

    def _is_alike(self, profile: Profile) -> bool:
        last = self._last
        if last is None or last.depth.shape != profile.depth.shape:
            return False
        both = (profile.depth > 0) & (last.depth > 0)
        changes = abs(np.log(profile.depth[both] / last.depth[both])) / DEPTH_POWER
        return bool(np.count_nonzero(changes < _ALIKE) >= _LEAST_ALIKE * len(changes))

    def _steady(self, severity: float) -> int:
        while self._recent and self._recent[0][0] <= self.clock - _SPAN:
            self._recent.popleft()
        if not self._recent:
            self._level = bisect(BOUNDS, severity)
        self._recent.append((self.clock, severity))
        self._level = _level_after(self._level, [each for _, each in self._recent])
        return _unless_whiteout(self._level, severity)

    def _with_view(
        self, weather: Weather, measured: Measurement, profile: Profile, step: float, goes_on: bool
    ) -> Weather:
        echoes = float(profile.rays.sum())
        # A scan with few echoes may not show where its sensor is, and so in which directions.
        is_lost = measured.basis == "unsure" or (measured.basis == "assumed" and self._has_found)
        has_learnt, stopped = (
            any(watch.has_learnt for watch in self._watches),
            float(profile.stopped.sum()),
        )
        if has_learnt and (is_lost or not echoes):
            views = [each.dimmed((echoes - stopped) / len(self._watches)) for each in self._watches]
        else:
            views = list(map(profile.of_sensor, range(len(profile.rays))))
            self._choose_watches(views, measured, goes_on)
        is_sure = (weather.is_known or not self._has_judged) and not is_lost
        is_sure &= stopped < _MOST_STOPPED * echoes
        self._has_judged |= weather.is_known

        found = [
            watch(view, measured.up, step, is_sure=is_sure)
            for watch, view in zip(self._watches, views, strict=True)
        ]
        weather = Weather(*weather[:2], tuple(each for sectors, _ in found for each in sectors))
        seen = with_visibility(weather, np.array([rays for _, rays in found]))
        shows_loss = self._has_judged and has_learnt and seen.visibility < _SURE_LOSS
        is_told = weather.is_known or shows_loss or not echoes
        return seen if is_told and measured.has_bands else weather

    def _choose_watches(self, views: list[Profile], measured: Measurement, goes_on: bool) -> None:
        is_same = len(views) == len(self._watches) and measured.has_bands == self._has_bands
        if is_same and not goes_on:
            is_same = all(map(Watch.is_same_sensor, self._watches, (each.rays for each in views)))
        if not is_same:
            self._watches = [Watch(each, self._healthy.get(each)) for each in range(len(views))]
            self._has_judged, self._has_bands = bool(self._healthy), measured.has_bands
        self._has_found = measured.basis == "found"


def _level_after(level: int, severities: Sequence[float]) -> int:
    """The level stays until nearly all the scans are clearly above it, or below."""
    ordered = sorted(severities)
    dissenters = int(_DISSENT * len(ordered))
    low, high = ordered[dissenters] / _MARGIN, ordered[-1 - dissenters] * _MARGIN
    return min(max(level, bisect(BOUNDS, low)), bisect(BOUNDS, high))


def _unless_whiteout(level: int, severity: float) -> int:
    return len(BOUNDS) if severity > _WHITEOUT else level


def in_hindsight(
    scans: Iterable[tuple[Measurement, float | None, bool]], baseline: Baseline | None = None
) -> list[Weather]:
    """The weather of a whole stream, in which each change is dated to its start.

    Each scan comes with its time, and with whether it surely follows the last.
    """
    tracker, weather, clock, starts = WeatherTracker(baseline), [], [], []
    for number, (measurement, time, follows) in enumerate(scans):
        weather.append(tracker(measurement, time, follows=follows))
        clock.append(tracker.clock)
        starts += [number] * tracker.has_restarted
    for start, end in pairwise([*starts, len(weather)]):
        _date_levels(weather, clock, [n for n in range(start, end) if weather[n].is_known])
    _date_blindness(weather, clock)
    return weather


def _date_levels(weather: list[Weather], clock: Sequence[float], numbers: Sequence[int]) -> None:
    """By the live rule, over the scans that come next, from the first of them that shows it."""
    severities, times = [weather[n].severity for n in numbers], [clock[n] for n in numbers]
    level = bisect(BOUNDS, median_low(severities[:_FEWEST_SCANS])) if numbers else 0
    for index, number in enumerate(numbers):
        end = bisect_left(times, times[index] + _SPAN)
        coming = severities[index : min(end, index + _MOST_SCANS)]
        if end < len(numbers) or len(coming) >= _FEWEST_SCANS:
            later = _level_after(level, coming)
            level = later if (later - level) * (bisect(BOUNDS, coming[0]) - level) > 0 else level
        weather[number] = weather[number]._replace(level=LEVELS[_unless_whiteout(level, coming[0])])


def _date_blindness(weather: list[Weather], clock: Sequence[float]) -> None:
    """A sector was blind for the whole time that it took to be sure."""
    for number in range(1, len(weather)):
        found, waited = weather[number], 0.0
        for earlier in range(number - 1, -1, -1) if found.blocked else ():
            waited += min(clock[earlier + 1] - clock[earlier], LONGEST_STEP)
            before = weather[earlier]
            new = [each for each in found.blocked if not any(map(each.overlaps, before.blocked))]
            if waited > DELAY or not new:
                break
            worse = found if found.visibility < before.visibility else before
            blocked = (*before.blocked, *new)
            weather[earlier] = worse._replace(
                level=before.level, severity=before.severity, blocked=blocked
            )
