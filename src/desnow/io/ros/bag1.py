"""ROS 1 bags, through rosbags."""

import struct
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from rosbags import rosbag1
from rosbags.interfaces import Connection

from desnow.errors import DesnowError
from desnow.io.ros.compression import check_expansion, compress_lz4, decompress
from desnow.io.ros.decoding import POINT_CLOUD2, cloud_definition
from desnow.io.ros.recording import Message, NewTopic, Topic, Transform, as_damaged

# rosbags checks much by assertion.
_FAULTS = (rosbag1.ReaderError, AssertionError, LookupError, ValueError, struct.error)


class _Bag(rosbag1.Reader):
    """Holds each chunk to the size that its header states, which rosbags does not look at."""

    compression: str | None = None

    def read_chunk(self) -> rosbag1.reader.Chunk:
        assert self.bio
        start = self.bio.tell()
        header = rosbag1.reader.Header.read(self.bio)
        self.bio.seek(start)
        chunk = super().read_chunk()
        if (compression := header.get_string("compression")) == "none":
            return chunk
        self.compression, size = compression, header.get_uint32("size")
        check_expansion(size)
        return chunk._replace(decompressor=partial(decompress, compression, size=size))


@dataclass(frozen=True)
class Reader:
    path: Path
    notes = ()

    @contextmanager
    def _open(self) -> Iterator[_Bag]:
        try:
            with as_damaged():
                bag = _Bag(self.path)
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
            claims: Counter[tuple[str, str]] = Counter()
            in_chunks: Counter[int] = Counter()
            for chunk in bag.chunk_infos:
                in_chunks.update(chunk.connection_counts)
            for connection in bag.connections:
                counts[connection.topic, connection.msgtype] += connection.msgcount
                claims[connection.topic, connection.msgtype] += in_chunks[connection.id]
        return [Topic(*key, "ros1", count, claims[key]) for key, count in counts.items()]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with self._open() as bag:
            yield from _messages(bag, [each for each in bag.connections if each.topic in topics])

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        writer = rosbag1.Writer(target)
        written: Counter[str] = Counter()
        with self._open() as bag:
            if bag.compression:
                writer.set_compression(writer.CompressionFormat[bag.compression.upper()])
            if bag.compression == "lz4":
                writer.compressor = compress_lz4
            with writer:
                outputs = {
                    (topic.name, connection.id): _connect(writer, topic, connection)
                    for connection in bag.connections
                    for topic in (NewTopic(connection.topic, connection.topic), *added)
                    if topic.like == connection.topic
                }
                for message in transform(_messages(bag, bag.connections)):
                    output = outputs[message.topic, message.envelope]
                    writer.write(output, message.time, message.data)
                    written[message.topic] += 1
        return written


def _connect(writer: rosbag1.Writer, topic: NewTopic, like: Connection) -> Connection:
    kind, text, digest = like.msgtype, like.msgdef.data, like.digest
    if topic.holds_clouds:
        kind, (text, digest) = POINT_CLOUD2, cloud_definition("ros1")
    for known in writer.connections:  # A publisher that reconnected has two that are equal.
        if (known.topic, known.digest, known.ext) == (topic.name, digest, like.ext):
            return known
    publisher: dict[str, Any] = like.ext._asdict()
    return writer.add_connection(topic.name, kind, msgdef=text, md5sum=digest, **publisher)


def _messages(bag: rosbag1.Reader, connections: list[Connection]) -> Iterator[Message]:
    if not connections:
        return
    # rosbags merges the connections' indexes by time. One joint index keeps the stored order.
    entries = chain.from_iterable(bag.indexes[connection.id] for connection in connections)
    bag.indexes[connections[0].id] = sorted(entries, key=lambda each: (each.chunk_pos, each.offset))
    with as_damaged(*_FAULTS):
        for connection, time, data in bag.messages(connections[:1]):
            yield Message(connection.topic, time, data, connection.id)
