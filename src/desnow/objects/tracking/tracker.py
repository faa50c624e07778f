"""`desnow.Tracker`."""

import math
from copy import copy
from dataclasses import dataclass
from os import PathLike, fspath

import numpy as np

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.memory.recall import warm_up_memory
from desnow.cleaning.result import Cleaning
from desnow.cloud import Origin
from desnow.errors import DesnowError, check_confidence
from desnow.geometry.boxes import Box
from desnow.geometry.levelling import level_axes
from desnow.geometry.scan import Scan
from desnow.methods.base import KeepAll, warm_up_cloud
from desnow.objects.classifier import CONFIDENCE
from desnow.objects.finders import load_finder
from desnow.objects.scene import FoundObject, scan_of
from desnow.objects.survey import Survey
from desnow.objects.tracking.matching import hand_over, match
from desnow.objects.tracking.naming import add_shapes, rename, to_examine
from desnow.objects.tracking.odometry import Odometry
from desnow.objects.tracking.own_vehicle import OwnVehicle
from desnow.objects.tracking.tracks import (
    Sightings,
    Tracks,
    blank_track,
    doubt_velocities,
    know_speed,
    predict,
    update,
)

_MOST_MISSES = 5  # Scans in a row, after which a thing is forgotten.
_COURSE = 1.0  # Metres of travel that show a thing's front, even after it has stopped.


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
    """The direction of its front, as its box's heading but within ±π. It is None until it
    moves, and stays when it stops."""


