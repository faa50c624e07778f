"""Cleaning the messages of a live ROS node."""

from typing import Any

from numpy.typing import ArrayLike

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.registry import DEFAULT, MethodLike
from desnow.errors import warn_of
from desnow.io.ros.point_cloud2 import PointCloud2, time_of, to_cloud, with_cloud


class MessageCleaner:
    """A `Cleaner` for `PointCloud2` messages. It is warm once made. Use one for each topic.

    Args:
        method: A method's name, a parameter file from `desnow tune`, or a `Method`.
        **settings: `origin`, `restore`, `flatten`, `memory` and the method's parameters, as for
            `Cleaner`.

    Raises:
        DesnowError: If the method is unknown, or an argument is not valid.
    """

    def __init__(self, method: MethodLike = DEFAULT, **settings: Any) -> None:
        self.cleaner = Cleaner(method, **settings).warm_up()

    def __call__(self, message: PointCloud2, *, pose: ArrayLike | None = None) -> PointCloud2:
        """Clean the topic's next message. Notes become warnings of the class `DesnowWarning`.

        Args:
            message: A `PointCloud2` of rclpy, rospy or rosbags.
            pose: The 4×4 matrix that takes it into a fixed frame, if that is known.

        Returns:
            A copy of it without the snow.

        Raises:
            DesnowError: If the message holds no cloud that the method can judge.
        """
        cleaning = self.cleaner(to_cloud(message), time=time_of(message), pose=pose)
        warn_of(cleaning.notes)
        return with_cloud(message, cleaning.cloud)

    def together(self, *messages: PointCloud2, pose: ArrayLike | None = None) -> list[PointCloud2]:
        """Clean the messages of one scan, such as its first and its second returns.

        Args:
            *messages: In one frame, and with the same fields.
            pose: The 4×4 matrix that takes them into a fixed frame, if that is known.

        Returns:
            A copy of each without the snow.

        Raises:
            DesnowError: If their fields differ, or they hold no cloud that the method can judge.
        """
        time = time_of(messages[0]) if messages else None
        cleanings = self.cleaner.together(list(map(to_cloud, messages)), time=time, pose=pose)
        warn_of(cleanings[0].notes if cleanings else [])
        pairs = zip(messages, cleanings, strict=True)
        return [with_cloud(message, cleaning.cloud) for message, cleaning in pairs]
