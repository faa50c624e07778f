"""Finding the directions in which a sensor used to see, and no longer does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.weather.measurement import SECTORS
from desnow.cloud import Mask, Singles

_DEGREES = 360 // SECTORS
_NARROWEST = 3  # Sectors. A narrower gap is a post's shadow, or the seam of a scan.
_DELAY = 0.55  # Seconds for which a sector must be empty: longer than a lost packet or a part scan.
_LONGEST_STEP = 0.25  # Seconds that one scan can stand for, however many were dropped before it.
_EMPTY = 0.15  # Of a sector's usual echoes. Sky and a wet road leave more.
_RECOVERED = 0.3  # Of them, above which a blind sector sees again.
_FEWEST = 15  # Echoes that a sector usually has, for their loss to be more than chance.
_LEAST_SHARE = 0.25  # Of the median sector's echoes. With fewer, it sees only what passes by.
_COVERED = 0.5  # Of a sector's echoes. With so many from close by, something stands before it.


class Sector(NamedTuple):
    """Azimuths about a sensor, in degrees from the cloud's +x towards its +y."""

    start: int
    """From 0 to 355."""
    end: int
    """Above `start`, and so above 360 if the sector spans +x."""
    sensor: int = 0
    """Its place among the result's `origins`."""

    def __str__(self) -> str:
        return f"{self.start} to {self.end} degrees" + f" of sensor {self.sensor}" * (
            self.sensor > 0
        )


class BlindSectors:
    """Watches one sensor of a stream."""

    def __init__(self, sensor: int) -> None:
        self._sensor = sensor
        self._sums = np.zeros((2, SECTORS))  # Of the echoes and the distant ones, while in sight.
        self._scans = np.zeros(SECTORS)
        self._seconds_empty = np.zeros(SECTORS)

    def __call__(self, echoes: Singles, distant: Singles, step: float) -> list[Sector]:
        """The sectors that are blind, given the next scan's profile, `step` seconds later."""
        usual, usual_distant = self._sums / np.maximum(self._scans, 1)
        blind = self._seconds_empty > _DELAY
        empty = echoes < np.where(blind, _RECOVERED, _EMPTY) * usual
        if empty.any():
            empty &= usual >= max(_FEWEST, _LEAST_SHARE * np.median(usual[usual > 0]))
        covered = (distant < _COVERED * echoes) & (distant < _COVERED * usual_distant)
        learning = ~(empty | covered)
        self._sums += (echoes * learning, distant * learning)
        self._scans += learning

        # What is too near to echo leaves a gap too, but its farther parts show beside that gap.
        for run in _runs(empty):
            if covered[run[0] - 1] or covered[(run[-1] + 1) % SECTORS]:
                empty[run] &= blind[run]
        self._seconds_empty = (self._seconds_empty + min(step, _LONGEST_STEP)) * empty
        runs = ((int(run[0]), len(run)) for run in _runs(self._seconds_empty > _DELAY))
        return [Sector(_DEGREES * first, _DEGREES * (first + n), self._sensor) for first, n in runs]


def _runs(chosen: Mask) -> Iterator[NDArray[np.intp]]:
    """The sectors of each run that is wide enough. A run may pass from the last to the first."""
    if chosen.any():
        around = np.roll(np.arange(SECTORS), -int(chosen.argmin()))
        runs = np.split(around, np.flatnonzero(np.diff(chosen[around])) + 1)
        yield from (run for run in runs if chosen[run[0]] and len(run) >= _NARROWEST)
