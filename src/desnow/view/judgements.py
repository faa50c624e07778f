"""A method's verdicts on a stream's scans, as `clean` gives them, with what a page adds."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import CleanerSettings, conclude
from desnow.cleaning.weather.report import PERIOD, Weather
from desnow.cloud import Mask, PointCloud, Singles
from desnow.geometry.scan import Scan
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.method import Raynet
from desnow.stream.sources import Entry
from desnow.stream.windows import Windows
from desnow.view.settings import cleaner_settings

THRESHOLDS = tuple(hundredths / 100 for hundredths in range(1, 100))
"""Those at which a page's slider stops."""

_WATCHED = 7  # Scans before a shown one: enough for a blind sector's alarm at 10 Hz.
_FIRST = 2  # Scans of a stream, which show what its sensors saw before any sector went blind.


@dataclass(frozen=True)
class Slider:
    """What another threshold would do."""

    threshold: float
    """The method's own."""
    least: float
    """Under this one, raynet's guard keeps every point."""
    is_exact: bool
    """It is not if memory was used, since the earlier scans would be judged otherwise too."""


@dataclass(frozen=True)
class Judgement:
    """What a method made of each of a cloud's rows."""

    suspected: Mask
    """Those that it takes for snow, from this scan alone or with memory."""
    standing: Mask | None = None
    """Those that memory keeps, though they are suspected. None if it was not used."""
    probability: Singles | None = None
    restored: PointCloud | None = None
    settings: str = ""
    slider: Slider | None = None
    weather: Weather | None = None
    notes: Sequence[str] = ()
    scan: Scan | None = None
    """The cloud's, if the method looked for its sensors."""


class JudgedStream:
    """Takes one method through a source, of which a few scans are shown."""

    def __init__(
        self, settings: CleanerSettings, shown: Collection[int], *, for_page: bool = False
    ) -> None:
        self._settings, self._for_page, self._windows = settings, for_page, Windows(settings)
        # A filter's weather would count its own mistakes as flakes.
        self._tells_weather = for_page and isinstance(settings.method, Raynet)
        before = {number - back - 1 for number in shown for back in range(_WATCHED)}
        self._watched = {*range(_FIRST), *before} - set(shown) if self._tells_weather else set()
        self._last = self._in_a_row = -1  # The number of the last whose weather was taken.
        self._is_drive = False  # Whether that one was registered to the scan before it.

    def add(self, entry: Entry) -> None:
        """Give it every scan in its turn."""
        self._window = self._windows.add(entry)
        self._in_a_row = self._in_a_row + 1 if entry.number == self._last + 1 else 0
        if entry.number in self._watched:  # Its weather is not worth reading further back for.
            window = self._window[: self._in_a_row + 1]
            self._weather(conclude(replace(self._settings, restorer=None), window)[0], entry)

    def judgement(self, entry: Entry) -> Judgement:
        """On the scan that was added last."""
        observation, (cleaning, *_) = self._window[0](), conclude(self._settings, self._window)
        method, scores, slider = self._settings.method, observation.verdict.scores, None
        remembers = cleaning.motion is not None
        suspected = observation.verdict.snow | cleaning.verdict.snow
        standing = suspected & ~cleaning.verdict.snow
        if self._for_page and isinstance(method, LearnedMethod) and scores is not None:
            least, scores = _under_guard(method, observation.scan, scores)
            slider = Slider(method.threshold, least, not remembers)
            if remembers and np.any(observation.verdict.scores):
                scores = np.where(standing, scores, cleaning.verdict.probability)
        weather = self._weather(cleaning, entry) if self._tells_weather else None
        rows = cleaning.scan.to_rows
        scan = _without_partners(cleaning.scan) if entry.partners else cleaning.scan
        return Judgement(
            suspected=rows(suspected),
            standing=rows(standing) if remembers else None,
            probability=None if scores is None else rows(scores),
            restored=cleaning.restored,
            settings=cleaner_settings(self._settings),
            slider=slider,
            weather=weather,
            notes=cleaning.notes,
            scan=scan if self._settings.finds_sensors else None,
        )

    def _weather(self, cleaning: Cleaning, entry: Entry) -> Weather:
        """Files have no time, and the tracker would take a gap in a drive for a new stream."""
        follows, time = cleaning.motion is not None, entry.time
        if time is None and (follows or (self._is_drive and not self._in_a_row)):
            time = PERIOD * entry.number
        self._last, self._is_drive = entry.number, follows
        return self._windows.history.weather(cleaning.measurement, time)


def _without_partners(scan: Scan) -> Scan:
    """Of the shown cloud alone. Its other returns were judged with it, but are not drawn."""
    own = Scan(scan.cloud, centred=True)
    own.place(scan.origins, own.largest(scan.to_rows(scan.sensors)).astype(np.uint8))
    own.basis = scan.basis
    return own


def _under_guard(method: LearnedMethod, scan: Scan, scores: Singles) -> tuple[float, Singles]:
    """The least threshold that raynet's guard lets pass, and the probabilities from there on.

    On a scan without snow, the guard makes them all 0 once a threshold would remove many points.
    """
    if not isinstance(method, Raynet):
        return THRESHOLDS[0], scores

    def scores_at(threshold: float) -> Singles:
        own = copy(scan)
        own.notes = []
        return replace(method, threshold=threshold).judge(own).probability

    scores = scores if np.any(scores) else scores_at(THRESHOLDS[-1])
    if not np.any(scores) or np.any(scores_at(THRESHOLDS[0])):
        return THRESHOLDS[0], scores
    least = bisect_left(THRESHOLDS[:-1], True, key=lambda each: bool(np.any(scores_at(each))))
    return THRESHOLDS[least], scores
