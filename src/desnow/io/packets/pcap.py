"""The UDP datagrams in a pcap or pcapng file. Those that came in fragments are put together.

dpkt is not used: it takes ten times as long for a frame, and joins no fragments.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from desnow.errors import DesnowError
from desnow.io.ros.recording import as_damaged

_LARGEST_FRAME = 1 << 18  # Bytes, which is libpcap's limit too.
_LARGEST_BLOCK = 1 << 24  # Of a pcapng file.
_NANOSECONDS = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}  # In a pcap's tick, by its magic number.
_SECTION, _INTERFACE, _PACKET = 0x0A0D0D0A, 1, 6  # The kinds of pcapng block that count.
_RESOLUTION = 9  # An interface's option.
# The bytes before the IP header, by link type: BSD's loopback, Ethernet, none, and Linux's "any".
_ETHERNET = 1
_LINK_HEADERS = {0: 4, 108: 4, _ETHERNET: 14, 12: 0, 101: 0, 228: 0, 229: 0, 113: 16, 276: 20}
_VLAN_TAGS = b"\x81\x00", b"\x88\xa8"
_IPV4, _IPV6 = struct.Struct("!BxHHHxB2x4s"), struct.Struct("!4xHBx16s16x")
_IPV6_FRAGMENT, _UDP_HEADER = struct.Struct("!BxHI"), struct.Struct("!2xHH2x")
_UDP, _FRAGMENT = 17, 44  # IP's protocols.
_LONGEST_WAIT = 10**9  # Nanoseconds. A datagram's name comes round again after some seconds.
_MOST_UNFINISHED = 64  # Datagrams that wait for a fragment. The oldest is then given up.

_Frame = tuple[int, int, bytes]
"""Its time in nanoseconds, its link type, and its bytes."""


class Datagram(NamedTuple):
    time: int
    """In nanoseconds."""
    sender: bytes
    """Its IP address."""
    port: int
    """The one that it was sent to."""
    data: bytes


class _Fragments(NamedTuple):
    time: int
    parts: dict[int, tuple[bytes, bool]]
    """By its offset, each one's bytes, and whether it is the last."""


