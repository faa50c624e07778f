"""How the sensor has moved since the last scan that a tracker saw."""

import math

import numpy as np

from desnow.cleaning.memory.history import is_fragment
from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.result import Cleaning
from desnow.cloud import Doubles
from desnow.geometry.levelling import level_axes
from desnow.geometry.scan import Scan
from desnow.objects.tracking.motion_check import MotionCheck
from desnow.objects.tracking.tracks import Step

_USUAL_PERIOD = 0.1  # Seconds, by which things are followed through scans that have no times.
_LONGEST_GAP = 1.0  # Seconds. After more, too much has moved.
_NO_TIMES = "the objects have no velocities, since the scans have no times that advance"
_NO_MOTION = (
    "the objects have no velocities where the scans do not show the sensor's motion; poses would"
)
_UNRELATED = "the tracks began anew, since a scan does not seem to follow the last"


class Odometry:
    def __init__(self) -> None:
        self.knows_motion = True
        self.seconds = 0.0
        """Since the last scan. It is 0 unless both that and the motion are known."""
        self.check = MotionCheck()
        self._last: tuple[Observation, Doubles] | None = None
        self._motion: Doubles = np.eye(4)

    def advance(self, cleaning: Cleaning, scan: Scan) -> tuple[Step | None, list[str]]:
        """The step to a scan, or None if it may not follow the last; and notes for the user."""
        time = cleaning.time if cleaning.time is not None and math.isfinite(cleaning.time) else None
        now, frame = (
            Observation([], cleaning.scan, cleaning.verdict, time, cleaning.pose),
            _frame(scan),
        )
        before, self._last, self.seconds = self._last, (now, frame), 0.0
        if before is None:
            return None, []
        last, last_frame = before
        seconds = None if time is None or last.time is None else time - last.time
        # A cleaner's motion may lead to another scan, and one without memory has none.
        fits = cleaning.earlier_time == last.time and not is_fragment(len(last.scan), len(now.scan))
        motion = cleaning.motion if cleaning.motion is not None and fits else now.motion_to(last)
        if motion is None if seconds is None else not 0 <= seconds <= _LONGEST_GAP:
            self._motion, self.check = np.eye(4), MotionCheck()
            return None, [_UNRELATED]
        self.knows_motion = motion is not None
        if motion is None:  # The sensor is taken to go on as it did.
            self.check = MotionCheck()
            return Step(self._motion, seconds or _USUAL_PERIOD), [_NO_MOTION]
        self._motion, self.seconds = frame @ np.linalg.inv(last_frame @ motion), seconds or 0.0
        step = Step(self._motion, seconds or _USUAL_PERIOD)
        self.check.add(last.scan, last_frame, step)
        return step, [] if seconds else [_NO_TIMES]


def _frame(scan: Scan) -> Doubles:
    """The 4×4 matrix that takes a scan into level axes around its sensor."""
    frame = np.eye(4)
    frame[:3, :3] = level_axes(scan.up)
    frame[:3, 3] = -frame[:3, :3] @ scan.origin
    return frame
