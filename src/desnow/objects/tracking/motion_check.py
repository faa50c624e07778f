"""Whether a thing really moves. The box of a hedge or a parked car drifts as the view changes."""

from collections import deque

import numpy as np

from desnow.cloud import Doubles
from desnow.geometry.index.places import nearest_to, transformed
from desnow.geometry.scan import Scan
from desnow.objects.tracking.track import Step, Track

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

    def confirms(self, track: Track) -> bool:
        """Whether an earlier scan has its points where its velocity says, not where they are."""
        if not (self._earlier and track.velocity.any()):
            return False
        scan, age, motion = self._earlier[min(len(self._earlier), track.sightings - 1) - 1]
        within = _SAME_PLACE[0] + _SAME_PLACE[1] * float(np.linalg.norm(track.centre))
        moved, stayed = (
            np.mean(nearest_to(scan.tree, transformed(places, motion), within=within)[0] >= 0)
            for places in (track.sample - np.append(age * track.velocity, 0), track.sample)
        )
        # A fast road user's speed may be too rough to find its points again.
        if track.kind:
            return bool(moved > stayed + _ROAD_USER_LEAD or stayed < _ROAD_USER_LEAD)
        return bool(moved > stayed + _CLUTTER_LEAD and track.size.min() > _THINNEST)
