"""A method's verdicts on a stream's scans, as `clean` gives them, with what a page adds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from desnow.cleaning.memory.history import earlier_in
from desnow.cleaning.memory.recall import recall
from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import CleanerSettings, conclude
from desnow.cleaning.weather.report import PERIOD, Weather
from desnow.cloud import Mask, PointCloud, Singles
from desnow.evaluation.predictions import Predictions
from desnow.geometry.scan import Scan
from desnow.methods.base import KeepAll
from desnow.methods.learned import LearnedMethod
from desnow.methods.raynet.method import Raynet
from desnow.objects.scene import FoundObject, find_objects
from desnow.stream.sources import Entry, Stream
from desnow.stream.windows import Windows
from desnow.view.settings import cleaner_settings
from desnow.view.thresholds import Slider, restored_by_threshold, under_guard, weather_by_threshold
from desnow.view.tracks import StretchTracker

_WATCHED = 7  # Scans before a shown one: enough for a blind sector's alarm at 10 Hz, and a speed.
_FIRST = 2  # Scans of a stream, which show what its sensors saw before any sector went blind.


class Restored(NamedTuple):
    cloud: PointCloud
    until: Singles | None = None
    """For a slider: the threshold from which each point is no longer restored."""
    is_made: Mask | bool = True
    """At the method's own threshold. The others need a lower one."""


@dataclass(frozen=True)
class Judgement:
    """What a method made of each of a cloud's rows."""

    suspected: Mask
    """Those that it takes for snow, from this scan alone or with memory."""
    standing: Mask | None = None
    """Those that memory keeps, though they are suspected. None if it was not used."""
    probability: Singles | None = None
    restored: Restored | None = None
    objects: Sequence[FoundObject] | None = None
    settings: str = ""
    slider: Slider | None = None
    weather: Weather | None = None
    notes: Sequence[str] = ()
    scan: Scan | None = None
    """The cloud's, if the method looked for its sensors."""
    assumes_sensor: bool = False
    """Whether it measured from the cloud's (0, 0, 0), and did not look."""


class JudgedStream:
    """Takes one method through a source, of which a few scans are shown."""

    def __init__(
        self,
        settings: CleanerSettings,
        shown: Collection[int],
        *,
        for_page: bool = False,
        objects: bool = False,
        tracks: bool = False,
    ) -> None:
        self._settings, self._for_page, self._windows = settings, for_page, Windows(settings)
        self._objects, self._tracker = objects, StretchTracker() if tracks else None
        # A filter's weather would count its own mistakes as flakes.
        self._tells_weather = for_page and isinstance(settings.method, Raynet)
        self._followed = {number - back for number in shown for back in range(_WATCHED + 1)}
        watched = self._followed if self._tells_weather or tracks else set()
        self._watched = {*watched, *range(_FIRST * self._tells_weather)} - set(shown)
        self._stream: Stream | None = None
        self._last = self._in_a_row = -1  # The number of the last that was judged.
        self._is_drive = False  # Whether that one was registered to the scan before it.

    def add(self, entry: Entry) -> None:
        """Give it every scan in its turn."""
        self._window = self._windows.add(entry)
        self._in_a_row = self._in_a_row + 1 if entry.number == self._last + 1 else 0
        is_followed = entry.number in self._followed
        if self._tracker and not (is_followed and entry.stream is self._stream):
            self._tracker.skip()
        self._stream = entry.stream
        if entry.number in self._watched:  # It is not worth reading further back for.
            window = self._window[: self._in_a_row + 1]
            cleaning, *_ = conclude(replace(self._settings, restorer=None), window)
            self._weather(cleaning, entry)
            if self._tracker and is_followed:
                self._tracker(cleaning)

    def judgement(self, entry: Entry) -> Judgement:
        """On the scan that was added last."""
        alone, (cleaning, *_) = self._window[0]().verdict, conclude(self._settings, self._window)
        method, rows = self._settings.method, cleaning.scan.to_rows
        suspected = alone.snow | cleaning.verdict.snow
        standing = suspected & ~cleaning.verdict.snow
        scan = _without_partners(cleaning.scan) if entry.partners else cleaning.scan
        find = self._tracker or find_objects
        is_placed = cleaning.scan.basis != "assumed" or isinstance(method, KeepAll | Predictions)
        judgement = Judgement(
            suspected=rows(suspected),
            standing=None if cleaning.motion is None else rows(standing),
            probability=None if alone.scores is None else rows(alone.scores),
            restored=Restored(cleaning.restored),
            weather=self._weather(cleaning, entry),
            objects=find(cleaning) if self._objects else None,
            settings=cleaner_settings(self._settings),
            notes=cleaning.notes,
            scan=scan if self._settings.finds_sensors else None,
            assumes_sensor=not (is_placed or self._settings.finds_sensors),
        )
        if self._for_page and isinstance(method, LearnedMethod) and alone.scores is not None:
            return self._with_slider(judgement, method, cleaning, standing)
        return judgement

    def _with_slider(
        self, judgement: Judgement, method: LearnedMethod, cleaning: Cleaning, standing: Mask
    ) -> Judgement:
        observed, remembers = self._window[0](), cleaning.motion is not None
        least, scores = under_guard(method, observed.scan, observed.verdict.probability)
        if remembers and np.any(observed.verdict.probability):
            scores = np.where(standing, scores, cleaning.verdict.probability)
        removing, restored = scores * ~standing, judgement.restored
        if restorer := self._settings.restorer:
            earlier = recall(method, observed, earlier_in(self._window, self._settings.memory))[1]
            made = restored_by_threshold(restorer, observed.scan, earlier, cleaning, removing)
            restored = Restored(*made)
        weather = weather_by_threshold(cleaning, removing) if self._tells_weather else ()
        return replace(
            judgement,
            probability=cleaning.scan.to_rows(scores),
            restored=restored,
            slider=Slider(method.threshold, least, not remembers, weather),
        )

    def _weather(self, cleaning: Cleaning, entry: Entry) -> Weather | None:
        """Files have no time, and the tracker would take a gap in a drive for a new stream."""
        follows, time = cleaning.motion is not None, entry.time
        if time is None and (follows or (self._is_drive and not self._in_a_row)):
            time = PERIOD * entry.number
        self._last, self._is_drive = entry.number, follows
        if not self._tells_weather:
            return None
        return self._windows.history.weather(cleaning.measurement, time)


def _without_partners(scan: Scan) -> Scan:
    """Of the shown cloud alone. Its other returns were judged with it, but are not drawn."""
    own = Scan(scan.cloud, centred=True)
    own.place(scan.origins, own.largest(scan.to_rows(scan.sensors)).astype(np.uint8))
    own.basis = scan.basis
    return own
