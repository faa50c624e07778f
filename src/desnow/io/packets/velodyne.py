"""Velodyne's packets. They are sorted into turns here, and decoded by `velodyne-decoder`."""

import json
import struct
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from desnow.cloud import PointCloud
from desnow.errors import DesnowError, needing_extras
from desnow.io.packets.lidar import Packet, Sorter, Turn

SIZE = 1206
_BLOCKS = 12  # Of 100 bytes: a bank's flag, an azimuth and 32 echoes. The time and model follow.
_AZIMUTHS = struct.Struct("<" + "2xH96x" * _BLOCKS)
_TAIL = struct.Struct("<I2B")
_UPPER_BANK, _LOWER_BANK = b"\xff\xee", b"\xff\xdd"
_MODELS = {0x21: "HDL-32E", 0x22: "VLP-16", 0x24: "Puck Hi-Res", 0x28: "VLP-32C", 0xA1: "VLS-128"}
_BANKS = {0xA1: b"\xee\xdd\xcc\xbb" * 3, None: b"\xee\xdd" * 6}  # The others have one.
_CALIBRATING = 13_000  # Packets. An HDL-64E sends its calibration in 4,160, a byte at a time.

_TURN = 36_000  # Hundredths of a degree.
_HOUR = 3_600_000_000  # Microseconds, after which the sensor's clock starts again.
_LONGEST_GAP = 250_000  # Microseconds: more than the slowest turn. A longer one is a jump in time.
_LONGEST_DELAY = 20_000  # Microseconds by which the network may hold a packet back.
_MOST_PACKETS = 4000  # In a turn. A VLS-128 sends 3,800 at 5 Hz with both returns.
_DRIVERS_TURN = 20  # Packets. A message with as many is a scan, as its driver cut it.
_RANGE = 400  # Metres: beyond any model's. The decoder's own limit cuts a VLS-128's short.

_POINT = np.dtype(  # As ROS's driver names and types them, and then the decoder's own two.
    [(name, "<f4") for name in ("x", "y", "z", "intensity", "time")]
    + [("column", "<u2"), ("ring", "<u2"), ("return_type", "u1")],
    align=True,
)


def is_velodyne(data: bytes) -> bool:
    return len(data) == SIZE and data.startswith(_UPPER_BANK)


class Velodyne:
    returns = 1

    def __init__(self, first: bytes) -> None:
        is_hdl64 = first[100:102] == _LOWER_BANK and first[200:202] == _UPPER_BANK
        self.model = None if is_hdl64 else first[-1]
        """Its number in each packet. An HDL-64E has none."""
        self.banks = _BANKS.get(self.model, b"\xee" * _BLOCKS)
        self.calibrating: list[bytes] = []
        """The ends of an HDL-64E's first packets."""

    def sorter(self) -> Sorter:
        return _Turns(self)

    @cached_property
    def decoder(self) -> Any:
        with needing_extras():
            import velodyne_decoder
        config = velodyne_decoder.Config(max_range=_RANGE, timestamp_first_packet=True)
        if self.model is None:
            config.model, config.calibration = self._of_hdl64(velodyne_decoder)
        elif self.model not in _MODELS:
            raise DesnowError(
                f"its model, number {self.model:#04x}, is none of HDL-64E, "
                f"{', '.join(_MODELS.values())}; record the PointCloud2 that its driver publishes"
            )
        return velodyne_decoder.ScanDecoder(config)

    def _of_hdl64(self, library: Any) -> tuple[Any, Any]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Of an attempt that a lost packet spoilt.
                status = library.hdl64e.read_status_info(self.calibrating)
            if status["Calibration Time"] is None:
                raise ValueError("it was never calibrated")
            if [each["Laser ID"] for each in status["Calibration"]] != list(range(64)):
                raise ValueError("a byte was lost")
            lasers = library.hdl64e.status_info_to_calib_dict(status) | {"status": None}
            model = getattr(library.Model, f"HDL64E_{status['Model']}")
            return model, library.Calibration.from_string(json.dumps(lasers))
        except (ValueError, LookupError, RuntimeError) as error:
            raise DesnowError(
                "it is an HDL-64E whose calibration is not in its packets, as it is in three "
                "unbroken seconds of an S2's or S3's; record the PointCloud2 that its driver "
                "publishes"
            ) from error

    def clouds(self, turn: Turn) -> tuple[int, list[PointCloud]]:
        from velodyne_decoder import PacketVector, VelodynePacket

        packets = PacketVector([VelodynePacket(time / 1e9, data) for time, data in turn])
        try:
            _, points = self.decoder.decode(packets, as_pcl_structs=True)
        except (RuntimeError, ValueError) as error:
            raise DesnowError(f"its packets cannot be decoded: {error}") from error
        rows = np.zeros(len(points), _POINT)
        for name in _POINT.names or ():
            rows[name] = points[name]
        return turn[0].time, [PointCloud(rows)]