class Pcap:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._unfinished: dict[tuple[bytes, int], _Fragments] = {}
        self.faults: Counter[str] = Counter()
        """How often it met a frame that is `clipped`, and a file's end that is `cut`."""

    def __iter__(self) -> Iterator[Datagram]:
        with as_damaged(), self._path.open("rb", buffering=1 << 20) as file:
            is_next_generation = int.from_bytes(file.read(4), "big") == _SECTION
            file.seek(0)
            for time, link, frame in (self._blocks if is_next_generation else self._records)(file):
                try:
                    sender, content = self._in_frame(frame, link, time)
                except (struct.error, IndexError):  # Too short to be IP.
                    continue
                if len(content) > _UDP_HEADER.size:
                    port, length = _UDP_HEADER.unpack_from(content)
                    yield Datagram(time, sender, port, content[_UDP_HEADER.size : length])

    def _records(self, file: BinaryIO) -> Iterator[_Frame]:
        header = file.read(24)
        order = "<" if header[3:4] == b"\xa1" else ">"
        magic, link = struct.unpack(order + "I16xI", header.ljust(24, b"\0"))
        if magic not in _NANOSECONDS or len(header) < 24:
            raise DesnowError("is no pcap or pcapng file; if it is compressed, unpack it first")
        record, tick, link = struct.Struct(order + "III4x"), _NANOSECONDS[magic], _known(link)
        while head := file.read(record.size):
            seconds, ticks, size = record.unpack(head.ljust(record.size, b"\0"))
            if size > _LARGEST_FRAME:
                raise _damaged_at(file)
            if len(frame := file.read(size)) < size or len(head) < record.size:
                self.faults["cut"] += 1
                return
            yield seconds * 10**9 + ticks * tick, link, frame

    def _blocks(self, file: BinaryIO) -> Iterator[_Frame]:
        order, interfaces = "<", list[tuple[int, int]]()
        while head := file.read(12):
            if int.from_bytes(head[:4], "big") == _SECTION:
                order, interfaces = "<" if head[8:9] == b"\x4d" else ">", []
            kind, size, first = struct.unpack(order + "III", head.ljust(12, b"\0"))
            if len(head) == 12 and not 12 <= size <= _LARGEST_BLOCK:
                raise _damaged_at(file)
            if len(head) < 12 or len(body := file.read(size - 12)) < size - 12:
                self.faults["cut"] += 1
                return
            if kind == _INTERFACE:
                (link,) = struct.unpack_from(order + "H", head, 8)
                interfaces.append((link, _ticks_a_second(body[4:-4], order)))
            elif kind == _PACKET:
                if first >= len(interfaces) or len(body) < 16:
                    raise _damaged_at(file)
                high, low, length = struct.unpack_from(order + "III", body)
                link, ticks = interfaces[first]
                time = (high << 32 | low) * 10**9 // ticks
                if link in _LINK_HEADERS:  # Another interface may be a CAN bus, say.
                    yield time % (10**9 << 32), link, body[16 : 16 + length]

    def _in_frame(self, frame: bytes, link: int, time: int) -> tuple[bytes, bytes]:
        """Its sender, and the UDP datagram that it holds or completes, if any."""
        start = _LINK_HEADERS[link]
        while link == _ETHERNET and frame[start - 2 : start] in _VLAN_TAGS:
            start += 4
        if frame[start] >> 4 == 4:
            words, length, name, flags, protocol, sender = _IPV4.unpack_from(frame, start)
            start, end = start + 4 * (words & 15), start + length
            offset, more = 8 * (flags & 0x1FFF), flags & 0x2000
        elif frame[start] >> 4 == 6:
            length, protocol, sender = _IPV6.unpack_from(frame, start)
            start, name, offset, more = start + _IPV6.size, 0, 0, 0
            end = start + length
            if protocol == _FRAGMENT:
                protocol, flags, name = _IPV6_FRAGMENT.unpack_from(frame, start)
                start, offset, more = start + _IPV6_FRAGMENT.size, flags & 0xFFF8, flags & 1
        else:
            return b"", b""
        if protocol != _UDP:
            return b"", b""
        if end > len(frame):
            self.faults["clipped"] += 1
            return b"", b""
        if offset or more:
            return sender, self._joined((sender, name), time, offset, (frame[start:end], not more))
        return sender, frame[start:end]

    def _joined(
        self, key: tuple[bytes, int], time: int, offset: int, fragment: tuple[bytes, bool]
    ) -> bytes:
        """The datagram, once all its fragments are there. They may come in any order."""
        since, parts = self._unfinished.pop(key, (time, {}))
        if abs(time - since) > _LONGEST_WAIT or parts.get(offset, fragment) != fragment:
            since, parts = time, {}  # Those are of another datagram, which lost one.
        parts[offset], self._unfinished[key] = fragment, _Fragments(since, parts)
        if len(self._unfinished) > _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        whole, size = [], 0
        while size in parts and parts[size][0]:
            part, is_last = parts[size]
            whole.append(part)
            size += len(part)
            if is_last:
                del self._unfinished[key]
                return b"".join(whole)
        return b""


def _known(link: int) -> int:
    if (link := link & 0xFFFF) not in _LINK_HEADERS:  # The upper bits describe a checksum.
        raise DesnowError(f"was captured on a link of type {link}, where Ethernet's is needed")
    return link


def _ticks_a_second(options: bytes, order: str) -> int:
    start = 0
    while start + 4 < len(options):
        code, length = struct.unpack_from(order + "HH", options, start)
        if code == _RESOLUTION:
            return int((2 if options[start + 4] & 0x80 else 10) ** (options[start + 4] & 0x7F))
        start += 4 + length + -length % 4
    return 10**6


def _damaged_at(file: BinaryIO) -> DesnowError:
    return DesnowError(f"is damaged near byte {file.tell():,}; `pcapfix` may repair it")
