"""`sensor_msgs/PointCloud2`, as an object of rclpy, rospy or rosbags."""

import array
import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from desnow.cloud import PointCloud, check_size, field_places, row_layout
from desnow.errors import DesnowError
from desnow.fields import has_axes

PointCloud2 = TypeVar("PointCloud2")

_TYPES = dict(
    enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "b1"), start=1)
)


def time_of(message: Any) -> float | None:
    """Its header's stamp in seconds, unless the driver left that at zero."""
    stamp = message.header.stamp
    seconds = stamp.to_sec() if hasattr(stamp, "to_sec") else stamp.sec + stamp.nanosec / 1e9
    return float(seconds) or None


def to_cloud(message: Any) -> PointCloud:
    """The message's points. Their rows are its own bytes, padding included."""
    height, width, step = message.height, message.width, message.point_step
    check_size(height * width)
    order = ">" if message.is_bigendian else "<"
    fields = {
        field.name: (
            np.dtype((order + _TYPES[field.datatype], (field.count,) * (field.count > 1))),
            field.offset,
        )
        for field in message.fields
        if field.datatype in _TYPES and field.name.strip("_")
    }
    if height * width == 0 and not has_axes(list(fields)):
        return PointCloud.from_array(np.empty((0, 3), np.float32))
    if any(offset + kind.itemsize > step for kind, offset in fields.values()):
        raise DesnowError(f"a field of the cloud reaches past its point_step of {step}")

    content = bytes(message.data) if isinstance(message.data, list) else message.data
    data = np.frombuffer(content, np.uint8)
    # Many drivers leave row_step wrong where the rows have no padding anyway.
    row_step = width * step if len(data) == height * width * step else message.row_step
    if row_step < width * step or len(data) != height * row_step:
        raise DesnowError(
            f"the cloud's {len(data):,} bytes do not make its {height} × {width} points"
        )
    rows = np.ascontiguousarray(data.reshape(height, row_step)[:, : width * step]).ravel()
    grid = (height, width) if min(height, width) > 1 else None
    cloud = PointCloud(rows.view(row_layout(fields, step)), grid=grid)
    if grid and message.is_dense and not _misses_echoes(cloud):
        return replace(cloud, marker=0.0)  # NaN would end is_dense, on which LIO-SAM insists.
    return cloud


def _misses_echoes(cloud: PointCloud) -> bool:
    """A few rows mostly show it, in a hundredth of the time."""
    return any(each.marker_in_rows() is not None for each in (cloud[::101], cloud))


def with_cloud(message: PointCloud2, cloud: PointCloud) -> PointCloud2:
    """A copy of the message that holds these of its own rows, which may have gained fields."""
    result: Any = copy.copy(message)
    if result.height * result.width == 0:
        return result  # type: ignore[no-any-return]
    content = np.ascontiguousarray(cloud.rows).view(np.uint8)
    result.height, result.width = cloud.grid or (1, len(cloud))
    result.fields = [*result.fields, *_new_fields(result, cloud)]
    result.point_step = cloud.rows.itemsize
    result.row_step = result.width * result.point_step
    if cloud.grid and result.is_dense:
        result.is_dense = bool(np.isfinite(cloud["x"]).all())
    if isinstance(result.data, np.ndarray):
        result.data = content
    elif isinstance(result.data, array.array):
        result.data = array.array("B")
        result.data.frombytes(content.data)
    else:
        result.data = content.tobytes()
    return result  # type: ignore[no-any-return]


def fields_of(cloud: PointCloud) -> Iterator[tuple[str, int, int, int]]:
    """The name, offset, datatype and count of each `PointField`."""
    datatypes = {code: number for number, code in _TYPES.items()}
    for name, (kind, offset) in field_places(cloud.rows).items():
        yield name, offset, datatypes[kind.base.str[1:]], kind.itemsize // kind.base.itemsize


def _new_fields(message: Any, cloud: PointCloud) -> Iterator[Any]:
    for name, offset, datatype, count in fields_of(cloud):
        if offset >= message.point_step:
            field = copy.copy(message.fields[0])
            field.name, field.offset, field.datatype, field.count = name, offset, datatype, count
            yield field
