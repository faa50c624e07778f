"""ROS 2 bags: a folder of storage files, which may be compressed whole or message by message."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import zstandard

from desnow.errors import DesnowError
from desnow.io.ros import bag2_metadata, mcap_file, sqlite_file
from desnow.io.ros.compression import TooLargeError, decompress_message, decompressed_pieces
from desnow.io.ros.recording import (
    ROS2_METADATA,
    Message,
    NewTopic,
    Recording,
    Topic,
    Transform,
    as_damaged,
    reading,
)

_STORAGES: dict[str, Callable[[Path], Recording]] = {
    "sqlite3": sqlite_file.Reader,
    "mcap": mcap_file.Reader,
}


class Reader:
    notes = ()

    def __init__(self, path: Path) -> None:
        if not (path / ROS2_METADATA).is_file():
            raise DesnowError(f"lacks its index, {ROS2_METADATA}; run `ros2 bag reindex` on it")
        self.path = path
        self._description = (path / ROS2_METADATA).read_text("utf-8", "surrogateescape")
        with reading(ROS2_METADATA), as_damaged(*bag2_metadata.FAULTS):
            bag = bag2_metadata.parse(self._description)
            self._topics = bag2_metadata.topics(bag)
            names = [bag2_metadata.file_name(each) for each in bag["relative_file_paths"]]
            self._compression = (bag.get("compression_mode") or "none").lower()
            # `ros2 bag reindex` leaves it empty.
            storage = bag.get("storage_identifier") or (
                "mcap" if names[0].removesuffix(".zstd").endswith(".mcap") else "sqlite3"
            )
        if storage not in _STORAGES or (
            self._compression != "none" and bag.get("compression_format") != "zstd"
        ):
            raise DesnowError(
                "only bags in sqlite3 or mcap storage, with zstd or no compression, can be read"
            )
        self._storage = _STORAGES[storage]
        self._files = [path / name for name in names]
        if missing := [file.name for file in self._files if not file.is_file()]:
            raise DesnowError(f"lacks its part {missing[0]}; restore it, or run `ros2 bag reindex`")

    def topics(self) -> list[Topic]:
        return self._topics

    @contextmanager
    def _part(self, file: Path, scratch: Path | None = None) -> Iterator[Recording]:
        """A storage file, unpacked for the time being if it is compressed whole."""
        with reading(file.name):
            if self._compression != "file":
                yield self._storage(file)
                return
            with TemporaryDirectory(dir=scratch) as folder:
                plain = Path(folder, file.stem)
                with plain.open("wb") as unpacked:
                    unpacked.writelines(decompressed_pieces(file))
                yield self._storage(plain)

    def _unpacked(self, message: Message) -> Message:
        if self._compression != "message":
            return message
        try:
            return replace(message, data=decompress_message(message.data))
        except TooLargeError:
            raise
        except DesnowError:
            return replace(message, is_packed=True)

    def _packed(self, message: Message) -> Message:
        if self._compression != "message" or message.is_packed:
            return message
        return replace(message, data=zstandard.compress(message.data))

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for file in self._files:
            try:
                with self._part(file) as part:
                    yield from map(self._unpacked, part.messages(topics))
            except OSError as error:
                raise DesnowError(
                    f"cannot be unpacked in {gettempdir()}: {error.strerror}; set TMPDIR to "
                    "another folder"
                ) from error

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        def transform_stored(messages: Iterator[Message]) -> Iterator[Message]:
            return map(self._packed, transform(map(self._unpacked, messages)))

        target.mkdir()
        written = {}
        for file in self._files:
            plain = target / (file.name + ".plain" * (self._compression == "file"))
            with self._part(file, scratch=target) as part:
                written[file.name] = part.rewrite(plain, part.path.name, transform_stored, added)
            if self._compression == "file":
                with plain.open("rb") as unpacked, (target / file.name).open("wb") as packed:
                    # ROS needs the size in the frame's header.
                    zstandard.ZstdCompressor().copy_stream(unpacked, packed, plain.stat().st_size)
                plain.unlink()
        described = bag2_metadata.of_copy(self._description, added, written, name)
        (target / ROS2_METADATA).write_text(described, "utf-8", "surrogateescape")
        return sum(written.values(), Counter())
