"""Checking a LAS or LAZ file's counts and lengths against its size.

laspy and lazrs trust them: they drop the points past a count that is too low, and take whatever
time and memory one that is too high asks for.
"""

import struct
from typing import Any, BinaryIO

import lazrs

from desnow.errors import DesnowError, damaged
from desnow.io.records import bytes_left, check_end, miscounted, truncated

_MOST_RECORDS = 10_000  # Real files have a few dozen.
_LONGEST_PACKED_POINT = 4096  # Bytes. The decoder takes about 10 kB of tables for each.
_MOST_CHUNKS = 500_000  # The largest cloud has a thousand of the usual 50,000 points.
_SHORTEST_HEADER = 227  # Bytes, in LAS 1.0 to 1.2.
_CHUNKED_COMPRESSORS = (2, 3)  # LAZ's numbers for them. The one before has no chunks.
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # By the type of item. Extra bytes have one each.


def check_records(file: BinaryIO) -> None:
    """What must hold before laspy may parse the header."""
    size = bytes_left(file)
    signature, minor, header_size, first_point, count = _unpack(file, 0, "<4s21xB68xHII")
    if signature != b"LASF":
        raise DesnowError("is not a LAS file: it does not begin with LASF")
    if not _SHORTEST_HEADER <= header_size <= first_point <= size:
        raise damaged(f"its points cannot start at byte {first_point:,} of {size:,}")
    _check_room(file, "variable-length records", "<20xH32x", count, header_size, first_point)
    if minor >= 4:
        start, count = _unpack(file, 235, "<QI")
        if count and start < first_point:
            raise damaged("its extended records start before its points")
        _check_room(file, "extended records", "<20xQ32x", count, start, size)
    file.seek(0)


def _check_room(file: BinaryIO, name: str, head: str, count: int, start: int, end: int) -> None:
    """Walk over some records. Each has a `head` that gives the length of what follows it."""
    if count > _MOST_RECORDS:
        raise damaged(f"its {count:,} {name} are over the limit of {_MOST_RECORDS:,}")
    for _ in range(count):
        following = start + struct.calcsize(head)
        if following > end or (start := following + _unpack(file, start, head)[0]) > end:
            raise damaged(f"it has no room for its header's {count:,} {name}")


def check_plain_points(file: BinaryIO, header: Any) -> None:
    count = header.point_count
    start = file.seek(header.offset_to_point_data)
    size = start + bytes_left(file)
    after = (
        header.start_of_first_evlr if header.number_of_evlrs else 0,
        header.start_of_waveform_data_packet_record,
    )
    end = min((place for place in after if start <= place < size), default=size)
    room = (end - start) // header.point_format.size
    if room < count:
        raise truncated(room, count)
    file.seek(start + count * header.point_format.size)
    check_end(file, count, (room - count) * header.point_format.size)


def check_packed_points(file: BinaryIO, header: Any, settings: bytes) -> bytes:
    """Check LAZ's chunks. Gives the bytes that must follow the last point, if it has to be decoded
    to tell whether the count is right.
    """
    count, point_size = header.point_count, header.point_format.size
    if point_size > _LONGEST_PACKED_POINT:
        raise DesnowError(
            f"its points of {point_size:,} bytes are over LAZ's limit of {_LONGEST_PACKED_POINT:,}"
        )
    (compressor,) = struct.unpack_from("<H", settings)
    if compressor not in _CHUNKED_COMPRESSORS:
        raise DesnowError(
            "is LAZ without chunks (pointwise), which cannot be read; decompress it with laszip"
        )
    items = list(struct.iter_unpack("<HH2x", settings[34:]))
    if sum(size for _, size in items) != point_size:
        raise damaged("its compressed points are not of its header's size")
    vlr = lazrs.LazVlr(settings)
    chunks, table_head = _chunk_table(file, header.offset_to_point_data, vlr, point_size)

    if any(kind in _LAYERS for kind, _ in items):
        layers = sum(_LAYERS.get(kind, size) for kind, size in items)
        held = sum(
            _layered_count(file, start, size, point_size, layers) for start, size, _ in chunks
        )
        if held != count:
            raise miscounted(count) if held > count else truncated(held, count)
        return b""
    most = sum(points for _, _, points in chunks)
    fewest = most - vlr.chunk_size() + 1 if chunks and not vlr.uses_variable_size_chunks() else most
    if count < fewest:
        raise miscounted(count)
    if count > most:
        raise damaged(f"it has no room for its header's {count:,} points")
    return table_head if fewest < most else b""


def _chunk_table(
    file: BinaryIO, first_point: int, vlr: Any, point_size: int
) -> tuple[list[tuple[int, int, int]], bytes]:
    """The start, size and most points of each chunk that has any, and the table's first bytes."""
    size = file.seek(0, 2)
    (table,) = _unpack(file, first_point, "<q")
    if table == -1:  # A writer that could not go back puts it last.
        (table,) = _unpack(file, size - 8, "<q")
    start = first_point + 8
    if not start <= table <= size - 8:
        raise damaged("its table of chunks is missing")
    version, count = _unpack(file, table, "<II")
    if count > min((table - start) // point_size + 1, _MOST_CHUNKS):
        raise damaged(f"its {count:,} chunks are over its size, or the limit of {_MOST_CHUNKS:,}")
    file.seek(first_point)
    chunks = []
    for points, length in lazrs.read_chunk_table(file, vlr):
        if length >= point_size:  # A chunk opens with its first point, unpacked.
            chunks.append((start, length, points))
        start += length
    if start > table:
        raise damaged("its chunks are longer than the file")
    return chunks, struct.pack("<II", version, count)


def _layered_count(file: BinaryIO, start: int, size: int, point_size: int, layers: int) -> int:
    count, *lengths = _unpack(file, start + point_size, f"<{1 + layers}I")
    if point_size + 4 * (1 + layers) + sum(lengths) != size:
        raise damaged("a chunk's layers do not fit it")
    return int(count)


def _unpack(file: BinaryIO, place: int, layout: str) -> tuple[Any, ...]:
    file.seek(place)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
