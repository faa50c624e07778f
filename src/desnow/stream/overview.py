"""What a recording holds, with the weather of scans that are spread over the drive."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median_high
from typing import Any

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.weather.report import Weather
from desnow.datasets.semantic_kitti import spread_over
from desnow.errors import DesnowError
from desnow.io.recordings import open_recording
from desnow.io.ros.recording import Recording
from desnow.sensors.placement import located
from desnow.stream.recordings import RecordedScans
from desnow.stream.sources import TopicChoice
from desnow.stream.topics import TopicSurvey, survey_topics

_PLACES = 8  # In a drive, at which scans are cleaned: about a second's work for each topic.
_SCANS = 8  # In a row at each place: long enough to show a blind sector.


def describe(path: Path, *, with_weather: bool = True) -> dict[str, Any]:
    """A recording's topics, what cleaning would do with each, and the LiDARs' weather."""
    recording = open_recording(path)
    surveys = survey_topics(recording, TopicChoice())
    cleaned = {each.topic: f"no: {each.objection}" if each.objection else "yes" for each in surveys}
    lidars = [each for each in surveys if not each.objection]
    origins = {
        each.topic: located(each.samples[0].cloud).origins_in_cloud
        for each in lidars
        if not each.first_returns
    }
    weather = _sampled_weather(recording, lidars) if with_weather and lidars else {}
    topics = [
        {
            "name": topic.name,
            "type": topic.type,
            "messages": topic.count,
            "cleaning": cleaned.get(topic, "no"),
            "origins": origins.get(topic, []),
            "weather": weather.get(topic.name) if topic in origins else None,
        }
        for topic in recording.topics()
    ]
    return {"topics": topics, "notes": list(recording.notes)}


def _sampled_weather(recording: Recording, lidars: Sequence[TopicSurvey]) -> dict[str, Any]:
    """As JSON: each topic's median, its worst scan, and every sector that was blind at times."""
    scans = RecordedScans(recording, lidars, with_poses=False)
    wanted = {each.topic.name: _chosen(each.topic.count) for each in lidars}
    cleaners, found = defaultdict[str, Cleaner](Cleaner), defaultdict[str, list[Weather]](list)
    try:
        for _, _, scan in scans.among(recording.messages(scans.topics)):
            if scan and scan[0].number in wanted[name := scan[0].message.topic]:
                with suppress(DesnowError):  # Cleaning reports such a message.
                    entry = scans.entry(scan)
                    clouds = [entry.read(), *entry.partners]
                    found[name] += [cleaners[name].together(clouds, time=entry.time)[0].weather]
    except DesnowError as error:
        logging.getLogger(__name__).warning("The weather is that of the first part only: %s", error)
    return {name: _summary(own) for name, own in found.items() if own}


def _chosen(count: int) -> set[int]:
    starts = spread_over(range(max(count - _SCANS, 0) + 1), _PLACES)
    return {start + step for start in starts for step in range(_SCANS)}


def _summary(scans: Sequence[Weather]) -> dict[str, Any]:
    severities = [each.severity for each in scans if each.is_known] or [math.nan]
    blocked = tuple(sorted({sector for each in scans for sector in each.blocked}))
    seen = sorted(
        (each for each in scans if each.visibility >= 0), key=lambda each: each.visibility
    )
    middle, most = median_high(severities), max(severities)
    typical = (seen[len(seen) // 2] if seen else scans[0])._replace(
        severity=middle, blocked=blocked
    )
    return typical._replace(level=Weather.of(middle).level).as_json() | {
        "worst_level": Weather.of(most).level,
        "worst_severity": None if math.isnan(most) else most,
        "worst_visibility": seen[0].visibility if seen else None,
        "scans": len(scans),
    }
