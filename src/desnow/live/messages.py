"""Cleaning the messages of a live ROS node."""

from typing import Any

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.registry import DEFAULT, MethodLike
from desnow.errors import warn_of
from desnow.io.ros.point_cloud2 import PointCloud2, to_cloud, with_cloud


class MessageCleaner:
    """A `Cleaner` for `PointCloud2` messages. It is warm once made. Use one for each topic.

    Args:
        method: A method's name, a parameter file from `desnow tune`, or a `Method`.
        **settings: `origin`, `restore`, `flatten` and the method's parameters, as for `Cleaner`.

    Raises:
        DesnowError: If the method is unknown, or an argument is not valid.
    """

    def __init__(self, method: MethodLike = DEFAULT, **settings: Any) -> None:
        self.cleaner = Cleaner(method, **settings).warm_up()

    def __call__(self, message: PointCloud2) -> PointCloud2:
        """Clean the topic's next message. Notes become warnings of the class `DesnowWarning`.

        Args:
            message: A `PointCloud2` of rclpy, rospy or rosbags.

        Returns:
            A copy of it without the snow.

        Raises:
            DesnowError: If the message holds no cloud that the method can judge.
        """
        cleaning = self.cleaner(to_cloud(message))
        warn_of(cleaning.notes)
        return with_cloud(message, cleaning.cloud)

    def together(self, *messages: PointCloud2) -> list[PointCloud2]:
        """Clean the messages of one scan, such as its first and its second returns.

        Args:
            *messages: In one frame, and with the same fields.

        Returns:
            A copy of each without the snow.

        Raises:
            DesnowError: If their fields differ, or they hold no cloud that the method can judge.
        """
        cleanings = self.cleaner.together([to_cloud(message) for message in messages])
        warn_of(cleanings[0].notes if cleanings else [])
        pairs = zip(messages, cleanings, strict=True)
        return [with_cloud(message, cleaning.cloud) for message, cleaning in pairs]
