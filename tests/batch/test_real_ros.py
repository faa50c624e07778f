"""ROS's own `rosbag` reads what we write. It belongs to the system's Python."""

import json
import os
import subprocess
from hashlib import sha256

import numpy as np
import pytest

import desnow
from tests.batch.bags import Ros, drive, padded_rows, selected

_PYTHON = ["/usr/bin/python3", "-I"]
_READ = """
import hashlib, json, sys
import rosbag

with rosbag.Bag(sys.argv[1]) as bag:
    messages = [
        [topic, time.to_nsec(), hashlib.sha256(data.encode() if isinstance(data, str) else data)]
        for topic, message, time in bag.read_messages()
        for data in [message.data]
    ]
    found = [bag.get_compression_info().compression, messages]
print(json.dumps(found, default=lambda digest: digest.hexdigest()))
"""


@pytest.fixture(scope="module")
def read_with_ros():
    try:
        subprocess.run([*_PYTHON, "-c", "import rosbag, roslz4"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Debian's python3-rosbag")

    def read(path):
        run = subprocess.run([*_PYTHON, "-c", _READ, path], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)

    return read


@pytest.mark.parametrize("compression", ["none", "bz2", "lz4"])
def test_ros_reads_every_message(tmp_path, cli, fall, read_with_ros, compression):
    ros = Ros("ros1" if compression == "none" else f"ros1 {compression}")
    rows, snow = padded_rows(fall.cloud.xyz), desnow.detect(fall.cloud.xyz)
    # It does not compress, and spans several of LZ4's blocks. A small chunk follows it.
    noise = np.random.default_rng(0).integers(256, size=2_200_000, dtype=np.uint8)
    layout = ros.make("std_msgs/MultiArrayLayout", [], 0)
    messages = [
        *drive(ros, rows, 4),
        ("/noise", 500, ros.make("std_msgs/UInt8MultiArray", layout, noise)),
        ("/chatter", 501, ros.make("std_msgs/String", "the end")),
    ]
    source, output = ros.write(tmp_path / "in.bag", messages), tmp_path / "out.bag"
    assert cli("clean", source, "-o", output, "--snow-topic", "/snow").status == 0

    expected = []
    for topic, time, message in messages:
        if topic == "/points":
            contents = {topic: selected(rows, ~snow), "/snow": selected(rows, snow)}
        else:
            contents = {topic: message.data.encode() if topic == "/chatter" else noise}
        expected += [[name, time, sha256(data).hexdigest()] for name, data in contents.items()]
    stored_as, found = read_with_ros(output)
    assert (stored_as, sorted(found)) == (compression, sorted(expected))
