"""ROS 2, through rclpy."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from desnow.errors import DesnowError
from desnow.io.ros.decoding import TRANSFORMS
from desnow.live.fastdds import large_message_profile
from desnow.live.middleware import Bytes

_DEPTH = 5  # Messages that wait in the middleware. The node's own queue takes them at once.
_TF_DEPTH = 100  # As tf2 has it: /tf comes in bursts, and each publisher of /tf_static sends one.
# Seconds. With any other timeout than its last, rclpy begins its round of the topics again, so
# that a busy one would starve those after it.
_WAIT = 0.02
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class _Publisher:
    def __init__(self, publisher: Any) -> None:
        self._publisher = publisher
        self.name: str = publisher.topic_name

    def publish(self, data: Bytes) -> None:
        self._publisher.publish(bytes(data))

    def has_subscribers(self) -> bool:
        return bool(self._publisher.get_subscription_count())


@dataclass
class _Input:
    """A topic whose subscription follows the quality of service that its publishers offer."""

    topic: str
    full_name: str
    type: Any
    receive: Callable[[bytes], None]
    depth: int
    subscription: Any = None
    profile: Any = None


class Ros2:
    """A `Middleware`."""

    encoding = "cdr"
    silence_remedy = (
        "If the driver is sending, its clouds are too large for the transport: have it publish "
        "reliably, or start it with the profile that `desnow node --fastdds-profile` prints"
    )

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        try:
            rclpy.init(args=[name, *arguments], signal_handler_options=SignalHandlerOptions.NO)
            with large_message_profile():
                self._node = rclpy.create_node(
                    name, automatically_declare_parameters_from_overrides=True
                )
        except RuntimeError as error:
            raise DesnowError(f"ROS could not start the node: {error!r}") from error
        self._node.add_on_set_parameters_callback(_refuse_changes)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._inputs: list[_Input] = []
        self.name: str = self._node.get_fully_qualified_name()

    def parameters(self) -> dict[str, Any]:
        given = self._node.get_parameters_by_prefix("").items()
        return {name: each.value for name, each in given if not name.startswith(_ROS_PARAMETERS)}

    def resolve(self, topic: str) -> str:
        try:
            return str(self._node.resolve_topic_name(topic))
        except (NameValidationException, RuntimeError, ValueError) as error:
            raise DesnowError(f"{topic!r} is no topic's name") from error

    def advertise(self, topic: str, kind: str) -> _Publisher:
        # A reliable publisher matches every subscriber, and never waits with a limited history.
        return _Publisher(self._node.create_publisher(_type(kind), topic, QoSProfile(depth=_DEPTH)))

    def subscribe(
        self, topic: str, kind: str, receive: Callable[[bytes], None], *, latched: bool = False
    ) -> bool:
        if not find_spec(kind.partition("/")[0]):
            return False
        depth = _TF_DEPTH if kind == TRANSFORMS else _DEPTH
        if latched:
            profile = QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._node.create_subscription(_type(kind), topic, receive, profile, raw=True)
        else:
            self._inputs.append(_Input(topic, self.resolve(topic), _type(kind), receive, depth))
            self._match(self._inputs[-1])
        return True

    def published(self, topic: str) -> str | None:
        publishers = self._node.get_publishers_info_by_topic(topic)
        return str(publishers[0].topic_type) if publishers else None

    def now(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    def log(self, text: str, *, is_warning: bool = False) -> None:
        # rclpy ties a severity to the line that logs.
        if is_warning:
            self._node.get_logger().warning(text)
        else:
            self._node.get_logger().info(text)

    def spin(self, seconds: float) -> bool:
        for each in self._inputs:
            self._match(each)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._executor.spin_once(_WAIT)
        return bool(rclpy.ok())

    def _match(self, each: _Input) -> None:
        """Subscribe with the most that all the publishers offer. More would leave some out.

        Until one shows, ask for the least. A discovery server tells of no publisher, and a bridge
        makes none, unless there is a subscription.
        """
        publishers = self._node.get_publishers_info_by_topic(each.full_name)
        offers = [publisher.qos_profile for publisher in publishers]
        profile = QoSProfile(depth=each.depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        if offers and all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers):
            profile.reliability = ReliabilityPolicy.RELIABLE
        if offers and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if each.subscription and (not offers or profile == each.profile):
            return
        earlier, each.profile = each.subscription, profile
        each.subscription = self._node.create_subscription(
            each.type, each.topic, each.receive, profile, raw=True
        )
        if earlier:  # Only now, so that a bridge never sees the topic unwanted.
            self._node.destroy_subscription(earlier)

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        rclpy.try_shutdown()


def _type(kind: str) -> Any:
    package, _, name = kind.rpartition("/")
    return getattr(import_module(package.replace("/", ".")), name)


def _refuse_changes(parameters: Sequence[Any]) -> Any:
    """Otherwise `ros2 param set` would report a success that changes nothing."""
    allowed = all(each.name.startswith(_ROS_PARAMETERS) for each in parameters)
    reason = "" if allowed else "desnow reads its parameters when it starts, so restart it"
    return SetParametersResult(successful=allowed, reason=reason)
