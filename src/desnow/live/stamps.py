"""Counting the scans that were lost on the way, by the gaps in their stamps."""

from collections import deque

import numpy as np

from desnow.cloud import Doubles

_STEPS = 24  # Between stamps, of which half must be known.
_LONGEST_STEP = 2.0  # Seconds. After a longer one, a bag has paused.
_MOST_SENSORS = 6  # That take turns on one topic.
_JITTER = 0.1  # Of a period.
_REGULAR = 0.7  # The share of the periods that agree, if the number of sensors is right.


class Stamps:
    def __init__(self) -> None:
        self._steps: deque[float] = deque(maxlen=_STEPS)
        self._last = 0.0

    def lost_before(self, stamp: float) -> int:
        """The scans that the gap before the next stamp would have held."""
        step, self._last = stamp - self._last, stamp
        if not 0 < step < _LONGEST_STEP:  # A bag has looped, or the stamp is no time.
            return 0
        steps = np.array(self._steps)
        self._steps.append(step)
        if 2 * len(steps) < _STEPS or step < 1.5 * steps.min():
            return 0
        for sensors in range(2, _MOST_SENSORS + 1) if _take_turns(steps) else ():
            periods = np.convolve(steps, np.ones(sensors), "valid")
            if _are_regular(periods):
                return sensors * max(int(step / np.median(periods) - _JITTER), 0)
        # The lower quartile is the sensor's period, even if most of its scans are lost.
        return max(round(step / float(np.quantile(steps, 0.25))) - 1, 0)


def _take_turns(steps: Doubles) -> bool:
    """Whether they may be of several sensors. Synchronised ones have short steps and a long one."""
    return not _are_regular(steps) or bool(np.quantile(steps, 0.9) > 4 * np.median(steps))


def _are_regular(periods: Doubles) -> bool:
    return bool(np.mean(abs(periods / np.median(periods) - 1) < _JITTER) >= _REGULAR)
