"""A method's verdicts on a stream's scans, as `clean` gives them, with what a page adds."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from desnow.cleaning.cleaner import Cleaner, CleanerSettings
from desnow.cleaning.memory.recall import Observation, recall
from desnow.cleaning.result import Cleaning
from desnow.cleaning.weather.report import PERIOD, Weather, WeatherTracker
from desnow.cloud import Mask, PointCloud, Singles
from desnow.geometry.scan import Scan
from desnow.methods.base import Verdict
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.method import Raynet
from desnow.view.settings import cleaner_settings
from desnow.view.sources import Source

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
    """Those that it takes for snow, from this scan alone."""
    standing: Mask | None = None
    """Those that memory keeps if they are suspected. None if it was not used."""
    probability: Singles | None = None
    restored: PointCloud | None = None
    settings: str = ""
    slider: Slider | None = None
    weather: Weather | None = None
    notes: Sequence[str] = ()
    scan: Scan | None = None
    """The cloud's, if the method looked for its sensors."""


class Judge:
    """Takes one method through a stream. It may be given only the ends of long stretches."""

    def __init__(self, settings: CleanerSettings, *, for_page: bool = False) -> None:
        self._settings, self._for_page = settings, for_page
        # A filter's weather would count its own mistakes as flakes.
        self._tells_weather = for_page and isinstance(settings.method, Raynet)
        self._earlier: tuple[Observation, ...] = ()
        self.start()

    def needs(self, shown: Collection[int]) -> set[int]:
        """The numbers of the scans that it must `watch`, for these to be shown."""
        before = max(self._settings.memory, _WATCHED * self._tells_weather)
        first = range(min(_FIRST * self._tells_weather, max(shown)))
        return {*first, *(number - back - 1 for number in shown for back in range(before))}

    def start(self, samples: Sequence[PointCloud] = ()) -> None:
        """Begin a stream: a topic with these first clouds, or else a folder."""
        self._settled = Cleaner.from_settings(self._settings).settle(samples) if samples else None
        self._expected, self._tracker = self._settings.expected, WeatherTracker()
        self._is_drive = False  # Whether the last scan was registered to the one before it.
        self.forget()

    def forget(self) -> None:
        """The next scan does not follow the last."""
        self._earlier = ()

    def watch(self, source: Source) -> None:
        """Take note of a scan that is not shown."""
        observation, earlier = self._observe(source)
        if self._tells_weather:
            cleaner = Cleaner.from_settings(replace(self._settings, restorer=None))
            self._weather(cleaner.conclude(observation, earlier)[0], source, earlier)

    def __call__(self, source: Source) -> Judgement:
        observation, earlier = self._observe(source)
        cleaning, *_ = Cleaner.from_settings(self._settings).conclude(observation, earlier)
        method, scores, slider = self._settings.method, observation.verdict.scores, None
        remembers = cleaning.motion is not None
        suspected = observation.verdict.snow | cleaning.verdict.snow
        standing = suspected & ~cleaning.verdict.snow
        if self._for_page and isinstance(method, LearnedMethod) and scores is not None:
            least, scores = _under_guard(method, observation.scan, scores)
            slider = Slider(method.threshold, least, not remembers)
            if remembers:
                doubted = suspected | (scores > least)
                standing |= _kept_by_memory(doubted, observation, earlier) & ~suspected
        weather = self._weather(cleaning, source, earlier) if self._tells_weather else None
        rows = cleaning.scan.to_rows
        return Judgement(
            suspected=rows(suspected),
            standing=rows(standing) if remembers else None,
            probability=None if scores is None else rows(scores),
            restored=cleaning.restored,
            settings=cleaner_settings(self._settings),
            slider=slider,
            weather=weather,
            notes=cleaning.notes,
            scan=cleaning.scan if self._settings.finds_sensors else None,
        )

    def _observe(self, source: Source) -> tuple[Observation, tuple[Observation, ...]]:
        # As in `clean`, each file is checked afresh, but for where the last one's sensors were.
        afresh = replace(self._settings, expected=self._expected)
        cleaner = self._settled or Cleaner.from_settings(afresh)
        clouds = [source.cloud] if source.partner is None else [source.cloud, source.partner]
        observation = cleaner.observe(clouds, time=source.time, pose=source.pose)
        self._expected, earlier = cleaner.settings.expected, self._earlier
        self._earlier = (observation, *earlier)[: self._settings.memory]
        return observation, earlier

    def _weather(
        self, cleaning: Cleaning, source: Source, earlier: Sequence[Observation]
    ) -> Weather:
        """Files have no time, and the tracker would take a gap in a drive for a new stream."""
        follows, time = cleaning.motion is not None, source.time
        if time is None and (follows or (self._is_drive and not earlier)):
            time = PERIOD * source.number
        self._is_drive = follows
        return self._tracker(cleaning.measurement, time)


def _kept_by_memory(points: Mask, observation: Observation, earlier: Sequence[Observation]) -> Mask:
    """Those among some points that memory would keep, were they all suspected."""
    widened = copy(observation)
    widened.verdict = Verdict(points)
    return points & ~recall(widened, earlier).verdict.snow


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
