"""Cleaning the messages of a live ROS node."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from desnow.cloud import PointCloud, as_cloud, as_origin
from desnow.errors import warn_of
from desnow.fields import AXES
from desnow.geometry.scan import Scan
from desnow.io.ros.point_cloud2 import PointCloud2, to_cloud, with_cloud
from desnow.methods.registry import DEFAULT, MethodLike, load_method

_TELLING_SCAN = 5_000  # Points that suffice to show where a scan was taken from.


class MessageCleaner:
    """Takes a `PointCloud2` of rclpy, rospy or rosbags, and gives a copy without the snow.

    It is warm once made. Use one for each topic: whether the clouds lie around their origin is
    settled on the first of them, so that one odd scan never raises an error in mid-drive. So is
    the way of marking missing echoes, on the first that has any.
    """

    def __init__(
        self,
        method: MethodLike = DEFAULT,
        *,
        origin: ArrayLike | None = None,
        flatten: bool = False,
        **parameters: Any,
    ) -> None:
        self.method = load_method(method, **parameters)
        self.origin = None if origin is None else as_origin(origin)
        self.flatten = flatten
        self._centred = False
        self._marker: float | None = None
        _load_every_layout()

    def __call__(self, message: PointCloud2) -> PointCloud2:
        cloud = as_cloud(to_cloud(message, self._marker), self.origin)
        if cloud.grid and self._marker is None:
            self._marker = cloud.marker_in_rows()
        scan = Scan(cloud, self.method.threads, centred=self._centred)
        snow = self.method.detect_rows(scan)
        warn_of(scan.notes)
        self._centred |= len(scan) >= _TELLING_SCAN
        return with_cloud(message, cloud.without(snow, flatten=self.flatten))


def _load_every_layout() -> None:
    """A few kernels are compiled for each way that coordinates and intensities can be stored."""
    for coordinates in ("<f4", ">f4", "<f8"):
        axes = {axis: np.arange(2, dtype=coordinates) for axis in AXES}
        cloud = PointCloud.from_fields(axes | {"intensity": np.zeros(2, np.uint8)})
        Scan(cloud).largest(cloud["intensity"])
