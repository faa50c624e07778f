"""Cleaning one topic, on a thread of its own."""

import time
from dataclasses import dataclass
from threading import Thread

from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import CleanerSettings
from desnow.cloud import Origin, as_cloud
from desnow.errors import DesnowError
from desnow.io.ros.decoding import (
    POINT_CLOUD2,
    CloudMessage,
    decode_cloud,
    serialise,
    stamp_of,
    typestore,
)
from desnow.io.ros.recording import Topic
from desnow.io.ros.transforms import WORLD_FRAME
from desnow.live.diagnostics import TopicStatus
from desnow.live.health import RECENT, Findings, Health, Level
from desnow.live.inbox import Arrival, Inbox
from desnow.live.layouts import CleanersByLayout, passed_on
from desnow.live.middleware import Middleware
from desnow.live.transforms import LiveTransforms

_FLOAT = "std_msgs/msg/Float32"


@dataclass(frozen=True, kw_only=True)
class TopicSettings:
    """Topics are named as the user typed them, before any remapping."""

    topic: str
    cleaner: CleanerSettings
    sensor_frames: tuple[str, ...]
    output: str
    snow_topic: str
    severity_topic: str
    queue: int


class TopicCleaner:
    """Every scan that it takes from its inbox is published, cleaned or else unchanged."""

    def __init__(self, ros: Middleware, settings: TopicSettings, tf: LiveTransforms) -> None:
        self._ros, self._settings, self._tf = ros, settings, tf
        self._topic = Topic(ros.resolve(settings.topic), POINT_CLOUD2, ros.encoding, 0)
        self._cleaners = CleanersByLayout(settings.cleaner)
        self._inbox, self._health = Inbox(settings.queue), Health()
        self._frame = ""
        self._mounts: dict[str, list[Origin | None]] = {}
        self._likely: tuple[Origin, ...] = ()
        self._unpublished_at = time.monotonic()

        self._clean = ros.advertise(settings.output, POINT_CLOUD2)
        self._snow = ros.advertise(settings.snow_topic, POINT_CLOUD2)
        self._severity = ros.advertise(settings.severity_topic, _FLOAT)
        self._thread = Thread(target=self._work, name=self._topic.name, daemon=True)
        self._thread.start()
        ros.subscribe(settings.topic, POINT_CLOUD2, self._receive)
        ros.log(f"Cleaning {self._topic.name} into {self._clean.name}.")

    def stop(self) -> None:
        """Finish the scan at hand, and leave those that wait."""
        self._inbox.close()
        self._thread.join()

    def _receive(self, data: bytes) -> None:
        self._health.note_arrival(stamp_of(self._topic, data), dropped_one=self._inbox.put(data))

    def _work(self) -> None:
        for arrival in self._inbox:
            try:
                self._handle(arrival)
            except Exception as error:  # The next scan may be published all the same.
                self._health.note_result(arrival.time, None, [f"publishing failed: {error!r}"])

    def _handle(self, arrival: Arrival) -> None:
        notes: list[str] = []
        try:
            message = decode_cloud(self._topic, arrival.data)
            cleaning = self._cleaned(message, stamp_of(self._topic, arrival.data), notes)
            cleaned = message.encode(cleaning.cloud)
        except Exception as error:  # A vehicle needs a snowy scan more than it needs none.
            self._clean.publish(arrival.data)
            self._health.note_result(arrival.time, None, [*notes, passed_on(error)])
            return
        findings = Findings.of(cleaning)
        self._clean.publish(cleaned if findings else arrival.data)
        self._health.note_result(arrival.time, findings, [*notes, *cleaning.notes])
        if self._snow.has_subscribers():
            self._snow.publish(message.encode(cleaning.removed))
        if findings:
            severity = typestore(self._topic.encoding).types[_FLOAT](cleaning.weather.severity)
            self._severity.publish(serialise(severity, self._topic.encoding))

    def _cleaned(self, message: CloudMessage, stamp: float, notes: list[str]) -> Cleaning:
        cloud, frame = message.cloud, message.frame
        if not len(cloud):
            raise DesnowError("it is empty")
        self._frame = frame
        cleaner = self._cleaners.cleaner_for(frame, cloud)
        if given := self._origins_in_tf(frame, stamp, notes):
            cloud = as_cloud(cloud, given)
        elif cleaner.settings.finds_sensors:
            # Only a guess, so each scan checks it. One that was refuted must not come back.
            likely = self._tf.likely_origins(self._topic.name, frame, stamp)
            if likely and likely != self._likely:
                settled = cleaner.settings.settled._replace(origins=likely)
                cleaner.settings = cleaner.settings.settling(settled)
                self._likely = likely
        pose = self._tf.pose(frame, stamp) if cleaner.settings.memory else None
        return cleaner(cloud, time=stamp or None, pose=pose)

    def _origins_in_tf(self, frame: str, stamp: float, notes: list[str]) -> list[Origin]:
        """Of the frames that the user named, if TF has them all."""
        sensors = self._settings.sensor_frames
        origins = self._tf.origins(sensors, frame, stamp)
        if None in origins:  # A mount may be on /tf only once a second.
            origins = self._mounts.get(frame, origins)
        elif not WORLD_FRAME.search(frame.lower()):
            self._mounts = {frame: origins}
        if missing := [name for name, at in zip(sensors, origins, strict=True) if at is None]:
            notes.append(f"TF does not join {' or '.join(missing)} to {frame}")
            return []
        return list(filter(None, origins))

    def statuses(self) -> list[TopicStatus]:
        scans, *others = self._health.statuses()
        if self._health.is_silent:
            level, message = self._silence()
            scans = scans._replace(level=level, message=message)
        return [TopicStatus(self._topic.name, self._frame, each) for each in (scans, *others)]

    def _silence(self) -> tuple[Level, str]:
        """Why no scan has come of late."""
        kind = self._ros.published(self._topic.name)
        if kind is None:
            self._unpublished_at = time.monotonic()
            return Level.WARN, "nothing publishes this topic; start the driver, or check the name"
        if kind != POINT_CLOUD2:
            return Level.ERROR, f"the topic's type is {kind}; have the driver publish PointCloud2"
        if time.monotonic() < self._unpublished_at + RECENT:
            return Level.OK, "waiting for the first scan"
        remedy = self._ros.silence_remedy
        return Level.ERROR, f"the topic has a publisher, but nothing arrives. {remedy}"
