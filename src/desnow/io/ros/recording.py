"""What every kind of recording offers, and telling the kinds apart."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from desnow.errors import DesnowError, damaged

ROS2_METADATA = "metadata.yaml"
CAPTURE_SUFFIXES = (".pcap", ".pcapng", ".osf")
"""A sensor's own recordings. They are read as bags are, but a copy of one is an MCAP file."""
RECORDING_SUFFIXES = (".bag", ".mcap", ".db3", *CAPTURE_SUFFIXES)


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    """Without ROS 2's `/msg`, as in `sensor_msgs/PointCloud2`."""
    encoding: str
    """`ros1` or `cdr`, for messages that we can decode."""
    count: int
    claimed: int = 0
    """The count in a second account that the recording keeps, if it has one."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "type", self.type.replace("/msg/", "/"))


@dataclass(frozen=True)
class Message:
    topic: str
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes | memoryview
    envelope: Any = None
    """Whatever else the container must write back with it."""
    is_packed: bool = False
    """It could not be decompressed, so `data` is as it was stored."""

    def __str__(self) -> str:
        return f"{self.topic} at {self.time / 1e9:.3f} s"


class NewTopic(NamedTuple):
    """One that a copy has, and its original lacks."""

    name: str
    like: str
    """The topic whose settings and envelopes it takes."""
    holds_clouds: bool = False
    """Whether its type is `PointCloud2`. Otherwise it is that topic's."""


Transform = Callable[[Iterator[Message]], Iterator[Message]]


class Recording(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def notes(self) -> Sequence[str]:
        """What is amiss with its sensors' packets."""

    def topics(self) -> list[Topic]: ...

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """The messages of some topics, in the order in which they are stored."""

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        """Write a copy whose messages have passed through `transform`, and count them by topic.

        `name` is what the copy will be called once it is in place. An `OSError` concerns the copy.
        """


def is_recording(path: Path) -> bool:
    """A ROS 1 bag, an MCAP or SQLite file, a capture, or the folder of a ROS 2 bag."""
    if not path.is_dir():
        return path.suffix.lower() in RECORDING_SUFFIXES or path.name.endswith(".bag.active")
    if (path / ROS2_METADATA).is_file():
        with (path / ROS2_METADATA).open("rb") as file:
            if b"rosbag2_bagfile_information" in file.read(4096):
                return True
    # Without its metadata it is still a bag, whose parts must not be taken for whole ones.
    return any(path.glob("*_0.db3*"))


@contextmanager
def as_damaged(*faults: type[Exception]) -> Iterator[None]:
    """Translate the errors that a library raises for a broken or unreadable recording."""
    try:
        yield
    except faults as error:
        raise damaged(str(error) or repr(error)) from error
    except OSError as error:
        raise DesnowError(f"cannot be read: {error.strerror or error}") from error


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Put an input's name before the errors of a block that also writes: not before `OSError`."""
    try:
        yield
    except DesnowError as error:
        raise DesnowError(f"{source}: {error}") from error
