"""How one topic fares, as the statuses of ROS's diagnostics."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from enum import IntEnum
from statistics import median
from threading import Lock
from typing import NamedTuple

import numpy as np

from desnow.cleaning.result import Cleaning
from desnow.cleaning.weather.report import Weather
from desnow.cloud import Origin
from desnow.geometry.scan import Unjudged
from desnow.live.parameters import Limits
from desnow.live.stamps import Stamps

RECENT = 2.0
"""Seconds for which a scan, or a fault, counts in a status."""

_KEPT = 1000  # Scans. They fill those seconds at up to 500 Hz.
_LATEST = (
    0.5  # Seconds of scans that decide the view: one odd scan does not, and a fault soon does.
)
_MOST_LOST = 0.1  # Of the recent scans. Fewer may be a driver's jitter.
_COUNTS = ("received", "cleaned", "passed on unchanged", "dropped", "lost on the way")


class Level(IntEnum):
    """The numbers of `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


class Status(NamedTuple):
    subject: str
    level: Level
    message: str
    values: dict[str, str]


class Findings(NamedTuple):
    """What the diagnostics keep of a scan that could be read."""

    weather: Weather
    is_cleaned: bool
    share: float
    origins: Sequence[Origin]
    frame: str

    @classmethod
    def of(cls, cleaning: Cleaning, frame: str) -> "Findings":
        snow, weather = cleaning.verdict.snow, cleaning.weather
        is_left = not snow.any() and any(isinstance(note, Unjudged) for note in cleaning.notes)
        share = np.count_nonzero(snow) / max(len(snow), 1)
        return cls(weather, weather.is_known and not is_left, share, cleaning.origins, frame)


class _Received(NamedTuple):
    time: float
    dropped: bool
    lost: int


class _Finished(NamedTuple):
    time: float
    latency: float
    findings: Findings | None
    notes: Sequence[str]


class Health:
    """Threads may share it. It goes by the wall clock, which neither pauses nor loops."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._counts = Counter(dict.fromkeys(_COUNTS, 0))
        self._received: deque[_Received] = deque(maxlen=_KEPT)
        self._finished: deque[_Finished] = deque(maxlen=_KEPT)
        self._stamps = Stamps()

    def note_arrival(self, stamp: float, *, dropped_one: bool) -> None:
        with self._lock:
            lost = self._stamps.lost_before(stamp)
            self._received.append(_Received(time.monotonic(), dropped_one, lost))
            self._counts.update({"received": 1, "dropped": dropped_one, "lost on the way": lost})

    def note_result(self, arrival: float, findings: Findings | None, notes: Sequence[str]) -> None:
        now = time.monotonic()
        with self._lock:
            self._finished.append(_Finished(now, now - arrival, findings, notes))
            self._counts[
                "cleaned" if findings and findings.is_cleaned else "passed on unchanged"
            ] += 1

    @property
    def is_silent(self) -> bool:
        return not self._received or self._received[-1].time < time.monotonic() - RECENT

    def statuses(self, limits: Limits) -> list[Status]:
        """Of the scans, of the weather and of the view."""
        start = time.monotonic() - RECENT
        with self._lock:
            for events in (self._received, self._finished):
                while events and events[0].time < start:
                    events.popleft()
            received, finished = list(self._received), list(self._finished)
            counts = {name: str(count) for name, count in self._counts.items()}
        found = [(each.time, each.findings) for each in finished if each.findings]
        judged = [each for _, each in found if each.weather.is_known]
        seen = [
            (at, each) for at, each in found if each.weather.blocked or each.weather.visibility >= 0
        ]
        latest = [each for at, each in seen if at > start + RECENT - _LATEST]
        view = _view(latest or [each for _, each in seen[-1:]], limits)
        return [_scans(received, finished, counts), _weather(judged), view]


def _scans(received: list[_Received], finished: list[_Finished], counts: dict[str, str]) -> Status:
    faults = list(next((each.notes for each in reversed(finished) if each.notes), []))
    if any(each.dropped for each in received):
        faults.append("the node has fallen behind, and drops the oldest scans")
    if sum(each.lost for each in received) > _MOST_LOST * len(received):
        faults.append("the stamps have gaps, so scans are lost before they reach the node")
    if received and not finished and received[0].time < time.monotonic() - RECENT / 2:
        faults.append("scans arrive, but none has been finished for seconds")
    values = counts | {"rate (Hz)": f"{len(received) / RECENT:.1f}"}
    if latencies := [1000 * each.latency for each in finished]:
        values["median latency (ms)"] = f"{median(latencies):.1f}"
        values["longest latency (ms)"] = f"{max(latencies):.1f}"
    return Status("scans", Level(bool(faults)), "; ".join(faults) or "cleaning", values)


def _weather(judged: list[Findings]) -> Status:
    if not judged:
        return Status("weather", Level.STALE, "unknown, since no recent scan was judged", {})
    level = judged[-1].weather.level
    values = {
        "level": level,
        "severity": f"{median(each.weather.severity for each in judged):.4f}",
        "share removed": f"{median(each.share for each in judged):.4f}",
    }
    message = "clear" if level == "clear" else f"{level} snow"
    return Status("weather", Level(level in ("moderate", "heavy")), message, values)


def _view(latest: list[Findings], limits: Limits) -> Status:
    """Where sensors with frames of their own share the topic, that of the worst."""
    if not latest:
        return Status("view", Level.STALE, "unknown, since no recent scan was judged", {})
    frames = dict.fromkeys(each.frame for each in reversed(latest))
    views = (_view_of([each for each in latest if each.frame == name], limits) for name in frames)
    return max(views, key=lambda status: status.level)


def _view_of(latest: list[Findings], limits: Limits) -> Status:
    blocked, origins = latest[-1].weather.blocked, latest[-1].origins
    typical = sorted(latest, key=lambda each: each.weather.visibility)[len(latest) // 2].weather
    sectors, visibility = ", ".join(map(str, blocked)), typical.visibility
    values = {
        "visibility": f"{visibility:.2f}",
        "visibility of the lower beams": f"{typical.lower_visibility:.2f}",
        "visibility of the upper beams": f"{typical.upper_visibility:.2f}",
        "blind sectors": sectors,
        "blind degrees": str(sum(each.end - each.start for each in blocked)),
        "sensors": " ".join(",".join(f"{axis:.2f}" for axis in origin) for origin in origins),
    }
    faults = [f"blind from {sectors}"] * bool(blocked)
    faults += [f"it sees with {visibility:.0%} of its rays"] * (visibility < limits.visibility_warn)
    is_error = blocked or visibility < limits.visibility_error
    level = Level.ERROR if is_error else Level(bool(faults))
    return Status("view", level, "; ".join(faults) or "no sector is blind", values)
