"""Street furniture, much of which has the size of a person."""

import math

import numpy as np
from numpy.random import Generator

from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Figure
from desnow.simulation.solids import BALL, COLUMN, SQUARE, WHEEL, block, limb, solid


def post(random: Generator) -> Figure:
    """A bollard, a meter, a sign, a lamp or a pillar."""
    height, thickness = log_uniform(random, 0.6, 7), log_uniform(random, 0.05, 0.5)
    rounding = one_of(random, (COLUMN, COLUMN, SQUARE))
    parts = [solid((0, 0, height / 2), (thickness, thickness, height), rounding)]
    for _ in range(one_of(random, (0, 0, 1, 1, 2))):
        depth = one_of(random, (0.03, 0.03, random.uniform(0.1, 0.35)))
        size = (depth, random.uniform(0.2, 0.8), random.uniform(0.2, 0.9))
        z = min(height, random.uniform(1.2, 3.5)) - size[2] / 2
        parts.append(solid((thickness / 2, random.normal(0, 0.1), z), size))
    if random.random() < 0.2:
        foot = random.uniform(0.2, 1.2)
        parts.append(solid((0, 0, foot / 2), (thickness + 0.15, thickness + 0.15, foot), rounding))
    return Figure.of(parts, (thickness + 0.1, thickness + 0.1, height))


def bollard(random: Generator) -> Figure:
    """Or a hydrant, a meter or a wrapped sapling: a post with swellings, as tall as a person."""
    height, thickness = random.uniform(0.7, 2), log_uniform(random, 0.07, 0.45)
    lean = random.normal(0, 0.03)
    parts = [limb((0, 0, 0), (lean, 0, height), thickness, thickness * random.uniform(0.6, 1.6))]
    for z in (1, *random.uniform(0.1, 0.9, random.integers(3))):
        size = thickness + random.uniform([0, 0, 0], [0.25, 0.25, 0.4])
        rounding, depth = one_of(random, (BALL, COLUMN, SQUARE)), one_of(random, (0, 0.1))
        parts.append(solid((lean, 0, z * height - size[2] / 2), size, rounding, depth=depth))
    return Figure.of(parts, (thickness + 0.1, thickness + 0.1, height))


def cabinet(random: Generator) -> Figure:
    """A bin, a cone, a hydrant, a switch box, a planter, a pump or a board."""
    size = (log_uniform(random, 0.25, 1.6), log_uniform(random, 0.15, 0.9), random.uniform(0.4, 2))
    length, width, height = size
    rounding = one_of(random, (SQUARE, SQUARE, COLUMN, (0.55, 0.55, 0.3)))
    taper = one_of(random, ((0, 0, 0), (0, 0, 0), (0, 0, 0.9), (0.8, 0.8, 0.8), (0.2, 0.2, 0.2)))
    lift = random.uniform(0.2, 0.6) * height * (random.random() < 0.25)
    middle = (0, 0, (lift + height) / 2)
    parts = [solid(middle, (length, width, height - lift), rounding, taper=taper)]
    for x in (-0.4 * length, 0.4 * length)[: 2 * (lift > 0)]:
        parts.append(limb((x, 0, 0), (x, 0, lift), 0.06))
    if height < 1 and random.random() < 0.4:
        plant = (length + 0.2, width + 0.2, random.uniform(0.4, 1.4))
        parts.append(solid((0, 0, height + plant[2] / 3), plant, BALL, depth=0.15))
    return Figure.of(parts, size)


def bench(random: Generator) -> Figure:
    """Or a table, or a barrier."""
    length, width, seat, back = random.uniform([0.5, 0.1, 0.4, 0], [2.6, 0.8, 1, 0.5])
    parts = [
        solid((0, 0, seat), (length, width, 0.07)),
        solid((0, width / 2, seat + back / 2), (length, 0.05, back + 0.05), gaps=0.2),
        *(solid((x * length, 0, seat / 2), (0.07, width, seat), gaps=0.4) for x in (-0.45, 0.45)),
    ]
    return Figure.of(parts, (length, width, seat + back))


def seats(
    random: Generator, places: int, apart: float, pillar: float = 0.14, *, advert: bool = False
) -> Figure:
    """A bench along y, or chairs, facing +x; perhaps in a shelter, or at tables."""
    length, parts = places * apart, []
    width, back = one_of(random, (apart, 0.45)), random.uniform(0.5, 0.95)
    for y in (np.arange(places) - (places - 1) / 2) * apart:
        parts.append(solid((-0.2, y, 0.38), (0.42, width, 0.07)))
        parts.append(solid((-0.45, y, back / 2), (0.05, width, back), gaps=0.4))
    if random.random() < 0.35:
        parts.append(solid((0.6, 0, 0.72), (0.6, 0.8 * length, 0.05)))
        parts += [limb((0.6, y * length, 0), (0.6, y * length, 0.7), 0.06) for y in (-0.3, 0.3)]
    elif random.random() < 0.7:
        height, ends = random.uniform(2.2, 3), length / 2 + 0.3
        parts.append(solid((0.3, 0, height), (random.uniform(1.6, 3), 2 * ends + 1, 0.2)))
        parts.append(solid((-0.7, 0, 1.1), (0.06, 2 * ends, 1.9), gaps=one_of(random, (0, 0.9))))
        parts += [limb((-0.6, y, 0), (-0.6, y, height), pillar) for y in (-ends, ends)]
        if advert:
            parts.append(block(1.3, 0.2, 0.2, 2.2, 0, ends + 0.3))
    return Figure.of(parts, (1.2, length, back))


