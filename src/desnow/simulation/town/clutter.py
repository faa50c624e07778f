"""Plants, snow, walls and buildings. Much of it has the size of a road user."""

import numpy as np
from numpy.random import Generator

from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Figure
from desnow.simulation.solids import BALL, COLUMN, SQUARE, Solid, block, limb, solid


def thicket(random: Generator) -> Figure:
    """Undergrowth: stems and small clumps of leaves, with gaps between them."""
    size, depth = random.uniform([1, 0.8, 0.7], [7, 3.5, 3.5]), log_uniform(random, 0.08, 1)
    parts = []
    for x, y, z in size * random.uniform(
        [-0.5, -0.5, 0.1], [0.5, 0.5, 1], (random.integers(6, 30), 3)
    ):
        parts.append(solid((x, y, z), random.uniform(0.2, 1.2, 3), BALL, depth=depth))
        if random.random() < 0.3:
            parts.append(limb((0.7 * x, 0.7 * y, 0), (x, y, z), random.uniform(0.02, 0.1)))
    return Figure.of(parts, list(0.7 * size))


def heap(random: Generator) -> Figure:
    """Odd things together: rubbish, pallets, roadworks or a sculpture."""
    size = random.uniform([0.5, 0.4, 0.5], [3.5, 1.8, 1.9])
    parts = []
    for _ in range(random.integers(3, 9)):
        own, (x, y) = size * random.uniform(0.1, 0.7, 3), size[:2] * random.uniform(-0.35, 0.35, 2)
        if random.random() < 0.3:
            parts.append(
                limb((x, y, 0), size * random.uniform([-0.5, -0.5, 0.5], [0.5, 0.5, 1]), 0.06)
            )
        else:
            rounding = one_of(random, (SQUARE, BALL, COLUMN))
            parts.append(solid((x, y, own[2] * random.uniform(0.5, 0.9)), own, rounding))
    return Figure.of(parts, list(size))


def hut(random: Generator) -> Figure:
    """A skip, a kiosk, a container or a bus shelter."""
    length, width, height = size = random.uniform([1.4, 1, 1.1], [6, 2.6, 3])
    if height < 2.2 or random.random() < 0.5:
        return Figure.of([solid((0, 0, height / 2), size)], list(size))
    parts = [
        solid((0, 0, height), (length, width, 0.15)),
        solid((0, width / 2, height / 2), (length, 0.05, height), gaps=random.random()),
        solid((length / 2, 0, height / 2), (0.15, width, height - 0.4), gaps=random.random()),
        solid((0, width / 4, 0.45), (length / 2, 0.35, 0.08)),
        *(
            limb((x, width / 2, 0), (x, width / 2, height), 0.1)
            for x in (-length / 2, 0, length / 2)
        ),
    ]
    return Figure.of(parts, list(size))


def bush(random: Generator) -> Figure:
    length, height = log_uniform(random, 0.4, 4.5), log_uniform(random, 0.5, 2.6)
    size = np.array([length, length * random.uniform(0.4, 1), height])
    depth, clumps = log_uniform(random, 0.03, 0.5), one_of(random, (1, 3, 6, 10))
    parts = [solid((0, 0, 0.45 * height), size * (0.7 if clumps > 1 else 1.1), BALL, depth=depth)]
    for _ in range(clumps - 1):
        centre = size * random.uniform([-0.35, -0.35, 0.15], [0.35, 0.35, 0.85])
        parts.append(solid(centre, size * random.uniform(0.2, 0.6, 3), BALL, depth=depth))
    return Figure.of(parts, (0.8 * size[0], 0.8 * size[1], height))


def shrub(random: Generator) -> Figure:
    """Clumps of leaves on a stem, from a small bush to a tree."""
    size, depth = random.uniform(0.3, 2.5), log_uniform(random, 0.08, 1.2)
    lift = random.uniform(1, 3) if size > 1.2 else 0
    parts = [limb((0, 0, 0), (0, 0, lift + size), 0.12 * size)]
    for x, y, z, part in size * random.uniform(
        [-0.6, -0.6, 0.2, 0.4], [0.6, 0.6, 1.8, 1.4], (10, 4)
    ):
        parts.append(solid((x, y, lift + z), (part, part, 0.8 * part), BALL, depth=depth * size))
    return Figure.of(parts, (size, size, lift + 2 * size))