class Tracker:
    """Follows the objects of one stream. Call it with each of its `Cleaner`'s results in turn.

    Args:
        weights: default, towns, or a detector's or a classifier's file from `desnow train`.
        confidence: The probability, from 0 to 1, under which an object is `unknown`.
        threads: By default, as many as the cleaner has.

    Raises:
        DesnowError: If an argument is not valid.
    """

    notes: list[str]
    """What the user should know of the latest scan, such as why nothing has a velocity."""

    def __init__(
        self,
        *,
        weights: str | PathLike[str] = "default",
        confidence: float = CONFIDENCE,
        threads: int | None = None,
    ) -> None:
        if threads is not None and (type(threads) is not int or threads < 1):
            raise DesnowError(f"`threads=` must be a whole number from 1, not {threads!r}")
        self._finder, self._confidence = load_finder(fspath(weights)), check_confidence(confidence)
        self._classes, self._threads, self.notes = self._finder.classifier.classes, threads, []
        self._blank = blank_track(len(self._classes.names))
        self._begin()

    def _begin(self) -> None:
        self._tracks, self._numbers = self._blank[:0], 0
        self._odometry, self._own_vehicle = Odometry(), OwnVehicle()

    def warm_up(self) -> "Tracker":
        """Load or compile every kernel, so that the first scan is not late.

        Returns:
            The tracker itself, whose tracks are unchanged.
        """
        ball = warm_up_cloud().xyz
        cloud = np.vstack([ball * (4, 4, 0) - (0, 0, 2), ball / 20 + (6, 0, -1)])
        cleaner, spare = Cleaner(KeepAll(), origin=(0, 0, 0)), copy(self)
        spare._begin()
        for time in (0.0, 0.1):
            spare(cleaner(cloud, time=time))
        warm_up_memory()
        return self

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
        kept = scan.to_points(~cleaning.snow.ravel())
        survey = Survey.of(
            scan, kept, self._finder, self._confidence, self._threads or scan.threads
        )
        things = [n for n in survey.nearest_first if not self._own_vehicle.is_part(survey, n)]
        self._advance(cleaning, scan)
        seen, first_boxes = self._follow(survey, things)

        probabilities = self._classes.joined(seen["of_kinds"], seen["shares"])
        fields = zip(
            self._classes.spelt_out(probabilities, seen["label"]),
            [first_boxes.get(n, box) for n, box in enumerate(_boxes(seen, scan))],
            [survey.rows[thing] for thing in things],
            seen["number"].tolist(),
            seen["sightings"].tolist(),
            *self._motions(seen, scan),
            strict=True,
        )
        return [TrackedObject(*named, *rest) for named, *rest in fields]

    def _advance(self, cleaning: Cleaning, scan: Scan) -> None:
        """Take the tracks on to a scan."""
        odometry, knew_motion = self._odometry, self._odometry.knows_motion
        step, self.notes = odometry.advance(cleaning, scan)
        if step is None:
            self._tracks = self._blank[:0]
            return
        doubt_velocities(self._tracks, odometry.knows_motion and not knew_motion)
        predict(self._tracks, step)
        self._own_vehicle.look(scan, math.hypot(*step.motion[:3, 3]) * odometry.knows_motion)

    def _follow(self, survey: Survey, things: list[int]) -> tuple[Tracks, dict[int, Box]]:
        """The things' tracks, brought up to date; and the boxes of those that are new."""
        groups, of_kinds = [survey.things.groups[n] for n in things], survey.things.of_kinds[things]
        sightings = Sightings.of(survey.points.centred.T, groups, of_kinds)
        matched = match(self._tracks, sightings)
        seen, new = (
            np.concatenate([self._tracks, self._blank])[matched],
            np.flatnonzero(matched < 0),
        )
        seen["number"][new] = self._numbers + 1 + np.arange(len(new))
        seen["sightings"], seen["misses"] = seen["sightings"] + 1, 0
        self._numbers += len(new)

        examined, headings = to_examine(seen, sightings), seen["heading"].copy()
        boxes, shares = survey.examine(np.array(things, np.intp)[examined])
        headings[examined] = [box.heading for box in boxes]
        add_shapes(seen, examined, shares)
        rename(seen, sightings, self._classes, self._confidence)
        update(seen, sightings, headings)
        missed = hand_over(seen, np.delete(self._tracks, matched[matched >= 0]))
        self._tracks = np.concatenate([seen, missed[missed["misses"] <= _MOST_MISSES]])
        pairs = zip(examined.tolist(), boxes, strict=True)
        return self._tracks[: len(seen)], {n: box for n, box in pairs if matched[n] < 0}

    def _motions(self, seen: Tracks, scan: Scan) -> tuple[list[Origin | None], list[float | None]]:
        """Their velocities and their headings."""
        seconds = self._odometry.seconds
        velocities = seen["velocity"] * self._odometry.check.confirms(seen)[:, None] * bool(seconds)
        # A course turns to the velocity, and grows by the travel until it is surely no noise.
        speeds, lengths = np.hypot(*velocities.T), np.hypot(*seen["course"].T)
        moves, gone = speeds > 0, np.minimum(lengths + speeds * seconds, 2 * _COURSE)
        seen["course"][moves] = velocities[moves] * (gone[moves] / speeds[moves])[:, None]
        is_known = bool(seconds) & (moves | know_speed(seen))
        in_cloud = (velocities @ level_axes(scan.up)[:2] + 0.0).tolist()
        fronts = np.arctan2(seen["course"][:, 1], seen["course"][:, 0]).tolist()
        return (
            [
                (x, y, z) if known else None
                for (x, y, z), known in zip(in_cloud, is_known, strict=True)
            ],
            [
                front if known else None
                for front, known in zip(fronts, moves | (gone > _COURSE), strict=True)
            ],
        )


def _boxes(tracks: Tracks, scan: Scan) -> list[Box]:
    (lengths, widths, heights), up = tracks["size"].T, scan.up
    headings = (tracks["heading"] + math.pi / 2 * (widths <= lengths)) % math.pi - math.pi / 2
    sizes = np.column_stack([np.maximum(lengths, widths), np.minimum(lengths, widths), heights])
    centres = tracks["centre"] @ level_axes(up) + scan.origin
    each = zip(centres.tolist(), sizes.tolist(), headings.tolist(), strict=True)
    return [Box(tuple(centre), tuple(size), heading, up) for centre, size, heading in each]
