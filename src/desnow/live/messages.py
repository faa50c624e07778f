"""Cleaning the messages of a user's own ROS node."""

from copy import copy
from typing import Any

from numpy.typing import ArrayLike

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.registry import DEFAULT, MethodLike
from desnow.cleaning.result import Cleaning
from desnow.errors import warn_of
from desnow.io.ros.point_cloud2 import PointCloud2, time_of, to_cloud, with_cloud
from desnow.live.layouts import CleanersByLayout, passed_on


class MessageCleaner:
    """A `Cleaner` for `PointCloud2` messages. It is warm once made. Use one for each topic.

    No message makes it raise an error. One that it cannot judge comes back unchanged, with a
    warning of the class `DesnowWarning`.

    Args:
        method: A method's name, a parameter file from `desnow tune`, or a `Method`.
        **settings: `origin`, `restore`, `flatten`, `memory`, `baseline` and the method's
            parameters, as for `Cleaner`.

    Raises:
        DesnowError: If the method is unknown, or an argument is not valid.
    """

    result: Cleaning | None = None
    """Of the latest message, with its weather and notes. None if it could not be judged."""

    def __init__(self, method: MethodLike = DEFAULT, **settings: Any) -> None:
        cleaner = Cleaner(method, **settings).warm_up()
        baseline = None if settings.get("baseline") is None else cleaner.baseline()
        self._cleaners = CleanersByLayout(cleaner.settings, baseline)

    def __call__(self, message: PointCloud2, *, pose: ArrayLike | None = None) -> PointCloud2:
        """Clean the topic's next message. Notes become warnings of the class `DesnowWarning`.

        Args:
            message: A `PointCloud2` of rclpy, rospy or rosbags.
            pose: The 4×4 matrix that takes it into a fixed frame, if that is known.

        Returns:
            A copy of it without the snow.
        """
        return self._cleaned([message], pose)[0]

    def together(self, *messages: PointCloud2, pose: ArrayLike | None = None) -> list[PointCloud2]:
        """Clean the messages of one scan, such as its first and its second returns.

        Args:
            *messages: In one frame, and with the same fields.
            pose: The 4×4 matrix that takes them into a fixed frame, if that is known.

        Returns:
            A copy of each without the snow.
        """
        return self._cleaned(list(messages), pose) if messages else []

    def _cleaned(self, messages: list[PointCloud2], pose: ArrayLike | None) -> list[PointCloud2]:
        first: Any = messages[0]
        try:
            clouds = list(map(to_cloud, messages))
            cleaner = self._cleaners.cleaner_for(first.header.frame_id, clouds[0])
            results = cleaner.together(clouds, time=time_of(first), pose=pose)
            cleaned = list(map(with_cloud, messages, (each.cloud for each in results)))
            self.result, notes = results[0], results[0].notes
        except Exception as error:  # A vehicle needs a snowy scan more than it needs none.
            cleaned, self.result, notes = list(map(copy, messages)), None, [passed_on(error)]
        warn_of(notes, depth=2)
        return cleaned