def sapling(random: Generator) -> Figure:
    """Or a clipped shrub, in a pot or on a stem: as tall and as narrow as a person."""
    height, width = random.uniform([0.9, 0.3], [2.3, 0.9])
    stem, depth = one_of(random, (0, random.uniform(0.2, 0.7))), log_uniform(random, 0.03, 0.4)
    crown, taper = (width, width, (1 - stem) * height), (one_of(random, (0, 0.6)),) * 3
    middle = np.array([0, 0, (1 + stem) * height / 2])
    parts = [
        solid(middle, crown, (0.9, 0.9, 0.6), taper=taper, depth=depth),
        limb((0, 0, 0), middle, random.uniform(0.03, 0.12)),
    ]
    for place in middle + crown * random.uniform(-0.45, 0.45, (random.integers(6), 3)):
        parts.append(solid(place, random.uniform(0.15, 0.5, 3), BALL, depth=depth))
    if random.random() < 0.3:
        parts.append(solid((0, 0, 0.25), (0.5, 0.5, 0.5), one_of(random, (COLUMN, SQUARE))))
    return Figure.of(parts, (width, width, height))


def trunk(random: Generator) -> Figure:
    """A palm's or a tall tree's: as thick as a person, bent, and perhaps with shoots or a twin."""
    thickness, parts = log_uniform(random, 0.15, 0.6), list[Solid]()
    for _ in range(one_of(random, (1, 1, 1, 2))):
        ways = np.append(random.normal(0, 0.1, 2), 1.1) + random.normal(0, 0.06, (5, 3))
        knots = np.vstack([np.zeros(3), ways.cumsum(axis=0)])
        parts += map(limb, knots, knots[1:], thickness * random.uniform(0.8, 1.2, 5))
    for z in random.uniform(0.2, 2, random.integers(3)):
        parts.append(solid((0, 0, z), random.uniform(0.3, 0.9, 3), BALL, depth=0.2))
    return Figure.of(parts, (thickness + 0.1, thickness + 0.1, 5.5))


def bank(random: Generator) -> Figure:
    """Ploughed snow, or rough grass."""
    length, width, height = random.uniform([4, 1.2, 0.1], [16, 4, 0.9])
    mound = solid((0, 0, 0), (length, width, 2 * height), BALL, depth=random.uniform(0.1, 0.5) ** 2)
    return Figure.of([mound], (length, width, height))


def snowbank(random: Generator) -> Figure:
    """What a plough has heaped up, often to the size of a car."""
    size = random.uniform([1, 0.8, 0.3], [7, 2.6, 1.7])
    parts = [
        solid(size * random.uniform([-0.3, -0.2, 0], [0.3, 0.2, 0.1]), own, BALL, depth=0.02)
        for own in size * random.uniform([0.3, 0.5, 0.9], [0.8, 1, 2], (6, 3))
    ]
    return Figure.of(parts, list(size))


def tree(random: Generator) -> Figure:
    thickness, fork = log_uniform(random, 0.07, 0.8), random.uniform(0.8, 4)
    top, crown = np.array([*random.normal(0, 0.1 * fork, 2), fork]), random.uniform(0.6, 3.5)
    knee = top / 2 + random.normal(0, 0.04, 3)
    parts = [limb((0, 0, 0), knee, 1.1 * thickness), limb(knee, top, thickness)]
    depth = log_uniform(random, 0.15, 3)  # Up to a winter tree's twigs.
    if random.random() < 0.12:  # A conifer.
        size = (crown, crown, 2.5 * crown)
        middle = (0, 0, size[2] / 2 + random.uniform(0.1, 1))
        parts.append(solid(middle, size, COLUMN, taper=(0.9, 0.9, 0.9), depth=0.2))
    for tip in top + crown * random.uniform([-0.8, -0.8, 0.15], [0.8, 0.8, 1.3], (6, 3)):
        parts.append(limb(top, tip, 0.45 * thickness))
        parts.append(solid(tip, crown * random.uniform(0.5, 1.2, 3), BALL, depth=depth))
    if random.random() < 0.15:  # Stakes.
        parts += [limb((x, 0, 0), (0.6 * x, 0, 1.5), 0.07) for x in (-0.35, 0.35)]
    return Figure.of(parts, (thickness + 0.1, thickness + 0.1, fork + 2 * crown))


