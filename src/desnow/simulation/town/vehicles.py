"""Cars, vans and pickups. Most rays pass through their windows."""

from collections.abc import Iterator

from numpy.random import Generator

from desnow.simulation.draws import one_of
from desnow.simulation.figures import Figure, Thing
from desnow.simulation.solids import BALL, SQUARE, WHEEL, Solid, Vector, block, limb, solid

# The least and the most of: length, width, height, and the metres from the nose to the cabin's
# foot, from the tail to it, and by which the windscreen and the rear window lean.
_CARS = {
    "saloon": ([4.2, 1.68, 1.38, 0.95, 0.45, 0.7, 0.6], [5.1, 1.92, 1.54, 1.35, 0.8, 1.0, 1.0]),
    "hatchback": ([3.3, 1.55, 1.4, 0.6, 0.03, 0.6, 0.25], [4.5, 1.85, 1.6, 1.1, 0.15, 1.0, 0.7]),
    "estate": ([4.2, 1.75, 1.5, 0.9, 0.03, 0.5, 0.15], [5.2, 2.0, 1.95, 1.35, 0.12, 0.9, 0.6]),
    "van": ([3.6, 1.6, 1.8, 0.15, 0.0, 0.4, 0.03], [6.2, 2.05, 2.6, 0.9, 0.04, 0.9, 0.2]),
    "pickup": ([4.9, 1.78, 1.7, 1.1, 1.4, 0.5, 0.05], [6.0, 2.05, 2.0, 1.5, 2.2, 0.7, 0.2]),
}
_STYLES = ("saloon",) * 6 + ("hatchback",) * 4 + ("estate",) * 5 + ("van",) * 3 + ("pickup",) * 2


def wheels(places: Vector, width: float, diameter: float) -> Iterator[Solid]:
    for x in places:
        for y in (0.13 - width / 2, width / 2 - 0.13):
            yield solid((x, y, diameter / 2), (diameter, 0.24, diameter), WHEEL, depth=0.02)


def car(random: Generator) -> Figure:
    style = one_of(random, _STYLES)
    length, width, height, *cabin = random.uniform(*_CARS[style])
    waist = min(random.uniform(0.6, 0.7) * height, 1.3)
    corners = random.uniform(0.52, 0.68)
    rounding = (corners, random.uniform(1.1, 1.25) - corners, 0.1)
    return _car(
        random,
        (length, width, waist, height),
        cabin,
        rounding,
        bonnet=random.uniform(0.1, 0.3),
        glass=one_of(random, (0.3, 0.7, 0.9, 0.97, 1.0)),
        is_van=style == "van",
    )


def square_car(random: Generator, sizes: Vector) -> Figure:
    """With flat ends and clear windows. `sizes` are its length, width, waist and height."""
    cabin = (sizes[0] / 8, sizes[0] / 8, 0.3, 0.3)
    return _car(random, sizes, cabin, SQUARE, bonnet=0.08, glass=1)


def _car(
    random: Generator,
    sizes: Vector,
    cabin: Vector,
    rounding: Vector,
    *,
    bonnet: float,
    glass: float,
    is_van: bool = False,
) -> Figure:
    """Its `bonnet` falls by so many metres, and the share `glass` of rays passes its windows."""
    (length, width, waist, height), (nose, tail, screen, rear) = sizes, cabin
    sill = random.uniform(0.1, 0.18) * height
    parts = [
        solid(
            (0, 0, (sill + waist - bonnet) / 2), (length, width, waist - bonnet - sill), rounding
        ),
        solid(
            (0, 0, waist - bonnet / 2),
            (length - 0.06, width - 0.02, bonnet),
            rounding,
            taper=(2 * nose / length * random.uniform(0.3, 1), random.uniform(0, 0.06), 0.07),
        ),
        *wheels([0.31 * length, -0.29 * length], width, random.uniform(0.58, 0.76)),
    ]
    front, back, inset = length / 2 - nose, tail - length / 2, random.uniform(0.15, 0.28)
    span = front - back
    middle = ((front + back) / 2, 0, (waist + height) / 2)
    taper = (2 * screen / span, 2 * rear / span, inset)
    size = (span, 0.94 * width, height - waist - 0.04)
    parts.append(solid(middle, size, (0.5, 0.5, 0.1), taper=taper, gaps=glass))
    if glass < 1 and random.random() < 0.6:  # Tinted glass mirrors most rays away.
        inner, clear = tuple(0.97 * each for each in size), random.uniform(0, 0.7)
        parts.append(solid(middle, inner, (0.5, 0.5, 0.1), taper=taper, gaps=clear, black=True))
    roof = ((front - screen + back + rear) / 2, 0, height - 0.06)
    size = (span - screen - rear + 0.25, width * (1 - inset), 0.12)
    parts.append(solid(roof, size, (0.55, 0.55, 0.5)))
    if is_van and random.random() < 0.6:  # No windows behind the driver.
        size = (span - 1.4, 0.97 * width, height - waist)
        parts.append(solid((middle[0] - 0.7, 0, middle[2]), size, taper=(0, 0.03, inset / 2)))
    for side in (-1, 1):
        low, high = side * 0.45 * width, side * 0.46 * width * (1 - inset)
        for foot, top, thickness in (
            (front - 0.1, front - screen, 0.08),
            (roof[0], roof[0], 0.12),
            (back + 0.15, back + rear + 0.1, random.uniform(0.1, 0.35)),
        ):
            parts.append(limb((foot, low, waist), (top, high, height - 0.08), thickness, 0.08))
        parts.append(
            solid((front - 0.5, side * (width / 2 + 0.07), waist + 0.05), (0.1, 0.2, 0.13))
        )
        for x in (front - 1.45, front - 2.3)[: 1 + (span > 2.6)]:  # Seats.
            parts.append(solid((x, side * 0.37, waist), (0.2, 0.45, 0.3), BALL))
            parts.append(solid((x, side * 0.37, waist + 0.22), (0.15, 0.24, 0.22), BALL))
    if random.random() < 0.5:  # An aerial.
        parts.append(limb((back + rear, 0, height), (back + rear - 0.2, 0, height + 0.4), 0.008))
    if random.random() < 0.12:  # A roof box, a rack, a taxi's sign, or snow.
        size = tuple(random.uniform([0.2, 0.4, 0.1], [2, 1.1, 0.35]))
        parts.append(solid((roof[0], 0, height + size[2] / 2), size, (0.5, 0.5, 0.5), depth=0.05))
        height += size[2]
    return Figure.of(parts, (length, width, height), "vehicle")


def own_vehicle(random: Generator) -> Figure:
    """What a sensor at (0, 0, 0) sees of it: roof, masts, and noise from cables and stray light."""
    length, width, drop = random.uniform([0.6, 0.5, 0.25], [3, 1.6, 0.6])
    parts = [block(length, width, -drop - 0.1, -drop)]
    masts = random.uniform([-1.2, -0.7, -0.2, 0.004], [1.2, 0.7, 0.4, 0.06], (5, 4))
    for x, y, top, diameter in masts:
        size = random.uniform(0.08, 0.5)
        depth = size * random.uniform(0.5, 15)
        parts.append(limb((x, y, -drop), (x, y, top), diameter))
        parts.append(solid((y, x, top - 0.2), (size,) * 3, BALL, depth=depth))
    return Figure.of(parts, (length, width, drop))._replace(thing=Thing.VEHICLE)
