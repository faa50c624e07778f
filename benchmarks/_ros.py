"""The other nodes of a ROS graph, for the node's benchmark and tests. They use ROS's own types.

`python -m benchmarks._ros INPUT OUTPUT [best-effort]` is a node that passes clouds through as
bytes, which is the least that any node can do.
"""

import array
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

import numpy as np

VERSION = 2 if find_spec("rclpy") else 1 if find_spec("rospy") else None
ROOT = Path(__file__).parents[1]
DESNOW = [sys.executable, "-m", "desnow"]
RELAY = [sys.executable, "-m", "benchmarks._ros"]


def is_isolated():
    """ROS's discovery multicasts, so nothing here runs where there is more than loopback."""
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def wait_until(condition, seconds=30):
    end = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"not within {seconds} s")
        time.sleep(0.01)
    return result


@contextmanager
def running(*command, output=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with subprocess.Popen(
        list(map(str, command)), cwd=ROOT, env=environment, stdout=output, stderr=output
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def graph():
    """A peer in a new graph."""
    with ExitStack() as stack:
        if VERSION == 1:
            import rosgraph

            stack.enter_context(running("rosmaster", "--core"))
            wait_until(rosgraph.is_master_online)
        peer = Peer("peer")
        stack.callback(peer.close)
        yield peer


def point_cloud2(rows, stamp, frame="lidar"):
    """A message of rows of float32 x, y, z and intensity, with a stamp in seconds."""
    from sensor_msgs.msg import PointCloud2, PointField

    names, content = ["x", "y", "z", "intensity"][: rows.shape[1]], rows.astype("<f4").tobytes()
    message = PointCloud2(
        height=1,
        width=len(rows),
        fields=[PointField(name=n, offset=4 * i, datatype=7, count=1) for i, n in enumerate(names)],
        point_step=4 * len(names),
        row_step=len(content),
        data=array.array("B", content) if VERSION == 2 else content,
    )
    message.header.frame_id = frame
    set_stamp(message.header.stamp, stamp)
    return message


def set_stamp(stamp, seconds):
    names = ("sec", "nanosec") if VERSION == 2 else ("secs", "nsecs")
    for name, value in zip(names, divmod(round(seconds * 1e9), 10**9), strict=True):
        setattr(stamp, name, value)


def rows_of(message):
    return np.frombuffer(message.data, "<f4").reshape(message.width, message.point_step // 4)


class _Peer1:
    def __init__(self, name):
        import rospy

        self._rospy = rospy
        rospy.init_node(name, anonymous=True, disable_signals=True, disable_rostime=True)

    def publisher(self, topic, kind, *, reliable=True, latched=False):
        return self._rospy.Publisher(topic, kind, tcp_nodelay=True, latch=latched, queue_size=100)

    def subscribe(self, topic, kind, receive, *, reliable=True):
        return self._rospy.Subscriber(topic, kind, receive, buff_size=1 << 22, tcp_nodelay=True)

    def is_connected(self, end):
        return end.get_num_connections() > 0

    def subscribe_to_bytes(self, topic, kind, receive):
        self.subscribe(topic, self._rospy.AnyMsg, lambda message: receive(message._buff))

    def publish_bytes(self, publisher, data):
        publisher.impl.publish(self._rospy.AnyMsg().deserialize(data))

    def close(self):
        self._rospy.signal_shutdown("done")


class _Peer2:
    def __init__(self, name):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self.node, self._executor = rclpy.create_node(name), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._thread = Thread(target=self._executor.spin, daemon=True)
        self._thread.start()

    def _profile(self, reliable, latched=False):
        from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

        return QoSProfile(
            depth=20,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )

    def publisher(self, topic, kind, *, reliable=True, latched=False):
        return self.node.create_publisher(kind, topic, self._profile(reliable, latched))

    def subscribe(self, topic, kind, receive, *, reliable=True):
        return self.node.create_subscription(kind, topic, receive, self._profile(reliable))

    def is_connected(self, end):
        if hasattr(end, "publish"):
            return end.get_subscription_count() > 0
        return self.node.count_publishers(end.topic_name) > 0

    def subscribe_to_bytes(self, topic, kind, receive):
        self.node.create_subscription(kind, topic, receive, self._profile(True), raw=True)

    def publish_bytes(self, publisher, data):
        publisher.publish(data)

    def close(self):
        self._executor.shutdown()
        self._thread.join()
        self.node.destroy_node()


Peer = _Peer2 if VERSION == 2 else _Peer1


def relay(source, target, quality="reliable"):
    import signal

    from sensor_msgs.msg import PointCloud2

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    peer = Peer("relay")
    publisher = peer.publisher(target, PointCloud2, reliable=quality == "reliable")
    try:
        wait_until(lambda: peer.is_connected(publisher), 600)
        peer.subscribe_to_bytes(source, PointCloud2, partial(peer.publish_bytes, publisher))
        signal.pause()
    finally:
        peer.close()


if __name__ == "__main__":
    relay(*sys.argv[1:])
