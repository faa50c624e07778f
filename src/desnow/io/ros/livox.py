"""Livox's `CustomMsg`, read from its bytes: a library would make an object of every point."""

import struct
from dataclasses import dataclass

import numpy as np

from desnow.cloud import PointCloud
from desnow.errors import DesnowError

DEFINITIONS = {
    "CustomPoint": "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\n"
    "uint8 tag\nuint8 line",
    "CustomMsg": "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\n"
    "uint8[3] rsvd\nCustomPoint[] points",
}
"""They are the same in each of Livox's drivers."""

_POINT = {
    "names": ["offset_time", "x", "y", "z", "reflectivity", "tag", "line"],
    "formats": ["u4", "f4", "f4", "f4", "u1", "u1", "u1"],
}
_POINT_BYTES = 19  # Those fields, without padding.
_BEFORE_POINTS = "QIB3BI"  # timebase, point_num, lidar_id, rsvd, and the length of the points.


@dataclass(frozen=True)
class CustomMessage:
    frame: str
    cloud: PointCloud
    _head: bytes
    _order: str

    @classmethod
    def parse(cls, data: bytes | memoryview, encoding: str) -> "CustomMessage":
        """The stamp follows four bytes in both encodings: CDR's preamble, or ROS 1's sequence."""
        is_cdr = encoding == "cdr"
        order = ">" if is_cdr and data[1] == 0 else "<"
        (length,) = struct.unpack_from(order + "I", data, 12)
        frame_end = 16 + length
        padding = -(frame_end - 4) % 8 if is_cdr else 0
        start = frame_end + padding + struct.calcsize(order + _BEFORE_POINTS)
        (count,) = struct.unpack_from(order + "I", data, start - 4)
        step = _POINT_BYTES + is_cdr  # CDR pads every point but the last.
        if not -is_cdr <= len(data) - start - count * step <= 3 * is_cdr:
            raise DesnowError(
                f"a CustomMsg of {len(data):,} bytes does not hold its {count:,} points"
            )
        layout = np.dtype({**_POINT, "itemsize": step}).newbyteorder(order)  # type: ignore[call-overload]
        rows = np.frombuffer(bytes(data) + b"\0", layout, count, start)
        frame = bytes(data[16:frame_end]).rstrip(b"\0").decode(errors="replace")
        return cls(frame, PointCloud(rows), bytes(data[:start]), order)

    def encode(self, cloud: PointCloud) -> bytes:
        """The message with these of its own rows."""
        if cloud.fields != self.cloud.fields:
            raise DesnowError(
                "a Livox CustomMsg has no room to flag points; unpack the recording "
                'with `format="pcd"`'
            )
        head = bytearray(self._head)
        for offset in (-12, -4):
            struct.pack_into(self._order + "I", head, len(head) + offset, len(cloud))
        points = np.ascontiguousarray(cloud.rows).view(np.uint8)
        size = max(len(points) - cloud.rows.itemsize + _POINT_BYTES, 0)
        return bytes(head) + points[:size].tobytes()
