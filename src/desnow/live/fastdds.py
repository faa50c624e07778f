"""Settings under which Fast DDS, the usual middleware of ROS 2, carries large clouds.

A publisher writes its messages into a segment of shared memory, of 512 kB by default. A larger
cloud overwrites its own start, so a best-effort subscriber never receives it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_VARIABLE, _OLD_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"
_USERS_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SHARED_MEMORY = Path("/dev/shm")
_SEGMENT = 64 << 20  # Bytes: several scans of the densest sensor.
_MOST_SHARE = 4  # A segment takes at most a quarter of what is free. A container has only 64 MB.

# The built-in segment is twice as large as the socket buffers. The profile adds no network
# transport, which would reach other hosts even where ROS was told to keep to this one.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_segment</transport_id>
      <type>SHM</type>
      <segment_size>{segment}</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_clouds" is_default_profile="true">
    <rtps>
      <sendSocketBufferSize>{buffer}</sendSocketBufferSize>
      <listenSocketBufferSize>{buffer}</listenSocketBufferSize>{transport}
    </rtps>
  </participant>
</profiles>
"""
_OWN_SEGMENT = "\n      <userTransports><transport_id>large_segment</transport_id></userTransports>"


def profile() -> str:
    """The XML, for this machine and for the reach that the environment gives ROS."""
    free = shutil.disk_usage(_SHARED_MEMORY).free if _SHARED_MEMORY.is_dir() else None
    segment = _SEGMENT if free is None else min(_SEGMENT, free // _MOST_SHARE)
    reach = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    # ROS then replaces the built-in transports with small ones of its own.
    is_local = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or reach == "LOCALHOST"
    return _PROFILE.format(segment=segment, buffer=segment // 2, transport=_OWN_SEGMENT * is_local)


@contextmanager
def large_message_profile() -> Iterator[None]:
    """A node that is made in this block has the profile, unless the user has set Fast DDS up."""
    variables = (_VARIABLE, _OLD_VARIABLE, "FASTDDS_BUILTIN_TRANSPORTS")
    if any(map(os.environ.get, variables)) or any(Path(name).exists() for name in _USERS_FILES):
        yield
        return
    # Releases are named in the order of the alphabet. Kilted warns of the old variable.
    name = _OLD_VARIABLE if os.environ.get("ROS_DISTRO", "") < "kilted" else _VARIABLE
    with TemporaryDirectory() as folder:
        path = Path(folder, "large_clouds.xml")
        path.write_text(profile())
        os.environ[name] = str(path)
        try:
            yield
        finally:
            del os.environ[name]
