"""Deciding, once for each of a recording's topics, whether it holds LiDAR scans."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from desnow.cloud import AUTO, Placement, as_cloud, as_placement
from desnow.errors import DesnowError, unknown
from desnow.io.other_sensors import objection_to_topic
from desnow.io.ros.decoding import CloudMessage, decode_cloud, holds_clouds
from desnow.io.ros.mounts import Mounts
from desnow.io.ros.parts import other_parts
from desnow.io.ros.recording import Recording, Topic
from desnow.io.ros.transforms import WORLD_FRAME
from desnow.sensors.placement import located
from desnow.sensors.plausibility import centring_fault
from desnow.stream.second_returns import first_returns_of
from desnow.stream.sources import EVERY_TOPIC, SAMPLES, TopicChoice

_MOST_TRIES = 200  # Messages searched for samples: a driver may start with empty clouds.
_MAP_TOPIC = re.compile(r"(^|[/_])(sub|octo|global)?map($|[/_])")
_VEHICLE_FRAME = re.compile(r"base_(link|footprint)$|vehicle$")


@dataclass(frozen=True)
class TopicSurvey:
    topic: Topic
    objection: str | None
    """Why the topic is left alone, or None if it is to be cleaned."""
    origin: Placement | None = None
    samples: Sequence[CloudMessage] = ()
    linked_by: Sequence[Path] = ()
    """Other parts of a split recording, whose transforms gave the origin."""
    first_returns: str | None = None
    """The topic that this one holds the second returns of."""

    @property
    def lacks_origin(self) -> bool:
        in_vehicle = any(_VEHICLE_FRAME.search(sample.frame) for sample in self.samples)
        return in_vehicle and self.origin is None


def survey_topics(
    recording: Recording, choice: TopicChoice, *, finds_sensors: bool = True
) -> list[TopicSurvey]:
    """A survey on each topic of clouds, or on those that the user chose.

    Unless the cleaner `finds_sensors`, a scan that lies far from its origin counts as a map.
    """
    clouds = {topic.name.lstrip("/"): topic for topic in recording.topics() if holds_clouds(topic)}
    chosen = {name.lstrip("/") for name in choice.topics}
    origins = {name.lstrip("/"): origin for name, origin in choice.origins.items()}
    sensors = {name.lstrip("/"): frame for name, frame in choice.sensor_frames.items()}
    named = chosen | {*origins, *sensors} - {EVERY_TOPIC}
    if absent := sorted(named - set(clouds)):
        if not clouds:
            raise _nothing_to_clean(recording, [])
        raise unknown("topic of clouds", f"/{absent[0]}", [each.name for each in clouds.values()])
    topics = [topic for name, topic in clouds.items() if name in chosen or not chosen]
    samples = _sample(recording, topics)
    mounts = Mounts(recording) if choice.sensor_frames else None

    surveys = []
    for topic in topics:
        own, bare = samples[topic.name], topic.name.lstrip("/")
        key = bare if bare in origins or bare in sensors else EVERY_TOPIC
        objection = None if bare in named else _objection_by_kind(topic, own)
        origin, sources = origins.get(key), set[Path]()
        if mounts and own and key in sensors and origin in (None, AUTO) and not objection:
            places, files = zip(
                *(mounts.origin_of(each, topic.name, own[0].frame) for each in sensors[key]),
                strict=True,
            )
            origin, sources = as_placement(places), sources.union(*files)
        if bare not in named:
            objection = objection or _objection_by_place(own, origin, finds_sensors)
        linked_by = sorted(sources - {recording.path})
        surveys.append(TopicSurvey(topic, objection, origin, own, linked_by))
    firsts = {each.topic.name: each for each in surveys if not each.objection}
    placed = {name: each.origin for name, each in firsts.items()}
    return [
        _paired(each, firsts.get(first_returns_of(each.topic.name, samples, placed) or ""))
        for each in surveys
    ]


def _paired(survey: TopicSurvey, first: TopicSurvey | None) -> TopicSurvey:
    """Second returns are cleaned whenever their first returns are, however few they may be."""
    if first is None or survey.origin not in (None, first.origin):
        return survey
    return replace(survey, objection=None, origin=first.origin, first_returns=first.topic.name)


def is_part_without_clouds(recording: Recording) -> bool:
    """Whether a split recording has clouds, but none in this part, as a short last one may."""

    def any_clouds(topics: Sequence[Topic]) -> bool:
        return any(holds_clouds(topic) and topic.count for topic in topics)

    return not any_clouds(recording.topics()) and any(
        any_clouds(topics) for _, topics in other_parts(recording.path)
    )


def lidars_among(recording: Recording, surveys: Sequence[TopicSurvey]) -> list[TopicSurvey]:
    lidars = [each for each in surveys if not each.objection]
    if not any(each.topic.count for each in lidars):
        raise _nothing_to_clean(recording, surveys)
    return lidars


def _nothing_to_clean(recording: Recording, surveys: Sequence[TopicSurvey]) -> DesnowError:
    objections = {survey.topic.name: f", {survey.objection}" for survey in surveys}
    listed = [
        f"{topic.name} ({topic.type}{objections.get(topic.name, '')})"
        for topic in recording.topics()
    ]
    remedy = (
        "If one of these is a LiDAR, name it with `topics=`"
        if surveys
        else "; ".join(recording.notes)
        or "If it holds raw packets, replay them through the driver and record its PointCloud2"
    )
    return DesnowError(
        f"has no LiDAR scans to clean. {remedy}. Its topics: {'; '.join(listed) or 'none'}"
    )


def _sample(recording: Recording, topics: Sequence[Topic]) -> dict[str, list[CloudMessage]]:
    """Each topic's first few clouds that are not empty. Reading stops as soon as all have them."""
    by_name = {topic.name: topic for topic in topics}
    samples: dict[str, list[CloudMessage]] = {name: [] for name in by_name}
    tries = {topic.name: min(topic.count, _MOST_TRIES) for topic in topics if topic.count}
    for message in recording.messages(list(tries)) if tries else ():
        if message.topic not in tries:
            continue
        tries[message.topic] -= 1
        with suppress(DesnowError):  # Not every cloud has x, y and z. Cleaning reports a LiDAR's.
            decoded = decode_cloud(by_name[message.topic], message.data)
            samples[message.topic] += [decoded] if len(decoded.cloud) else []
        if not tries[message.topic] or len(samples[message.topic]) == SAMPLES:
            del tries[message.topic]
        if not tries:
            break
    return samples


def _objection_by_kind(topic: Topic, samples: Sequence[CloudMessage]) -> str | None:
    if not samples:
        return "its clouds are empty or have no readable x, y and z"
    largest = max(samples, key=lambda sample: len(sample.cloud))
    if WORLD_FRAME.search(largest.frame.lower()) or _MAP_TOPIC.search(topic.name.lower()):
        return "it looks like a map"
    return objection_to_topic(largest.cloud, f"{topic.name} {largest.frame}".lower())


def _objection_by_place(
    samples: Sequence[CloudMessage], origin: Placement | None, finds_sensors: bool
) -> str | None:
    faults = []
    for sample in samples:
        faults.append(
            centring_fault(located(as_cloud(sample.cloud, origin), unasked=finds_sensors))
        )
        if not faults[-1]:
            return None
    return f"it looks like a map: {faults[0]}"
