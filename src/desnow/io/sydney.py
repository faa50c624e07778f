"""The Sydney Urban Objects set's files, which share their suffixes with other formats.

Its z axis points down. Half a turn about x puts it up, and keeps the frame right-handed.
"""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud
from desnow.errors import DesnowError

_OBJECT_COLUMNS = ("t", "intensity", "id", "x", "y", "z", "azimuth", "range", "pid")
TEXT_COLUMNS = {len(names): names for names in (_OBJECT_COLUMNS, ("t", "x", "y", "z", "intensity"))}
"""An object's and a whole scan's, by their number."""

_RECORD = np.dtype(
    list(zip(_OBJECT_COLUMNS, ("<i8", "u1", "u1", *["<f4"] * 5, "<i4"), strict=True))
)
_TITLE_LINES = 200  # Searched for a first row, since a title may stand before it.
_PACKET_BYTES = 8 + 1206  # A time, and a Velodyne packet.

_STAMP = re.compile(r'^\s*"?((\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)(?:\.(\d+))?)"?')
_EPOCH = datetime(1970, 1, 1)
_EARLIEST = 946_684_800 * 10**6  # Microseconds to the year 2000. An earlier value is no time.
_LATEST = 4_102_444_800 * 10**6  # And to the year 2100.
_MINUTE = 60 * 10**6  # Microseconds. An object's points are all closer in time.


def from_binary(content: NDArray[np.uint8]) -> PointCloud | None:
    """An object, if the bytes open with its times. As float32, no real y is as small as those."""
    count, spare = divmod(len(content), _RECORD.itemsize)
    rows = content[: len(content) - spare].view(_RECORD)
    times = rows["t"][:3]
    if not count or not _EARLIEST < times[0] < _LATEST:
        return None
    if np.ptp(times.astype(float)) > _MINUTE:
        if len(content) % _PACKET_BYTES:
            return None
        raise DesnowError("holds a Sydney scan's raw Velodyne packets; decode them into points")
    if spare:
        raise DesnowError("is a truncated Sydney object: its last record is not whole")
    return turned_up(PointCloud(rows))


def has_times(lines: Sequence[str]) -> bool:
    """Whether a text's rows open with a time as Sydney writes it."""
    return any(map(_STAMP.match, lines[:_TITLE_LINES]))


def with_plain_time(row: str) -> str:
    """The row with its time in microseconds, as the binary files have it."""

    def microseconds(stamp: re.Match[str]) -> str:
        try:
            text = "{1}-{2}-{3}T{4}:{5}:{6}.{7:0<6.6}".format(*stamp.groups(""))  # For Python 3.10.
            return str((datetime.fromisoformat(text) - _EPOCH) // timedelta(microseconds=1))
        except ValueError as error:
            raise DesnowError(f"{stamp[1]} is not a time") from error

    return _STAMP.sub(microseconds, row)


def turned_up(cloud: PointCloud) -> PointCloud:
    for axis in ("y", "z"):
        cloud[axis][:] *= -1
    return cloud
