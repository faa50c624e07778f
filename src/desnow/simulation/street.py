"""A street made in code, and its scan. Nothing here derives from recorded data."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, PointCloud
from desnow.simulation import shapes as raycast
from desnow.simulation.physics import Optics
from desnow.simulation.sensors import Sensor, demo_sensor, random_sensor
from desnow.simulation.shapes import Form, Shape, Vector

REFLECTIVITIES = (0.04, 0.4)  # From asphalt's to pale paint's.


class Thing(IntEnum):
    GROUND = 0
    BUILDING = 1
    VEHICLE = 2
    PERSON = 3
    POLE = 4
    WIRE = 5
    BRANCHES = 6
    FOLIAGE = 7
    FENCE = 8


@dataclass(frozen=True)
class Street:
    """A clear scan, with the sensor at (0, 0, 0)."""

    cloud: PointCloud
    things: NDArray[np.uint8]
    """The `Thing` that each row lies on."""
    objects: NDArray[np.int32]
    """A number for each row, shared by the rows of one object."""


Parts = Iterator[Shape]
"""An object's shapes, standing at (0, 0, 0)."""
Object = tuple[Thing, list[Shape]]


def rod(start: Vector, end: Vector, radius: float) -> Shape:
    return Shape(Form.CAPSULE, start, end, radius)


def block(
    length: float, width: float, bottom: float, top: float, x: float = 0, y: float = 0
) -> Shape:
    centre, half = (x, y, (bottom + top) / 2), (length / 2, width / 2, (top - bottom) / 2)
    return Shape(Form.BOX, centre, half, 0)


def _building(random: Generator) -> Parts:
    length, width, height = random.uniform([6, 6, 3], [22, 10, 14])
    yield block(length, width, 0, height)
    yield block(length + 1, width + 1, height, height + 0.2)
    for x in random.uniform(-length / 2, length / 2, 4):  # Porches and bays.
        along, outwards = random.uniform(0.2, 2, 2)
        yield block(along, width + outwards, 0, random.uniform(1, 3), x)


def _vehicle(random: Generator) -> Parts:
    length, width, waist, roof = random.uniform([3.8, 1.7, 0.85, 1.4], [5.5, 2.0, 1.2, 2.0])
    yield block(length, width, 0.3, waist)
    yield block(length / 2, width - 0.3, roof - 0.06, roof)
    yield rod((-length / 4, 0, roof), (-length / 4 - 0.2, 0, roof + 0.4), 0.004)
    for x in (-1, 1):
        for y in (-width / 2, width / 2):  # Windows let rays through to the seats.
            yield block(0.65, 0.2, 0, 0.6, x * length / 3, y * 0.92)
            yield rod((x * length / 3, y * 0.9, waist), (x * length / 4, y * 0.8, roof), 0.04)
            yield rod((x * 0.45, y / 2, waist), (x * 0.45, y / 2, waist + 0.3), 0.1)
            yield block(0.1, 0.2, waist, waist + 0.12, length / 4, y * 1.1)


def person(random: Generator) -> Parts:
    tall = random.uniform(1.1, 1.9)
    yield rod((0, 0, 0.55 * tall), (0, 0, 0.76 * tall), 0.09 * tall)
    yield rod((0, 0, 0.92 * tall), (0, 0, 0.94 * tall), 0.06 * tall)
    for side in (-1, 1):
        stride, swing = random.uniform(-0.3, 0.3, 2)
        yield rod((stride, side * 0.1, 0.05), (0, side * 0.08, 0.5 * tall), 0.04 * tall)
        yield rod((swing, side * 0.3, 0.5 * tall), (0, side * 0.2, 0.8 * tall), 0.025 * tall)


def _pole(random: Generator) -> Parts:
    height = random.uniform(1, 8)
    lean = random.normal(0, 0.02) * height
    yield rod((0, 0, 0), (lean, 0, height), random.uniform(0.008, 0.012 + 0.015 * height))
    if 2 < height < 4:
        yield block(0.03, 0.6, height - 0.6, height, lean)
    elif height > 5:
        yield rod((lean, 0, height), (lean, random.uniform(-3, 3), height + 0.3), 0.03)


