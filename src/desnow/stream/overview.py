"""What a recording holds, with the weather of scans that are spread over the drive."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.weather.report import Weather
from desnow.errors import DesnowError
from desnow.io.recordings import open_recording
from desnow.io.ros.recording import Recording
from desnow.sensors.placement import located
from desnow.stream.recordings import RecordedScans
from desnow.stream.sampled_weather import chosen_among, summary_of
from desnow.stream.sources import TopicChoice
from desnow.stream.topics import TopicSurvey, survey_topics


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
    scans = RecordedScans(recording, lidars, with_poses=False)
    wanted = {each.topic.name: chosen_among(each.topic.count) for each in lidars}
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
    return {name: summary_of(own) for name, own in found.items() if own}
