"""Lorries, trailers, buses and machines."""

import numpy as np
from numpy.random import Generator

from desnow.simulation.draws import one_of
from desnow.simulation.figures import Figure
from desnow.simulation.solids import BALL, Solid, Vector, block, limb, solid
from desnow.simulation.town.vehicles import wheels

HITCH = 2.6
"""Metres of a tractor's length that lie under its semi-trailer."""


def _cab(front: float, width: float, height: float, glass: float) -> list[Solid]:
    """A lorry's, 1.7 m long. The share `glass` of rays passes its windows."""
    x, rounding, windows = front - 0.85, (0.52, 0.52, 0), (1.7, width - 0.1, 0.4 * height)
    return [
        solid((x, 0, 0.2 + 0.3 * height), (1.7, width - 0.1, 0.6 * height - 0.4), rounding),
        solid((x, 0, 0.8 * height), windows, taper=(0.3, 0, 0.1), gaps=glass),
        solid((x - 0.15, 0, height), (1.4, width - 0.25, 0.2), rounding),
        solid((x - 0.7, 0, 0.8 * height), (0.3, width - 0.15, 0.4 * height)),
    ]


def box_truck(
    size: Vector = (11, 2.5, 3.6), cab: float = 3.2, floor: float = 1, glass: float = 0
) -> Figure:
    """`size` reaches the top of its load. By default, it hides much of a street."""
    length, width, top = size
    axles = (length / 2 - 1.25, -0.26 * length, -0.39 * length)[: 2 + (length > 9)]
    parts = [
        *_cab(length / 2, width, cab, glass),
        block(length - 1.95, width, floor, top, -0.975),
        *wheels(axles, width, floor),
    ]
    return Figure.of(parts, (length, width, max(top, cab + 0.1)), "vehicle")


def lorry(random: Generator) -> Figure:
    scale = random.random() ** 1.5
    length = 4.6 + 8 * scale * random.uniform(0.6, 1)
    width, cab, floor = 1.75 + 0.8 * scale**0.5, 2 + scale, 0.75 + 0.45 * scale
    top = floor + (random.uniform(0.3, 0.9) if random.random() < 0.35 else 1.4 + 1.3 * scale**0.5)
    plain = box_truck((length, width, top), cab, floor, glass=0.7)
    parts = [solid((0, 0, floor - 0.2), (length - 0.2, width * 0.8, 0.45), depth=0.25)]
    if top < cab and random.random() < 0.6:  # An open load.
        parts.append(solid((-1, 0, top), (0.8 * (length - 2), 0.9 * width, 1.2), depth=0.5))
    return Figure.of([*plain.solids, *parts], plain.size, plain.kind)


def bus(random: Generator) -> Figure:
    length, width, height, waist = random.uniform([7, 2.1, 2.7, 0.9], [13, 2.6, 3.6, 1.7])
    length *= one_of(random, (1, 1, 1, 1, 1.5))  # A bendy bus, or a tram.
    eaves, rounding, glass = height - 0.5, (0.55, 0.5, 0), random.uniform(0.1, 1)
    parts = [
        solid((0, 0, (0.3 + waist) / 2), (length, width, waist - 0.3), rounding),
        solid((0, 0, (waist + eaves) / 2), (length, width, eaves - waist), rounding, gaps=glass),
        solid((0, 0, waist + 0.2), (length - 1, width - 0.3, 0.8), depth=1.5),
        solid((0, 0, height - 0.25), (length, width, 0.5), rounding, taper=(0.03, 0.02, 0.1)),
        *wheels([0.3 * length, -0.25 * length], width, 0.95),
    ]
    if random.random() < 0.5:
        parts.append(solid((0, 0, 1.9), (length - 0.5, width - 0.25, 1.6), gaps=0.2, black=True))
    for step in range(8):
        for y in (0.05 - width / 2, width / 2 - 0.05):
            parts.append(
                solid(((step / 7 - 0.5) * (length - 0.5), y, eaves - 0.6), (0.14, 0.1, 1.6))
            )
    return Figure.of(parts, (length, width, height), "vehicle")


def tractor(random: Generator) -> Figure:
    """The front of an articulated lorry, perhaps with a bonnet and a sleeper."""
    width, cab = random.uniform([2.4, 2.7], [2.55, 3.7])
    bonnet, sleeper = (one_of(random, (0, random.uniform(0.6, 2))) for _ in range(2))
    length = bonnet + 1.7 + sleeper + 0.6 + HITCH
    front = length / 2 - bonnet
    axles = (length / 2 - 1.1, 1 - length / 2, 2.3 - length / 2)[: random.integers(2, 4)]
    parts = [
        *_cab(front, width, cab, random.uniform(0.4, 1)),
        solid((0, 0, 0.75), (length - 0.2, 0.85 * width, 0.6), depth=0.2),
        *wheels(axles, width, 1.05),
    ]
    if bonnet:
        size = (bonnet, 0.8 * width, 1.5)
        parts.append(solid((front + bonnet / 2, 0, 1.15), size, taper=(0.3, 0, 0.3)))
    if sleeper:
        parts.append(block(sleeper, width, 0.6, cab + 0.3, front - 1.7 - sleeper / 2))
    return Figure.of(parts, (length, width, cab + 0.2), "vehicle")


