"""Opening a recording of any kind, with its sensors' packets as topics of clouds."""

from collections.abc import Collection
from pathlib import Path

from desnow.errors import needing_extras
from desnow.io.ros.opening import check_rosbags, open_bag
from desnow.io.ros.recording import CAPTURE_SUFFIXES, Recording


def open_recording(path: Path, chosen: Collection[str] = ()) -> Recording:
    """`chosen` are the topics that the user named, if any."""
    with needing_extras():
        check_rosbags()
        from desnow.io.packets.bags import with_clouds
        from desnow.io.packets.capture import Capture
        from desnow.io.packets.osf import Osf
    if not is_capture(path):
        return with_clouds(open_bag(path), chosen)
    return Osf(path) if path.suffix.lower() == ".osf" else Capture(path)


def is_capture(path: Path) -> bool:
    return path.suffix.lower() in CAPTURE_SUFFIXES and not path.is_dir()
