"""The weather of a recording's topics, from scans spread over the drive."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from statistics import median_high
from typing import Any

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.weather.report import Weather
from desnow.datasets.semantic_kitti import spread_over
from desnow.errors import DesnowError
from desnow.io.ros.decoding import decode_cloud
from desnow.io.ros.recording import Recording, Topic

_PLACES = 8  # In a drive, at which scans are cleaned: about a second's work for each topic.
_SCANS = 8  # In a row at each place: long enough to show a blind sector.


def sampled_weather(recording: Recording, topics: Sequence[Topic]) -> dict[Topic, dict[str, Any]]:
    """As JSON: each topic's median, its worst scan, and every sector that was blind at times."""
    named = {topic.name: topic for topic in topics}
    wanted = {topic.name: _chosen(topic.count) for topic in topics}
    cleaners = {name: Cleaner() for name in named}
    found: dict[str, list[Weather]] = {name: [] for name in named}
    numbers: Counter[str] = Counter()
    try:
        for message in recording.messages(list(named)) if named else ():
            name = message.topic
            if numbers[name] in wanted[name]:
                with suppress(DesnowError):  # Cleaning reports such a message.
                    cloud = decode_cloud(named[name], message.data).cloud
                    found[name].append(cleaners[name](cloud, time=message.time / 1e9).weather)
            numbers[name] += 1
    except DesnowError as error:
        logging.getLogger(__name__).warning("The weather is that of the first part only: %s", error)
    return {named[name]: _summary(scans) for name, scans in found.items() if scans}


def _chosen(count: int) -> set[int]:
    starts = spread_over(range(max(count - _SCANS, 0) + 1), _PLACES)
    return {start + step for start in starts for step in range(_SCANS)}


def _summary(scans: Sequence[Weather]) -> dict[str, Any]:
    severities = [each.severity for each in scans if each.is_known] or [math.nan]
    blocked = tuple(sorted({sector for each in scans for sector in each.blocked}))
    worst = Weather.of(max(severities)).as_json()
    return Weather.of(median_high(severities))._replace(blocked=blocked).as_json() | {
        "worst_level": worst["level"],
        "worst_severity": worst["severity"],
        "scans": len(scans),
    }
