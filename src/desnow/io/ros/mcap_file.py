"""MCAP files, through `mcap`: rosbags would lose publish times and attachments."""

import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mcap import records
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from desnow.errors import DesnowError
from desnow.io.ros import bag2_metadata
from desnow.io.ros.compression import check_expansion, decompress
from desnow.io.ros.decoding import POINT_CLOUD2, cloud_definition
from desnow.io.ros.recording import Message, NewTopic, Topic, Transform, as_damaged

# A damaged length is more than can be allocated, or than an integer holds.
_FAULTS = (McapError, LookupError, MemoryError, OverflowError, ValueError, struct.error)
_COMPRESSIONS = {"lz4": CompressionType.LZ4, "zstd": CompressionType.ZSTD}
_TYPE_HASH = "topic_type_hash"  # In a channel's metadata.
_DESCRIPTION = "serialized_metadata"  # The key under which ROS 2 describes the bag.


@dataclass
class _Contents:
    schemas: dict[int, records.Schema] = field(default_factory=dict)
    channels: dict[int, records.Channel] = field(default_factory=dict)
    counts: Counter[int] = field(default_factory=Counter)
    """Of messages, by channel."""
    compressions: set[str] = field(default_factory=set)

    @classmethod
    def from_summary(cls, summary: Summary | None) -> "_Contents | None":
        """None unless it tells everything. Each of its sections is optional, as is the whole."""
        if not (summary and summary.statistics):
            return None
        counts = Counter(summary.statistics.channel_message_counts)
        schemas = {channel.schema_id for channel in summary.channels.values()} - {0}
        if (
            counts.total() != summary.statistics.message_count
            or len(summary.chunk_indexes) < summary.statistics.chunk_count
            or len(summary.channels) < summary.statistics.channel_count
            or not (counts.keys() <= summary.channels.keys() and schemas <= summary.schemas.keys())
        ):
            return None
        compressions = {chunk.compression for chunk in summary.chunk_indexes}
        return cls(summary.schemas, summary.channels, counts, compressions)

    @classmethod
    def from_records(cls, stream: Iterator[records.McapRecord]) -> "_Contents":
        contents = cls()
        for record in stream:
            if isinstance(record, records.Message):
                contents.counts[record.channel_id] += 1
            elif isinstance(record, records.Schema):
                contents.schemas[record.id] = record
            elif isinstance(record, records.Channel):
                contents.channels[record.id] = record
            elif isinstance(record, records.Chunk):
                contents.compressions.add(record.compression)
        return contents


