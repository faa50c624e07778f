"""What live TF says of a topic's sensors and of their motion."""

import math
import re
from collections.abc import Sequence
from threading import Lock

from desnow.cloud import Doubles, Origin
from desnow.io.ros.decoding import TRANSFORMS
from desnow.io.ros.recording import Message, Topic
from desnow.io.ros.transforms import Transforms
from desnow.live.middleware import Middleware
from desnow.sensors.confirmation import SAME_PLACE

_LIDAR = re.compile(r"lidar|velodyne|vl[ps]|ouster|os_sensor|livox|hesai|pandar|robosense", re.I)
_MERGED = re.compile(r"concat|merge|fuse|combine", re.I)
_WORD = re.compile(r"[a-z]+|\d+")


class LiveTransforms:
    """Listens to /tf and /tf_static. Threads may share it, and it never waits for a transform."""

    def __init__(self, ros: Middleware) -> None:
        topics = [Topic(name, TRANSFORMS, ros.encoding, 0) for name in ("/tf", "/tf_static")]
        self._transforms, self._lock = Transforms(topics), Lock()
        self._tree = self._transforms.tree_of("/")
        if not ros.knows(TRANSFORMS):
            ros.log("TF is not used, since tf2_msgs is not installed")
            return
        for name in self._transforms.topics:
            self._listen(ros, name)

    def _listen(self, ros: Middleware, topic: str) -> None:
        def receive(data: bytes) -> None:
            with self._lock:
                self._transforms.add(Message(topic, 0, data))

        ros.subscribe(topic, TRANSFORMS, receive, latched=topic == "/tf_static")

    def pose(self, frame: str, stamp: float) -> Doubles | None:
        """The 4×4 matrix into a frame that stands still, if TF reaches one."""
        with self._lock:
            return self._tree.pose(frame, stamp)

    def origins(self, sensors: Sequence[str], frame: str, stamp: float) -> list[Origin | None]:
        """Each sensor frame's place in a cloud's frame, or None if TF does not join the two."""
        with self._lock:
            return [self._tree.origin_of(sensor, frame, stamp) for sensor in sensors]

    def likely_origins(self, topic: str, frame: str, stamp: float) -> tuple[Origin, ...]:
        """Where TF has the LiDARs that a topic seems to come from, judging by their names."""
        if _LIDAR.search(frame):
            return ()
        with self._lock:
            # A mount's frame comes after the sensor's own, whose name it usually lengthens.
            lidars = sorted(filter(_LIDAR.search, self._tree.links), key=len)
        is_merged = bool(_MERGED.search(topic))
        if lidars and not is_merged:
            shared = {lidar: len(_words(lidar) & _words(topic)) for lidar in lidars}
            most = max(shared.values())
            lidars = [lidar for lidar in lidars if shared[lidar] == most]
        places: list[Origin] = []
        for place in filter(None, self.origins(lidars, frame, stamp)):
            if all(math.dist(place, other) > SAME_PLACE for other in places):
                places.append(place)
        return tuple(places) if is_merged or len(places) == 1 else ()


def _words(name: str) -> set[str]:
    return set(_WORD.findall(name.lower()))
