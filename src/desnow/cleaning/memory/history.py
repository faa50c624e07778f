"""Which of a stream's earlier scans the next one is weighed against."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile

from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.weather.tracker import WeatherTracker
from desnow.compute.threads import Once

_WHOLE = 0.85  # Of another scan's points. A driving sensor's count changes by less.
_MOST_SKIPPED = 10  # Scans. After a second, too much has moved.

Window = list[Once[Observation]]
"""A scan and those just before it, the latest first. Each is read and judged when first needed."""


def is_fragment(points: int, of: int) -> bool:
    return points < _WHOLE * of


def window_length(memory: int) -> int:
    return 1 + (memory and memory + _MOST_SKIPPED)


def earlier_in(window: Window, memory: int) -> Iterator[Observation]:
    """The one rule: each scan follows the last before it that is no fragment of it.

    The scans between must be unreadable, or fragments of both. So an empty, partial or thinned
    scan costs the next nothing.
    """
    later, largest_skipped = window[0]().points, -1
    for observed in window[1:]:
        if not memory:
            return
        try:
            earlier = observed()
        except Exception:  # Whatever a library makes of a damaged file. Its own turn reports it.
            continue
        points = earlier.points
        if is_fragment(points, later) or not is_fragment(largest_skipped, points):
            largest_skipped = max(largest_skipped, points)
        else:
            yield earlier
            later, largest_skipped, memory = points, -1, memory - 1


def _remembered(whole: Once[Observation]) -> Observation:
    return whole().remembered()


def _handed_over(whole: Once[Observation], remembered: Once[Observation]) -> Observation:
    """Once what is to be remembered has been made, only its own window holds the whole scan."""
    remembered()
    return whole()


class History:
    """All that one stream remembers: its last few scans, and its weather."""

    def __init__(self, memory: int) -> None:
        self.weather = WeatherTracker()
        self._memory = memory
        self._recent: Window = []

    def add(self, observe: Callable[[], Observation]) -> Window:
        if not self._memory:
            return [Once(observe)]
        whole = Once(observe)
        remembered = Once(partial(_remembered, whole))
        window = [Once(partial(_handed_over, whole, remembered)), *self._recent]
        self._recent = [remembered, *self._recent][: window_length(self._memory) - 1]
        self._release()
        for observed in self._recent:
            if observed.is_done:
                observed().scan.shed()
        return window

    def _release(self) -> None:
        """Where the oldest scans are known to be alike, the rule never gets past the first few."""
        oldest = takewhile(lambda observed: observed.is_done, reversed(self._recent))
        counts = [observed().points for observed in oldest]
        if counts and not is_fragment(min(counts), max(counts)):
            del self._recent[len(self._recent) - len(counts) + self._memory :]
