"""Tracking through a source of which only some stretches are read."""

from dataclasses import replace

from desnow.cleaning.result import Cleaning
from desnow.objects.tracking.tracker import TrackedObject, Tracker


class StretchTracker:
    """Starts afresh after skipped scans, with new numbers, so that none stands for two things."""

    def __init__(self) -> None:
        self._tracker: Tracker | None = None
        self._highest = self._before = 0

    def skip(self) -> None:
        self._tracker, self._before = None, self._highest

    def __call__(self, cleaning: Cleaning) -> list[TrackedObject]:
        self._tracker = self._tracker or Tracker()
        found = [replace(each, track=self._before + each.track) for each in self._tracker(cleaning)]
        self._highest = max([self._highest, *(each.track for each in found)])
        return found