def _wire(random: Generator) -> Parts:
    height, sag, radius = random.uniform([0.6, 0, 0.004], [6, 0.5, 0.015])
    knots = [(15 * t, 0.0, height + sag * (t * t - 1)) for t in np.linspace(-1, 1, 9)]
    yield from map(rod, knots[:-1], knots[1:], [radius] * 8)


def _branches(random: Generator) -> Parts:
    def grow(start: Vector, heading: NDArray[np.float64], length: float, radius: float) -> Parts:
        x, y, z = start + heading / np.linalg.norm(heading) * length
        yield rod(start, (x, y, z), radius)
        for _ in range(3 if radius > thinnest else 0):
            bent = heading + random.normal(0, 0.7, 3)
            yield from grow((x, y, z), bent, 0.75 * length, 0.5 * radius)

    size = random.uniform(0.5, 2.2)
    thinnest = 0.008 * size
    yield from grow((0, 0, 0), np.array([0, 0, 1.0]), size, 0.07 * size)


def _foliage(random: Generator) -> Parts:
    size, depth = random.uniform(0.3, 2.5), math.exp(random.uniform(math.log(0.08), math.log(1.2)))
    lift = random.uniform(1, 3) if size > 1.2 else 0
    yield rod((0, 0, 0), (0, 0, lift + size), 0.06 * size)
    clumps = random.uniform([-0.6, -0.6, 0.2, 0.2], [0.6, 0.6, 1.8, 0.7], (10, 4)) * size
    for x, y, z, part in clumps:
        yield Shape(Form.FOLIAGE, (x, y, lift + z), (part, part, part * 0.8), depth * size)


def _fence(random: Generator) -> Parts:
    height, gap, radius = random.uniform([0.8, 0.12, 0.004], [2.2, 1.0, 0.03])
    for x in np.arange(-4, 4, gap):
        yield rod((x, 0, 0), (x, 0, height), radius)
    for z in (0.3 * height, height):
        yield rod((-4, 0, z), (4, 0, z), radius)


def _bank(random: Generator) -> Parts:
    """Ploughed snow, or rough grass."""
    half = random.uniform([2, 0.6, 0.1], [8, 2, 0.9])
    yield Shape(Form.FOLIAGE, (0, 0, 0), tuple(half), random.uniform(0.1, 0.5) ** 2)


def own_vehicle(random: Generator) -> Parts:
    """What a sensor sees of its own vehicle: roof, masts, and noise from cables and stray light."""
    length, width, drop = random.uniform([0.6, 0.5, 0.25], [3, 1.6, 0.6])
    yield block(length, width, -drop - 0.1, -drop)
    masts = random.uniform([-1.2, -0.7, -0.2, 0.002], [1.2, 0.7, 0.4, 0.03], (5, 4))
    for x, y, top, radius in masts:
        yield rod((x, y, -drop), (x, y, top), radius)
        size = random.uniform(0.04, 0.25)
        yield Shape(Form.FOLIAGE, (y, x, top - 0.2), (size,) * 3, size * random.uniform(1, 30))


# How each kind is made, how many stand at most, and the span of their distance from the kerb.
_KINDS: dict[Thing, tuple[Callable[[Generator], Parts], int, tuple[float, float]]] = {
    Thing.GROUND: (_bank, 24, (1, 14)),
    Thing.BUILDING: (_building, 16, (10, 30)),
    Thing.VEHICLE: (_vehicle, 14, (-2, 0)),
    Thing.PERSON: (person, 16, (-2, 4)),
    Thing.POLE: (_pole, 30, (0, 5)),
    Thing.WIRE: (_wire, 6, (0, 6)),
    Thing.BRANCHES: (_branches, 14, (1, 14)),
    Thing.FOLIAGE: (_foliage, 40, (0, 20)),
    Thing.FENCE: (_fence, 5, (2, 8)),
}
_AT_ANY_HEADING = (Thing.PERSON, Thing.POLE, Thing.BRANCHES, Thing.FOLIAGE)  # Not along the road.