class _Turns(Sorter):
    """A turn ends once it has come round to where it began, as in the decoder's own reader."""

    def __init__(self, sensor: Velodyne) -> None:
        super().__init__()
        self._sensor, self._calibrates = sensor, sensor.model is None and not sensor.calibrating
        self._turn: Turn = []
        self._seen, self._seen_before = set[tuple[int, int]](), set[tuple[int, int]]()
        self._clock = self._azimuth = self._turned = -1
        self._speed = 0.0
        self._steps: Counter[int] = Counter()  # Of the clock, from one packet to the next.
        self._turns = self._jumps = self._late = 0

    def add(self, packets: Sequence[Packet]) -> Iterator[Turn]:
        is_cut = len(packets) >= _DRIVERS_TURN
        for packet in packets:
            if self._is_sound(packet.data):
                yield from self._take(packet, cuts=not is_cut)
            else:
                self.foreign += 1
        if is_cut:
            yield from self._end()

    def _is_sound(self, data: bytes) -> bool:
        """The decoder looks its azimuths up in a table, and checks no bounds."""
        sensor = self._sensor
        return (
            len(data) == SIZE
            and data[1 : 100 * _BLOCKS : 100] == sensor.banks
            and sensor.model in (None, data[-1])
            and max(_AZIMUTHS.unpack_from(data)) < _TURN
        )

    def _take(self, packet: Packet, *, cuts: bool) -> Iterator[Turn]:
        data = packet.data
        key = clock, azimuth = _TAIL.unpack_from(data, 1200)[0], data[1102] | data[1103] << 8
        if key in self._seen or key in self._seen_before:
            self.repeated += 1
            return
        if self._calibrates and len(self._sensor.calibrating) < _CALIBRATING:
            self._sensor.calibrating.append(data[-_TAIL.size :])
        elapsed, step = (clock - self._clock) % _HOUR, (azimuth - self._azimuth) % _TURN
        if self._turned < 0:
            self._turned = 0
        elif elapsed > _HOUR - _LONGEST_DELAY:
            self._late += 1
            self._turn.append(packet)
            self._seen.add(key)
            return
        elif elapsed > _LONGEST_GAP:
            self._jumps += 1
            yield from self._end()
        else:
            self._steps[elapsed] += 1
            if step < _TURN // 36 and 0 < elapsed < _LONGEST_DELAY:
                self._speed = step / elapsed
            else:  # Many packets are missing, perhaps a whole turn's.
                step += _TURN * max(round((self._speed * elapsed - step) / _TURN), 0)
                if cuts and self._turned + step > _TURN:
                    step = (self._turned + step) % _TURN
                    yield from self._end()
            self._turned += step
        self._clock, self._azimuth = key
        self._turn.append(packet)
        self._seen.add(key)
        if (cuts and self._turned >= _TURN) or len(self._turn) >= _MOST_PACKETS:
            yield from self._end()

    def _end(self) -> Iterator[Turn]:
        turn, self._turn, self._turned = self._turn, [], 0
        if turn:
            self._seen_before, self._seen = self._seen, set()
            self._turns += 1
            yield turn

    def finish(self) -> Iterator[Turn]:
        yield from self._end()
        if self._steps and (usual := self._steps.most_common(1)[0][0]):
            gaps: Counter[int] = Counter()
            for elapsed, count in self._steps.items():
                gaps[max(round(elapsed / usual) - 1, 0)] += count
            # A sensor with a narrowed view pauses for as long in each of its turns.
            pause = max(gaps, key=lambda size: (size > 2) * _around(gaps, size))
            is_narrowed = pause > 2 and _around(gaps, pause) >= max(self._turns - 1, 2)
            missing = (n * gaps[n] for n in gaps if not (is_narrowed and abs(n - pause) <= 2))
            self.lost = max(sum(missing) - self._late, 0)

    def check(self) -> None:
        if self._jumps + self._late > max(self._steps.total() / 4, 3):
            raise DesnowError(
                "its packets follow no one clock, as if two sensors shared an address and a port"
            )
        if not self._turns:
            raise DesnowError("its packets are damaged")
        self._sensor.decoder  # noqa: B018  # It is refused now, and not at the first scan.

    def faults(self) -> str:
        jumps = f"its clock jumps {self._jumps:,} times, as after a pause" * bool(self._jumps)
        return "; ".join(filter(None, (super().faults(), jumps.replace(" 1 times", " once"))))


def _around(gaps: Counter[int], size: int) -> int:
    return sum(gaps[each] for each in range(max(size - 2, 1), size + 3))
