"""A bag in which each topic of packets has a topic of clouds beside it."""

import re
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from desnow.errors import DesnowError
from desnow.io.packets import other_makers, ouster_metadata, velodyne
from desnow.io.packets.lidar import Decoding, Lidar, Packet
from desnow.io.packets.ouster import Ouster, metadata_for
from desnow.io.packets.velodyne import Velodyne, is_velodyne
from desnow.io.ros.decoding import holds_clouds
from desnow.io.ros.parts import other_parts
from desnow.io.ros.recording import Message, NewTopic, Recording, Topic, Transform

_VELODYNE = "velodyne_msgs/VelodyneScan"
_OUSTER = re.compile(r"ouster\w*/PacketMsg")
_NOT_POINTS = re.compile(r"(imu|zone)_packets$")


def with_clouds(bag: Recording, chosen: Collection[str]) -> Recording:
    """The bag itself, unless it has packets whose clouds were not recorded too.

    If the user has `chosen` topics, a copy gains no others.
    """
    topics = [each for each in bag.topics() if each.count and each.encoding in ("ros1", "cdr")]
    clouds = [each.name for each in topics if holds_clouds(each)]
    raw = [
        each
        for each in topics
        if _holds_packets(each) and not any(_is_decoded_in(each.name, name) for name in clouds)
    ]
    wanted = {name.lstrip("/") for name in chosen}
    are_stored = wanted and wanted <= {name.lstrip("/") for name in clouds}
    return _PacketBag(bag, raw, wanted) if raw and not are_stored else bag


def _holds_packets(topic: Topic) -> bool:
    is_ouster = _OUSTER.fullmatch(topic.type) and not _NOT_POINTS.search(topic.name)
    return bool(is_ouster or topic.type == _VELODYNE or other_makers.maker_of_type(topic.type))


def _is_decoded_in(packets: str, clouds: str) -> bool:
    """A driver publishes both in one namespace. At the root, they are named alike."""
    namespace, _, name = packets.lstrip("/").rpartition("/")
    starts = (f"{namespace}/",) if namespace else (f"{name.partition('_')[0]}_points", "points")
    return clouds.lstrip("/").startswith(starts)


class _PacketBag:
    def __init__(self, bag: Recording, raw: Sequence[Topic], chosen: Collection[str]) -> None:
        self._chosen = chosen
        self._bag, self.path, self.notes = bag, bag.path, list[str]()
        self._stored, self._raw = bag.topics(), {topic.name: topic for topic in raw}
        self._lidars: dict[str, Lidar] = {}
        refusals = {
            topic.name: other_makers.advice(maker)
            for topic in raw
            if (maker := other_makers.maker_of_type(topic.type))
        }
        wanted = self._raw.keys() - refusals
        for message in bag.messages(wanted) if wanted else ():
            frame, packets = _unpacked(self._raw[message.topic], message)
            if packets and message.topic not in self._lidars and message.topic not in refusals:
                try:
                    self._lidars[message.topic] = self._lidar(message.topic, frame, packets)
                except DesnowError as error:
                    refusals[message.topic] = str(error)
            if packets and message.topic in self._lidars:
                self._lidars[message.topic].count(packets)
        for name in self._raw:
            try:
                if name not in self._lidars:
                    raise DesnowError(refusals.get(name, "its messages are damaged"))
                if faults := self._lidars[name].end_count():
                    self.notes.append(f"{name}: {faults}")
            except DesnowError as error:
                self._lidars.pop(name, None)
                self.notes.append(f"{name} is not decoded: {error}")

    def _lidar(self, name: str, frame: str, packets: Sequence[Packet]) -> Lidar:
        topic, namespace = self._raw[name], name[: name.rfind("/") + 1]
        sensor: Velodyne | Ouster
        if topic.type == _VELODYNE:
            first = next((data for _, data in packets if is_velodyne(data)), packets[0].data)
            sensor, clouds = Velodyne(first), re.sub(r"(_packets?)?$", "_points", name, count=1)
        else:
            metadata = self._metadata(namespace) or metadata_for(packets[0].data, self.path)
            sensor, clouds = Ouster(metadata), f"{namespace}points"
        taken = {each.name for each in self._stored} | {e.topic for e in self._lidars.values()}
        while {clouds, f"{clouds}2"} & taken:
            clouds += "_clean"
        return Lidar(sensor, clouds, frame, topic.encoding)

    def _metadata(self, namespace: str) -> ouster_metadata.Metadata | None:
        """It is published once, so a split recording has it in its first part alone."""
        name = f"{namespace}metadata"
        for part, topics in chain([(self._bag, self._stored)], other_parts(self.path)):
            for topic in topics:
                if (topic.name, topic.type) == (name, "std_msgs/String"):
                    for message in part.messages([name]):
                        with suppress(struct.error):
                            text, _ = _counted(message.data, 0, topic.encoding)
                            return ouster_metadata.parse(text.rstrip(b"\0"))
        return None

    def topics(self) -> list[Topic]:
        return self._stored + [topic for each in self._lidars.values() for topic in each.topics()]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        decodings = self._decodings(topics)
        stored = self._bag.messages({*topics, *decodings})
        return (each for each in self._with_clouds(stored, decodings) if each.topic in topics)

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        sources = {
            name: raw
            for raw, lidar in self._lidars.items()
            for name in lidar.names
            if not self._chosen or name.lstrip("/") in self._chosen
        }
        new = [NewTopic(name, raw, holds_clouds=True) for name, raw in sources.items()]
        new += [
            NewTopic(each.name, sources[each.like], holds_clouds=True)
            if each.like in sources
            else each
            for each in added
        ]
        decodings = self._decodings(sources)  # They run on from one of the bag's files to the next.
        return self._bag.rewrite(
            target, name, lambda stored: transform(self._with_clouds(stored, decodings)), new
        )

    def _decodings(self, topics: Collection[str]) -> dict[str, Decoding]:
        return {
            raw: Decoding(lidar, topics)
            for raw, lidar in self._lidars.items()
            if any(name in topics for name in lidar.names)
        }

    def _with_clouds(
        self, stored: Iterable[Message], decodings: dict[str, Decoding]
    ) -> Iterator[Message]:
        for message in stored:
            yield message
            if message.topic in decodings:
                _, packets = _unpacked(self._raw[message.topic], message)
                if packets:
                    yield from decodings[message.topic].add(packets, message.time, message.envelope)


def _unpacked(topic: Topic, message: Message) -> tuple[str, list[Packet]]:
    """A message's frame and packets, from its bytes. A damaged one has none."""
    data, encoding = message.data, topic.encoding
    try:
        if topic.type != _VELODYNE:
            return "os_sensor", [Packet(message.time, _counted(data, 0, encoding)[0])]
        is_cdr = encoding == "cdr"
        frame, start = _counted(data, 8 if is_cdr else 12, encoding)
        start += -start % 4 * is_cdr
        order, step = _order(data, encoding), 8 + velodyne.SIZE + 2 * is_cdr
        (count,) = struct.unpack_from(order + "I", data, start)
        packet, starts = struct.Struct(f"{order}II{velodyne.SIZE}s"), range(start + 4, len(data))
        found = (packet.unpack_from(data, each) for each in starts[: count * step : step])
        packets = [Packet(s * 10**9 + ns or message.time, content) for s, ns, content in found]
        return frame.rstrip(b"\0").decode(errors="replace"), packets
    except struct.error:
        return "", []


def _counted(data: bytes | memoryview, place: int, encoding: str) -> tuple[bytes, int]:
    """A string or an array of bytes, and where it ends. `place` leaves out CDR's preamble."""
    start = place + 4 * (encoding == "cdr")
    (length,) = struct.unpack_from(_order(data, encoding) + "I", data, start)
    return bytes(data[start + 4 : start + 4 + length]), start + 4 + length


def _order(data: bytes | memoryview, encoding: str) -> str:
    return ">" if encoding == "cdr" and data[1:2] == b"\0" else "<"
