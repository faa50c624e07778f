"""The TF tree, against what tf2 would answer."""

import importlib.metadata

import pytest

from desnow import DesnowError
from desnow.io.ros.mounts import Mounts
from desnow.io.ros.opening import open_bag
from desnow.io.ros.recording import Message, Topic
from desnow.io.ros.transforms import Transforms
from tests.batch.bags import Ros, padded_rows

UNTURNED = 0, 0, 0, 1
TF = "tf2_msgs/msg/TFMessage"


@pytest.fixture(scope="module")
def ros():
    return Ros("ros1")


def driven(ros, places, kind=TF):
    """The tree of a sensor that is at each x, by the second."""
    transforms = Transforms([Topic("/tf", kind, "ros1", 1)])
    for time, x in places.items():
        made = ros.transforms(("odom", "lidar", (x, 0, 0), UNTURNED))
        made.transforms[0].header.stamp.nanosec = round(time * 1e9)
        transforms.add(Message("/tf", 0, ros.store.serialize_ros1(made, TF)))
    return transforms.tree_of("/points")


@pytest.mark.parametrize(("time", "x"), [(0.04, 0.2 + 0.8 * 39.5 / 99.5), (0.15, 1.695)])
def test_the_slope_within_a_burst_is_never_followed(ros, time, x):
    tree = driven(ros, {0: 0, 0.0005: 0.2, 0.1: 1, 0.1005: 1.2})
    assert tree.pose("lidar", 1 + time)[0, 3] == pytest.approx(x)


def test_the_first_tf_package_is_understood(ros):
    tree = driven(ros, {0: 0, 0.1: 1}, "tf/msg/tfMessage")
    assert tree.pose("lidar", 1.05)[0, 3] == pytest.approx(0.5)


def test_each_robot_has_the_transforms_of_its_own_namespace(tmp_path, ros, street):
    links = {
        "/robot1/tf_static": ("roof", "lidar", (1, 0, 0)),
        "/robot10/tf": ("roof", "lidar", (2, 0, 0)),
        "/tf_static": ("base_link", "roof", (0, 0, 3)),
        "/calibration/tf_static": ("base_link", "bumper", (4, 0, 0)),
    }
    cloud = ros.cloud(padded_rows(street.cloud.xyz[:9]))
    messages = [(topic, 1, ros.transforms((*link, UNTURNED))) for topic, link in links.items()]
    messages += [(f"/robot{number}/top/points", 2, cloud) for number in (1, 10, 3)]
    mounts = Mounts(open_bag(ros.write(tmp_path / "in.bag", messages)))
    assert mounts.origin_of("lidar", "/robot10/top/points", "base_link")[0] == (2, 0, 3)
    assert mounts.origin_of("lidar", "/robot1/top/points", "base_link")[0] == (1, 0, 3)
    assert mounts.origin_of("bumper", "/robot3/top/points", "base_link")[0] == (4, 0, 0)
    with pytest.raises(DesnowError, match="no fixed link"):
        mounts.origin_of("lidar", "/robot3/top/points", "base_link")


def test_too_old_a_rosbags_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "0.9.23")
    with pytest.raises(DesnowError, match=r"rosbags 0\.11, and 0\.9\.23 is installed.*pip install"):
        open_bag(tmp_path / "in.bag")
