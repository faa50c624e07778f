"""Which of a stream's earlier scans the next one follows on from."""

from typing import NamedTuple

from desnow.cleaning.memory.recall import Observation

_WHOLE = 0.85  # Of the points of the scan before. A driving sensor's count changes by less.
_MOST_FRAGMENTS = 10  # In a row. After more, such scans are what the stream now gives.


class _Run(NamedTuple):
    points: int
    """In its latest scan."""
    scans: tuple[Observation, ...]
    """The latest first."""


_NONE = _Run(0, ())


class History:
    """Keeps the last few scans, so that an empty, partial or thinned one costs the next nothing."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._whole = self._latest = _NONE
        self._fragments = 0

    def is_fragment(self, observation: Observation) -> bool:
        """Whether a scan is much smaller than the whole ones that came just before it."""
        is_small = len(observation.scan) < _WHOLE * self._whole.points
        return is_small and self._fragments < _MOST_FRAGMENTS

    def add(self, observation: Observation) -> tuple[Observation, ...]:
        """Remember a scan, and give those that it is to be weighed against, the latest first."""
        points = len(observation.scan)
        runs = [self._latest] * (points < _WHOLE * self._whole.points) + [self._whole]
        before = next((run.scans for run in runs if run.points >= _WHOLE * points), ())
        self._latest = _Run(points, (observation, *before)[: self._memory])
        if self.is_fragment(observation):
            self._fragments += 1
        else:
            self._whole, self._fragments = self._latest, 0
        return before