def sign(random: Generator) -> Figure:
    """Plates on one post or on two, a banner, or a board that stands on the pavement."""
    width, plate = log_uniform(random, 0.3, 1.8), log_uniform(random, 0.3, 1.6)
    top = plate + one_of(random, (random.uniform(0.1, 0.5), *random.uniform(0.5, 2.4, 2)))
    rounding = one_of(random, (SQUARE, SQUARE, (0, 1, 1)))
    taper = (0, 0, one_of(random, (0, 0, 0, 0.9)))
    depth, thickness = one_of(random, (0.03, 0.03, 0.2)), random.uniform(0.04, 0.12)
    parts = [solid((0.04, 0, top - plate / 2), (depth, width, plate), rounding, taper=taper)]
    if random.random() < 0.3:
        parts.append(solid((0.04, 0, max(top - plate - 0.2, 0.2)), (0.03, 0.7 * width, 0.3)))
    for y in (-0.45, 0.45) if width > 0.9 else one_of(random, ((0,), (0,), (0.5,), (-0.45, 0.45))):
        parts.append(
            limb((0, y * width, 0), (0, y * width, top + 0.3 * random.random()), thickness)
        )
    if top < 1.4:  # A prop.
        parts.append(limb((-0.5, 0, 0), (0, 0, top), 0.03, width))
    return Figure.of(parts, (0.3, width, top))


def litter_bin(random: Generator) -> Figure:
    """Or a letter box or a drum: on wheels, on a post or on the ground; perhaps under snow."""
    depth, width, height = random.uniform([0.3, 0.35, 0.5], [0.75, 0.75, 1.25])
    lift = one_of(random, (0, 0, 0.05, random.uniform(0.3, 0.8)))
    top, rounding = lift + height, one_of(random, (COLUMN, (0.6, 0.6, 0), SQUARE))
    flare = (one_of(random, (0, 0.2)),) * 3
    body = solid((0, 0, lift + height / 2), (depth, width, -height), rounding, taper=flare)
    lid = one_of(random, (0.06, random.uniform(0.1, 0.6)))
    parts = [body, solid((0, 0, top), (depth + 0.05, width + 0.05, lid), (0.8, 0.8, 0.6))]
    if lift > 0.1:
        parts.append(limb((-depth / 2, 0, 0), (-depth / 2, 0, top * random.uniform(1, 3)), 0.08))
    elif lift:
        for y in (-width / 2, width / 2):
            parts.append(solid((-depth / 2, y, 0.11), (0.22, 0.06, 0.22), WHEEL))
    if random.random() < 0.2:  # Sacks.
        parts += [solid((x, y, 0.3), (0.6,) * 3, BALL) for x, y in random.normal(0, 0.35, (2, 2))]
    return Figure.of(parts, (depth, width, top + lid / 2))


def hoop(random: Generator) -> Figure:
    """A stand for cycles, a gate or a crowd barrier."""
    length, height, thickness = random.uniform([0.5, 0.7, 0.04], [2.4, 1.2, 0.09])
    ends = np.linspace(-length / 2, length / 2, one_of(random, (2, 2, 3, 10)))
    parts = [limb((x, 0, 0), (x, 0, height), thickness) for x in ends]
    for z in (height, 0.4 * height)[: random.integers(1, 3)]:
        parts.append(limb((ends[0], 0, z), (ends[-1], 0, z), thickness))
    return Figure.of(parts, (length, 0.3, height))


def table(random: Generator) -> Figure:
    """A café's, perhaps under a parasol."""
    width, height = random.uniform([0.55, 0.68], [0.9, 0.78])
    parts = [
        solid((0, 0, height), (width, width, 0.05), one_of(random, (COLUMN, SQUARE))),
        limb((0, 0, 0), (0, 0, height), 0.08),
    ]
    if random.random() < 0.3:
        span = one_of(random, (0.3, 2.5, 2.5))  # Furled, or open.
        drop = 0.5 if span > 1 else 1.4
        parts.append(limb((0, 0, 0), (0, 0, 2.6), 0.05))
        parts.append(solid((0, 0, 2.7 - drop / 2), (span, span, drop), COLUMN, taper=(0.8,) * 3))
    return Figure.of(parts, (width, width, height))


def chair(random: Generator) -> Figure:
    """For one of `people.person`'s who sit at (0, 0)."""
    back, gaps, lean = random.uniform([0.7, 0, 0], [0.95, 0.6, 0.25])
    parts = [
        block(0.44, 0.46, 0.38, 0.43, -0.17),
        solid((-0.42, 0, back - 0.2), (0.04, 0.46, 0.4), gaps=gaps),
    ]
    for y in (-0.23, 0.23):
        parts.append(limb((-0.4 + math.sin(lean) / 2, y, 0), (-0.42, y, back), 0.035))
        parts.append(limb((0.05, y, 0), (0.03, y, one_of(random, (0.4, 0.65))), 0.035))
    return Figure.of(parts, (0.6, 0.5, back))
