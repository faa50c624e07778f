"""The things that are followed, as a table with a row for each: their motion and their boxes.

All is in level axes around the latest scan's sensor, in metres and seconds. A Kalman filter of
constant velocity follows the middle of a box that grows in view.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles
from desnow.compute.jit import kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.places import transformed
from desnow.objects.classes import CLUTTER, CYCLE, PEDESTRIAN, VEHICLE, Numbers

Tracks = NDArray[Any]

YOUNG = 3
"""Sightings, up to which little is known of a thing."""

_SAMPLE = 32  # Points that stand for a thing.
_EXTENTS = 20  # The last sightings, from which a size is taken.
# By kind. A distant cyclist is often taken for a pedestrian, and a piece of a lorry for clutter.
_SPEEDS, _ACCELERATIONS = np.zeros((2, CLUTTER + 1))
_SPEEDS[[VEHICLE, CYCLE, PEDESTRIAN, CLUTTER]] = 13.0, 7.0, 5.0, 3.0
_ACCELERATIONS[[VEHICLE, CYCLE, PEDESTRIAN, CLUTTER]] = 2.0, 1.5, 1.2, 1.0
_FIRST_NOISE = 0.2  # Metres by which the place of a new thing is off.
_NOISE = 0.07  # The same for a face of a known thing.
_NOISE_PER_UNSEEN = 0.15  # And more, for each metre of the thing that is out of sight.
_NOISE_PER_LENGTH = 0.1  # And for each metre of clutter, whose clusters split and join.
_OUTLIER = 3.0  # Standard deviations, beyond which a sighting counts less.
_MOVING = 2.5  # Standard deviations from rest, from which a thing moves,
_SLOWEST = 0.3  # if it is also so fast.
_SURE_SPEED = 1.5  # The standard deviation of a speed, under which a thing can be said to stand.
_NEWEST = 0.3  # The least weight of a sighting's heading.


def blank_track(classes: int) -> Tracks:
    """A table of one thing that has not been seen yet."""
    counts = ("number", "sightings", "misses", "most_points", "kind", "label")
    shapes = {
        "sample": (_SAMPLE, 3),  # Its last points, carried along with it.
        "centre": (3,),
        "drift": (2,),  # Of its centre in the last step, as the sensor saw it.
        "estimate": (2,),  # Of its velocity.
        "covariance": (4, 4),  # Of its centre's x and y, and of that estimate.
        "velocity": (2,),  # Zero, unless the filter is sure that it moves.
        "course": (2,),  # The way that it has gone of late.
        "heading": (),  # The direction of its length.
        "size": (3,),
        "extents": (_EXTENTS, 3),
        "of_kinds": (CLUTTER + 1,),  # Running means, which `naming` keeps.
        "shares": (classes,),
        "last_kinds": (CLUTTER + 1,),
        "surest": (),  # The most that two sightings in a row have agreed on a road user.
    }
    floats = [(name, np.float64, shape) for name, shape in shapes.items()]
    track = np.zeros(1, [*((name, np.intp, ()) for name in counts), *floats])
    track["kind"] = CLUTTER
    return track


class Sightings(NamedTuple):
    """The things of one scan."""

    xyz: Doubles
    """(3, points)."""
    members: PointIndices
    ends: Numbers
    """Where each thing's members begin, and where the last one's end."""
    samples: Doubles
    of_kinds: Doubles

    @classmethod
    def of(cls, xyz: Doubles, groups: list[PointIndices], of_kinds: Doubles) -> "Sightings":
        ends, members = np.cumsum([0, *map(len, groups)]), np.concatenate([np.arange(0), *groups])
        some = ends[:-1, None] + np.arange(_SAMPLE) * (np.diff(ends)[:, None] - 1) // (_SAMPLE - 1)
        return cls(xyz, members, ends, xyz.T[members[some]], of_kinds)

    @property
    def counts(self) -> Numbers:
        return np.diff(self.ends)


class Step(NamedTuple):
    """From one scan to the next."""

    motion: Doubles
    """The 4×4 matrix that takes the earlier scan's axes into the later's."""
    seconds: float


def predict(tracks: Tracks, step: Step) -> None:
    motion, seconds = step
    turn, push = math.atan2(motion[1, 0], motion[0, 0]), np.array([seconds**2 / 2, seconds])
    axes, travel = _axes(np.array(turn)), seconds * tracks["estimate"] @ motion[:3, :2].T
    centres = transformed(tracks["centre"], motion) + travel
    tracks["drift"], tracks["centre"] = (centres - tracks["centre"])[:, :2], centres
    samples = transformed(tracks["sample"].reshape(-1, 3), motion)
    tracks["sample"] = samples.reshape(-1, _SAMPLE, 3) + travel[:, None]
    for name in ("estimate", "velocity", "course"):
        tracks[name] = tracks[name] @ axes
    tracks["heading"] += turn
    tracks["misses"] += 1
    change = np.kron(np.array([[1, seconds], [0, 1]]), axes.T)
    pushes = _ACCELERATIONS[tracks["kind"], None, None] ** 2 * np.kron(
        np.outer(push, push), np.eye(2)
    )
    tracks["covariance"] = change @ tracks["covariance"] @ change.T + pushes


def doubt_velocities(tracks: Tracks, chosen: NDArray[np.bool_] | bool) -> None:
    variances = chosen * _SPEEDS[tracks["kind"]] ** 2
    tracks["covariance"][:, 2:, 2:] += variances[:, None, None] * np.eye(2)


def spreads(tracks: Tracks) -> Doubles:
    """The standard deviations of their places."""
    return np.asarray(np.sqrt(tracks["covariance"][:, (0, 1), (0, 1)].max(axis=1)))


def know_speed(tracks: Tracks) -> NDArray[np.bool_]:
    return np.asarray(tracks["covariance"][:, (2, 3), (2, 3)].max(axis=1) < _SURE_SPEED**2)


def update(tracks: Tracks, sightings: Sightings, headings: Doubles) -> None:
    """Each track with its own sighting, which is already counted, and with that one's heading."""
    counts, own = tracks["sightings"], np.arange(len(tracks))
    tracks["sample"], is_new = sightings.samples, counts == 1
    _turn(tracks, headings)
    low, high = _bounds(sightings.xyz, sightings.members, sightings.ends, tracks["heading"].copy())
    tracks["extents"][own, counts % _EXTENTS] = extents = high - low
    # The largest but one, since a neighbour may once have been taken for a part of it.
    size = np.maximum(np.sort(tracks["extents"], axis=1)[own, -1 - (counts > 2)], extents)
    grown, unseen = (size - tracks["size"])[:, :2], (size - extents)[:, :2]
    tracks["size"], tracks["centre"][:, 2] = size, low[:, 2] + size[:, 2] / 2

    # The faces that are turned to the sensor are seen, and the box grows away from them.
    away, axes = 1.0 * (low[:, :2] > 0) - (high[:, :2] < 0), _axes(tracks["heading"])
    tracks["centre"][:, :2] += np.einsum("ni,nij->nj", away * grown / 2, axes)
    places = np.einsum("ni,nij->nj", ((low + high)[:, :2] + away * unseen) / 2, axes)
    noise = _NOISE + _NOISE_PER_UNSEEN * (unseen + abs(grown))
    noise += (_NOISE_PER_LENGTH * size[:, :2].max(axis=1) * (tracks["kind"] == CLUTTER))[:, None]
    tracks["centre"][is_new, :2] = places[is_new]
    _correct(tracks, places, axes.swapaxes(1, 2) * noise[:, None] ** 2 @ axes)
    tracks["covariance"][is_new] = np.diag([_FIRST_NOISE**2] * 2 + [0] * 2)
    doubt_velocities(tracks, is_new)

    estimates, covariances = tracks["estimate"], tracks["covariance"][:, 2:, 2:]
    is_sure = _squared_deviations(estimates, covariances) > _MOVING**2
    tracks["velocity"] = estimates * (is_sure & (np.hypot(*estimates.T) > _SLOWEST))[:, None]


