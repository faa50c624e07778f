"""Tracking one topic's objects, on a thread that the clean clouds never wait for."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from threading import Thread
from typing import NamedTuple

from desnow.cleaning.result import Cleaning
from desnow.errors import DesnowError
from desnow.live.health import RECENT, Level, Status
from desnow.live.inbox import Inbox
from desnow.live.layouts import MOST_LAYOUTS
from desnow.live.middleware import Middleware
from desnow.live.track_messages import DETECTIONS, MARKERS, TrackMessages
from desnow.objects.finders import load_finder
from desnow.objects.tracking.tracker import Tracker

_KEPT = 200  # Scans. They fill a status's seconds at any rate that tracking reaches.


@dataclass(frozen=True)
class TrackSettings:
    weights: str
    confidence: float
    markers: str
    """A topic, as the user typed it."""
    detections: str

    def of_topic(self, name: str) -> "TrackSettings":
        topics = (each.replace("{topic}", name) for each in (self.markers, self.detections))
        return TrackSettings(self.weights, self.confidence, *topics)

    def new_tracker(self) -> Tracker:
        """On one thread, which leaves the others to the cleaning."""
        return Tracker(weights=self.weights, confidence=self.confidence, threads=1)


def missing_packages(ros: Middleware) -> list[str]:
    """ROS 2 can publish only the types that are installed. One of the two must be."""
    missing = [kind.partition("/")[0] for kind in (MARKERS, DETECTIONS) if not ros.knows(kind)]
    if len(missing) > 1:
        raise DesnowError(f"to publish tracks, install ROS's {' or '.join(missing)}")
    return missing


class _Scan(NamedTuple):
    cleaning: Cleaning
    frame: str
    stamp: int
    arrival: float


class _Tracked(NamedTuple):
    time: float
    latency: float
    notes: Sequence[str]


class TopicTracker:
    """If it falls behind, it takes the latest scan, and finds the sensor's motion by itself."""

    def __init__(self, ros: Middleware, settings: TrackSettings) -> None:
        messages = TrackMessages(ros.encoding, load_finder(settings.weights).classifier.labels)
        outputs = (
            (settings.detections, DETECTIONS, messages.detections),
            (settings.markers, MARKERS, messages.markers),
        )
        self._outputs = [
            (ros.advertise(topic, kind), encode)
            for topic, kind, encode in outputs
            if ros.knows(kind)
        ]
        self._tracker_of = lru_cache(MOST_LAYOUTS)(lambda _frame: settings.new_tracker())
        self._inbox, self._recent = Inbox[_Scan](1), deque[_Tracked](maxlen=_KEPT)
        self._counts, self._skipped_at = {"tracked": 0, "skipped": 0}, -math.inf
        self._thread = Thread(target=self._work, name=settings.markers, daemon=True)
        self._thread.start()

    def offer(self, cleaning: Cleaning, frame: str, stamp: int, arrival: float) -> None:
        """The stamp is in nanoseconds, and the arrival by the monotonic clock."""
        if self._inbox.put(_Scan(cleaning, frame, stamp, arrival)):
            self._counts["skipped"] += 1
            self._skipped_at = time.monotonic()

    def stop(self) -> None:
        self._inbox.close()
        self._thread.join()

    def status(self) -> Status:
        since, values = time.monotonic() - RECENT, {n: str(c) for n, c in self._counts.items()}
        if not (recent := [each for each in self._recent.copy() if each.time > since]):
            return Status("tracks", Level.STALE, "no recent scan was tracked", values)
        faults = list(next((each.notes for each in reversed(recent) if each.notes), []))
        if self._skipped_at > since:
            faults.append("tracking is slower than the sensor, so it skips scans")
        values["median latency (ms)"] = f"{1000 * median(each.latency for each in recent):.1f}"
        return Status("tracks", Level(bool(faults)), "; ".join(faults) or "tracking", values)

    def _work(self) -> None:
        for scan in self._inbox:
            try:
                notes = self._track(scan)
            except Exception as error:  # An empty list would say that the way is clear.
                cause = error if isinstance(error, DesnowError) else repr(error)
                notes = [f"a scan's objects could not be found: {cause}"]
            now = time.monotonic()
            self._recent.append(_Tracked(now, now - scan.arrival, notes))

    def _track(self, scan: _Scan) -> list[str]:
        tracker = self._tracker_of(scan.frame)
        objects = tracker(scan.cleaning)
        for publisher, encode in self._outputs:
            if publisher.has_subscribers():
                publisher.publish(encode(objects, scan.frame, scan.stamp))
        self._counts["tracked"] += 1
        return tracker.notes