def hedge(random: Generator, airiest: float = 0.35) -> Figure:
    """A ray gets up to `airiest` metres into it on average."""
    length, height = log_uniform(random, 1.5, 16), log_uniform(random, 0.5, 2.6)
    width, depth = random.uniform(0.5, 2), log_uniform(random, 0.04, airiest)
    parts = [solid((0, 0, height / 2), (length, width, height), (0.1, 0.6, 0.6), depth=depth)]
    for x in random.uniform(-0.5, 0.5, one_of(random, (0, int(length)))) * length:
        size = random.uniform(0.5, 1.3, 3) * (1.2, width, height)
        parts.append(solid((x, random.normal(0, 0.2), 0.6 * height), size, BALL, depth=depth))
    return Figure.of(parts, (length, width, height))


def boundary(random: Generator) -> Figure:
    """A stretch of wall, hedge, fence or guard rail."""
    style, width = one_of(random, ("wall", "hedge", "hedge", "mesh", "rails")), 0.15
    if style == "hedge":
        return hedge(random)
    length, height = log_uniform(random, 1.5, 16), log_uniform(random, 0.5, 2.6)
    if style == "rails":
        rail = log_uniform(random, 0.04, 0.3)
        parts = [solid((0, 0, z * height), (length, 0.06, rail)) for z in (0.55, 0.95)]
    else:
        width = random.uniform(0.1, 0.6) if style == "wall" else 0.04
        gaps = random.uniform(0.3, 0.9) * (style == "mesh")
        parts = [solid((0, 0, height / 2), (length, width, height), gaps=gaps)]
    thickness = log_uniform(random, 0.05, 0.3) + width * (random.random() < 0.5)
    for x in np.arange(-length / 2, length / 2, random.uniform(1.2, 3.5)):
        parts.append(solid((x, 0, height / 2 + 0.05), (thickness, thickness, height + 0.1)))
    return Figure.of(parts, (length, width, height))


def house(random: Generator) -> Figure:
    """With eaves, porches and bays."""
    length, width, height = random.uniform([6, 6, 3], [22, 10, 14])
    parts = [block(length, width, 0, height), block(length + 1, width + 1, height, height + 0.2)]
    for x in random.uniform(-length / 2, length / 2, 4):
        along, outwards = random.uniform(0.2, 2, 2)
        parts.append(block(along, width + outwards, 0, random.uniform(1, 3), x))
    return Figure.of(parts, (length, width, height))


def building(random: Generator) -> Figure:
    """With piers, windows, steps and awnings on both long sides."""
    length, width, height = size = random.uniform([5, 5, 3], [24, 10, 10])
    recess, sill, lintel = (
        log_uniform(random, 0.1, 2),
        random.uniform(0.1, 1.2),
        random.uniform(2, 3),
    )
    parts = [
        solid((0, 0, height / 2), (length - 0.1, width - 2 * recess, height)),
        solid((0, 0, (lintel + height) / 2), (length, width, height - lintel + 0.1)),
    ]
    pier, bay = log_uniform(random, 0.15, 1.5), random.uniform(1.6, 5)
    for x in np.arange((pier - length) / 2, length / 2 - pier / 2, bay):
        for y in (-1, 1):
            depth = min(recess, 0.6)
            parts.append(solid((x, y * (width - depth) / 2, lintel / 2), (pier, depth, lintel)))
        if random.random() < 0.6:
            parts.append(solid((x + bay / 2, 0, sill / 2), (bay, width - 0.1, sill)))
    for x in random.uniform(-0.5, 0.5, random.integers(4)) * length:
        along, outwards, thickness = random.uniform([0.2, 0.2, 0.1], [3, 2, 1.2])
        z = one_of(random, (thickness / 2, random.uniform(2.4, 3.4)))
        parts.append(solid((x, 0, z), (along, width + outwards, thickness)))
    return Figure.of(parts, list(size))
