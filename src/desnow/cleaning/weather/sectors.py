"""Runs of sectors around a sensor. A run may pass from the last sector to the first."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.weather.profile import SECTORS
from desnow.cloud import Mask

DELAY = 0.55  # Seconds for which a sector must be empty: longer than a lost packet or a part scan.
LONGEST_STEP = 0.25  # Seconds that one scan can stand for, however many were dropped before it.
EMPTY = 0.15  # Of the usual echoes. A wet road leaves more.
RECOVERED = 0.3  # Of them, above which a blind sector sees again.
FEWEST = 10  # Echoes that a sector usually has, for their loss to be more than chance.

_BEFORE, _AFTER = np.roll(np.arange(SECTORS), 1), np.roll(np.arange(SECTORS), -1)


class Sector(NamedTuple):
    """Azimuths about a sensor, in degrees from the cloud's +x towards its +y."""

    start: int
    """From 0 to 355."""
    end: int
    """Above `start`, and so above 360 if the sector spans +x."""
    sensor: int = 0
    """Its place among the result's `origins`."""
    beams: Literal["all", "lower", "upper"] = "all"
    """Which of them are blind. The lower ones point more than 2° below the cloud's x and y."""

    def __str__(self) -> str:
        sensor = f" of sensor {self.sensor}" * (self.sensor > 0)
        beams = f" in the {self.beams} beams" * (self.beams != "all")
        return f"{self.start} to {self.end} degrees{sensor}{beams}"

    def overlaps(self, other: "Sector") -> bool:
        """Whether they share a direction of one sensor."""
        starts_within = (
            (one.start - two.start) % 360 < two.end - two.start
            for one, two in ((self, other), (other, self))
        )
        return self.sensor == other.sensor and any(starts_within)


def widened(chosen: Mask) -> Mask:
    return chosen | chosen[..., _BEFORE] | chosen[..., _AFTER]


def in_runs(chosen: Mask) -> Mask:
    """Without the runs of under three sectors, which are a post's shadow or the seam of a scan."""
    return widened(chosen & chosen[_BEFORE] & chosen[_AFTER])


def runs(chosen: Mask) -> Iterator[NDArray[np.intp]]:
    """The sectors of each run that is wide enough."""
    if (chosen := in_runs(chosen)).any():
        around = np.roll(np.arange(SECTORS), -int(chosen.argmin()))
        parts = np.split(around, np.flatnonzero(np.diff(chosen[around])) + 1)
        yield from (run for run in parts if chosen[run[0]])


def beside(covered: Mask, gaps: Mask) -> Mask:
    """The gaps beside a near thing. What is too near to echo shows its farther parts there."""
    excused = np.zeros(SECTORS, np.bool_)
    for run in runs(gaps) if covered.any() else ():
        excused[run] = covered[np.add(run[[0, 0, -1, -1]], (-2, -1, 1, 2)) % SECTORS].any()
    return excused
