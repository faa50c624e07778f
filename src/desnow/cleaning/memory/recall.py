"""Weighing a scan against the last few.

A scan's result depends on it and on those few alone, each as it was judged by itself. Errors
therefore never build up, and any stretch of a stream can be cleaned without the rest.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from desnow.cleaning.memory.review import reviewed
from desnow.cloud import Doubles, Mask, PointCloud
from desnow.compute.sampling import evenly
from desnow.compute.threads import Once, both
from desnow.errors import DesnowError
from desnow.geometry.index.places import nearest_to, transformed
from desnow.geometry.registration.motion import Landmarks, Registered, register
from desnow.geometry.scan import Scan
from desnow.methods.base import KeepAll, Method, Verdict, warm_up_cloud
from desnow.methods.guard import steadied
from desnow.methods.raynet.memory_features import Testimony, Witness

_USUAL_MEMORY = 3  # Scans. More hardly help, and each costs time.
_MOST_MEMORY = 10  # Scans. Over more, the errors of the motions add up to a pole's width.
_REMEMBERED = 500_000  # Points. A scan with k times as many is remembered by every k-th.
_LONGEST_GAP = 1.0  # Seconds. After more, too much has moved.
_REPEAT_SAMPLE = 16  # Flakes. Chance puts hardly one of them where an earlier echo was.
_SAME_PLACE = 0.003  # Metres. A file format may round coordinates to millimetres.
_RIGID = 1e-3  # How far a pose's rotation may be from orthonormal: six digits are usual.


def memory_for(method: Method, scans: Any) -> int:
    """How many scans to remember, given what the user asked for, or None."""
    if scans is None:
        return _USUAL_MEMORY * method.uses_memory
    if type(scans) is bool or scans not in range(_MOST_MEMORY + 1):
        raise DesnowError(f"`memory=` must be from 0 to {_MOST_MEMORY} scans, not {scans!r}")
    return int(scans)


class Observation:
    """A scan as it was judged alone. Threads may share it: each part is worked out only once."""

    def __init__(
        self,
        parts: Sequence[PointCloud],
        scan: Scan,
        verdict: Verdict,
        time: float | None,
        pose: ArrayLike | None,
        points: int | None = None,
    ) -> None:
        self.parts = parts
        """The clouds that the scan came as."""
        self.scan, self.verdict, self.time, self.pose = scan, verdict, time, pose
        self.points = len(scan) if points is None else points
        """How many it had, before any thinning."""
        self._matrix = None if pose is None else _in_metres(pose, scan.cloud.scale)
        self.landmarks = Once(lambda: Landmarks.of(scan, ~verdict.snow))
        self.witness = Once(lambda: Witness(scan, verdict.probability))
        self._thinned = None
        if (step := len(scan) // _REMEMBERED) > 1:
            self._thinned = Once(lambda: _thinned(scan, verdict, time, pose, step))
        self._motions: list[Doubles | None] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Observation, (self.parts, self.scan, self.verdict, self.time, self.pose, self.points)

    def remembered(self) -> "Observation":
        """What later scans consult: itself, unless it is far denser than they need."""
        return self._thinned() if self._thinned else self

    def motion_to(self, previous: "Observation") -> Doubles | None:
        """Into the frame of the scan just before, which must be the same one at every call."""
        if self._thinned:
            return self._thinned().motion_to(previous)
        if not self._motions:
            self._motions.append(self._registered(previous.remembered()))
        return self._motions[0]

    def _registered(self, previous: "Observation") -> Doubles | None:
        gap = 0 if self.time is None or previous.time is None else self.time - previous.time
        if not 0 <= gap <= _LONGEST_GAP:
            return None
        guess = None
        if self._matrix is not None and previous._matrix is not None:
            guess = np.asarray(np.linalg.solve(previous._matrix, self._matrix), np.float64)
        motion = register(previous.landmarks(), self.landmarks(), guess)
        if motion is None or _repeats(self.scan, self.verdict.snow, previous.scan, motion):
            return None
        return motion


def _thinned(
    scan: Scan, verdict: Verdict, time: float | None, pose: ArrayLike | None, step: int
) -> Observation:
    chosen = np.zeros(len(scan), np.bool_)
    chosen[::step] = True
    rows = np.flatnonzero(scan.to_rows(chosen))
    part, points = scan.of_rows(rows), np.empty(np.count_nonzero(chosen), np.intp)
    part.find_up, points[part.point_of_row] = Once(None, scan.up), scan.point_of_row[rows]
    scores = None if verdict.scores is None else verdict.scores[points]
    own = Verdict(verdict.snow[points], scores, verdict.margin)
    return Observation([], part, own, time, pose, len(scan))


class Recollection(NamedTuple):
    verdict: Verdict
    """The scan's own, put right by what the earlier scans show."""
    earlier: list[Registered]
    """The latest first."""


def recall(method: Method, current: Observation, before: Iterable[Observation]) -> Recollection:
    """Weigh a scan against those before it, given latest first, as far back as they follow on."""
    earlier, testimonies, margins = [], [], []
    later, motion = current, np.eye(4)
    for each in before:
        threads = current.scan.threads if later is current else 1
        step, _ = both(partial(later.motion_to, each), current.witness, threads)
        if step is None:
            break
        later, motion = each, step @ motion
        earlier.append(Registered(each.scan, each.verdict.snow, motion))
        testimonies.append(Testimony(each.witness(), motion))
        margins.append(each.verdict.margin)
    verdict = steadied(current.scan, current.verdict, margins)
    if earlier and verdict is current.verdict:
        verdict = reviewed(method, verdict, current.witness(), testimonies)
    return Recollection(verdict, earlier)


def warm_up_memory() -> None:
    """Load or compile every kernel that `recall` needs."""
    scan = Scan(warm_up_cloud(), centred=True)
    snow = np.arange(len(scan)) % 100 == 0
    landmarks = Landmarks.of(scan, ~snow)
    register(landmarks, landmarks)
    _repeats(scan, snow, scan, np.eye(4))
    witness = Witness(scan, snow.astype(np.float32))
    reviewed(KeepAll(), Verdict(snow), witness, [Testimony(witness, np.eye(4))])


def _repeats(scan: Scan, snow: Mask, previous: Scan, motion: Doubles) -> bool:
    """Whether it is the same scan again, which is no second witness."""
    if not len(flakes := snow.nonzero()[0]):
        return False
    places = transformed(scan.xyz[evenly(flakes, _REPEAT_SAMPLE)], motion)
    found, _ = nearest_to(previous.tree, places, within=_SAME_PLACE)
    return bool(2 * np.count_nonzero(found >= 0) > len(places))


def _in_metres(pose: ArrayLike, scale: float) -> Doubles | None:
    """A 4×4 matrix; or None for one that is no rigid motion, as odometry gives when it is lost."""
    try:
        matrix = np.array(pose, np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise DesnowError("`pose=` must be a 4×4 or 3×4 matrix of numbers")
    turn = matrix[:3, :3]
    if not np.isfinite(matrix).all() or np.abs(turn @ turn.T - np.eye(3)).max() > _RIGID:
        return None
    return np.vstack([matrix[:3] * (1, 1, 1, scale), (0, 0, 0, 1)])
