"""ROS 1, through rospy."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import rospy
from rosgraph.names import is_legal_name

from desnow.errors import DesnowError
from desnow.io.ros.decoding import ros1_definition
from desnow.live.middleware import Bytes, Values

_DEPTH = 5  # Messages that wait for a slow subscriber. Without a limit, it would stall the node.
_BUFFER = 1 << 22  # Bytes read at once. With rospy's 64 kB, large clouds queue in the socket.
_PARAMETER_PERIOD = 0.5  # Seconds between looks at the parameters.


class _Publisher:
    def __init__(self, topic: str, kind: str) -> None:
        self._raw = _raw_type(kind)
        self._publisher = rospy.Publisher(topic, self._raw, tcp_nodelay=True, queue_size=_DEPTH)
        self.name: str = self._publisher.resolved_name

    def publish(self, data: Bytes) -> None:
        self._publisher.publish(self._raw().deserialize(data))

    def has_subscribers(self) -> bool:
        return bool(self._publisher.get_num_connections())

    def close(self) -> None:
        self._publisher.unregister()


class _Subscription(NamedTuple):
    subscriber: Any

    def close(self) -> None:
        self.subscriber.unregister()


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
        self._change: Callable[[Values], None] | None = None
        self._stated = self.parameters()
        self._looked = time.monotonic()

    def parameters(self) -> dict[str, Any]:
        return dict(_flattened(rospy.get_param("~", {})))

    def follow_parameters(self, current: Values, change: Callable[[Values], None]) -> None:
        self._change = change

    def _look_at_parameters(self, change: Callable[[Values], None]) -> None:
        """The master stores whatever is set, so a value that is refused must be put back."""
        stated = self.parameters()
        changes = {
            name: value
            for name, value in stated.items()
            if repr(value) != repr(self._stated.get(name))
        }
        try:
            if changes:
                change(changes)
                self._stated = stated
        except DesnowError as error:
            self.log(f"Refused a change: {error}", is_warning=True)
            for name in changes:
                if name in self._stated:
                    rospy.set_param("~" + name.replace(".", "/"), self._stated[name])
                else:
                    rospy.delete_param("~" + name.replace(".", "/"))

    def knows(self, kind: str) -> bool:
        return True

    def resolve(self, topic: str) -> str:
        if not topic or not is_legal_name(topic):
            raise DesnowError(f"{topic!r} is no topic's name")
        return str(rospy.resolve_name(topic))

    def advertise(self, topic: str, kind: str) -> _Publisher:
        return _Publisher(topic, kind)

    def subscribe(
        self, topic: str, kind: str, receive: Callable[[bytes], None], *, latched: bool = False
    ) -> _Subscription:
        def deliver(message: Any) -> None:
            receive(message._buff)

        # No queue_size: rospy would drop scans without counting them.
        raw = _raw_type(kind)
        return _Subscription(
            rospy.Subscriber(topic, raw, deliver, buff_size=_BUFFER, tcp_nodelay=True)
        )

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
        if self._change and time.monotonic() > self._looked + _PARAMETER_PERIOD:
            self._looked = time.monotonic()
            with suppress(OSError, KeyError, rospy.ROSException):  # The node outlives the master.
                self._look_at_parameters(self._change)
        return not rospy.is_shutdown()

    def close(self) -> None:
        rospy.signal_shutdown("stopped")


def _raw_type(kind: str) -> type[Any]:
    """A class that tells its peers the true type, and holds a message's bytes as they are."""
    text, checksum = ros1_definition(kind)
    identity = {"_type": kind.replace("/msg/", "/"), "_md5sum": checksum, "_full_text": text}
    return type("Raw", (rospy.AnyMsg,), identity)


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
