"""ROS 2 bags: a folder of storage files, which may be compressed whole or message by message."""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import zstandard

from desnow.errors import DesnowError, concerning
from desnow.io.ros import bag2_metadata, mcap_file, sqlite_file
from desnow.io.ros.recording import ROS2_METADATA, Message, Recording, Topic, Transform, damage

_STORAGES: dict[str, Callable[[Path], Recording]] = {
    "sqlite3": sqlite_file.Reader,
    "mcap": mcap_file.Reader,
}


class Reader:
    def __init__(self, path: Path) -> None:
        if not (path / ROS2_METADATA).is_file():
            raise DesnowError(f"lacks its index, {ROS2_METADATA}; run `ros2 bag reindex` on it")
        self._description = (path / ROS2_METADATA).read_text("utf-8", "surrogateescape")
        bag = bag2_metadata.parse(self._description)
        with damage(*bag2_metadata.FAULTS):
            self._files = [path / PurePosixPath(name).name for name in bag["relative_file_paths"]]
            self._compression = (bag.get("compression_mode") or "none").lower()
            storage = bag["storage_identifier"]
            self._topics = [
                Topic(
                    about["name"],
                    about["type"],
                    about["serialization_format"],
                    entry["message_count"],
                )
                for entry in bag["topics_with_message_count"]
                for about in [entry["topic_metadata"]]
            ]
        if storage not in _STORAGES or (
            self._compression != "none" and bag.get("compression_format") != "zstd"
        ):
            raise DesnowError(
                "only bags in sqlite3 or mcap storage, with zstd or no compression, can be read"
            )
        self._storage = _STORAGES[storage]
        if missing := [file.name for file in self._files if not file.is_file()]:
            raise DesnowError(f"lacks its part {missing[0]}; restore it, or run `ros2 bag reindex`")

    def topics(self) -> list[Topic]:
        return self._topics

    @contextmanager
    def _part(self, file: Path, scratch: Path | None = None) -> Iterator[Recording]:
        """A storage file, unpacked for the time being if it is compressed whole."""
        with concerning(file.name), damage(zstandard.ZstdError):
            if self._compression != "file":
                yield self._storage(file)
                return
            with TemporaryDirectory(dir=scratch) as folder:
                plain = Path(folder, file.stem)
                with zstandard.open(file, "rb") as packed, plain.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                yield self._storage(plain)

    def _unpacked(self, message: Message) -> Message:
        if self._compression != "message":
            return message
        return replace(
            message, data=zstandard.ZstdDecompressor().decompressobj().decompress(message.data)
        )

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for file in self._files:
            with self._part(file) as part:
                yield from map(self._unpacked, part.messages(topics))

    def rewrite(self, target: Path, transform: Transform, twins: Mapping[str, str]) -> None:
        added: list[int] = []

        def transform_stored(messages: Iterator[Message]) -> Iterator[Message]:
            for message in transform(map(self._unpacked, messages)):
                added[-1] += message.topic in twins
                packed = self._compression == "message"
                yield replace(message, data=zstandard.compress(message.data)) if packed else message

        target.mkdir()
        for file in self._files:
            added.append(0)
            plain = target / (file.name + ".plain" * (self._compression == "file"))
            with self._part(file, scratch=target) as part:
                part.rewrite(plain, transform_stored, twins)
            if self._compression == "file":
                with plain.open("rb") as unpacked, (target / file.name).open("wb") as packed:
                    # ROS needs the size in the frame's header.
                    zstandard.ZstdCompressor().copy_stream(unpacked, packed, plain.stat().st_size)
                plain.unlink()
        described = bag2_metadata.with_twins(self._description, twins, added)
        (target / ROS2_METADATA).write_text(described, "utf-8", "surrogateescape")
