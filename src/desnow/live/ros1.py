"""ROS 1, through rospy."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import rospy
from rosgraph.names import is_legal_name

from desnow.errors import DesnowError
from desnow.io.ros.decoding import typestore
from desnow.live.middleware import Bytes

_DEPTH = 5  # Messages that wait for a slow subscriber. Without a limit, it would stall the node.
_BUFFER = 1 << 22  # Bytes read at once. With rospy's 64 kB, large clouds queue in the socket.


class _Publisher:
    def __init__(self, topic: str, kind: str) -> None:
        self._raw = _raw_type(kind)
        self._publisher = rospy.Publisher(topic, self._raw, tcp_nodelay=True, queue_size=_DEPTH)
        self.name: str = self._publisher.resolved_name

    def publish(self, data: Bytes) -> None:
        self._publisher.publish(self._raw().deserialize(data))

    def has_subscribers(self) -> bool:
        return bool(self._publisher.get_num_connections())


class Ros1:
    """A `Middleware`."""

    encoding = "ros1"
    silence_remedy = (
        "Check that the driver is sending, and that this machine can reach the address that the "
        "driver's ROS_IP or ROS_HOSTNAME gives"
    )

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        if "--ros-args" in arguments:
            raise DesnowError("--ros-args is for ROS 2; in ROS 1, write FROM:=TO or _NAME:=VALUE")
        try:
            rospy.init_node(name, [name, *arguments], disable_signals=True)
        except (rospy.ROSException, ValueError) as error:
            raise DesnowError(f"ROS could not start the node: {error}") from error
        self.name: str = rospy.get_name()

    def parameters(self) -> dict[str, Any]:
        return dict(_flattened(rospy.get_param("~", {})))

    def resolve(self, topic: str) -> str:
        if not topic or not is_legal_name(topic):
            raise DesnowError(f"{topic!r} is no topic's name")
        return str(rospy.resolve_name(topic))

    def advertise(self, topic: str, kind: str) -> _Publisher:
        return _Publisher(topic, kind)

    def subscribe(
        self, topic: str, kind: str, receive: Callable[[bytes], None], *, latched: bool = False
    ) -> bool:
        def deliver(message: Any) -> None:
            receive(message._buff)

        # No queue_size: rospy would drop scans without counting them.
        rospy.Subscriber(topic, _raw_type(kind), deliver, buff_size=_BUFFER, tcp_nodelay=True)
        return True

    def published(self, topic: str) -> str | None:
        try:
            kind = dict(rospy.get_published_topics()).get(topic)
        except (OSError, rospy.ROSException):  # Connections outlive the master.
            return None
        return str(kind).replace("/", "/msg/") if kind else None

    def now(self) -> int:
        return int(rospy.get_rostime().to_nsec())

    def log(self, text: str, *, is_warning: bool = False) -> None:
        (rospy.logwarn if is_warning else rospy.loginfo)("%s", text)

    def spin(self, seconds: float) -> bool:
        time.sleep(seconds)  # rospy delivers messages on threads of its own.
        return not rospy.is_shutdown()

    def close(self) -> None:
        rospy.signal_shutdown("stopped")


def _raw_type(kind: str) -> type[Any]:
    """A class that tells its peers the true type, and holds a message's bytes as they are."""
    text, checksum = typestore("ros1").generate_msgdef(kind)
    identity = {"_type": kind.replace("/msg/", "/"), "_md5sum": checksum, "_full_text": text}
    return type("Raw", (rospy.AnyMsg,), identity)


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
