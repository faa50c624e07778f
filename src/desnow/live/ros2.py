"""ROS 2, through rclpy."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from desnow.errors import DesnowError
from desnow.io.ros.decoding import TRANSFORMS
from desnow.live.fastdds import large_message_profile
from desnow.live.middleware import Bytes, Values

_DEPTH = 5  # Messages that wait in the middleware. The node's own queue takes them at once.
_TF_DEPTH = 100  # As tf2 has it: /tf comes in bursts, and each publisher of /tf_static sends one.
# Seconds. With any other timeout than its last, rclpy begins its round of the topics again, so
# that a busy one would starve those after it.
_WAIT = 0.02
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class _Publisher:
    def __init__(self, node: Any, publisher: Any) -> None:
        self._node, self._publisher = node, publisher
        self.name: str = publisher.topic_name

    def publish(self, data: Bytes) -> None:
        self._publisher.publish(bytes(data))

    def has_subscribers(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)


@dataclass
class _Input:
    """A topic whose subscription follows the quality of service that its publishers offer."""

    node: Any
    topic: str
    full_name: str
    type: Any
    receive: Callable[[bytes], None]
    depth: int
    subscription: Any = None
    profile: Any = None
    is_open: bool = True

    def close(self) -> None:
        self.is_open = False
        self.node.destroy_subscription(self.subscription)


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
                    name,
                    allow_undeclared_parameters=True,
                    automatically_declare_parameters_from_overrides=True,
                )
        except RuntimeError as error:
            raise DesnowError(f"ROS could not start the node: {error!r}") from error
        self._change: Callable[[Values], None] | None = None
        self._node.add_on_set_parameters_callback(self._on_set)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._inputs: list[_Input] = []
        self.name: str = self._node.get_fully_qualified_name()

    def parameters(self) -> dict[str, Any]:
        given = self._node.get_parameters_by_prefix("").items()
        return {name: each.value for name, each in given if not name.startswith(_ROS_PARAMETERS)}

    def follow_parameters(self, current: Values, change: Callable[[Values], None]) -> None:
        for name, value in current.items():  # So that `ros2 param get` gives what is in force.
            if self._node.has_parameter(name):
                self._node.undeclare_parameter(name)
            descriptor = ParameterDescriptor(dynamic_typing=True)
            self._node.declare_parameter(name, value, descriptor, ignore_override=True)
        self._change = change

    def _on_set(self, parameters: Sequence[Any]) -> Any:
        own = {
            each.name: each.value
            for each in parameters
            if not each.name.startswith(_ROS_PARAMETERS)
        }
        try:
            if own and self._change:
                self._change(own)
        except DesnowError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def knows(self, kind: str) -> bool:
        return find_spec(kind.partition("/")[0]) is not None

    def resolve(self, topic: str) -> str:
        try:
            return str(self._node.resolve_topic_name(topic))
        except (NameValidationException, RuntimeError, ValueError) as error:
            raise DesnowError(f"{topic!r} is no topic's name") from error

    def advertise(self, topic: str, kind: str) -> _Publisher:
        # A reliable publisher matches every subscriber, and never waits with a limited history.
        publisher = self._node.create_publisher(_type(kind), topic, QoSProfile(depth=_DEPTH))
        return _Publisher(self._node, publisher)

    def subscribe(
        self, topic: str, kind: str, receive: Callable[[bytes], None], *, latched: bool = False
    ) -> _Input:
        depth = _TF_DEPTH if kind == TRANSFORMS else _DEPTH
        made = _Input(self._node, topic, self.resolve(topic), _type(kind), receive, depth)
        if latched:
            profile = QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            made.subscription = self._node.create_subscription(
                made.type, topic, receive, profile, raw=True
            )
        else:
            self._inputs.append(made)
            self._match(made)
        return made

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
        self._inputs = [each for each in self._inputs if each.is_open]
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
