"""The TF tree: where a frame was at some time, by the transforms that have come so far."""

import re
from collections import ChainMap, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Origin, as_origin
from desnow.errors import DesnowError
from desnow.io.ros.decoding import decode_transforms, holds_clouds, holds_transforms
from desnow.io.ros.recording import Message, Topic
from desnow.io.viewpoint import to_matrix

WORLD_FRAME = re.compile(r"(^|[/_])(map|odom|world|earth|utm|camera_init)$")
"""The names of frames that stand still."""

_KEPT = 500  # Transforms of each link: half a second at 1 kHz, by which time a cloud has come.
_MOST_FRAMES = 500  # On each topic. A tracker may give every object that it sees a new frame.
_DEEPEST = 50  # Links from a frame to the root. Only a circle has more.
_FARTHEST = 1e9  # Metres. A lost odometry sends more, or NaN.
_LONGEST_REACH = 0.2  # Seconds from the nearest transform. Beyond it, a vehicle may have swerved.
_MOST_DRIFT = 1e-3  # In metres or radians. A link on /tf that changes more is not fixed.


class _Transform(NamedTuple):
    stamp: float
    parent: str
    values: tuple[float, ...]
    """The shift, then a quaternion with w first."""


class Link:
    """A frame's latest transforms into its parent."""

    def __init__(self, first: _Transform, *, is_static: bool) -> None:
        self._first, self._is_static = first, is_static
        self._transforms = deque([first], maxlen=1 if is_static else _KEPT)
        self.is_fixed = True
        """It is static, or has never changed."""

    @property
    def parent(self) -> str:
        return self._transforms[-1].parent

    def add(self, new: _Transform) -> None:
        first = self._first
        if self.is_fixed and not self._is_static and new[1:] != first[1:]:
            drift = abs(_matrix(new.values) - _matrix(first.values)).max()
            self.is_fixed = new.parent == first.parent and drift <= _MOST_DRIFT
        if new.parent != self.parent:
            self._transforms.clear()
        self._transforms.append(new)

    def at(self, stamp: float | None) -> Doubles | None:
        """The 4×4 matrix between the transforms around a stamp, or a little beyond the nearest."""
        if stamp is None or self._is_static:
            return _matrix(self._transforms[-1].values)
        by_offset = {each.stamp - stamp: each.values for each in self._transforms}
        offsets = sorted(by_offset, key=abs)
        nearest = offsets[0]
        if abs(nearest) > _LONGEST_REACH:
            return None
        # Transforms come in bursts, and the slope within one says nothing of the motion.
        apart = (each for each in offsets if abs(each - nearest) >= abs(nearest) / 2)
        other = next((each for each in offsets if each * nearest < 0), next(apart, nearest))
        first, second = np.array(by_offset[nearest]), np.array(by_offset[other])
        second[3:] *= np.copysign(1, first[3:] @ second[3:])  # Both signs mean the same rotation.
        return _matrix(first + (second - first) * nearest / (nearest - other or 1))


def _matrix(values: Iterable[float]) -> Doubles:
    x, y, z, *quaternion = values
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = to_matrix(quaternion), (x, y, z)
    return matrix


class FrameTree(NamedTuple):
    """Without a stamp, it answers by each link's latest transform."""

    links: Mapping[str, Link]
    """By their child frames."""

    def pose(self, frame: str, stamp: float) -> Doubles | None:
        """The 4×4 matrix into the nearest frame that stands still, if the transforms reach one."""
        above = islice(self.ancestry(frame, stamp), 1, None)
        return next((pose for name, pose in above if WORLD_FRAME.search(name.lower())), None)

    def between(self, sensor: str, frame: str, stamp: float | None) -> Doubles | None:
        """The 4×4 matrix from the sensor's frame into another, if the transforms join them."""
        own = dict(self.ancestry(sensor, stamp))
        for name, pose in self.ancestry(frame, stamp):
            if name in own:
                return np.asarray(np.linalg.solve(pose, own[name]), np.float64)
        return None

    def origin_of(self, sensor: str, frame: str, stamp: float | None) -> Origin | None:
        """The sensor frame's origin in the coordinates of another, if the transforms join them."""
        mount = self.between(sensor, frame, stamp)
        return None if mount is None else as_origin(mount[:3, 3])

    def ancestry(self, frame: str, stamp: float | None) -> Iterator[tuple[str, Doubles]]:
        """A frame and those above it, each with the 4×4 matrix into it."""
        frame, pose = frame.lstrip("/"), np.eye(4)
        for _ in range(_DEEPEST):
            yield frame, pose
            if frame not in self.links or (step := self.links[frame].at(stamp)) is None:
                return
            frame, pose = self.links[frame].parent, step @ pose


class Transforms:
    """What a recording's or a node's topics of transforms have said.

    Give it the messages in their order. It never waits for a later one.
    """

    def __init__(self, topics: Iterable[Topic]) -> None:
        topics = list(topics)
        self.topics = {topic.name: topic for topic in topics if holds_transforms(topic)}
        self._clouds = [topic.name for topic in topics if holds_clouds(topic)]
        # Of a topic's links, the one that was heard of last comes last.
        self._links: dict[str, dict[str, Link]] = {name: {} for name in self.topics}

    def add(self, message: Message) -> None:
        """Take note of a message, if it holds transforms."""
        if message.topic not in self.topics:
            return
        with suppress(DesnowError):  # Other messages, or the scans themselves, may tell as much.
            for each in decode_transforms(self.topics[message.topic], message.data):
                shift, turn = each.transform.translation, each.transform.rotation
                transform = _Transform(
                    each.header.stamp.sec + each.header.stamp.nanosec / 1e9,
                    each.header.frame_id.lstrip("/"),
                    (shift.x, shift.y, shift.z, turn.w, turn.x, turn.y, turn.z),
                )
                if all(abs(value) < _FARTHEST for value in transform.values):
                    self._keep(message.topic, each.child_frame_id.lstrip("/"), transform)

    def _keep(self, topic: str, frame: str, transform: _Transform) -> None:
        links = self._links[topic]
        if link := links.pop(frame, None):
            link.add(transform)
        links[frame] = link or Link(transform, is_static=is_static(topic))
        if len(links) > _MOST_FRAMES:
            del links[next(iter(links))]

    def tree_of(self, cloud_topic: str) -> FrameTree:
        """The frames as a topic of clouds means them. The tree follows later messages.

        Robots that share a recording use the same frames' names, each in a namespace of its own.
        So the nearest namespace has the first word, and that of other clouds has none.
        """

        def is_within(name: str, topic: str) -> bool:
            return _namespace(name).startswith(_namespace(topic))

        own = [topic for topic in self.topics if is_within(cloud_topic, topic)]
        shared = [
            topic
            for topic in self.topics
            if topic not in own and not any(is_within(name, topic) for name in self._clouds)
        ]
        own.sort(key=lambda topic: (-len(_namespace(topic)), not is_static(topic)))
        shared.sort(key=is_static, reverse=True)
        return FrameTree(ChainMap(*(self._links[topic] for topic in own + shared)))


def is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def _namespace(topic: str) -> str:
    """With a slash at each end."""
    return ("/" + topic.lstrip("/")).rpartition("/")[0] + "/"