@dataclass(frozen=True)
class Reader:
    path: Path
    notes = ()

    @cached_property
    def _contents(self) -> _Contents:
        with as_damaged(*_FAULTS), self.path.open("rb") as file:
            reader = SeekingReader(file)
            file.seek(-len(MCAP0_MAGIC), 2)
            if file.read() != MCAP0_MAGIC:
                raise DesnowError(
                    "lacks its index, as when recording is cut short; run `mcap recover` on it"
                )
            summary = reader.get_summary()
        for chunk in summary.chunk_indexes if summary else ():
            if chunk.compression:
                check_expansion(chunk.uncompressed_size)
        return _Contents.from_summary(summary) or _Contents.from_records(self._records())

    def topics(self) -> list[Topic]:
        contents = self._contents
        counts: Counter[tuple[str, str, str]] = Counter()
        for key, channel in contents.channels.items():
            schema = contents.schemas.get(channel.schema_id)
            description = channel.topic, schema.name if schema else "", channel.message_encoding
            counts[description] += contents.counts[key]
        return [Topic(*description, count) for description, count in counts.items()]

    def _records(self) -> Iterator[records.McapRecord]:
        """A chunk is followed by the records in it."""
        with as_damaged(*_FAULTS), self.path.open("rb") as file:
            size = self.path.stat().st_size
            reader = StreamReader(
                file, emit_chunks=True, validate_crcs=True, record_size_limit=size
            )
            for record in reader.records:
                yield record
                if isinstance(record, records.Chunk):
                    yield from breakup_chunk(_decompressed(record), validate_crc=True)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        wanted = {key for key, each in self._contents.channels.items() if each.topic in topics}
        for record in self._records():
            if isinstance(record, records.Message) and record.channel_id in wanted:
                yield self._message(record)

    def _message(self, record: records.Message) -> Message:
        topic = self._contents.channels[record.channel_id].topic
        envelope = record.channel_id, record.publish_time, record.sequence
        return Message(topic, record.log_time, record.data, envelope)

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        contents = self._contents
        used = [kind for key, kind in _COMPRESSIONS.items() if key in contents.compressions]
        written: Counter[str] = Counter()
        metadata: list[records.Metadata] = []
        stream = self._records()
        header = next(stream)
        if not isinstance(header, records.Header):
            raise DesnowError("is damaged: it does not begin with a header")
        with target.open("wb") as file:
            writer = Writer(file, compression=used[0] if used else CompressionType.NONE)
            writer.start(header.profile)
            outputs = _register(writer, contents, added)

            def messages() -> Iterator[Message]:
                """Attachments go straight out. Metadata waits, since it may hold the counts."""
                for record in stream:
                    if isinstance(record, records.Message):
                        if record.channel_id not in contents.channels:
                            raise DesnowError("is damaged: a message belongs to no channel")
                        yield self._message(record)
                    elif isinstance(record, records.Attachment):
                        writer.add_attachment(**vars(record))
                    elif isinstance(record, records.Metadata):
                        metadata.append(record)

            for message in transform(messages()):
                channel, published, sequence = message.envelope
                output, data = outputs[message.topic, channel], bytes(message.data)
                writer.add_message(output, message.time, data, published, sequence)
                written[message.topic] += 1
            for record in metadata:
                entries = record.metadata
                if text := entries.get(_DESCRIPTION):
                    entries[_DESCRIPTION] = bag2_metadata.of_part(text, added, name, written)
                writer.add_metadata(record.name, entries)
            writer.finish()  # type: ignore[no-untyped-call]
        return written


def _register(
    writer: Writer, contents: _Contents, added: Sequence[NewTopic]
) -> dict[tuple[str, int], int]:
    """The new number of each topic's channel, by its old one."""
    schemas = {
        key: writer.register_schema(each.name, each.encoding, each.data)
        for key, each in contents.schemas.items()
    }
    outputs = {}
    for key, channel in contents.channels.items():
        encoding = channel.message_encoding
        for topic in (NewTopic(channel.topic, channel.topic), *added):
            if topic.like == channel.topic:
                schema, metadata = schemas.get(channel.schema_id, 0), dict(channel.metadata)
                if topic.holds_clouds:
                    schema = _register_clouds(writer, encoding)
                    if _TYPE_HASH in metadata:
                        metadata[_TYPE_HASH] = cloud_definition(encoding).digest
                number = writer.register_channel(topic.name, encoding, schema, metadata)
                outputs[topic.name, key] = number
    return outputs


def _register_clouds(writer: Writer, encoding: str) -> int:
    text = cloud_definition(encoding).text.encode()
    if encoding == "ros1":
        return int(writer.register_schema(POINT_CLOUD2.replace("/msg", ""), "ros1msg", text))
    return int(writer.register_schema(POINT_CLOUD2, "ros2msg", text))


def write_clouds(target: Path, messages: Iterable[Message]) -> Counter[str]:
    """A new file for ROS 2, of `PointCloud2` topics alone. It counts the messages by topic."""
    written: Counter[str] = Counter()
    channels: dict[str, int] = {}
    with target.open("wb") as file:
        writer = Writer(file, compression=CompressionType.NONE)
        writer.start("ros2")
        schema, settings = _register_clouds(writer, "cdr"), {"offered_qos_profiles": ""}
        for message in messages:
            if (topic := message.topic) not in channels:
                channels[topic] = writer.register_channel(topic, "cdr", schema, settings)
            time, data = message.time, bytes(message.data)
            writer.add_message(channels[topic], time, data, time, written[topic])
            written[topic] += 1
        writer.finish()  # type: ignore[no-untyped-call]
    return written


def _decompressed(chunk: records.Chunk) -> records.Chunk:
    if not chunk.compression:
        return chunk
    plain = decompress(chunk.compression, chunk.data, chunk.uncompressed_size)
    return replace(chunk, compression="", data=plain)
