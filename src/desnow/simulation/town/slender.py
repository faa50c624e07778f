"""What is made of thin rods: poles, wires, fences and bare trees."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles
from desnow.simulation.figures import Figure
from desnow.simulation.solids import block, rods


def pole(random: Generator) -> Figure:
    """Perhaps with a sign, or a lamp's arm."""
    height = random.uniform(1, 8)
    top = np.array([random.normal(0, 0.02) * height, 0, height])
    diameter = 2 * random.uniform(0.008, 0.012 + 0.015 * height)
    parts = [*rods((0, 0, 0), top, diameter)]
    if 2 < height < 4:
        parts.append(block(0.03, 0.6, height - 0.6, height, top[0]))
    elif height > 5:
        parts.extend(rods(top, top + np.array([0, random.uniform(-3, 3), 0.3]), 0.06))
    return Figure.of(parts, (diameter, diameter, height))


def wire(random: Generator) -> Figure:
    """A line or a chain that sags between two points."""
    height, sag, diameter = random.uniform([0.6, 0, 0.008], [6, 0.5, 0.03])
    along = np.linspace(-1, 1, 9)
    knots = np.column_stack([15 * along, 0 * along, height + sag * (along**2 - 1)])
    return Figure(rods(knots[:-1], knots[1:], diameter), (30, diameter, height))


def fence(random: Generator) -> Figure:
    height, gap, diameter = random.uniform([0.8, 0.12, 0.008], [2.2, 1.0, 0.06])
    ends = [((x, 0, 0), (x, 0, height)) for x in np.arange(-4, 4, gap)]
    ends += [((-4, 0, z), (4, 0, z)) for z in (0.3 * height, height)]
    starts, stops = zip(*ends, strict=True)
    return Figure(rods(starts, stops, diameter), (8, diameter, height))


def bare_tree(random: Generator) -> Figure:
    def grow(start: Doubles, way: Doubles, length: float, diameter: float) -> Iterator[list[float]]:
        end = start + way / np.linalg.norm(way) * length
        yield [*start, *end, diameter]
        for _ in range(3 if diameter > 0.016 * size else 0):
            yield from grow(end, way + random.normal(0, 0.7, 3), 0.75 * length, 0.5 * diameter)

    size = random.uniform(0.5, 2.2)
    twigs = np.array(list(grow(np.zeros(3), np.array([0, 0, 1.0]), size, 0.14 * size)))
    solids = rods(twigs[:, :3], twigs[:, 3:6], twigs[:, 6])
    return Figure(solids, (0.2 * size, 0.2 * size, twigs[:, 5].max()))
