"""What each maker's module offers, and the topics of clouds that a sensor's packets become."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from desnow.cloud import PointCloud
from desnow.io.ros.decoding import POINT_CLOUD2, encode_cloud
from desnow.io.ros.recording import Message, Topic


class Packet(NamedTuple):
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes


Turn = list[Packet]
"""The packets of one scan."""


class Sorter(ABC):
    """Sorts one sensor's packets into turns, without decoding their points."""

    def __init__(self) -> None:
        self.lost = self.repeated = self.foreign = 0

    @abstractmethod
    def add(self, packets: Sequence[Packet]) -> Iterator[Turn]:
        """Take the packets of one message, and give the turns that have ended."""

    @abstractmethod
    def finish(self) -> Iterator[Turn]:
        """Give the turns that have not ended, once no packet is left."""

    @abstractmethod
    def check(self) -> None:
        """Raise a `DesnowError` if all the packets show that their scans would be wrong."""

    def faults(self) -> str:
        counts = {
            "lost, which leaves gaps in the scans": self.lost,
            "repeated, and used once": self.repeated,
            "damaged or of another sensor, and left out": self.foreign,
        }
        return "; ".join(
            f"{count:,} {'packets were' if count > 1 else 'packet was'} {fault}"
            for fault, count in counts.items()
            if count
        )


class Sensor(Protocol):
    @property
    def returns(self) -> int:
        """The clouds in a scan: two, if its second returns are one of their own."""

    def sorter(self) -> Sorter: ...

    def clouds(self, turn: Turn) -> tuple[int, list[PointCloud]]:
        """A scan's stamp in nanoseconds, from which its points' times count, and its clouds."""


@dataclass
class Lidar:
    """A sensor of a recording. Its packets are counted once, and may then be read many times."""

    sensor: Sensor
    topic: str
    """That of its first returns."""
    frame: str
    encoding: str = "cdr"
    scans: int = 0
    messages: int = 0
    """Those that hold its packets."""

    def __post_init__(self) -> None:
        self._counter = self.sensor.sorter()

    @property
    def names(self) -> list[str]:
        return [self.topic, f"{self.topic}2"][: self.sensor.returns]

    def topics(self) -> list[Topic]:
        return [Topic(name, POINT_CLOUD2, self.encoding, self.scans) for name in self.names]

    def count(self, packets: Sequence[Packet]) -> None:
        self.messages += 1
        self.scans += sum(1 for _ in self._counter.add(packets))

    def end_count(self) -> str:
        """Say what was amiss. It raises a `DesnowError` if the packets cannot be decoded."""
        self.scans += sum(1 for _ in self._counter.finish())
        self._counter.check()
        return self._counter.faults()


class Decoding:
    """One reading of a sensor's packets, from the first."""

    def __init__(self, lidar: Lidar, topics: Collection[str]) -> None:
        self._lidar, self._topics = lidar, topics
        self._sorter, self._left = lidar.sensor.sorter(), lidar.messages

    def add(self, packets: Sequence[Packet], time: int, envelope: Any = None) -> Iterator[Message]:
        """The messages of the scans that end with these packets."""
        self._left -= 1
        yield from self._messages(self._sorter.add(packets), time, envelope)
        if not self._left:
            yield from self._messages(self._sorter.finish(), time, envelope)

    def _messages(self, turns: Iterable[Turn], time: int, envelope: Any) -> Iterator[Message]:
        lidar = self._lidar
        for stamp, clouds in map(lidar.sensor.clouds, turns):
            for name, cloud in zip(lidar.names, clouds, strict=True):
                if name in self._topics:
                    data = encode_cloud(cloud, lidar.frame, stamp, lidar.encoding)
                    yield Message(name, time, data, envelope)
