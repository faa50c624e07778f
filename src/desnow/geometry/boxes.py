"""An object's own frame, in which it looks the same at any heading and position."""

import math
from dataclasses import dataclass, replace

import numpy as np

from desnow.cloud import Doubles, Floats, Origin, as_origin
from desnow.compute.jit import inline, kernel
from desnow.geometry.levelling import Z_UP, level_axes

_HEADINGS = 30  # Tried in a quarter turn: one every 3°.
_POINTS_FOR_HEADING = 256  # A sample, for speed.
_MOST_POINTS = 1024  # That describe an object, for speed.
_TALLEST = 4.5  # Metres. Sensors differ in how far up they see, so nothing above this counts.


@dataclass(frozen=True)
class Box:
    """An upright box, in the cloud's frame and in metres."""

    centre: Origin
    """The x, y and z of its middle."""
    size: Origin
    """Length, width and height. The length is the longer side."""
    heading: float
    """Of the length, in radians from x towards y, within ±π/2. Front and back are not told."""
    up: Origin = Z_UP
    """Along its height. If the sensor is tilted, the heading turns about this, from x laid flat."""

    def corners(self) -> Doubles:
        """Find its eight corners.

        Returns:
            An (8, 3) array: around the bottom, then around the top.
        """
        ring = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        local = np.array([(x, y, z) for z in (-1, 1) for x, y in ring]) * self.size / 2
        cosine, sine = math.cos(self.heading), math.sin(self.heading)
        turn = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
        return np.asarray(local @ turn @ level_axes(self.up) + self.centre, np.float64)

    def tilted(self, up: Origin) -> "Box":
        """Take a box that was fitted in level axes back to a tilted cloud's.

        Args:
            up: Which way is up in that cloud.

        Returns:
            The same box, in the cloud's frame.
        """
        if up == Z_UP:
            return self
        return replace(self, centre=as_origin(self.centre @ level_axes(up)), up=up)


@dataclass(frozen=True)
class Posed:
    xyz: Doubles
    """All its points, in the cloud's frame."""
    box: Box
    points: Doubles
    """(3, points): a sample of the distinct points, from the bottom up.

    x runs along the box from its middle, and z up from its bottom. The signs of x and y put the
    points' mean on the positive side.
    """

    @classmethod
    def of(cls, xyz: Floats) -> "Posed":
        """For one finite point or more."""
        xyz = xyz.astype(np.float64, copy=False)
        x, y, z = (xyz - xyz[0]).T
        # By height, with ties broken by place: one key sorts many times faster than three.
        ordered = xyz.take(np.argsort(z + 1e-11 * (y + 1e-3 * x)), axis=0)
        sample = _sample(_distinct_and_low(ordered), _MOST_POINTS)
        heading = _heading(_sample(sample, _POINTS_FOR_HEADING))
        return cls(ordered, Box(*_box(ordered, heading)), _aligned(sample, heading))

    def mirrored(self, axis: int) -> "Posed":
        points = self.points.copy()
        points[axis] *= -1
        return replace(self, points=points)


def _sample(xyz: Doubles, most: int) -> Doubles:
    return xyz if len(xyz) <= most else xyz[np.arange(most) * (len(xyz) - 1) // (most - 1)]


@inline
def _bounds(xyz: Doubles, cosine: float, sine: float) -> tuple[float, float, float, float]:
    back = right = np.inf
    front = left = -np.inf
    for point in range(len(xyz)):
        x, y = xyz[point, 0], xyz[point, 1]
        along, across = cosine * x + sine * y, cosine * y - sine * x
        back, front = min(back, along), max(front, along)
        right, left = min(right, across), max(left, across)
    return back, front, right, left


@kernel
def _heading(xyz: Doubles) -> float:
    """Of the small rectangle whose sides lie nearest the points: a sensor sees a car as an L."""
    x = y = xy = difference = 0.0
    for point in range(len(xyz)):
        a, b = xyz[point, 0] - xyz[0, 0], xyz[point, 1] - xyz[0, 1]
        x, y, xy, difference = x + a, y + b, xy + a * b, difference + a * a - b * b
    principal = math.atan2(2 * (xy - x * y / len(xyz)), difference - (x * x - y * y) / len(xyz)) / 2
    best, best_fit = principal, -np.inf
    for step in range(_HEADINGS):
        heading = principal + (step / _HEADINGS - 0.5) * math.pi / 2
        cosine, sine = math.cos(heading), math.sin(heading)
        back, front, right, left = _bounds(xyz, cosine, sine)
        closeness = 0.0
        for point in range(len(xyz)):
            along = cosine * xyz[point, 0] + sine * xyz[point, 1]
            across = cosine * xyz[point, 1] - sine * xyz[point, 0]
            gap = min(along - back, front - along, across - right, left - across)
            closeness += 1 / (gap + 0.15)
        fit = closeness / math.sqrt((front - back + 0.1) * (left - right + 0.1))
        if fit > best_fit:
            best, best_fit = heading + (left - right > front - back) * math.pi / 2, fit
    return (best + math.pi / 2) % math.pi - math.pi / 2


@kernel
def _distinct_and_low(ordered: Doubles) -> Doubles:
    kept, count = np.empty_like(ordered), 0
    for point in range(len(ordered)):
        new = point == 0
        for axis in range(3):
            new |= ordered[point, axis] != ordered[point - 1, axis]
            kept[count, axis] = ordered[point, axis]
        count += new and ordered[point, 2] - ordered[0, 2] <= _TALLEST
    return kept[:count]


@kernel
def _aligned(ordered: Doubles, heading: float) -> Doubles:
    cosine, sine = math.cos(heading), math.sin(heading)
    back, front, right, left = _bounds(ordered, cosine, sine)
    points, along, across = np.empty((3, len(ordered))), 0.0, 0.0
    for point in range(len(ordered)):
        x, y = ordered[point, 0], ordered[point, 1]
        points[0, point] = cosine * x + sine * y - (back + front) / 2
        points[1, point] = cosine * y - sine * x - (right + left) / 2
        points[2, point] = ordered[point, 2] - ordered[0, 2]
        along, across = along + points[0, point], across + points[1, point]
    for point in range(len(ordered)):
        points[0, point] *= math.copysign(1.0, along)
        points[1, point] *= math.copysign(1.0, across)
    return points


@kernel
def _box(ordered: Doubles, heading: float) -> tuple[Origin, Origin, float]:
    cosine, sine, bottom, top = math.cos(heading), math.sin(heading), ordered[0, 2], ordered[-1, 2]
    back, front, right, left = _bounds(ordered, cosine, sine)
    x, y = (back + front) / 2, (right + left) / 2
    centre = (cosine * x - sine * y, sine * x + cosine * y, (bottom + top) / 2)
    if left - right > front - back:
        return centre, (left - right, front - back, top - bottom), heading % math.pi - math.pi / 2
    return centre, (front - back, left - right, top - bottom), heading
