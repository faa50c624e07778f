"""`desnow.Tracker`."""

import math
from dataclasses import dataclass
from os import PathLike, fspath

import numpy as np

from desnow.cleaning.memory.history import is_fragment
from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.result import Cleaning
from desnow.cloud import Doubles, Origin, as_origin
from desnow.compute.sampling import evenly
from desnow.errors import DesnowError, check_confidence
from desnow.geometry.boxes import Box
from desnow.geometry.levelling import level_axes
from desnow.geometry.scan import Scan
from desnow.objects.classifier import CONFIDENCE
from desnow.objects.finders import load_finder
from desnow.objects.scene import FoundObject, objects_among, scan_of
from desnow.objects.tracking.matching import match
from desnow.objects.tracking.motion_check import MotionCheck
from desnow.objects.tracking.own_vehicle import OwnVehicle
from desnow.objects.tracking.track import Sighting, Step, Track

_USUAL_PERIOD = 0.1  # Seconds, by which things are followed through scans that have no times.
_LONGEST_GAP = 1.0  # Seconds. After more, too much has moved.
_MOST_MISSES = 5  # Scans in a row, after which a thing is forgotten.
_SAMPLE = 64  # Points that stand for a thing.


@dataclass(frozen=True)
class TrackedObject(FoundObject):
    """An object of a stream's scan, as a `Tracker` gives it.

    Its class and its box come from all its sightings, and its rows from this scan.
    """

    track: int
    """A number that stays with it, from 1."""
    sightings: int
    """In how many scans it has been seen, this one included."""
    velocity: Origin | None
    """Metres a second over the ground, in the scan's axes; zero unless it surely moves. It is None
    until its sightings show it, without times, and where the sensor's motion is not known."""
    heading: float | None
    """The direction of its front, as its box's heading but within ±π; None unless it moves."""


class Tracker:
    """Follows the objects of one stream. Call it with each of its `Cleaner`'s results in turn.

    Args:
        weights: default, towns, or a detector's or a classifier's file from `desnow train`.
        confidence: The probability, from 0 to 1, under which an object is `unknown`.

    Raises:
        DesnowError: If an argument is not valid.
    """

    def __init__(
        self, *, weights: str | PathLike[str] = "default", confidence: float = CONFIDENCE
    ) -> None:
        load_finder(fspath(weights))
        self._weights, self._confidence = weights, check_confidence(confidence)
        self._tracks: list[Track] = []
        self._numbers = 0
        self._own_vehicle = OwnVehicle()
        self._check = MotionCheck()
        self._last: Observation | None = None
        self._frame: Doubles = np.eye(4)
        self._step: Doubles = np.eye(4)
        self._knew_motion = True

    def __call__(self, cleaning: Cleaning) -> list[TrackedObject]:
        """Find the objects of the stream's next scan, and say which earlier ones they are.

        Args:
            cleaning: What the stream's `Cleaner` gave. Give that each scan's `time=`.

        Returns:
            The objects, the nearest first, without the sensor's own vehicle.

        Raises:
            DesnowError: If it is not a `Cleaning`, or its cloud is no scan around its sensor.
        """
        if not isinstance(cleaning, Cleaning):
            raise DesnowError("a Tracker takes a Cleaner's result: tracker(cleaner(cloud, time=t))")
        scan = scan_of(cleaning)
        kept = scan.to_points(~cleaning.snow)
        found = objects_among(scan, kept, self._weights, self._confidence)
        travel, has_velocities = self._advance(cleaning, scan)

        axes, objects, sightings = level_axes(scan.up), [], []
        for each in found:
            xyz = scan.xyz[scan.point_of_row[each.rows]] - scan.origin
            if not self._own_vehicle.is_part(xyz):
                objects.append(each)
                xyz = xyz @ axes.T
                sightings.append(Sighting(xyz, evenly(xyz, _SAMPLE), each.box.heading, each))
        self._own_vehicle.look(scan, travel)

        matched = match(self._tracks, sightings)
        for index, sighting in enumerate(sightings):
            if index in matched:
                matched[index].update(sighting, self._confidence)
            else:
                self._numbers += 1
                matched[index] = Track(self._numbers, sighting)
                self._tracks.append(matched[index])
        self._tracks = [each for each in self._tracks if each.misses <= _MOST_MISSES]
        return [
            self._reported(matched[n], each, scan, has_velocities) for n, each in enumerate(objects)
        ]

    def _advance(self, cleaning: Cleaning, scan: Scan) -> tuple[float, bool]:
        """Take the tracks on to a scan. Gives the sensor's travel, and if velocities are known."""
        time = cleaning.time if cleaning.time is not None and math.isfinite(cleaning.time) else None
        now = Observation([], cleaning.scan, cleaning.verdict, time, cleaning.pose)
        last, last_frame = self._last, self._frame
        self._last, self._frame = now, _frame(scan)
        if last is None:
            return 0.0, False
        seconds = None if time is None or last.time is None else time - last.time
        # A cleaner's motion may leap over a fragment, and one without memory has none.
        is_whole = not is_fragment(len(last.scan), len(now.scan))
        is_whole = is_whole and cleaning.earlier_time == last.time
        motion = cleaning.motion if cleaning.motion is not None and is_whole else None
        motion = now.motion_to(last) if motion is None else motion
        if motion is None if seconds is None else not 0 <= seconds <= _LONGEST_GAP:
            # They may be unrelated scans.
            self._tracks, self._step, self._check = [], np.eye(4), MotionCheck()
            self._own_vehicle = OwnVehicle()
            return 0.0, False
        if motion is not None:  # Otherwise, the sensor is taken to go on as it did.
            self._step = self._frame @ np.linalg.inv(last_frame @ motion)
        step = Step.of(self._step, seconds or _USUAL_PERIOD)
        if motion is None:
            self._check = MotionCheck()
        else:
            self._check.add(last.scan, last_frame, step)
        for track in self._tracks:
            if motion is not None and not self._knew_motion:
                track.forget_velocity()
            track.predict(step)
        self._knew_motion = motion is not None
        travel = float(np.linalg.norm(self._step[:3, 3])) * self._knew_motion
        return travel, self._knew_motion and bool(seconds)

    def _reported(
        self, track: Track, found: FoundObject, scan: Scan, has_velocity: bool
    ) -> TrackedObject:
        axes, (length, width, height) = level_axes(scan.up), track.size.tolist()
        heading = math.remainder(track.heading + math.pi / 2 * (width > length), math.pi)
        size = (max(length, width), min(length, width), height)
        box = Box(as_origin(track.centre @ axes + scan.origin), size, heading, scan.up)
        velocity = front = None
        x, y = track.velocity * self._check.confirms(track)
        if has_velocity and (x or y or track.knows_speed):
            velocity = as_origin(np.array([x, y, 0]) @ axes + 0.0)
            front = math.atan2(y, x) if x or y else None
        return TrackedObject(
            track.named.label,
            track.named.confidence,
            track.named.probabilities,
            box=box if track.sightings > 1 else found.box,
            rows=found.rows,
            track=track.number,
            sightings=track.sightings,
            velocity=velocity,
            heading=front,
        )


def _frame(scan: Scan) -> Doubles:
    """The 4×4 matrix that takes a scan into level axes around its sensor."""
    frame = np.eye(4)
    frame[:3, :3] = level_axes(scan.up)
    frame[:3, 3] = -frame[:3, :3] @ scan.origin
    return frame
