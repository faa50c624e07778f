"""What the node needs of ROS 1 or ROS 2. Messages cross this boundary as bytes.

A client library's own decoder may raise an error in its threads, or stall, on a malformed message.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

Bytes = bytes | memoryview
Values = Mapping[str, Any]


class Publisher(Protocol):
    name: str
    """The topic's full name, after remapping."""

    def publish(self, data: Bytes) -> None: ...

    def has_subscribers(self) -> bool: ...

    def close(self) -> None: ...


class Subscription(Protocol):
    def close(self) -> None: ...


class Middleware(Protocol):
    """A node in a ROS graph. Types are named as in `sensor_msgs/msg/PointCloud2`."""

    name: str
    encoding: str
    """`ros1` or `cdr`."""
    silence_remedy: str
    """What to try if a topic has a publisher, and yet no cloud arrives."""

    def parameters(self) -> dict[str, Any]:
        """The node's own ROS parameters. A nested one has a name with dots."""

    def follow_parameters(self, current: Values, change: Callable[[Values], None]) -> None:
        """From now on, pass on what users set. `change` refuses with a `DesnowError`."""

    def knows(self, kind: str) -> bool:
        """Whether it can send and receive a type of clouds or of transforms."""

    def resolve(self, topic: str) -> str:
        """A topic's full name, after remapping."""

    def advertise(self, topic: str, kind: str) -> Publisher:
        """Both reliable and best-effort subscribers receive what it publishes."""

    def subscribe(
        self, topic: str, kind: str, receive: Callable[[bytes], None], *, latched: bool = False
    ) -> Subscription:
        """Receive a topic from whoever publishes it, now or later."""

    def published(self, topic: str) -> str | None:
        """The type with which a topic of this full name is published, if it is."""

    def now(self) -> int:
        """ROS's time in nanoseconds, which may be simulated."""

    def log(self, text: str, *, is_warning: bool = False) -> None: ...

    def spin(self, seconds: float) -> bool:
        """Deliver messages for so long by the wall clock. False once ROS has ended the node."""

    def close(self) -> None: ...
