"""From a recording's bytes to clouds and transforms, and back.

The standard types are the same in every ROS release, so a bag need not hold their definitions.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from desnow.cloud import PointCloud
from desnow.io.ros import point_cloud2
from desnow.io.ros.livox import DEFINITIONS, CustomMessage
from desnow.io.ros.recording import Topic, as_damaged

_FAULTS = (SerdeError, AssertionError, LookupError, OverflowError, ValueError, struct.error)
POINT_CLOUD2 = "sensor_msgs/msg/PointCloud2"
TRANSFORMS = "tf2_msgs/msg/TFMessage"


@dataclass(frozen=True)
class CloudMessage:
    frame: str
    cloud: PointCloud
    encode: Callable[[PointCloud], bytes | memoryview]
    """The message's bytes, with other rows of the same layout."""
    as_point_cloud2: Callable[[PointCloud], bytes | memoryview]
    """The same, whatever the message's own type. The rows may have gained fields."""


def holds_clouds(topic: Topic) -> bool:
    known = topic.type == "sensor_msgs/PointCloud2" or _is_livox(topic)
    return known and topic.encoding in ("ros1", "cdr")


def holds_transforms(topic: Topic) -> bool:
    """The type of ROS 1's first tf package has the same fields."""
    return topic.type.endswith(("/TFMessage", "/tfMessage")) and topic.encoding in ("ros1", "cdr")


def _is_livox(topic: Topic) -> bool:
    return topic.type.startswith("livox") and topic.type.endswith("/CustomMsg")


@cache
def typestore(encoding: str) -> Typestore:
    """The standard types, for the encoding `ros1` or `cdr`."""
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    if TRANSFORMS not in store.types:
        definition = "geometry_msgs/TransformStamped[] transforms"
        store.register(get_types_from_msg(definition, TRANSFORMS))
    return store


def ros1_definition(kind: str) -> tuple[str, str]:
    """A type's full text, and its checksum."""
    store, package = typestore("ros1"), kind.partition("/")[0]
    for name, text in DEFINITIONS.items() if kind not in store.types else ():
        store.register(get_types_from_msg(text, f"{package}/msg/{name}"))
    return store.generate_msgdef(kind)


def _deserialise(data: bytes | memoryview, kind: str, encoding: str) -> Any:
    store = typestore(encoding)
    with as_damaged(*_FAULTS):
        return (store.deserialize_ros1 if encoding == "ros1" else store.deserialize_cdr)(data, kind)


def serialise(message: Any, encoding: str, *, little_endian: bool = True) -> memoryview:
    """The bytes of a message that is of one of the `typestore`'s types."""
    store = typestore(encoding)
    if encoding == "ros1":
        return store.serialize_ros1(message, message.__msgtype__)
    return store.serialize_cdr(message, message.__msgtype__, little_endian=little_endian)


def decode_cloud(topic: Topic, data: bytes | memoryview) -> CloudMessage:
    if _is_livox(topic):
        with as_damaged(*_FAULTS):
            custom = CustomMessage.parse(data, topic.encoding)
        stamp = nanoseconds_of(topic, data)
        convert = partial(encode_cloud, frame=custom.frame, stamp=stamp, encoding=topic.encoding)
        return CloudMessage(custom.frame, custom.cloud, custom.encode, convert)
    message = _deserialise(data, POINT_CLOUD2, topic.encoding)

    def encode(cloud: PointCloud) -> memoryview:
        changed = point_cloud2.with_cloud(message, cloud)
        return serialise(changed, topic.encoding, little_endian=bool(data[1]))

    with as_damaged(*_FAULTS):
        return CloudMessage(message.header.frame_id, point_cloud2.to_cloud(message), encode, encode)


def header_of(frame: str, stamp: int, encoding: str, sequence: int = 0) -> Any:
    """With a stamp in nanoseconds. Only ROS 1 has the sequence number."""
    kinds = typestore(encoding).types
    time = kinds["builtin_interfaces/msg/Time"](*divmod(stamp % (10**9 << 31), 10**9))
    return kinds["std_msgs/msg/Header"](*[sequence] * (encoding == "ros1"), time, frame)


def encode_cloud(cloud: PointCloud, frame: str, stamp: int, encoding: str) -> memoryview:
    """A new `PointCloud2` of finite points, with a stamp in nanoseconds."""
    kinds = typestore(encoding).types
    header = header_of(frame, stamp, encoding)
    fields = [kinds["sensor_msgs/msg/PointField"](*each) for each in point_cloud2.fields_of(cloud)]
    (height, width), step = cloud.grid or (1, len(cloud)), cloud.rows.itemsize
    layout = height, width, fields, False, step, width * step
    return serialise(kinds[POINT_CLOUD2](header, *layout, cloud.rows.view("u1"), True), encoding)


class Definition(NamedTuple):
    text: str
    digest: str


@cache
def cloud_definition(encoding: str) -> Definition:
    """What a recording stores of the type `PointCloud2`."""
    store, is_ros1 = typestore(encoding), encoding == "ros1"
    text, md5 = store.generate_msgdef(POINT_CLOUD2, ros_version=1 if is_ros1 else 2)
    return Definition(text, md5 if is_ros1 else store.hash_rihs01(POINT_CLOUD2))


def stamp_of(topic: Topic, data: bytes | memoryview) -> float:
    """The seconds in a cloud's header, without decoding the rest. 0 if it is cut short."""
    seconds, nanoseconds = divmod(nanoseconds_of(topic, data), 10**9)
    return seconds + nanoseconds / 1e9


def nanoseconds_of(topic: Topic, data: bytes | memoryview) -> int:
    order: Literal["big", "little"] = (
        "big" if topic.encoding == "cdr" and data[1:2] == b"\0" else "little"
    )
    return int.from_bytes(data[4:8], order) * 10**9 + int.from_bytes(data[8:12], order)


def decode_transforms(topic: Topic, data: bytes | memoryview) -> list[Any]:
    """The `TransformStamped` objects of a `TFMessage`."""
    return list(_deserialise(data, TRANSFORMS, topic.encoding).transforms)
