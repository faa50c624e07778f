"""Opening a ROS bag of any kind, once the `ros` extra is known to be there."""

import sys
from pathlib import Path

from desnow.errors import DesnowError, needing_extras
from desnow.io.ros.recording import Recording

_OLDEST_ROSBAGS = 0, 11  # Other packages, such as ouster-sdk, put an older one in its place.


def open_bag(path: Path) -> Recording:
    with needing_extras():
        check_rosbags()
        from desnow.io.ros import bag1, bag2, mcap_file, sqlite_file
    if path.is_dir():
        return bag2.Reader(path)
    if path.suffix.lower() == ".mcap":
        return mcap_file.Reader(path)
    return sqlite_file.Reader(path) if path.suffix.lower() == ".db3" else bag1.Reader(path)


def check_rosbags() -> None:
    from importlib.metadata import version

    installed, oldest = version("rosbags"), ".".join(map(str, _OLDEST_ROSBAGS))
    if tuple(map(int, installed.split(".")[:2])) < _OLDEST_ROSBAGS:
        raise DesnowError(
            f"this needs rosbags {oldest}, and {installed} is installed; run: "
            f'{sys.executable} -m pip install "rosbags=={oldest}.*"'
        )