def _correct(tracks: Tracks, places: Doubles, noise: Doubles) -> None:
    gaps, covariance = places - tracks["centre"][:, :2], tracks["covariance"]
    surprise = _squared_deviations(gaps, covariance[:, :2, :2] + noise) / _OUTLIER**2
    doubt = covariance[:, :2, :2] + noise * np.maximum(surprise, 1)[:, None, None]
    gains = covariance[:, :, :2] @ np.linalg.inv(doubt)
    changes = np.einsum("nij,nj->ni", gains, gaps)
    tracks["centre"][:, :2] += changes[:, :2]
    tracks["estimate"] += changes[:, 2:]
    covariance -= gains @ covariance[:, :2]


def _turn(tracks: Tracks, headings: Doubles) -> None:
    """Towards the sightings' sides. Which of them is the length, a thing's motion says."""
    apart = (headings - tracks["heading"] + math.pi / 4) % (math.pi / 2) - math.pi / 4
    turned = tracks["heading"] + np.maximum(1 / tracks["sightings"], _NEWEST) * apart
    tracks["heading"] = np.where(tracks["sightings"] > 1, turned, headings)
    along, across = abs(np.einsum("nij,nj->in", _axes(tracks["heading"]), tracks["velocity"]))
    length, width, _ = tracks["size"].T
    swaps = np.where(across + along > 0, across > along, width > length)
    tracks["heading"] += swaps * math.pi / 2
    for name in ("size", "extents"):
        tracks[name][swaps] = tracks[name][swaps][..., [1, 0, 2]]


def _squared_deviations(vectors: Doubles, covariances: Doubles) -> Doubles:
    return np.asarray(np.einsum("ni,nij,nj->n", vectors, np.linalg.inv(covariances), vectors))


def _axes(headings: Doubles) -> Doubles:
    """(..., 2, 2): the unit vectors along each heading, and to its left."""
    cosines, sines = np.cos(headings), np.sin(headings)
    return np.stack([cosines, sines, -sines, cosines], axis=-1).reshape(*headings.shape, 2, 2)


@kernel
def _bounds(xyz: Doubles, members: PointIndices, ends: Numbers, headings: Doubles) -> Doubles:
    """(2, things, 3): the least and the most along each one's heading, across it, and upwards."""
    bounds = np.empty((2, len(headings), 3))
    for thing, heading in enumerate(headings):
        cosine, sine = math.cos(heading), math.sin(heading)
        low, high = (np.inf, np.inf, np.inf), (-np.inf, -np.inf, -np.inf)
        for point in members[ends[thing] : ends[thing + 1]]:
            x, y, z = xyz[0, point], xyz[1, point], xyz[2, point]
            x, y = cosine * x + sine * y, cosine * y - sine * x
            low = min(low[0], x), min(low[1], y), min(low[2], z)
            high = max(high[0], x), max(high[1], y), max(high[2], z)
        for axis in range(3):
            bounds[0, thing, axis], bounds[1, thing, axis] = low[axis], high[axis]
    return bounds
