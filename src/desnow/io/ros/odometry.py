"""Where a frame was at some time, by the transforms that a recording has shown so far."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles
from desnow.errors import DesnowError
from desnow.io.ros.decoding import decode_transforms
from desnow.io.ros.recording import Message, Topic
from desnow.io.viewpoint import to_matrix

WORLD_FRAME = re.compile(r"(^|[/_])(map|odom|world|earth|utm|camera_init)$")
"""The names of frames that stand still."""

_KEPT = 500  # Transforms of each link: half a second at 1 kHz, by which time a cloud has come.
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
        self._links: dict[str, deque[_Transform]] = defaultdict(lambda: deque(maxlen=_KEPT))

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
                self._links[each.child_frame_id.lstrip("/")].append(transform)

    def pose(self, frame: str, stamp: float) -> Doubles | None:
        """The 4×4 matrix into the nearest frame that stands still, if the transforms reach one."""
        frame, pose = frame.lstrip("/"), np.eye(4)
        for _ in range(len(self._links)):  # Bounded, in case the links form a circle.
            if frame not in self._links or (values := _at(self._links[frame], stamp)) is None:
                break
            link = np.eye(4)
            link[:3, :3], link[:3, 3] = to_matrix(values[3:].tolist()), values[:3]
            frame, pose = self._links[frame][-1].parent, link @ pose
            if WORLD_FRAME.search(frame.lower()):
                return pose
        return None


def _at(link: deque[_Transform], stamp: float) -> Doubles | None:
    """Between the two transforms nearest in time, or a little beyond them."""
    if link[-1].stamp is None:
        return np.array(link[-1].values)
    by_stamp = {each.stamp - stamp: each.values for each in link if each.stamp is not None}
    nearest = sorted(by_stamp, key=abs)[:2]
    if abs(nearest[0]) > _LONGEST_REACH:
        return None
    first, second = np.array(by_stamp[nearest[0]]), np.array(by_stamp[nearest[-1]])
    if not np.isfinite([first, second]).all():
        return None
    second[3:] *= np.copysign(1, first[3:] @ second[3:])  # Both signs mean the same rotation.
    return np.asarray(first + (second - first) * nearest[0] / (nearest[0] - nearest[-1] or 1))
