"""Real things that look like snow, because they are dark, thin or transparent."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Figure, Maker
from desnow.simulation.solids import BALL, rods, solid
from desnow.simulation.town import clutter, people, slender, vehicles

_MOST_STALKS = 1200  # In a bed. A dense one is smaller.


def darkened(figure: Figure, random: Generator) -> Figure:
    """From 2% to 70% of its rays echo, evenly or in patches, and some parts more than others."""
    count, share = len(figure.solids), log_uniform(random, 0.02, 0.7)
    shares = share * np.exp(random.normal(0, one_of(random, (0, 0.3, 0.8)), count))
    patch = one_of(random, (0, log_uniform(random, 0.03, 0.25))) * random.uniform(0.8, 1.2, count)
    reflectivity = one_of(random, (0, 0, log_uniform(random, 0.002, 0.05)))
    return figure.painted(reflectivity, shares.clip(max=1), patch)


def rod(diameter: float, lean: float, length: float) -> Figure:
    """It leans towards +x by so many radians."""
    reach, height = length * math.sin(lean) / 2, length * math.cos(lean)
    solids = rods((-reach, 0, 0), (reach, 0, height), diameter)
    return Figure(solids, (2 * abs(reach) + diameter, diameter, height))


def any_rod(random: Generator) -> Figure:
    """A marker pole, or a guy wire."""
    lean = one_of(random, (random.normal(0, 0.03), random.uniform(0.3, 1.1)))
    return rod(log_uniform(random, 0.006, 0.06), lean, random.uniform(1, 5) / math.cos(lean))


def stalks(
    random: Generator,
    diameter: float = 0.004,
    density: float = 5.0,
    size: tuple[float, float, float] = (6.0, 6.0, 1.5),
    lean: float = 0.08,
) -> Figure:
    """A bed with so many to the square metre. Their tops reach 60% to 100% of its height."""
    count = max(round(density * size[0] * size[1]), 1)
    feet = size * random.uniform([-0.5, -0.5, 0], [0.5, 0.5, 0], (count, 3))
    ways = np.column_stack([random.normal(0, lean, (count, 2)), np.ones(count)])
    tops = feet + ways * size[2] * random.uniform(0.6, 1, (count, 1))
    return Figure(rods(feet, tops, diameter), size)


def any_stalks(random: Generator) -> Figure:
    """Reeds, canes or dry weeds."""
    density, (length, width) = log_uniform(random, 1, 30), random.uniform([2, 1], [14, 8])
    shrunk = min(math.sqrt(_MOST_STALKS / (density * length * width)), 1)
    size = (shrunk * length, shrunk * width, random.uniform(0.6, 2.6))
    diameter, lean = log_uniform(random, 0.002, 0.01), log_uniform(random, 0.02, 0.3)
    return stalks(random, diameter, density, size, lean)


def grass(random: Generator) -> Figure:
    """Tall, and so airy that a ray gets up to metres into it: even, or in tufts."""
    length, width, height = size = random.uniform([2, 1, 0.4], [12, 6, 1.6])
    depth = log_uniform(random, 0.4, 12)
    if random.random() < 0.5:
        bed = solid((0, 0, 0), (length, width, 2 * height), (0.4, 0.6, 0.8), depth=depth)
        return Figure.of([bed], list(size))
    places = size * random.uniform([-0.5, -0.5, 0], [0.5, 0.5, 0], (random.integers(5, 40), 3))
    sizes = random.uniform([0.3, 0.3, height], [1.2, 1.2, 2 * height], places.shape)
    tufts = map(partial(solid, rounding=BALL, depth=depth / 3), places, sizes)
    return Figure.of(tufts, list(size))


def glass(random: Generator, echo: float | None = None) -> Figure:
    """A pane that returns a share of the rays, by default 1% to 5%, and lets the others through."""
    length, height, sill = random.uniform([1, 1, 0], [8, 3, 0.8])
    gaps = 1 - (echo or log_uniform(random, 0.01, 0.05))
    pane = solid((0, 0, sill + height / 2), (length, 0.01, height), gaps=gaps)
    return Figure.of([pane], (length, 0.01, sill + height))


def _dark(*makers: Maker) -> Maker:
    return lambda random: darkened(one_of(random, makers)(random), random)


def _dim(*makers: Maker) -> Maker:
    def make(random: Generator) -> Figure:
        reflectivity = one_of(random, (0, *[log_uniform(random, 0.005, 0.3)] * 2))
        return one_of(random, makers)(random).painted(reflectivity)

    return make


MAKERS: dict[str, Maker] = {
    "person": _dark(people.person),
    "child": _dark(partial(people.person, child=True)),
    "animal": _dark(people.animal),
    "cyclist": _dark(partial(people.cycle, ridden=True)),
    "car": _dark(vehicles.car),
    "rod": _dim(any_rod),
    "wire": _dim(slender.wire),
    "stalks": _dim(any_stalks),
    "grass": _dim(grass),
    "hedge": _dim(partial(clutter.hedge, airiest=2.0)),
    "foliage": _dim(clutter.bush, clutter.thicket, clutter.tree, slender.bare_tree, clutter.shrub),
    "glass": _dim(glass),
}
"""Each makes another figure of its kind at every call."""
