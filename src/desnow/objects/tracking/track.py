"""One thing over time: its motion, its box and its class.

All is in level axes around the latest scan's sensor, in metres and seconds.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles
from desnow.objects.classifier import Classification, decide, kind_of

# A distant cyclist is often taken for a pedestrian, and a piece of a lorry for clutter.
_TOP_SPEEDS = {"vehicle": 40.0, "cycle": 20.0, "pedestrian": 15.0, None: 9.0}
_ACCELERATIONS = {"vehicle": 2.0, "cycle": 1.5, "pedestrian": 1.2, None: 1.0}  # Usual ones.
_NOISE = 0.07  # Metres by which the place of a face is off.
_NOISE_PER_UNSEEN = 0.15  # And more, for each metre of the thing that is out of sight.
_NOISE_PER_LENGTH = 0.1  # And for each metre of clutter, whose clusters split and join.
_OUTLIER = 3.0  # Standard deviations, beyond which a sighting counts less.
_MOVING = 2.5  # Standard deviations from rest, from which a thing moves,
_SLOWEST = 0.3  # if it is also so fast.
_SURE_SPEED = 1.5  # The standard deviation of a speed, under which a thing can be said to stand.
_EXTENTS = 20  # The last sightings, from which a size is taken.
_NEWEST = 0.3  # The least weight of a sighting's classes.
_STEADY = 0.2  # The lead in probability that it takes to change a label.


class Sighting(NamedTuple):
    """An object of one scan."""

    xyz: Doubles
    sample: Doubles
    """Some of those points."""
    heading: float
    named: Classification


class Step(NamedTuple):
    """From one scan to the next, for every track alike."""

    motion: Doubles
    """The 4×4 matrix that takes the earlier scan's axes into the later's."""
    seconds: float
    turn: float
    change: Doubles
    """Of a place and a velocity."""
    push: Doubles
    """The covariance that an acceleration of 1 adds to those."""

    @classmethod
    def of(cls, motion: Doubles, seconds: float) -> "Step":
        turn, push = math.atan2(motion[1, 0], motion[0, 0]), np.array([seconds**2 / 2, seconds])
        change = np.kron(np.array([[1, seconds], [0, 1]]), _axes(turn).T)
        return cls(motion, seconds, turn, change, np.kron(np.outer(push, push), np.eye(2)))


class Track:
    """A Kalman filter of constant velocity follows the middle of a box that grows in view."""

    def __init__(self, number: int, sighting: Sighting) -> None:
        self.number, self.named, self.sightings, self.misses = number, sighting.named, 1, 0
        self.sample, self.heading = sighting.sample, sighting.heading
        """Its last points, carried along with it; and the direction of its length."""
        self._seen = sighting.named
        low, high = self._bounds(sighting.xyz)
        self._extents = deque([high - low], maxlen=_EXTENTS)
        self.size, self.bottom = high - low, low[2]
        self._state = np.append((low + high)[:2] / 2 @ _axes(self.heading), (0, 0))
        self.velocity = np.zeros(2)
        """Zero, unless the filter is sure that it moves."""
        self._covariance = np.diag([0.2**2] * 2 + [(self.top_speed / 3) ** 2] * 2)

    @property
    def kind(self) -> str | None:
        return kind_of(self.named.label)

    @property
    def top_speed(self) -> float:
        return _TOP_SPEEDS[self.kind]

    @property
    def centre(self) -> Doubles:
        return np.array([self._state[0], self._state[1], self.bottom + self.size[2] / 2])

    @property
    def spread(self) -> float:
        """The standard deviation of its place."""
        return math.sqrt(max(self._covariance[0, 0], self._covariance[1, 1]))

    @property
    def knows_speed(self) -> bool:
        return bool(max(self._covariance[2, 2], self._covariance[3, 3]) < _SURE_SPEED**2)

    def predict(self, step: Step) -> None:
        turn, shift = step.motion[:3, :3], step.motion[:3, 3]
        shift = shift + turn[:, :2] @ self._state[2:] * step.seconds
        x, y, z = turn @ self.centre + shift
        self.sample = self.sample @ turn.T + shift
        self.heading, self.bottom = self.heading + step.turn, z - self.size[2] / 2
        self._state = step.change @ self._state
        self._state[:2] = x, y
        self._covariance = step.change @ self._covariance @ step.change.T
        self._covariance += _ACCELERATIONS[self.kind] ** 2 * step.push
        self.misses += 1

    def forget_velocity(self) -> None:
        self._covariance[2:, 2:] += (self.top_speed / 3) ** 2 * np.eye(2)

    def update(self, sighting: Sighting, confidence: float) -> None:
        self.sightings, self.misses, kind = self.sightings + 1, 0, self.kind
        self.sample = sighting.sample
        self._rename(sighting.named, confidence)
        if self.kind and not kind:
            self.forget_velocity()
        self._turn(sighting)
        low, high = self._bounds(sighting.xyz)
        self._extents.append(high - low)
        # The largest but one, since a neighbour may once have been taken for a part of it.
        extents = np.sort(self._extents, axis=0)
        grown = np.maximum(extents[-1 - (len(extents) > 2)], high - low) - self.size
        self.size, self.bottom = self.size + grown, low[2]

        # The faces that are turned to the sensor are seen, and the box grows away from them.
        away, axes = 1.0 * (low[:2] > 0) - (high[:2] < 0), _axes(self.heading)
        unseen = (self.size - (high - low))[:2]
        self._state[:2] += away * grown[:2] / 2 @ axes
        noise = _NOISE + _NOISE_PER_UNSEEN * (unseen + abs(grown[:2]))
        noise += _NOISE_PER_LENGTH * self.size[:2].max() * (self.kind is None)
        self._correct(((low + high)[:2] + away * unseen) / 2 @ axes, axes.T * noise**2 @ axes)

    def _correct(self, place: Doubles, noise: Doubles) -> None:
        gap, covariance = place - self._state[:2], self._covariance
        surprise = gap @ _inverse(covariance[:2, :2] + noise) @ gap / _OUTLIER**2
        gain = covariance[:, :2] @ _inverse(covariance[:2, :2] + noise * max(surprise, 1))
        self._state, self._covariance = self._state + gain @ gap, covariance - gain @ covariance[:2]
        velocity = self._state[2:]
        is_sure = velocity @ _inverse(self._covariance[2:, 2:]) @ velocity > _MOVING**2
        self.velocity = velocity * (is_sure and math.hypot(*velocity) > _SLOWEST)

    def _turn(self, sighting: Sighting) -> None:
        """Towards the sighting's sides. Which of them is the length, its motion says."""
        weight = max(1 / self.sightings, _NEWEST)
        self.heading += weight * math.remainder(sighting.heading - self.heading, math.pi / 2)
        along, across = abs(_axes(self.heading) @ self.velocity)
        if across > along if across + along else self.size[1] > self.size[0]:
            self.heading, self.size = self.heading + math.pi / 2, self.size[[1, 0, 2]]
            self._extents = deque((each[[1, 0, 2]] for each in self._extents), _EXTENTS)

    def _rename(self, seen: Classification, confidence: float) -> None:
        weight, before = max(1 / self.sightings, _NEWEST), self.named
        # Two sightings of a road user in a row outweigh any past as clutter.
        if (
            not self.kind
            and kind_of(seen.label)
            and kind_of(seen.label) == kind_of(self._seen.label)
        ):
            weight, before = 0.5, self._seen
        chances = {
            name: (1 - weight) * chance + weight * seen.probabilities[name]
            for name, chance in before.probabilities.items()
        }
        label, self._seen = self.named.label, seen
        named = decide(chances, confidence)
        if (
            self.kind
            and decide(chances | {label: chances[label] + _STEADY}, confidence).label == label
        ):
            named = Classification(label, chances[label], named.probabilities)
        self.named = named

    def _bounds(self, xyz: Doubles) -> tuple[Doubles, Doubles]:
        """Along its length, across it, and upwards."""
        own = xyz.T.copy()
        own[:2] = _axes(self.heading) @ own[:2]
        return own.min(axis=1), own.max(axis=1)


def _inverse(matrix: Doubles) -> Doubles:
    """Of a 2×2 matrix, in a fifth of NumPy's time."""
    (a, b), (c, d) = matrix.tolist()
    return np.asarray(np.array([[d, -b], [-c, a]]) / (a * d - b * c))


def _axes(heading: float) -> Doubles:
    """The unit vectors along a heading, and to its left."""
    cosine, sine = math.cos(heading), math.sin(heading)
    return np.array([[cosine, sine], [-sine, cosine]])
