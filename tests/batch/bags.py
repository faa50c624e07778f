"""Recordings made and read by rosbags, independently of our own code."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

# An Ouster-like point: padding after z and at the end, and fields of 1, 2 and 4 bytes.
PADDED = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "ring", "echo"],
        "formats": ["f4", "f4", "f4", "f4", "u2", "u1"],
        "offsets": [0, 4, 8, 16, 20, 22],
        "itemsize": 32,
    }
)
POINT_CLOUD2 = "sensor_msgs/msg/PointCloud2"
_DATATYPES = {"u1": 2, "u2": 4, "f4": 7, "b1": 11}
_EXTRA_TYPES = {
    "livox_ros_driver2/msg/CustomPoint": "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\n"
    "uint8 reflectivity\nuint8 tag\nuint8 line",
    "livox_ros_driver2/msg/CustomMsg": "std_msgs/Header header\nuint64 timebase\nuint32 point_num\n"
    "uint8 lidar_id\nuint8[3] rsvd\nCustomPoint[] points",
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
}
KINDS = {
    "ros1": {},
    "ros1 lz4": {"compression": "LZ4"},
    "ros1 bz2": {"compression": "BZ2"},
    "sqlite": {"storage": "SQLITE3"},
    "sqlite by file": {"storage": "SQLITE3", "compression": "FILE"},
    "sqlite by message": {"storage": "SQLITE3", "compression": "MESSAGE"},
    "mcap": {"storage": "MCAP"},
    "mcap by file": {"storage": "MCAP", "compression": "FILE"},
    "mcap by message": {"storage": "MCAP", "compression": "MESSAGE"},
    "mcap by chunk": {"storage": "MCAP", "compression": "STORAGE"},
}
QOS = """- {history: 1, depth: 7, reliability: 2, durability: 2, deadline: {sec: 0, nsec: 0},
  lifespan: {sec: 0, nsec: 0}, liveliness: 1, liveliness_lease_duration: {sec: 0, nsec: 0},
  avoid_ros_namespace_conventions: false}"""


def padded_rows(xyz, layout=PADDED):
    rows = np.full(len(xyz) * layout.itemsize, 0xAB, np.uint8).view(layout)
    rows["x"], rows["y"], rows["z"] = xyz.T
    return rows


def selected(rows, mask):
    return rows.view(np.uint8).reshape(len(rows), -1)[mask].tobytes()


def drive(ros, rows, scans=3):
    for index in range(scans):
        yield "/chatter", 100 * index + 1, ros.make("std_msgs/String", f"before {index}")
        yield "/points", 100 * index + 2, ros.cloud(rows)


def blanked_with(before, after):
    """The values that cleaning gave to x."""
    old, new = (np.frombuffer(each.data, PADDED)["x"] for each in (before, after))
    return np.unique(new[old.view("u4") != new.view("u4")])


class Ros:
    """Makes messages and bags of one kind."""

    def __init__(self, kind):
        self.options, self.is_ros1 = KINDS[kind], kind.startswith("ros1")
        self.suffix = ".bag" * self.is_ros1
        self.store = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        for name, text in _EXTRA_TYPES.items():
            if name not in self.store.types:
                self.store.register(get_types_from_msg(text, name))

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, frame):
        return self.make(
            "std_msgs/Header",
            *[5] * self.is_ros1,
            self.make("builtin_interfaces/Time", 1, 2),
            frame,
        )

    def cloud(self, rows, frame="lidar", height=1, row_padding=0):
        fields = [
            self.make("sensor_msgs/PointField", name, offset, _DATATYPES[kind.str[1:]], 1)
            for name, (kind, offset) in rows.dtype.fields.items()
        ]
        width = len(rows) // height
        data = np.pad(
            rows.view(np.uint8).reshape(height, width * rows.itemsize), ((0, 0), (0, row_padding))
        )
        shape = (
            height,
            width,
            fields,
            rows.dtype["x"].byteorder == ">",
            rows.itemsize,
            data.shape[1],
        )
        is_dense = height == 1  # As most drivers say of their clouds.
        return self.make(
            "sensor_msgs/PointCloud2", self.header(frame), *shape, data.ravel(), is_dense
        )

    def organised(self, xyz, marker=None):
        """A cloud of eight rows. With a marker, its first ten echoes are missing."""
        xyz = xyz[: len(xyz) // 8 * 8].copy()
        if marker is not None:
            xyz[:10] = marker
        message = self.cloud(padded_rows(xyz), height=8)
        message.is_dense = bool(np.isfinite(xyz).all())
        return message

    def livox(self, xyz, frame):
        points = [
            self.make("livox_ros_driver2/CustomPoint", index, *point, 9, 1, 3)
            for index, point in enumerate(xyz.tolist())
        ]
        return self.make(
            "livox_ros_driver2/CustomMsg",
            self.header(frame),
            77,
            len(points),
            4,
            np.uint8([1, 2, 3]),
            points,
        )

    def transforms(self, *links):
        def stamped(parent, child, shift, turn):
            pose = (
                self.make("geometry_msgs/Vector3", *shift),
                self.make("geometry_msgs/Quaternion", *turn),
            )
            return self.make(
                "geometry_msgs/TransformStamped",
                self.header(parent),
                child,
                self.make("geometry_msgs/Transform", *pose),
            )

        return self.make("tf2_msgs/TFMessage", [stamped(*link) for link in links])

    def write(self, path, messages):
        """`messages` are (topic, time, object). Bytes stand for a serialised PointCloud2."""
        compression = self.options.get("compression")
        if self.is_ros1:
            writer, serialise, settings = (
                rosbag1.Writer(path),
                self.store.serialize_ros1,
                {"latching": 1, "callerid": "/node"},
            )
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
        else:
            writer = rosbag2.Writer(
                path, version=8, storage_plugin=rosbag2.StoragePlugin[self.options["storage"]]
            )
            serialise, settings = (
                self.store.serialize_cdr,
                {"offered_qos_profiles": rosbag2.metadata.parse_qos(QOS)},
            )
            writer.set_compression(
                rosbag2.CompressionMode[compression or "NONE"], rosbag2.CompressionFormat.ZSTD
            )
        connections = {}
        with writer:
            for topic, time, message in messages:
                kind = getattr(message, "__msgtype__", POINT_CLOUD2)
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, kind, typestore=self.store, **settings
                    )
                data = message if isinstance(message, bytes) else serialise(message, kind)
                writer.write(connections[topic], time, data)
        return path

    def read(self, path):
        """(topic, time, bytes, publisher settings) for each message."""
        with AnyReader([path], default_typestore=self.store) as bag:
            return [
                (each.topic, time, bytes(data), each.ext) for each, time, data in bag.messages()
            ]

    def decoded(self, path, topic):
        with AnyReader([path], default_typestore=self.store) as bag:
            return [
                bag.deserialize(data, each.msgtype)
                for each, _, data in bag.messages()
                if each.topic == topic
            ]
