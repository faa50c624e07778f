"""`desnow node` under real ROS: WADS scans at 20 Hz, beside a node that passes them through.

Run it with ROS's Python, in a network namespace of its own: `.ci/platforms benchmark`.
DESNOW_RATE=10 gives another rate. With DESNOW_TRACK=1, the node also publishes markers.
"""

import os
import re
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import desnow
from benchmarks import _ros as ros
from benchmarks.common import DATA, few, print_header, print_row, raw_array, sized
from desnow.io.ros.point_cloud2 import time_of
from desnow.live.fastdds import profile

RATE = int(os.environ.get("DESNOW_RATE", 20))  # Hertz.
TRACKS = os.environ.get("DESNOW_TRACK") == "1"
PERIOD = 1 / RATE
ROUNDS, SCANS = sized(10, 1), sized(10 * RATE, 4)
SHARE = 2  # The other two contenders get one scan for so many of the node's.


def at_rate(items):
    start = time.perf_counter()
    for index, item in enumerate(items):
        time.sleep(max(start + index * PERIOD - time.perf_counter(), 0))
        yield item


class Route:
    """Sends scans into a node, and times each until it has come out."""

    def __init__(self, peer, topic, scans):
        from sensor_msgs.msg import PointCloud2

        self.messages = cycle([ros.point_cloud2(rows, 0) for rows in scans])
        self.sent, self.latencies = {}, []
        self.publisher = peer.publisher(topic, PointCloud2)
        ends = self.publisher, peer.subscribe(f"{topic}/clean", PointCloud2, self.receive)
        ros.wait_until(lambda: all(map(peer.is_connected, ends)), 600)
        time.sleep(0.5)

    def receive(self, message):
        start = self.sent[round(time_of(message) / PERIOD)]
        self.latencies.append(1000 * (time.perf_counter() - start))

    def play(self, count):
        for message in at_rate(islice(self.messages, count)):
            number = len(self.sent) + 1
            ros.set_stamp(message.header.stamp, number * PERIOD)
            self.sent[number] = time.perf_counter()
            self.publisher.publish(message)
        time.sleep(0.3)


def megabytes(process):
    """Its own, without the libraries and the segments that it shares."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1000


def measure(peer, node, scans):
    """The contenders take turns, so that noise hits all alike."""
    cleaning, passing = Route(peer, "/cleaned", scans), Route(peer, "/passed", scans)
    tracked = []
    if TRACKS:
        from visualization_msgs.msg import MarkerArray

        peer.subscribe_to_bytes("/cleaned/markers", MarkerArray, lambda _: tracked.append(1))
    cleaner, clouds, own, memory = desnow.Cleaner().warm_up(), cycle(scans), [], []
    for _ in range(ROUNDS):
        cleaning.play(SCANS)
        memory.append(megabytes(node))
        passing.play(SCANS // SHARE)
        for rows in at_rate(islice(clouds, SCANS // SHARE)):
            start = time.perf_counter()
            cleaner(rows, time=PERIOD * len(own))
            own.append(1000 * (time.perf_counter() - start))

    print_header(f"ROS {ros.VERSION}, ms", "Node", "Pass-through", "Added", "Cleaner", "Ratio")
    for name, rank in (("Median", 50), ("99th percentile", 99)):
        times = [np.percentile(each, rank) for each in (cleaning.latencies, passing.latencies, own)]
        added = times[0] - times[1]
        print_row(name, times[0], times[1], added, times[2], f"{added / times[2]:.2f}")
    print(f"\n{len(cleaning.latencies):,} of {len(cleaning.sent):,} scans came out.")
    if TRACKS:
        print(f"{len(tracked):,} were tracked.")
    print(f"The node's memory after each {SCANS}, in MB:", *(f"{each:.0f}" for each in memory))


def main():
    if not (ros.VERSION and ros.is_isolated()):
        sys.exit(__doc__)
    paths = few(sorted(DATA.glob("wads/train/sequences/*/velodyne/*.bin")), 2)
    scans = [raw_array(path) for path in paths]
    with TemporaryDirectory() as folder:
        # All three processes have the large segment, as the manual advises.
        (path := Path(folder, "large.xml")).write_text(profile())
        os.environ["FASTDDS_DEFAULT_PROFILES_FILE"] = str(path)
        command = *ros.DESNOW, "node", "/cleaned", *["--track"] * TRACKS
        with (
            ros.graph() as peer,
            ros.running(*command, output=subprocess.DEVNULL) as node,
            ros.running(*ros.RELAY, "/passed", "/passed/clean"),
        ):
            measure(peer, node, scans + scans[-2:0:-1])  # There and back, so that memory holds.


if __name__ == "__main__":
    main()
