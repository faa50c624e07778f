"""Cleaning one topic, on a thread of its own."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from threading import Thread
from typing import NamedTuple

from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import CleanerSettings
from desnow.cleaning.weather.baseline import Baseline
from desnow.cloud import Origin, as_cloud, as_placement
from desnow.io.ros.decoding import (
    POINT_CLOUD2,
    CloudMessage,
    decode_cloud,
    holds_clouds,
    nanoseconds_of,
    stamp_of,
)
from desnow.io.ros.recording import Topic
from desnow.io.ros.transforms import WORLD_FRAME
from desnow.live.diagnostics import TopicStatus
from desnow.live.health import RECENT, Findings, Health, Level
from desnow.live.inbox import Inbox
from desnow.live.layouts import CleanersByLayout, passed_on
from desnow.live.middleware import Middleware
from desnow.live.outputs import OutputNames, Outputs
from desnow.live.pairing import Pairing
from desnow.live.parameters import Parameters
from desnow.live.tracking import TopicTracker, TrackSettings
from desnow.live.transforms import LiveTransforms


@dataclass(frozen=True, kw_only=True)
class TopicSettings:
    topic: str
    """As the user typed it, before any remapping."""
    cleaner: CleanerSettings
    sensor_frames: tuple[str, ...]
    baseline: Baseline | None
    outputs: OutputNames
    queue: int
    tracking: TrackSettings | None = None
    as_first: Pairing | None = None
    """If another topic is named as its second returns."""
    as_second: Pairing | None = None


class Arrival(NamedTuple):
    data: bytes
    time: float
    """By the monotonic clock."""


class TopicCleaner:
    """Every scan that it takes from its inbox is published, cleaned or else unchanged."""

    def __init__(
        self, ros: Middleware, settings: TopicSettings, tf: LiveTransforms, parameters: Parameters
    ) -> None:
        self._ros, self._settings, self._tf, self._parameters = ros, settings, tf, parameters
        self._name = ros.resolve(settings.topic)
        self._cleaners = CleanersByLayout(settings.cleaner, settings.baseline)
        self._inbox, self._health = Inbox[Arrival](settings.queue), Health()
        self._frame = ""
        self._mounts: dict[str, list[Origin | None]] = {}
        self._likely: tuple[Origin, ...] = ()
        self._unpublished_at = time.monotonic()

        kind = ros.published(self._name) or POINT_CLOUD2
        self._kind = POINT_CLOUD2 if self._objection_to(kind) else kind
        self._outputs = Outputs(ros, settings.outputs, self._kind)
        tracking = None if settings.as_second else settings.tracking
        self._tracker = tracking and TopicTracker(ros, tracking)
        self._thread = Thread(target=self._work, name=self._name, daemon=True)
        self._thread.start()
        self._subscription = ros.subscribe(settings.topic, self._kind, self._receive)
        ros.log(f"Cleaning {self._name} into {self._outputs.clean.name}.")

    @property
    def _topic(self) -> Topic:
        return Topic(self._name, self._kind, self._ros.encoding, 0)

    def stop(self) -> None:
        """Finish the scan at hand, and leave those that wait."""
        self._inbox.close()
        self._thread.join()
        if self._tracker:
            self._tracker.stop()

    def _receive(self, data: bytes) -> None:
        stamp = stamp_of(self._topic, data)
        if self._settings.as_first:
            self._settings.as_first.note_arrival(stamp, is_first=True)
        if self._settings.as_second:
            self._settings.as_second.note_arrival(stamp, is_first=False)
        self._health.note_arrival(
            stamp, dropped_one=self._inbox.put(Arrival(data, time.monotonic()))
        )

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
            stamp, pairing = stamp_of(self._topic, arrival.data), self._settings.as_second
            self._frame = message.frame or self._frame
            cleaning = pairing and pairing.offer(stamp, message)
            cleaning = cleaning or self._cleaned(message, stamp, notes)
            findings = Findings.of(cleaning, self._frame)
            cleaned = message.encode(cleaning.cloud) if findings.is_cleaned else arrival.data
        except Exception as error:  # A vehicle needs a snowy scan more than it needs none.
            self._outputs.clean.publish(arrival.data)
            self._health.note_result(arrival.time, None, [*notes, passed_on(error)])
            return
        self._outputs.clean.publish(cleaned)
        if not len(cleaning.scan):
            notes.append("a scan was passed on unchanged: it is empty")
        self._health.note_result(arrival.time, findings, [*notes, *cleaning.notes])
        self._outputs.publish_findings(message, cleaning)
        if self._tracker and len(cleaning.scan):  # A blind sensor must not report a clear road.
            nanoseconds = nanoseconds_of(self._topic, arrival.data)
            self._tracker.offer(cleaning, self._frame, nanoseconds, arrival.time)

    def _cleaned(self, message: CloudMessage, stamp: float, notes: list[str]) -> Cleaning:
        frame = self._frame
        cleaner = self._cleaners.cleaner_for(frame, message.cloud)
        if cleaner.settings.method is not (method := self._parameters.method):
            cleaner.settings = replace(cleaner.settings, method=method)
        given = self._origins_in_tf(frame, stamp, notes)
        if not given and cleaner.settings.finds_sensors:
            # Only a guess, so each scan checks it. One that was refuted must not come back.
            likely = self._tf.likely_origins(self._name, frame, stamp)
            if likely and likely != self._likely:
                settled = cleaner.settings.settled._replace(origins=likely)
                cleaner.settings = cleaner.settings.settling(settled)
                self._likely = likely
        pose = self._tf.pose(frame, stamp) if cleaner.settings.memory else None
        origin = as_placement(given) if given else cleaner.settings.origin
        pairing = self._settings.as_first
        with pairing.partner(stamp, message, origin) if pairing else nullcontext() as offer:
            messages = [message, offer.message] if offer else [message]
            clouds = [as_cloud(each.cloud, given or None) for each in messages]
            results = cleaner.together(clouds, time=stamp or None, pose=pose)
            if offer:
                offer.cleaning = results[1]
        return results[0]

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
        scans, *others = self._health.statuses(self._parameters.limits)
        if self._health.is_silent:
            level, message = self._look_into_silence()
            scans = scans._replace(level=level, message=message)
        others += [self._tracker.status()] if self._tracker else []
        return [TopicStatus(self._name, self._frame, each) for each in (scans, *others)]

    def _look_into_silence(self) -> tuple[Level, str]:
        """Say why no scan has come of late. If they are of another type, take that from now on."""
        kind = self._ros.published(self._name)
        if kind is None:
            self._unpublished_at = time.monotonic()
            return Level.WARN, "nothing publishes this topic; start the driver, or check the name"
        if objection := self._objection_to(kind):
            return Level.ERROR, f"the topic's type is {kind}; {objection}"
        if kind != self._kind:
            self._subscription.close()
            self._outputs.change_type(kind)
            self._kind, self._unpublished_at = kind, time.monotonic()
            self._subscription = self._ros.subscribe(self._settings.topic, kind, self._receive)
        if time.monotonic() < self._unpublished_at + RECENT:
            return Level.OK, "waiting for the first scan"
        remedy = self._ros.silence_remedy
        return Level.ERROR, f"the topic has a publisher, but nothing arrives. {remedy}"

    def _objection_to(self, kind: str) -> str | None:
        if not holds_clouds(Topic(self._name, kind, self._ros.encoding, 0)):
            return "have the driver publish PointCloud2"
        return None if self._ros.knows(kind) else "source the driver's setup.bash before the node"
