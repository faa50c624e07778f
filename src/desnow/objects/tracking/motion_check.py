"""Whether a thing really moves. The box of a hedge or a parked car drifts as the view changes."""

from collections import deque

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.geometry.index.places import nearest_to, transformed
from desnow.geometry.scan import Scan
from desnow.objects.classes import CLUTTER
from desnow.objects.tracking.tracks import Step, Tracks

_SCANS = 4  # In so many, a walker leaves their place.
_SAME_PLACE = (0.1, 0.004)  # Metres, and a share of the range.
_ROAD_USER_LEAD = 0.1  # Of its points. The side of a slow car mostly stays in its place.
_CLUTTER_LEAD = 0.4
_THINNEST = 0.2  # Metres. A thinner piece may be where beams meet a fence, and go with them.


class MotionCheck:
    """The last few scans, each with its age and the matrix that takes the present axes to it."""

    def __init__(self) -> None:
        self._earlier = deque[tuple[Scan, float, Doubles]](maxlen=_SCANS)

    def add(self, scan: Scan, frame: Doubles, step: Step) -> None:
        """A scan that `frame` takes into its level axes, and the step from it to the next."""
        self._earlier.appendleft((scan, 0.0, np.asarray(np.linalg.inv(frame), np.float64)))
        back = np.linalg.inv(step.motion)
        later = [(each, age + step.seconds, motion @ back) for each, age, motion in self._earlier]
        self._earlier = deque(later, _SCANS)

    def confirms(self, tracks: Tracks) -> Mask:
        """Whether an earlier scan has the points where the velocity says, not where they are."""
        moved, stayed = np.zeros(len(tracks)), np.ones(len(tracks))
        backs = np.minimum(len(self._earlier), tracks["sightings"] - 1) * tracks["velocity"].any(
            axis=1
        )
        for back in set(backs.tolist()) - {0}:
            (scan, age, motion), some = self._earlier[back - 1], tracks[backs == back]
            places = np.stack([some["sample"]] * 2)
            places[0, :, :, :2] -= age * some["velocity"][:, None]
            within = _SAME_PLACE[0] + _SAME_PLACE[1] * np.linalg.norm(some["centre"], axis=1)
            _, gaps = nearest_to(
                scan.tree, transformed(places.reshape(-1, 3), motion), within=within.max()
            )
            is_there = gaps.reshape(2, len(some), -1) < within[:, None]
            moved[backs == back], stayed[backs == back] = is_there.mean(axis=2)
        # A fast road user's speed may be too rough to find its points again.
        as_road_user = (moved > stayed + _ROAD_USER_LEAD) | (stayed < _ROAD_USER_LEAD)
        as_clutter = (moved > stayed + _CLUTTER_LEAD) & (tracks["size"].min(axis=1) > _THINNEST)
        return np.where(tracks["kind"] == CLUTTER, as_clutter, as_road_user)
