"""A recording's compression. It is undone within limits: kilobytes can stand for gigabytes."""

import bz2
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard

from desnow.errors import DesnowError, damaged
from desnow.io.ros.recording import as_damaged

MAX_BYTES = 10**9  # Of a chunk or a message. ROS 1 sends no larger one, and SQLite stores none.
MAX_GROWTH = 200  # Times its packed size, for a whole file over MAX_BYTES. Scans reach about ten.
_PIECE_BYTES = 1 << 20  # So many stay in the processor's cache.
_ZSTD_HEADER_BYTES = 18  # The longest that the format allows.
_UNSTATED = -1  # What zstandard gives for a frame without a size.


class TooLargeError(DesnowError):
    """Unlike one damaged message, this ends the work on a recording."""


def check_expansion(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise TooLargeError(
            f"holds compressed data that expand past the limit of {limit / 1e9:.3g} GB; if it is "
            "sound, store it without compression"
        )


def compress_lz4(data: bytes) -> bytes:
    """In the only form of frame that ROS 1 decodes. rosbags would write another."""
    packed: bytes = lz4.frame.compress(
        data,
        block_size=lz4.frame.BLOCKSIZE_MAX1MB,
        block_linked=False,
        content_checksum=True,
        store_size=False,
    )
    return packed


def decompress(compression: str, data: bytes | memoryview, size: int) -> bytes:
    """The bytes of a chunk, which its header says are `size` many. No more are ever made."""
    check_expansion(size)
    # lz4 raises RuntimeError, and bz2 OSError. Asking for a byte more reaches the checksum.
    with as_damaged(zstandard.ZstdError, RuntimeError, OSError):
        if compression == "zstd":
            plain = _zstd_reader(data).read(size + 1)
        elif compression == "lz4":
            plain = lz4.frame.LZ4FrameDecompressor().decompress(data, size + 1)
        elif compression == "bz2":
            plain = bz2.BZ2Decompressor().decompress(data, size + 1)
        else:
            raise DesnowError(f"is compressed with {compression!r}, which cannot be read")
    if len(plain) != size:
        raise damaged(f"data do not expand to their {size:,} bytes")
    return plain


def decompress_message(data: bytes | memoryview) -> bytes:
    return decompress("zstd", data, _zstd_size(BytesIO(data), MAX_BYTES))


def decompressed_pieces(path: Path) -> Iterator[bytes]:
    """The bytes of a zstd file, a piece at a time."""
    with as_damaged(), path.open("rb") as file:
        limit = max(MAX_BYTES, MAX_GROWTH * path.stat().st_size)
        missing = _zstd_size(file, limit)
        file.seek(0)
        for piece in _pieces(file, limit):
            missing -= len(piece)
            yield piece
    if missing > 0:
        raise damaged(f"its last {missing:,} bytes are missing")


def _zstd_size(file: BinaryIO, limit: int) -> int:
    """The size that the first frame states. If it states none, the bytes are counted."""
    with as_damaged(zstandard.ZstdError):
        size = zstandard.frame_content_size(file.read(_ZSTD_HEADER_BYTES))
    if size == _UNSTATED:
        file.seek(0)
        size = sum(map(len, _pieces(file, limit)))
    check_expansion(size, limit)
    return size


def _pieces(file: BinaryIO, limit: int) -> Iterator[bytes]:
    reader = _zstd_reader(file)
    with as_damaged(zstandard.ZstdError):
        while piece := reader.read(_PIECE_BYTES):
            check_expansion(reader.tell(), limit)
            yield piece


def _zstd_reader(source: BinaryIO | bytes | memoryview) -> zstandard.ZstdDecompressionReader:
    return zstandard.ZstdDecompressor().stream_reader(
        source, read_across_frames=True, closefd=False
    )
