"""The packets that we know, but cannot decode."""

import re

_DRIVERS = {"Hesai": "HesaiLidar_ROS_2.0 or Nebula", "RoboSense": "rslidar_sdk or Nebula"}
_TYPES = {
    "Hesai": re.compile(r"pandar.*(scan|packet)|hesai.*/udp", re.IGNORECASE),
    "RoboSense": re.compile(r"(rslidar|robosense).*/.*(scan|packet)", re.IGNORECASE),
}
_SMALLEST = 500  # Bytes in a packet of points.
_PANDAR40_SIZES = 1262, 1266  # Its packets begin as Velodyne's do.


def maker_of_packet(data: bytes) -> str | None:
    if len(data) < _SMALLEST:
        return None
    if data[:2] == b"\xee\xff" or (data[:2] == b"\xff\xee" and len(data) in _PANDAR40_SIZES):
        return "Hesai"
    return "RoboSense" if data[:2] == b"\x55\xaa" else None


def maker_of_type(name: str) -> str | None:
    return next((maker for maker, pattern in _TYPES.items() if pattern.search(name)), None)


def advice(maker: str) -> str:
    return (
        f"desnow cannot decode {maker}'s packets; replay them through its driver, "
        f"{_DRIVERS[maker]}, and record the PointCloud2 that it publishes"
    )