def _load(
    random: Generator, length: float, width: float, floor: float
) -> tuple[list[Solid], float]:
    """What a semi-trailer carries, and the height of its top."""
    style = one_of(random, ("box",) * 5 + ("tank", "tipper", "flat", "flat", "frame"))
    if style == "frame":  # For a container.
        beams = (floor - 0.2, floor)
        return [block(0.2, width, *beams, x * length) for x in (-0.49, -0.2, 0.2, 0.49)], floor
    if style == "tank":
        return [solid((0, 0, floor + 1.1), (length, width, 2.2), (0.15, 1, 1))], floor + 2.2
    top = floor + {"box": random.uniform(2.4, 2.9), "tipper": random.uniform(1, 2)}.get(style, 0.1)
    parts = [block(length, width, floor - 0.1, top)]
    for x in random.uniform(-0.35, 0.35, random.integers(4) * (style == "flat")):
        along, height = random.uniform([1, 0.4], [0.3 * length, 2])
        parts.append(block(along, 0.9 * width, floor, floor + height, x * length))
        top = max(top, floor + height)
    return parts, top


def semi_trailer(random: Generator) -> Figure:
    """Its front rests on legs, or on a tractor. Rays pass under its middle."""
    length = one_of(random, (random.uniform(6, 12), *random.uniform(12, 16.2, 2)))
    width, floor, overhang = random.uniform([2.45, 1.05, 0.9], [2.6, 1.4, 2.6])
    axles = overhang - length / 2 + 1.3 * np.arange(random.integers(1, 4))
    parts, top = _load(random, length, width, floor)
    parts += [
        block(length - 0.3, 1, floor - 0.35, floor - 0.05),
        block(0.1, width - 0.2, 0.45, 0.58, 0.1 - length / 2),
        *wheels(axles, width, 1),
        *wheels(axles, width - 0.65, 1),
        *(block(0.15, 0.15, 0, floor, length / 2 - HITCH - 0.3, y) for y in (-0.65, 0.65)),
    ]
    if random.random() < 0.35:  # Skirts, or guard rails.
        size = (0.4 * length, width - 0.05, floor - 0.35)
        parts.append(solid((0.05 * length, 0, floor / 2 + 0.17), size, gaps=0.7 * random.random()))
    return Figure.of(parts, (length, width, top), "vehicle")


def trailer(random: Generator) -> Figure:
    """For a car to tow: an open one, a horsebox or a caravan."""
    body, width, floor = random.uniform([1.8, 1.3, 0.4], [6, 2.3, 0.65])
    top = floor + one_of(random, (random.uniform(0.3, 0.8), *random.uniform(1.2, 2.2, 2)))
    rounding = one_of(random, ((0, 0, 0), (0.6, 0.1, 0.6)))
    parts = [
        solid((-0.5, 0, (floor + top) / 2), (body, width - 0.2, top - floor), rounding),
        *wheels([-0.9, -0.15][: 1 + (body > 3.5)], width + 0.2, 0.62),
        *(limb((body / 2 - 0.5, y, floor), (body / 2 + 0.5, 0, floor), 0.08) for y in (-0.5, 0.5)),
        limb((body / 2 + 0.2, 0, 0), (body / 2 + 0.2, 0, floor + 0.2), 0.08),
    ]
    return Figure.of(parts, (body + 1, width, top), "vehicle")


def machine(random: Generator) -> Figure:
    """A loader, a farm tractor or a snowplough, with a glass cab between large wheels."""
    length, width, height = size = random.uniform([3.6, 1.6, 2.2], [7, 2.6, 3.3])
    wheel, waist, blade = 0.42 * height, 0.55 * height, random.uniform(0.6, 1.3)
    engine, cab = (0.65 * length, 0.6 * width, waist - 0.4), (1.3, 0.65 * width, height - waist)
    parts = [
        solid((-0.17 * length, 0, 0.2 + waist / 2), engine, (0.5, 0.5, 0.4), depth=0.05),
        solid((-0.1 * length, 0, (waist + height) / 2), cab, gaps=random.uniform(0.7, 1)),
        solid((-0.1 * length, 0, waist + 0.3), (0.4, 0.5, 0.8), BALL),
        block(1.4, 0.7 * width, height - 0.12, height, -0.1 * length),
        solid((length / 2 - 0.4, 0, blade / 2), (0.8, width, blade), taper=(1.2, 0, 0)),
        *wheels([-0.32 * length, 0.12 * length], width, wheel),
        *wheels([-0.32 * length, 0.12 * length], width - 0.45, wheel),
    ]
    for y in (-0.3 * width, 0.3 * width):
        parts.append(limb((0, y, waist), (length / 2 - 0.6, y, blade / 2), 0.2))
        for x in (-0.1 * length - 0.6, -0.1 * length + 0.6):
            parts.append(limb((x, y, waist), (x, y, height), 0.09))
    return Figure.of(parts, list(size), "vehicle")
