"""Cars, vans, pickups, lorries and buses. Most rays pass through their windows."""

from collections.abc import Iterator

from numpy.random import Generator

from desnow.simulation.draws import one_of
from desnow.simulation.figures import Figure, Thing
from desnow.simulation.solids import BALL, WHEEL, Solid, block, limb, solid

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


def _wheels(places: list[float], width: float, diameter: float) -> Iterator[Solid]:
    for x in places:
        for y in (0.13 - width / 2, width / 2 - 0.13):
            yield solid((x, y, diameter / 2), (diameter, 0.24, diameter), WHEEL, depth=0.02)


def car(random: Generator) -> Figure:
    style = one_of(random, _STYLES)
    length, width, height, nose, tail, screen, rear = random.uniform(*_CARS[style])
    sill, waist = random.uniform(0.1, 0.18) * height, min(random.uniform(0.6, 0.7) * height, 1.3)
    corners, drop = random.uniform(0.52, 0.68), random.uniform(0.1, 0.3)
    rounding = (corners, random.uniform(1.1, 1.25) - corners, 0.1)
    parts = [
        solid((0, 0, (sill + waist - drop) / 2), (length, width, waist - drop - sill), rounding),
        solid(
            (0, 0, waist - drop / 2),
            (length - 0.06, width - 0.02, drop),
            rounding,
            taper=(2 * nose / length * random.uniform(0.3, 1), random.uniform(0, 0.06), 0.07),
        ),
        *_wheels([0.31 * length, -0.29 * length], width, random.uniform(0.58, 0.76)),
    ]
    front, back, inset = length / 2 - nose, tail - length / 2, random.uniform(0.15, 0.28)
    span, glass = front - back, one_of(random, (0.3, 0.7, 0.9, 0.97, 1.0))
    middle = ((front + back) / 2, 0, (waist + height) / 2)
    taper = (2 * screen / span, 2 * rear / span, inset)
    size = (span, 0.94 * width, height - waist - 0.04)
    parts.append(solid(middle, size, (0.5, 0.5, 0.1), taper=taper, gaps=glass))
    if random.random() < 0.5:  # Tinted glass mirrors most rays away.
        inner, clear = tuple(0.97 * each for each in size), random.uniform(0, 0.7)
        parts.append(solid(middle, inner, (0.5, 0.5, 0.1), taper=taper, gaps=clear, black=True))
    roof = ((front - screen + back + rear) / 2, 0, height - 0.06)
    size = (span - screen - rear + 0.25, width * (1 - inset), 0.12)
    parts.append(solid(roof, size, (0.55, 0.55, 0.5)))
    if style == "van" and random.random() < 0.6:  # No windows behind the driver.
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
    if random.random() < 0.12:  # A roof box, a rack, a taxi's sign, or snow.
        size = tuple(random.uniform([0.2, 0.4, 0.1], [2, 1.1, 0.35]))
        parts.append(solid((roof[0], 0, height + size[2] / 2), size, (0.5, 0.5, 0.5), depth=0.05))
        height += size[2]
    return Figure.of(parts, (length, width, height), "vehicle")


def lorry(random: Generator) -> Figure:
    scale = random.random() ** 1.5
    length = 4.6 + 8 * scale * random.uniform(0.6, 1)
    width, cab, floor = 1.75 + 0.8 * scale**0.5, 2 + scale, 0.75 + 0.45 * scale
    height = floor + (
        random.uniform(0.3, 0.9) if random.random() < 0.35 else 1.4 + 1.3 * scale**0.5
    )
    nose, load = length / 2 - 0.85, length - 1.7 - random.uniform(0.05, 0.5)
    middle, rounding = (load - length) / 2, (0.52, 0.52, 0)
    parts = [
        solid((nose, 0, 0.2 + 0.3 * cab), (1.7, width - 0.1, 0.6 * cab - 0.4), rounding),
        solid((nose, 0, 0.8 * cab), (1.7, width - 0.1, 0.4 * cab), taper=(0.3, 0, 0.1), gaps=0.7),
        solid((nose - 0.15, 0, cab), (1.4, width - 0.25, 0.2), rounding),
        solid((nose - 0.7, 0, 0.8 * cab), (0.3, width - 0.15, 0.4 * cab)),
        solid((0, 0, floor - 0.2), (length - 0.2, width * 0.8, 0.45), depth=0.25),
        solid((middle, 0, (floor + height) / 2), (load, width, height - floor)),
        *_wheels([nose - 0.2, -0.25 * length], width, floor - 0.1),
    ]
    if height < cab and random.random() < 0.6:  # An open load.
        parts.append(solid((middle, 0, height), (0.8 * load, 0.9 * width, 1.2), depth=0.5))
    return Figure.of(parts, (length, width, max(height, cab + 0.1)), "vehicle")


def box_car(random: Generator) -> Figure:
    """Flat on every side, and without glass."""
    length, width, waist, roof = random.uniform([3.8, 1.7, 0.85, 1.4], [5.5, 2.0, 1.2, 2.0])
    parts = [
        block(length, width, 0.3, waist),
        block(length / 2, width - 0.3, roof - 0.06, roof),
        limb((-length / 4, 0, roof), (-length / 4 - 0.2, 0, roof + 0.4), 0.008),
    ]
    for x in (-1, 1):
        for y in (-width / 2, width / 2):
            parts += [
                block(0.65, 0.2, 0, 0.6, x * length / 3, y * 0.92),
                limb((x * length / 3, y * 0.9, waist), (x * length / 4, y * 0.8, roof), 0.08),
                limb((x * 0.45, y / 2, waist), (x * 0.45, y / 2, waist + 0.3), 0.2),
                block(0.1, 0.2, waist, waist + 0.12, length / 4, y * 1.1),
            ]
    return Figure.of(parts, (length, width, roof), "vehicle")


def box_truck() -> Figure:
    """So large that it hides much of a street."""
    parts = [block(9, 2.5, 1.0, 3.8, -1.2), block(2, 2.4, 0.5, 3.0, 4.6)]
    parts += [block(1, 2.4, 0, 1, x) for x in (-4.2, -3, 4.4)]
    return Figure.of(parts, (11.3, 2.5, 3.8), "vehicle")


def bus(random: Generator) -> Figure:
    length, width, height, waist = random.uniform([7, 2.1, 2.7, 0.9], [13, 2.6, 3.6, 1.7])
    length *= one_of(random, (1, 1, 1, 1, 1.5))  # A bendy bus, or a tram.
    eaves, rounding, glass = height - 0.5, (0.55, 0.5, 0), random.uniform(0.1, 1)
    parts = [
        solid((0, 0, (0.3 + waist) / 2), (length, width, waist - 0.3), rounding),
        solid((0, 0, (waist + eaves) / 2), (length, width, eaves - waist), rounding, gaps=glass),
        solid((0, 0, waist + 0.2), (length - 1, width - 0.3, 0.8), depth=1.5),
        solid((0, 0, height - 0.25), (length, width, 0.5), rounding, taper=(0.03, 0.02, 0.1)),
        *_wheels([0.3 * length, -0.25 * length], width, 0.95),
    ]
    if random.random() < 0.5:
        parts.append(solid((0, 0, 1.9), (length - 0.5, width - 0.25, 1.6), gaps=0.2, black=True))
    for step in range(8):
        for y in (0.05 - width / 2, width / 2 - 0.05):
            parts.append(
                solid(((step / 7 - 0.5) * (length - 0.5), y, eaves - 0.6), (0.14, 0.1, 1.6))
            )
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
