"""An Ouster's metadata, the JSON that gives its beams and the layout of its packets."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from desnow.cloud import Doubles
from desnow.errors import DesnowError, concerning, unknown

_LARGEST = 1 << 20  # Bytes. Real ones have 10,000, and more with zones.
_MOST_BEAMS, _MOST_COLUMNS = 512, 8192  # Twice what any sensor has.
# Newer files have the same keys as older ones, in these sections.
_SECTIONS = (
    "config_params sensor_info beam_intrinsics lidar_intrinsics data_format lidar_data_format"
)


class Bits(NamedTuple):
    """Where a value lies in a pixel. None crosses a 32-bit word."""

    first: int = 0
    width: int = 0
    scale: int = 1


class Profile(NamedTuple):
    words: int
    """In a pixel."""
    returns: tuple[tuple[Bits, Bits, Bits], ...]
    """The range in millimetres, the signal and the reflectivity of each."""
    ambient: Bits = Bits()


def _long(first: int, signal: int, reflectivity: int) -> tuple[Bits, Bits, Bits]:
    return Bits(first, 19), Bits(signal, 16), Bits(reflectivity, 8)


def _short(first: int) -> tuple[Bits, Bits, Bits]:
    """These send no signal, so the reflectivity serves as the intensity too."""
    return Bits(first, 15, 8), Bits(first + 16, 8), Bits(first + 16, 8)


_SINGLE, _DUAL = (_long(0, 48, 32),), (_long(0, 64, 24), _long(32, 80, 56))
_SHORT_AMBIENT = Bits(24, 8, 16)
_PROFILES = {
    "LEGACY": Profile(3, ((Bits(0, 20), Bits(48, 16), Bits(32, 8)),), Bits(64, 16)),
    "RNG19_RFL8_SIG16_NIR16": Profile(3, _SINGLE, Bits(64, 16)),
    "RNG19_RFL8_SIG16_NIR16_ZONE16": Profile(3, _SINGLE, Bits(64, 16)),
    "RNG19_RFL8_SIG16_NIR16_RGB16": Profile(4, (_long(0, 32, 24),), Bits(48, 16)),
    "RNG19_RFL8_SIG16_NIR16_DUAL": Profile(4, _DUAL, Bits(96, 16)),
    "RNG19_RFL8_SIG16_NIR16_RGB16_DUAL": Profile(5, _DUAL, Bits(96, 16)),
    "RNG19_RFL8_SIG16_ZONE16_DUAL": Profile(4, _DUAL),
    "RNG15_RFL8_NIR8": Profile(1, (_short(0),), _SHORT_AMBIENT),
    "RNG15_RFL8_NIR8_ZONE16": Profile(2, (_short(0),), _SHORT_AMBIENT),
    "RNG15_RFL8_WIN8": Profile(1, (_short(0),)),
    "RNG15_RFL8_NIR8_DUAL": Profile(2, (_short(0), _short(32)), _SHORT_AMBIENT),
    "FUSA_RNG15_RFL8_NIR8_DUAL": Profile(2, (_short(0), _short(32)), _SHORT_AMBIENT),
}


@dataclass(frozen=True, eq=False)
class Metadata:
    profile: Profile
    header: str
    """The kind that its packets have: LEGACY, which is none, STANDARD or FUSA."""
    columns: int
    columns_per_packet: int
    window: tuple[int, int]
    """The first and the last column that it measures."""
    beams: Doubles
    """(beams, 3): each one's elevation and azimuth in radians, and its row's shift in columns."""
    beam_origin: tuple[float, float]
    """Millimetres out from the axis, and up."""
    to_sensor: Doubles
    """(3, 4), in millimetres."""
    serial: int | None
    port: int | None

    @property
    def column_size(self) -> int:
        return (20 if self.header == "LEGACY" else 12) + 4 * self.profile.words * len(self.beams)

    @property
    def header_size(self) -> int:
        """Its footer is as long."""
        return 0 if self.header == "LEGACY" else 32

    @property
    def packet_size(self) -> int:
        return 2 * self.header_size + self.columns_per_packet * self.column_size

    def serial_in(self, packet: bytes) -> int | None:
        start = {"STANDARD": 7, "FUSA": 11}.get(self.header)
        return int.from_bytes(packet[start : start + 5], "little") if start else None

    def fits(self, packet: bytes) -> bool:
        """An older driver for ROS adds a byte."""
        is_own = not self.serial or self.serial_in(packet) in (None, self.serial)
        return is_own and 0 <= len(packet) - self.packet_size <= 1


def parse(text: str | bytes) -> Metadata:
    try:
        if len(text) > _LARGEST:
            raise ValueError("it is too long")
        document = json.loads(text)
        entries = dict(document)
        for section in _SECTIONS.split():
            entries |= document.get(section) or {}
        return _metadata(entries)
    except KeyError as error:
        raise DesnowError(f"is no Ouster's metadata: it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise DesnowError(f"is no Ouster's metadata: {error}") from error


def _metadata(entries: dict[str, Any]) -> Metadata:
    """The first firmware states no format, and the defaults are its."""
    elevations, azimuths = entries["beam_altitude_angles"], entries["beam_azimuth_angles"]
    columns = int(entries.get("columns_per_frame") or entries["lidar_mode"].partition("x")[0])
    shifts = entries.get("pixel_shift_by_row") or (
        np.resize([3, 2, 1, 0], len(elevations)) * 3 * columns // 512
    )
    beams = np.asarray_chkfinite([elevations, azimuths, shifts], float).T
    per_packet = int(entries.get("columns_per_packet", 16))
    first, last = map(int, entries.get("column_window", (0, columns - 1)))
    if not (beams.ndim == 2 and 0 < len(beams) <= _MOST_BEAMS and 0 < columns <= _MOST_COLUMNS):
        raise ValueError(f"it has {len(beams):,} beams and {columns:,} columns")
    if not (0 < per_packet <= columns and 0 <= min(first, last) <= max(first, last) < columns):
        raise ValueError("its packets or its window do not fit its columns")
    beams[:, :2], beams[:, 2] = np.radians(beams[:, :2]), beams[:, 2].round() % columns

    if (name := entries.get("udp_profile_lidar") or "LEGACY") not in _PROFILES:
        raise unknown("profile of packets", name, _PROFILES)
    is_fusa = name.startswith("FUSA") or entries.get("header_type") == "FUSA"
    out, up = entries.get("lidar_origin_to_beam_origin_mm", 12.163), 0
    if matrix := entries.get("beam_to_lidar_transform"):
        out, up = np.reshape(matrix, (4, 4))[[0, 2], 3]
    turned = [-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 36.18, 0, 0, 0, 1]
    to_sensor = np.asarray_chkfinite(entries.get("lidar_to_sensor_transform", turned), float)
    return Metadata(
        _PROFILES[name],
        "LEGACY" if name == "LEGACY" else "FUSA" if is_fusa else "STANDARD",
        columns,
        per_packet,
        (first, last),
        np.ascontiguousarray(beams),
        tuple(np.asarray_chkfinite([out, up], float).tolist()),
        to_sensor.reshape(4, 4)[:3],
        int(serial) if (serial := str(entries.get("prod_sn"))).isdecimal() else None,
        int(entries.get("udp_port_lidar") or 0) or None,
    )


def files_beside(recording: Path, faults: list[str]) -> Iterator[tuple[Path, Metadata]]:
    """Those in a recording's folder, and in the recording if that is a folder itself.

    `faults` gets those of the files that seem to be meant, but cannot be used.
    """
    for folder in (recording.parent, *[recording] * recording.is_dir()):
        for path in sorted(folder.glob("*.[jJ][sS][oO][nN]")):
            text = b""
            try:
                with concerning(path.name):
                    if path.is_file() and path.stat().st_size <= _LARGEST:
                        yield path, parse(text := path.read_bytes())
            except DesnowError as error:
                if path.stem == recording.stem or b"beam_altitude_angles" in text:
                    faults.append(str(error))
