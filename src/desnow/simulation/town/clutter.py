"""What stands in a street and is no road user. Much of it has the size of one."""

import numpy as np
from numpy.random import Generator

from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Figure
from desnow.simulation.solids import BALL, COLUMN, SQUARE, block, limb, solid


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


def seats(random: Generator, places: int, apart: float) -> Figure:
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
        parts += [limb((-0.6, y, 0), (-0.6, y, height), 0.14) for y in (-ends, ends)]
    return Figure.of(parts, (1.2, length, back))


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


def bank(random: Generator) -> Figure:
    """Ploughed snow, or rough grass."""
    length, width, height = random.uniform([4, 1.2, 0.1], [16, 4, 0.9])
    mound = solid((0, 0, 0), (length, width, 2 * height), BALL, depth=random.uniform(0.1, 0.5) ** 2)
    return Figure.of([mound], (length, width, height))


def snowbank(random: Generator) -> Figure:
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