def lay_out(random: Generator, ground: float) -> Iterator[Object]:
    kerb = random.uniform(3.5, 8)
    yield Thing.GROUND, [block(600, 600, ground - 1, ground)]
    for side in (-1, 1):
        yield Thing.GROUND, [block(300, 3, ground, ground + 0.12, 0, side * (kerb + 1.5))]
    for thing, (make, most, (near, far)) in _KINDS.items():
        for _ in range(random.integers(most // 4, most + 1)):
            x, y = random.normal(0, 22), random.choice([-1, 1]) * (kerb + random.uniform(near, far))
            heading = random.normal(0, 3 if thing in _AT_ANY_HEADING else 0.08)
            yield thing, [moved(part, heading, (x, y, ground)) for part in make(random)]


def moved(shape: Shape, heading: float, place: Vector) -> Shape:
    cosine, sine = math.cos(heading), math.sin(heading)

    def move(point: Vector) -> Vector:
        x, y, z = point
        return cosine * x - sine * y + place[0], sine * x + cosine * y + place[1], z + place[2]

    second = move(shape.second) if shape.form == Form.CAPSULE else shape.second
    extra = heading if shape.form == Form.BOX else shape.extra
    return Shape(shape.form, move(shape.first), second, extra)


def scan_street(seed: int = 0, sensor: Sensor | None = None) -> Street:
    """Build a random street and scan it."""
    random, sensor = np.random.default_rng(seed), sensor or demo_sensor()
    objects = list(lay_out(random, -sensor.height))
    if sensor.sees_own_vehicle:
        objects.append((Thing.VEHICLE, list(own_vehicle(random))))
    return scan_objects(objects, sensor, random)


def scan_objects(
    objects: list[Object],
    sensor: Sensor,
    random: Generator,
    heading: float = 0.0,
    reflectivities: Doubles | None = None,
) -> Street:
    """Scan objects from (0, 0, 0), in the frame of a sensor that is turned by `heading` radians."""
    cosine, sine = math.cos(heading), math.sin(heading)
    directions = sensor.directions @ np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
    shapes = [shape for _, parts in objects for shape in parts]
    object_of_shape = np.repeat(np.arange(len(objects)), [len(parts) for _, parts in objects])
    hits = raycast.cast(directions, shapes, Optics.divergence, random)

    solid, grazed = hits.ranges
    in_front = grazed < solid
    mixed = in_front & (solid < grazed + 1) & (random.random(len(solid)) < sensor.mixed_pixels)
    grazed[mixed] += random.random(mixed.sum()) * (solid[mixed] - grazed[mixed])
    behind = sensor.dual_return & (solid > grazed + 1)
    reported = np.array([~in_front | behind, in_front]) & (hits.ranges < sensor.max_range)
    reported &= (hits.ranges > 0.3) & (random.random(reported.shape) >= sensor.dropout)

    ray, echo = np.nonzero(reported.T)
    ranges = hits.ranges[echo, ray] + random.normal(0, sensor.noise, len(ray))
    owner = object_of_shape[hits.shapes[echo, ray]]
    if reflectivities is None:
        reflectivities = random.uniform(*REFLECTIVITIES, len(objects))
    brightness = reflectivities[owner] * random.uniform(0.7, 1.3, len(ray))
    rows = np.column_stack([sensor.directions[ray] * ranges[:, None], brightness / (1 + echo)])
    things = np.array([thing for thing, _ in objects], np.uint8)[owner]
    return Street(PointCloud.from_array(rows.astype(np.float32)), things, owner.astype(np.int32))


def scan_random_street(random: Generator) -> Street:
    """For training: any sensor, and never a low seed, which tests and benchmarks use."""
    return scan_street(int(random.integers(1 << 16, 1 << 31)), random_sensor(random))
