"""MCAP files, through `mcap`: rosbags would lose publish times and attachments."""

import struct
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader
from mcap.summary import Summary
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from desnow.errors import DesnowError
from desnow.io.ros import bag2_metadata
from desnow.io.ros.recording import Message, Topic, Transform, damage

# lz4 raises RuntimeError.
_FAULTS = (McapError, LookupError, RuntimeError, ValueError, struct.error, zstandard.ZstdError)
_COMPRESSIONS = {"lz4": CompressionType.LZ4, "zstd": CompressionType.ZSTD}


@dataclass(frozen=True)
class Reader:
    path: Path

    @cached_property
    def _summary(self) -> Summary:
        with self.path.open("rb") as file, damage(*_FAULTS):
            reader = SeekingReader(file)
            file.seek(-len(MCAP0_MAGIC), 2)
            summary = reader.get_summary() if file.read() == MCAP0_MAGIC else None
        if summary is None or not summary.channels:
            raise DesnowError(
                "lacks its index, as when recording is cut short; run `mcap recover` on it"
            )
        return summary

    def topics(self) -> list[Topic]:
        summary = self._summary
        if summary.statistics:
            by_channel = summary.statistics.channel_message_counts
        else:  # They are optional, and some writers leave them out.
            stored = (each for each in self._records() if isinstance(each, records.Message))
            by_channel = Counter(message.channel_id for message in stored)
        counts: Counter[tuple[str, str, str]] = Counter()
        for key, channel in summary.channels.items():
            schema = summary.schemas.get(channel.schema_id)
            description = channel.topic, schema.name if schema else "", channel.message_encoding
            counts[description] += by_channel.get(key, 0)
        return [Topic(*description, count) for description, count in counts.items()]

    def _records(self) -> Iterator[records.McapRecord]:
        with self.path.open("rb") as file, damage(*_FAULTS):
            yield from StreamReader(file, validate_crcs=True).records

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        channels = self._summary.channels
        for record in self._records():
            if isinstance(record, records.Message) and record.channel_id in channels:
                topic = channels[record.channel_id].topic
                if topic in topics:
                    yield Message(topic, record.log_time, record.data)

    def rewrite(self, target: Path, transform: Transform, twins: Mapping[str, str]) -> None:
        summary = self._summary
        used = [
            _COMPRESSIONS[chunk.compression]
            for chunk in summary.chunk_indexes
            if chunk.compression in _COMPRESSIONS
        ]
        stream = self._records()
        header = next(stream)
        assert isinstance(header, records.Header)
        with target.open("wb") as file:
            writer = Writer(file, compression=used[0] if used else CompressionType.NONE)
            writer.start(header.profile)
            routes = _register(writer, summary, twins)

            def messages() -> Iterator[Message]:
                """Attachments and metadata go straight out."""
                for record in stream:
                    if isinstance(record, records.Message):
                        if record.channel_id not in summary.channels:
                            raise DesnowError("is damaged: a message belongs to no channel")
                        envelope = record.channel_id, record.publish_time, record.sequence
                        yield Message(
                            summary.channels[record.channel_id].topic,
                            record.log_time,
                            record.data,
                            envelope,
                        )
                    elif isinstance(record, records.Attachment):
                        writer.add_attachment(**vars(record))
                    elif isinstance(record, records.Metadata):
                        writer.add_metadata(record.name, _described(record, twins))

            for message in transform(messages()):
                channel, published, sequence = message.envelope
                writer.add_message(
                    routes[message.topic, channel],
                    message.time,
                    bytes(message.data),
                    published,
                    sequence,
                )
            writer.finish()  # type: ignore[no-untyped-call]


def _register(
    writer: Writer, summary: Summary, twins: Mapping[str, str]
) -> dict[tuple[str, int], int]:
    """The new number of each topic's channel, by its old one."""
    schemas = {
        key: writer.register_schema(each.name, each.encoding, each.data)
        for key, each in summary.schemas.items()
    }
    return {
        (topic, key): writer.register_channel(
            topic, channel.message_encoding, schemas.get(channel.schema_id, 0), channel.metadata
        )
        for key, channel in summary.channels.items()
        for topic in (channel.topic, twins.get(channel.topic))
        if topic is not None
    }


def _described(record: records.Metadata, twins: Mapping[str, str]) -> dict[str, str]:
    return {
        key: bag2_metadata.with_twins(text, twins) if key == "serialized_metadata" else text
        for key, text in record.metadata.items()
    }
