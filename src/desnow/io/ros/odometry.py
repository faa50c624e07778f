"""Where a frame was at some time, by the transforms that have come so far."""

import re
from collections import ChainMap, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Origin, as_origin
from desnow.errors import DesnowError
from desnow.io.ros.decoding import decode_transforms
from desnow.io.ros.recording import Message, Topic
from desnow.io.viewpoint import to_matrix

WORLD_FRAME = re.compile(r"(^|[/_])(map|odom|world|earth|utm|camera_init)$")
"""The names of frames that stand still."""

_KEPT = 500  # Transforms of each link: half a second at 1 kHz, by which time a cloud has come.
_MOST_FRAMES = 500  # Of each kind. A tracker may give every object that it sees a new frame.
_DEEPEST = 50  # Links from a frame to the root. Only a circle has more.
_FARTHEST = 1e9  # Metres. A lost odometry sends more, or NaN.
_LONGEST_REACH = 0.2  # Seconds from the nearest transform. Beyond it, a vehicle may have swerved.


class _Transform(NamedTuple):
    stamp: float | None
    """In seconds. A static transform has none."""
    parent: str
    values: tuple[float, ...]
    """The shift, then a quaternion with w first."""


class Odometry:
    """Give it the messages in their order. It never waits for a later one."""

    def __init__(self, topics: Iterable[Topic]) -> None:
        self.topics = {
            topic.name: topic
            for topic in topics
            if topic.type.endswith("/TFMessage") and topic.encoding in ("ros1", "cdr")
        }
        # By their child frames, of which the one that was heard of last comes last.
        self._static: dict[str, deque[_Transform]] = {}
        self._moving: dict[str, deque[_Transform]] = {}
        self._links = ChainMap(self._static, self._moving)

    def add(self, message: Message) -> None:
        """Take note of a message, if it holds transforms."""
        if message.topic not in self.topics:
            return
        with suppress(DesnowError):  # The scans themselves then show the motion.
            for each in decode_transforms(self.topics[message.topic], message.data):
                stamp = each.header.stamp.sec + each.header.stamp.nanosec / 1e9
                shift, turn = each.transform.translation, each.transform.rotation
                transform = _Transform(
                    None if message.topic.endswith("tf_static") else stamp,
                    each.header.frame_id.lstrip("/"),
                    (shift.x, shift.y, shift.z, turn.w, turn.x, turn.y, turn.z),
                )
                if all(abs(value) < _FARTHEST for value in transform.values):
                    self._keep(each.child_frame_id.lstrip("/"), transform)

    def _keep(self, frame: str, transform: _Transform) -> None:
        links = self._static if transform.stamp is None else self._moving
        links[frame] = links.pop(frame, deque(maxlen=_KEPT))
        links[frame].append(transform)
        if len(links) > _MOST_FRAMES:
            del links[next(iter(links))]

    @property
    def frames(self) -> list[str]:
        """Those that have a parent."""
        return list(self._links)

    def pose(self, frame: str, stamp: float) -> Doubles | None:
        """The 4×4 matrix into the nearest frame that stands still, if the transforms reach one."""
        above = islice(self._poses(frame, stamp), 1, None)
        return next((pose for name, pose in above if WORLD_FRAME.search(name.lower())), None)

    def origin_of(self, sensor: str, frame: str, stamp: float) -> Origin | None:
        """The sensor frame's origin in the coordinates of another, if the transforms join them."""
        own = dict(self._poses(sensor, stamp))
        for name, pose in self._poses(frame, stamp):
            if name in own:
                return as_origin(pose[:3, :3].T @ (own[name][:3, 3] - pose[:3, 3]))
        return None

    def _poses(self, frame: str, stamp: float) -> Iterator[tuple[str, Doubles]]:
        """A frame and those above it, each with the 4×4 matrix into it."""
        frame, pose = frame.lstrip("/"), np.eye(4)
        for _ in range(_DEEPEST):
            yield frame, pose
            if frame not in self._links or (values := _at(self._links[frame], stamp)) is None:
                return
            link = np.eye(4)
            link[:3, :3], link[:3, 3] = to_matrix(values[3:].tolist()), values[:3]
            frame, pose = self._links[frame][-1].parent, link @ pose


def _at(link: deque[_Transform], stamp: float) -> Doubles | None:
    """Between the two transforms nearest in time, or a little beyond them."""
    if link[-1].stamp is None:
        return np.array(link[-1].values)
    by_stamp = {each.stamp - stamp: each.values for each in link if each.stamp is not None}
    nearest = sorted(by_stamp, key=abs)[:2]
    if abs(nearest[0]) > _LONGEST_REACH:
        return None
    first, second = np.array(by_stamp[nearest[0]]), np.array(by_stamp[nearest[-1]])
    second[3:] *= np.copysign(1, first[3:] @ second[3:])  # Both signs mean the same rotation.
    return np.asarray(first + (second - first) * nearest[0] / (nearest[0] - nearest[-1] or 1))
