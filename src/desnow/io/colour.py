"""Colour in the form that each format's readers look for."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud
from desnow.fields import find_field

Form = Literal["pcd", "ply", "las", "text"]

_CHANNELS = ("red", "green", "blue")
_SPELLINGS = (_CHANNELS, ("r", "g", "b"), tuple(f"diffuse_{name}" for name in _CHANNELS))
_SHIFTS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}  # Bits, within PCL's packed word.


@dataclass(frozen=True)
class Colour:
    sources: tuple[str, ...]
    """The cloud's fields that `columns` replace."""
    columns: dict[str, NDArray[Any]]
    rounded: bool


def convert(cloud: PointCloud, form: Form) -> Colour | None:
    """The cloud's colour in a format's own form, or None if its fields can stay as they are."""
    if cloud.header.get("format") == form:
        return None
    packed = _packed_field(cloud)
    if packed and form == "pcd":
        return None
    if sources := _channel_fields(cloud):
        levels = _as_sixteen_bits(np.stack([cloud[name] for name in sources]))
    elif packed:
        sources, word = (packed,), cloud[packed].view(cloud[packed].dtype.str[0] + "u4")
        shifts = list(_SHIFTS.values())[: 4 if packed.lower().endswith("rgba") else 3]
        levels = np.stack([(word >> shift & 255) << 8 for shift in shifts]).astype(np.uint16)
    else:
        return None
    if levels is None:
        return None
    if form == "las":
        return Colour(sources, dict(zip(_SHIFTS, levels, strict=False)), rounded=False)

    high, low = np.divmod(levels, 256)
    rounded = bool(((low != 0) & (low != high)).any())  # Bytes are widened by 256 or by 257.
    channels = dict(zip(_SHIFTS, high.astype(np.uint8), strict=False))
    if form == "pcd":
        word = np.zeros(len(cloud), np.uint32)
        for name, values in channels.items():
            word |= values.astype(np.uint32) << _SHIFTS[name]
        channels = {"rgba": word} if "alpha" in channels else {"rgb": word.view("f4")}
    return None if rounded and form == "text" else Colour(sources, channels, rounded)


def _packed_field(cloud: PointCloud) -> str | None:
    name = find_field("rgba", cloud.fields) or find_field("rgb", cloud.fields)
    return name if name and cloud.rows.dtype[name].str[1:] in ("f4", "u4", "i4") else None


def _channel_fields(cloud: PointCloud) -> tuple[str, ...]:
    def single(name: str) -> str:
        found = find_field(name, cloud.fields)
        return found if found and cloud.rows.dtype[found].kind in "fiu" else ""

    for spelling in _SPELLINGS:
        if all(names := tuple(map(single, spelling))):
            alpha = single("alpha")  # Of another type, it is something else, such as an angle.
            same_type = alpha and cloud.rows.dtype[alpha] == cloud.rows.dtype[names[0]]
            return (*names, alpha) if same_type else names
    return ()


def _as_sixteen_bits(channels: NDArray[Any]) -> NDArray[np.uint16] | None:
    """From fractions, bytes or 16-bit levels. Other values are no colour."""
    top = channels.max(initial=0)
    if not (channels.min(initial=0) >= 0 and top <= 65535):
        return None
    if channels.dtype.kind == "f" and top <= 1:
        return np.asarray(np.round(channels.astype(np.float64) * 65535), np.uint16)
    if (channels != np.floor(channels)).any():
        return None
    return channels.astype(np.uint16) * np.uint16(256 if top <= 255 else 1)
