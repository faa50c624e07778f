"""Joining whichever ROS is installed."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from desnow.errors import DesnowError, needing_extras
from desnow.io.ros.opening import check_rosbags
from desnow.live.middleware import Middleware

_NAME = "desnow"


def connect(arguments: Sequence[str]) -> Middleware:
    """Make a node, with ROS's own arguments. If both versions are there, ROS_VERSION decides."""
    wanted = os.environ.get("ROS_VERSION")
    with needing_extras():
        if wanted != "1" and find_spec("rclpy"):
            check_rosbags()
            from desnow.live.ros2 import Ros2

            return Ros2(_NAME, arguments)
        if wanted != "2" and find_spec("rospy"):
            check_rosbags()
            from desnow.live.ros1 import Ros1

            return Ros1(_NAME, arguments)
    library = {"1": "rospy", "2": "rclpy"}.get(wanted or "", "rclpy or rospy")
    raise DesnowError(
        f"the node needs ROS, but {sys.executable} cannot import {library}. Source ROS's "
        "setup.bash, and install desnow for ROS's own Python, or in a virtual environment that "
        "it made with --system-site-packages"
    )
