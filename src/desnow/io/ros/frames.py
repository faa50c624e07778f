"""Where a sensor stands in a cloud's frame, by a recording's `/tf_static`."""

from typing import Any

import numpy as np

from desnow.cloud import Doubles, Origin, as_origin
from desnow.errors import DesnowError
from desnow.io.ros.decoding import decode_transforms
from desnow.io.ros.recording import Recording


class StaticFrames:
    def __init__(self, recording: Recording) -> None:
        topics = {
            topic.name: topic for topic in recording.topics() if topic.name.endswith("tf_static")
        }
        self._links = {
            link.child_frame_id.lstrip("/"): (
                link.header.frame_id.lstrip("/"),
                _matrix(link.transform),
            )
            for message in (recording.messages(topics) if topics else ())
            for link in decode_transforms(topics[message.topic], message.data)
        }

    def origin_of(self, sensor: str, frame: str) -> Origin:
        """The sensor frame's origin, in the coordinates of another frame."""
        (sensor_root, sensor_pose), (root, pose) = self._from_root(sensor), self._from_root(frame)
        if sensor_root != root:
            known = sorted({*self._links, *(parent for parent, _ in self._links.values())})
            raise DesnowError(
                f"/tf_static does not link {sensor} to {frame}; its frames are: "
                f"{', '.join(known) or 'none'}. Name another, or give --origin"
            )
        return as_origin(np.linalg.solve(pose, sensor_pose[:, 3])[:3])

    def _from_root(self, frame: str) -> tuple[str, Doubles]:
        frame, pose = frame.lstrip("/"), np.eye(4)
        for _ in self._links:  # Bounded, in case the links form a circle.
            if frame in self._links:
                frame, step = self._links[frame]
                pose = step @ pose
        return frame, pose


def _matrix(transform: Any) -> Doubles:
    turn, shift = transform.rotation, transform.translation
    x, y, z, w = turn.x, turn.y, turn.z, turn.w
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * (w * cross + cross @ cross) / (x * x + y * y + z * z + w * w or 1)
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix
