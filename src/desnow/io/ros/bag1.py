"""ROS 1 bags, through rosbags."""

import struct
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from rosbags import rosbag1
from rosbags.interfaces import Connection

from desnow.errors import DesnowError
from desnow.io.ros.recording import Message, Topic, Transform, damage

# rosbags checks much by assertion, and lz4 raises RuntimeError.
_FAULTS = (rosbag1.ReaderError, AssertionError, LookupError, RuntimeError, ValueError, struct.error)


@dataclass(frozen=True)
class Reader:
    path: Path

    @contextmanager
    def _open(self) -> Iterator[rosbag1.Reader]:
        bag = rosbag1.Reader(self.path)
        try:
            bag.open()
        except _FAULTS as error:
            if "index" in str(error):
                raise DesnowError(
                    "lacks its index, as when recording is cut short; run `rosbag reindex` on it"
                ) from error
            raise DesnowError(f"is damaged, or is no ROS 1 bag: {error}") from error
        try:
            yield bag
        finally:
            bag.close()

    def topics(self) -> list[Topic]:
        with self._open() as bag:
            counts: Counter[tuple[str, str]] = Counter()
            for connection in bag.connections:
                counts[connection.topic, connection.msgtype] += connection.msgcount
        return [Topic(name, kind, "ros1", count) for (name, kind), count in counts.items()]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with self._open() as bag:
            yield from _messages(bag, [each for each in bag.connections if each.topic in topics])

    def rewrite(self, target: Path, transform: Transform, twins: Mapping[str, str]) -> None:
        writer = rosbag1.Writer(target)
        with self._open() as bag:
            compressors = {
                rosbag1.reader.decompressors[kind.name.lower()]: kind
                for kind in writer.CompressionFormat
            }
            for chunk in bag.chunks.values():
                if chunk.decompressor in compressors:
                    writer.set_compression(compressors[chunk.decompressor])
            with writer:
                routes = {
                    (topic, connection.id): _connect(writer, topic, connection)
                    for connection in bag.connections
                    for topic in filter(None, (connection.topic, twins.get(connection.topic)))
                }
                for message in transform(_messages(bag, bag.connections)):
                    writer.write(
                        routes[message.topic, message.envelope], message.time, message.data
                    )


def _connect(writer: rosbag1.Writer, topic: str, like: Connection) -> Connection:
    for known in writer.connections:  # A publisher that reconnected has two that are equal.
        if (known.topic, known.digest, known.ext) == (topic, like.digest, like.ext):
            return known
    publisher: dict[str, Any] = like.ext._asdict()
    return writer.add_connection(
        topic, like.msgtype, msgdef=like.msgdef.data, md5sum=like.digest, **publisher
    )


def _messages(bag: rosbag1.Reader, connections: list[Connection]) -> Iterator[Message]:
    if not connections:
        return
    # rosbags merges the connections' indexes by time. One joint index keeps the stored order.
    entries = chain.from_iterable(bag.indexes[connection.id] for connection in connections)
    bag.indexes[connections[0].id] = sorted(
        entries, key=lambda entry: (entry.chunk_pos, entry.offset)
    )
    with damage(*_FAULTS):
        for connection, time, data in bag.messages(connections[:1]):
            yield Message(connection.topic, time, data, connection.id)
