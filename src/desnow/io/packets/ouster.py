"""Ouster's packets, as its manual describes them.

Its own library is not used for them: that pins a rosbags which cannot read our recordings.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, PointCloud, Singles
from desnow.compute.jit import inline, kernel
from desnow.errors import DesnowError
from desnow.io.packets.lidar import Packet, Sorter, Turn
from desnow.io.packets.ouster_metadata import Metadata, Profile, files_beside, parse

Words = NDArray[np.uint32]
Places = NDArray[np.int64]

_POINT = np.dtype(  # As Ouster's driver for ROS names and types them.
    [(name, "<f4") for name in ("x", "y", "z", "intensity")]
    + [("t", "<u4"), ("reflectivity", "<u2"), ("ring", "<u2"), ("ambient", "<u2")]
    + [("range", "<u4")],
    align=True,
)
_BEAMS = 16, 32, 64, 128, 256
_LEGACY_SIZES = {16 * (20 + 12 * beams) for beams in _BEAMS}
_SIZES = {
    64 + columns * (12 + 4 * words * beams)
    for columns in (1, 2, 4, 8, 16)
    for words in range(1, 6)
    for beams in _BEAMS
}
_PATIENCE = 4  # Packets of the next frame, during which a late one still joins its own.
_SAME_CLOCK = 10**9  # Nanoseconds. A sensor's clock that is so near the recorder's is set.


def is_ouster(data: bytes) -> bool:
    """Whether it looks like one of its packets of points. Only the metadata can tell for sure."""
    return len(data) in _LEGACY_SIZES or (len(data) in _SIZES and data[0] == 1)


def metadata_for(packet: bytes, recording: Path, port: int | None = None) -> Metadata:
    """Of the files that fit a packet, the one with its port, and with the most like name."""

    def likeness(path: Path, metadata: Metadata) -> tuple[bool, bool, int]:
        alike = len(commonprefix([path.stem, recording.stem]))  # noqa: RUF071
        return (
            path.stem == recording.stem and metadata.port in (None, port),
            metadata.port == port,
            alike,
        )

    faults: list[str] = []
    found = files_beside(recording, faults)
    fitting = [(likeness(*each), *each) for each in found if each[1].fits(packet)]
    if not fitting:
        raise DesnowError(
            "no JSON file beside the recording fits its packets; put the sensor's metadata there, "
            f"as {recording.stem}.json" + "".join(f". {fault}" for fault in faults[:1])
        )
    (best, path, metadata), *others = sorted(fitting, key=lambda each: each[0], reverse=True)
    for rank, rival, other in others:
        is_same = other.columns == metadata.columns and np.array_equal(other.beams, metadata.beams)
        if rank == best and not is_same:
            raise DesnowError(
                f"both {path.name} and {rival.name} fit its packets; name the right one "
                f"{recording.stem}.json"
            )
    return metadata


class Ouster:
    def __init__(self, metadata: Metadata) -> None:
        self.metadata, self.returns = metadata, len(metadata.profile.returns)

    def sorter(self) -> Sorter:
        return _Frames(self.metadata)

    def clouds(self, turn: Turn) -> tuple[int, list[PointCloud]]:
        about = self.metadata
        content = b"".join(data[: about.packet_size] for _, data in turn)
        words = np.frombuffer(content, "<u4")
        of_packets = about.header_size + about.packet_size * np.arange(len(turn))[:, None]
        starts = (of_packets + about.column_size * np.arange(about.columns_per_packet)).ravel() // 4
        if about.header == "LEGACY":
            head, is_valid = 4, words[starts + about.column_size // 4 - 1] == 0xFFFFFFFF
        else:
            head, is_valid = 3, words[starts + 2] >> 16 & 1 == 1
        starts = starts[is_valid & (words[starts + 2] & 0xFFFF < about.columns)]
        columns = words[starts + 2] & 0xFFFF
        pixels, times = np.full(about.columns, -1), np.zeros(about.columns, np.uint64)
        pixels[columns] = starts + head
        times[columns] = words[starts] | words[starts + 1].astype(np.uint64) << np.uint64(32)
        return clouds_of(about, about.profile, words, pixels, times, turn[0].time)


def clouds_of(
    about: Metadata,
    profile: Profile,
    words: Words,
    pixels: Places,
    times: NDArray[np.uint64],
    recorded: int,
) -> tuple[int, list[PointCloud]]:
    """A frame's stamp and its organised clouds, in the sensor's frame.

    `pixels` says where among the words each column's pixels begin, and is −1 for a missing one.
    """
    is_there = pixels >= 0
    start = int(times[is_there].min()) if is_there.any() else 0
    offsets = np.where(is_there, times - np.uint64(start), 0).astype(np.uint32)
    clouds = []
    for values in profile.returns:
        rows = np.empty((len(about.beams), about.columns, _POINT.itemsize // 4), np.uint32)
        bits = np.array([*values, profile.ambient])
        geometry = about.beams, *about.beam_origin, about.to_sensor
        _fill(words, pixels, profile.words, bits, offsets, *geometry, rows, rows.view(np.float32))
        clouds.append(PointCloud(rows.view(_POINT).ravel(), grid=rows.shape[:2]))
    is_set = not recorded or abs(start - recorded) < _SAME_CLOCK
    return start if is_set else recorded, clouds


def warm_up() -> None:
    """Load or compile the kernel."""
    about = parse('{"beam_altitude_angles": [0], "beam_azimuth_angles": [0], "lidar_mode": "16x1"}')
    Ouster(about).clouds([Packet(0, bytes(about.packet_size))])


@inline
def _value(words: Words, pixel: int, bits: Places, row: int) -> int:
    """The value that a row of `Bits` describes."""
    first, width, scale = bits[row, 0], bits[row, 1], bits[row, 2]
    return (words[pixel + (first >> 5)] >> (first & 31) & ((1 << width) - 1)) * scale  # type: ignore[no-any-return]


@kernel
def _fill(
    words: Words,
    pixels: Places,
    pixel_words: int,
    bits: Places,
    offsets: Words,
    beams: Doubles,
    out: float,
    up: float,
    to_sensor: Doubles,
    rows: Words,
    floats: Singles,
) -> None:
    """Each row is shifted, so that a column of the grid looks one way. No echo is (0, 0, 0)."""
    columns, inside = len(pixels), math.sqrt(out * out + up * up)
    turned = np.empty((columns, 2))
    for column in range(columns):
        angle = -2 * math.pi * column / columns
        turned[column, 0], turned[column, 1] = math.cos(angle), math.sin(angle)
    for beam in range(len(beams)):
        level, rise = math.cos(beams[beam, 0]), math.sin(beams[beam, 0])
        ahead, aside = level * math.cos(beams[beam, 1]), -level * math.sin(beams[beam, 1])
        place = int(beams[beam, 2])
        for column in range(columns):
            distance = signal = reflectivity = ambient = 0
            if pixels[column] >= 0:
                pixel = pixels[column] + beam * pixel_words
                distance, signal = _value(words, pixel, bits, 0), _value(words, pixel, bits, 1)
                reflectivity, ambient = _value(words, pixel, bits, 2), _value(words, pixel, bits, 3)
            length, cosine, sine = distance - inside, turned[column, 0], turned[column, 1]
            forward, sideways, z = out + length * ahead, length * aside, up + length * rise
            x, y = forward * cosine - sideways * sine, forward * sine + sideways * cosine
            for axis in range(3):
                along = to_sensor[axis, 0] * x + to_sensor[axis, 1] * y + to_sensor[axis, 2] * z
                floats[beam, place, axis] = (along + to_sensor[axis, 3]) * 1e-3 if distance else 0
            floats[beam, place, 3], rows[beam, place, 4] = signal, offsets[column]
            rows[beam, place, 5] = reflectivity & 0xFFFF | beam << 16
            rows[beam, place, 6], rows[beam, place, 7] = ambient & 0xFFFF, distance
            place = place + 1 if place + 1 < columns else 0


class _Frames(Sorter):
    """Each packet has its frame's number."""

    def __init__(self, about: Metadata) -> None:
        super().__init__()
        self._about = about
        self._number = {"LEGACY": slice(10, 12), "STANDARD": slice(2, 4), "FUSA": slice(4, 8)}[
            about.header
        ]
        first, last = about.window
        window = (first + np.arange((last - first) % about.columns + 1)) % about.columns
        self._whole = len(set((window // about.columns_per_packet).tolist()))
        self._open: dict[bytes, dict[bytes, Packet]] = {}
        self._ended: deque[dict[bytes, Packet]] = deque(maxlen=2)
        self._recent: deque[bytes] = deque(maxlen=2)
        self._frames = self._packets = self._fullest = self._missing = self._beyond = 0

    def add(self, packets: Sequence[Packet]) -> Iterator[Turn]:
        about = self._about
        for packet in packets:
            data = packet.data
            if not about.fits(data):
                self.foreign += 1
                continue
            last = about.packet_size - about.header_size - about.column_size
            # The times and the numbers of its first and last columns. Either may be blank.
            key = data[about.header_size : about.header_size + 10] + data[last : last + 10]
            number = data[self._number]
            if key in self._open.get(number, ()) or any(key in each for each in self._ended):
                self.repeated += 1
            elif _column_in(key) >= about.columns:
                self._beyond, self.foreign = self._beyond + 1, self.foreign + 1
            elif number not in self._recent or number in self._open:  # Else it counts as lost.
                frame = self._open.setdefault(number, {})
                frame[key] = packet
                is_whole = len(frame) >= about.columns // about.columns_per_packet or (
                    len(frame) >= self._whole and about.window[0] <= about.window[1]
                )
                for other in list(self._open):
                    if other == number:
                        if is_whole:
                            yield self._end(number)
                        break
                    if is_whole or len(frame) >= _PATIENCE or len(self._open) > _PATIENCE:
                        yield self._end(other)

    def _end(self, number: bytes) -> Turn:
        frame = self._open.pop(number)
        places = [_column_in(key) // self._about.columns_per_packet for key in frame]
        gaps = max(min(max(places) - min(places) + 1, self._whole) - len(frame), 0)
        # The recording may have begun in its first frame, and may end in its last.
        self.lost += gaps + self._missing
        self._missing = max(self._whole - len(frame) - gaps, 0) if self._frames else 0
        if self._recent:
            step = int.from_bytes(number, "little") - int.from_bytes(self._recent[-1], "little")
            self.lost += self._whole * (step - 1) if 1 < step < 100 else 0
        self._frames, self._packets = self._frames + 1, self._packets + len(frame)
        self._fullest = max(self._fullest, len(frame))
        self._ended.append(frame)
        self._recent.append(number)
        return list(frame.values())

    def finish(self) -> Iterator[Turn]:
        yield from map(self._end, list(self._open))

    def check(self) -> None:
        is_finer = self._beyond > self._packets / 4
        is_coarser = self._frames > 2 and self._fullest <= self._whole / 2
        if is_finer or is_coarser or not self._frames:
            raise DesnowError(
                f"its packets do not make frames of the {self._about.columns:,} columns that its "
                "metadata states; use the metadata that was saved with this recording"
            )


def _column_in(key: bytes) -> int:
    return max(int.from_bytes(key[8:10], "little"), int.from_bytes(key[18:], "little"))
