"""The ROS node: one body of logic, over either version's `Middleware`."""

import gc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from desnow.cleaning.cleaner import new_cleaner
from desnow.cleaning.steps import CleanerSettings
from desnow.cleaning.weather.baseline import Baseline
from desnow.cloud import AUTO, Placement
from desnow.errors import DesnowError, unknown
from desnow.live.diagnostics import Diagnostics
from desnow.live.middleware import Middleware
from desnow.live.outputs import OutputNames
from desnow.live.pairing import Pairing
from desnow.live.parameters import Limits, Parameters
from desnow.live.topics import TopicCleaner, TopicSettings
from desnow.live.tracking import TrackSettings, missing_packages
from desnow.live.transforms import LiveTransforms
from desnow.stream.second_returns import is_named_after

_TICK = 0.1  # Seconds between looks at the graph and at the statuses.


@dataclass(frozen=True, kw_only=True)
class NodeSettings:
    """In the names of the outputs, `{topic}` stands for the input's full name."""

    cleaner: CleanerSettings
    topics: Sequence[str]
    origins: Mapping[str, Placement]
    """By topic, with a leading slash. The key "" stands for every topic."""
    sensor_frames: Mapping[str, tuple[str, ...]]
    """By topic too."""
    baselines: Mapping[str, Baseline]
    """And these."""
    outputs: OutputNames
    limits: Limits
    queue: int
    """The most scans of a topic that wait."""
    tracking: TrackSettings | None = None


def run_node(ros: Middleware, settings: NodeSettings, is_stopped: Callable[[], bool]) -> None:
    """Clean the topics until ROS ends the node, or `is_stopped` says so.

    Raises:
        DesnowError: If a topic's name is not valid or is used twice. No message raises one.
    """
    each_topic = _each_topic(ros, settings)
    for cleaner in {each.cleaner.origin: each.cleaner for each in each_topic}.values():
        new_cleaner(cleaner).warm_up()
    if settings.tracking:
        for package in missing_packages(ros):
            ros.log(f"Install ROS's {package} to get the tracks in its type.", is_warning=True)
        settings.tracking.new_tracker().warm_up()
    gc.freeze()  # A full collection over Numba's objects would take as long as several scans.

    diagnostics, transforms = Diagnostics(ros), LiveTransforms(ros)
    parameters = Parameters(settings.cleaner.method, settings.limits)

    def change(values: Mapping[str, Any]) -> None:
        parameters.change(values)
        ros.log(f"Set {', '.join(f'{name} to {value}' for name, value in values.items())}.")

    ros.follow_parameters(parameters.values(), change)
    topics = [TopicCleaner(ros, each, transforms, parameters) for each in _paired(ros, each_topic)]
    try:
        while not is_stopped() and ros.spin(_TICK):
            diagnostics.report([status for topic in topics for status in topic.statuses()])
    finally:
        for topic in topics:
            topic.stop()


def _each_topic(ros: Middleware, settings: NodeSettings) -> list[TopicSettings]:
    own = {*settings.origins, *settings.sensor_frames} - {""}
    made, unused = [], own | settings.baselines.keys() - {""}
    for topic in settings.topics:
        full_name = ros.resolve(topic)
        names = full_name, "/" + topic.lstrip("/")
        key = next((name for name in names if name in own), "")
        unused -= {*names}
        origin, frames = settings.origins.get(key), settings.sensor_frames.get(key, ())
        if origin == AUTO and frames:
            origin = None  # As in a recording, TF has the first word.
        made.append(
            TopicSettings(
                topic=topic,
                cleaner=replace(settings.cleaner, origin=origin),
                sensor_frames=frames if origin is None else (),
                baseline=next(filter(None, map(settings.baselines.get, (*names, ""))), None),
                outputs=OutputNames(
                    *(each.replace("{topic}", full_name) for each in settings.outputs)
                ),
                queue=settings.queue,
                tracking=settings.tracking and settings.tracking.of_topic(full_name),
            )
        )
    if unused:
        raise unknown("topic", min(unused), map(ros.resolve, settings.topics))
    _check_distinct(ros, made)
    return made


def _paired(ros: Middleware, topics: Sequence[TopicSettings]) -> list[TopicSettings]:
    """A topic that is named as another's second returns may be cleaned with that one."""
    named = {ros.resolve(each.topic): each for each in topics}
    for first, second in permutations(named, 2):
        if is_named_after(second, first) and not (named[first].as_first or named[second].as_second):
            pairing = Pairing()
            named[first] = replace(named[first], as_first=pairing)
            named[second] = replace(named[second], as_second=pairing)
    return list(named.values())


def _check_distinct(ros: Middleware, topics: Sequence[TopicSettings]) -> None:
    """An output that is also an input would go round for ever."""
    typed = [name for each in topics for name in (each.topic, *each.outputs)]
    for tracking in filter(None, (each.tracking for each in topics)):
        typed += tracking.markers, tracking.detections
    names = list(map(ros.resolve, typed))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DesnowError(
            f"{repeated[0]} is used twice. Name each input once, and give each output a name of "
            "its own, such as '{topic}/clean'"
        )
