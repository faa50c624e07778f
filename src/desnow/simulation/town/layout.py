"""Where things stand in a street: in lanes, rows of parked cars, crowds and front gardens."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from desnow.simulation import obstacles
from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Figure, Maker, Placed, Thing, expanse, labelled, put
from desnow.simulation.solids import BALL, solid
from desnow.simulation.town import clutter, furniture, lorries, people, slender, vehicles

Stock = Mapping[str, Sequence[Figure]]
"""Figures by their role. Making one takes longer than placing it, so towns share them."""
Makers = dict[str, tuple[Maker, ...]]
Land = Callable[[int, float], None]
"""It fills one side of a street, from so many metres off its middle."""


def all_of(thing: Thing, *makers: Maker) -> tuple[Maker, ...]:
    return tuple(labelled(make, thing) for make in makers)


MAKERS: Makers = {
    "pedestrian": all_of(Thing.PERSON, people.person),
    "sitter": all_of(Thing.PERSON, partial(people.person, seated=True)),
    "car": all_of(Thing.VEHICLE, vehicles.car),
    "heavy": all_of(Thing.VEHICLE, lorries.lorry, lorries.bus),
    "rider": all_of(Thing.PERSON, partial(people.cycle, ridden=True)),
    "cycle": all_of(Thing.VEHICLE, partial(people.cycle, ridden=False)),
    "furniture": (
        *all_of(Thing.POLE, *[furniture.post] * 3, *[furniture.bollard] * 2, slender.pole),
        *[furniture.cabinet] * 3,
        *[furniture.bench] * 2,
        clutter.heap,
    ),
    "plant": (
        *all_of(Thing.FOLIAGE, *[clutter.tree, clutter.bush] * 2, clutter.thicket, clutter.shrub),
        *all_of(Thing.BRANCHES, slender.bare_tree),
    ),
    "bulk": (clutter.hut, clutter.hut, clutter.snowbank, clutter.heap),
    "boundary": all_of(Thing.FENCE, *[clutter.boundary] * 5, slender.fence),
    "building": all_of(Thing.BUILDING, *[clutter.building] * 3, clutter.house),
    "faint": (
        *all_of(Thing.PERSON, obstacles.MAKERS["person"], obstacles.MAKERS["child"]),
        *all_of(Thing.FOLIAGE, obstacles.any_stalks, obstacles.grass),
        *all_of(Thing.WIRE, obstacles.any_rod, slender.wire),
        obstacles.MAKERS["animal"],
        obstacles.glass,
    ),
}
REACH = 48.0
"""Metres from the sensor, each way, within which things stand."""
_CELL = 0.1  # Metres, in the map of the ground that is taken.
_REAL_SHARE = 0.4  # Of the figures, where there are real ones.
_REAL_TURN = 0.25  # Radians by which a real figure may be out of line with its row.


def make_stock(random: Generator, each: int, makers: Makers = MAKERS) -> Stock:
    return {
        role: [one_of(random, own)(random) for _ in range(each)] for role, own in makers.items()
    }


class Town:
    """A street along x, with the ground at z = 0 and the sensor above (0, 0)."""

    def __init__(self, random: Generator, stock: Stock, real: Stock | None = None) -> None:
        self.random, self.stock, self.real = random, stock, real or {}
        self.things: list[Placed] = []
        self._taken = np.zeros((int(2 * REACH / _CELL),) * 2, np.bool_)
        self._raised: dict[int, tuple[float, float]] = {}
        self._claim(0, 0, 4.4, 2)
        self._ground(solid((0, 0, -0.5), (400, 400, 1)))
        for side in (-1, 1):
            self._side(side)

    def _ground(self, *solids: list[float]) -> None:
        self.things.append(expanse(Thing.GROUND, *solids))

    def _claim(self, x: float, y: float, along: float, across: float) -> bool:
        left, right, near, far = (
            max(round((edge + REACH) / _CELL), 0)
            for edge in (x - along / 2, x + along / 2, y - across / 2, y + across / 2)
        )
        area = self._taken[left:right, near:far]
        if is_free := bool(area.size and not area.any()):
            area[:] = True
        return is_free

    def _pick(self, role: str, x: float, y: float, heading: float | None) -> Figure:
        if role in self.real and self.random.random() < _REAL_SHARE:
            for _ in range(12):
                figure = one_of(self.random, self.real[role])
                turn = math.atan2(y, x) + (figure.aspect or 0) - (heading or 0)
                if heading is None or abs(math.sin(turn)) < _REAL_TURN:
                    return figure
        return one_of(self.random, self.stock[role])

    def _add(self, role: str, x: float, y: float, heading: float | None = None) -> None:
        """If there is room. Without a heading, it may have any."""
        self._stand(self._pick(role, x, y, heading), x, y, heading)

    def _stand(self, figure: Figure, x: float, y: float, heading: float | None) -> None:
        heading = self.random.uniform(0, math.tau) if heading is None else heading
        if figure.aspect is not None:
            heading = math.atan2(y, x) + figure.aspect
        length, width = (0.38, 0.38) if figure.kind == "pedestrian" else figure.size[:2]
        width *= 0.7 if figure.kind == "cycle" else 1  # Handlebars overlap.
        cosine, sine = abs(math.cos(heading)), abs(math.sin(heading))
        shrink = 1 - 0.5 * cosine * sine  # An upright rectangle overstates a slanted one.
        along, across = length * cosine + width * sine, length * sine + width * cosine
        if self._claim(x, y, shrink * along, shrink * across):
            self.things.append(put(figure, (x, y, self._level(y)), heading, self.random))

    def _along(self) -> float:
        return self.random.normal(0, 16)

    def _row(
        self, role: str, y: float, heading: float, gaps: tuple[float, float], full: float
    ) -> None:
        """Figures beside or behind each other, with the share `full` of the places taken."""
        random, x = self.random, -REACH
        while x < REACH:
            figure = self._pick(role, x, y, heading)
            room = figure.size[1] / math.sin(heading) if heading else figure.size[0]
            if random.random() < full:
                turn = heading + random.normal(0, 0.03) + one_of(random, (0, math.pi))
                self._stand(figure, x + room / 2, y + random.normal(0, 0.2), turn)
            x += room + random.uniform(*gaps)

    def _crowd(self, x: float, y: float) -> None:
        """One person, or some who walk together, talk or queue."""
        random, heading = self.random, self.random.uniform(0, math.tau)
        together, onward = random.random() < 0.5, heading + math.pi / 2
        for _ in range(one_of(random, (1, 1, 1, 1, 2, 2, 2, 3, 4, 7))):
            self._add("pedestrian", x, y, heading if together else None)
            onward += random.normal(0, 0.3 if together else 1.2)
            step = random.uniform(0.5, 1.1)
            x, y = x + step * math.cos(onward), y + step * math.sin(onward)

    def _bench(self, places: int, apart: float) -> Figure:
        return furniture.seats(self.random, places, apart)

    def _seats(self, x: float, y: float) -> None:
        """With some people on them, and others who wait nearby."""
        random = self.random
        places, apart = int(random.integers(1, 7)), random.uniform(0.55, 0.9)
        if not self._claim(x, y, places * apart, 1.1):
            return
        heading = -math.copysign(math.pi / 2, y) * one_of(random, (1, 1, 1, -1))
        z, full = self._level(y), one_of(random, (0, 0.5, 0.9))
        self.things.append(put(self._bench(places, apart), (x, y, z), heading, random))
        for along in x + (np.arange(places) - (places - 1) / 2) * apart:
            if random.random() < full:
                self._put("sitter", along, y, heading, 0.3)
        if random.random() < 0.5:
            self._crowd(x + random.normal(0, 1.5), y + math.copysign(1, heading))

    def _put(self, role: str, x: float, y: float, heading: float, spread: float = 0.0) -> None:
        """On ground that has been claimed for it."""
        figure, turn = one_of(self.random, self.stock[role]), self.random.normal(heading, spread)
        self.things.append(put(figure, (x, y, self._level(y)), turn, self.random))

    def _level(self, y: float) -> float:
        kerb, rise = self._raised.get(1 if y > 0 else -1, (0, 0))
        return rise * (abs(y) > kerb)

    def _cycles(self, x: float, y: float) -> None:
        random, heading = self.random, one_of(self.random, (0, 1.1, math.pi / 2, math.pi / 2))
        for _ in range(one_of(random, (1, 1, 2, 3, 6))):
            self._add("cycle", x, y + random.normal(0, 0.15), heading + random.normal(0, 0.12))
            x += random.uniform(0.7, 1.4) if heading else random.uniform(2, 3)

    def _side(self, side: int) -> None:
        random = self.random
        road, parking = log_uniform(random, 1.5, 10), one_of(random, (0, 0, 0, 2.1, 2.1, 5))
        kerb, rise = road + parking, one_of(random, (0, 0.1, 0.15, random.uniform(0, 0.3)))
        edge = kerb + log_uniform(random, 1.5, 9)
        self._raised[side] = kerb, rise
        self._ground(solid((0, side * (kerb + 100), rise - 0.5), (400, 200, 1)))
        self._kerbside(side, road, kerb)
        if parking:
            heading = 0 if parking < 3 else one_of(random, (1, math.pi / 2, math.pi / 2))
            self._row(
                "car", side * (road + parking / 2), heading, (0.4, 1.5), random.uniform(0.1, 1)
            )
        for lane in np.arange(0, road - 1, 3.3):
            for _ in range(random.integers(5 if lane else 3)):
                role = one_of(random, ("car", "car", "heavy", "rider"))
                heading = random.normal(0, one_of(random, (0.03, 0.03, 1)))
                self._add(role, 1.3 * self._along(), side * lane + random.normal(0, 0.3), heading)
        one_of(random, self._lands())(side, edge)
        self._pavement(side, kerb, edge)
        self._scatter(side, road / 2, edge + 8, {"faint": 8})

    def _kerbside(self, side: int, road: float, kerb: float) -> None:
        """What is large, and so needs its room first."""
        if self.random.random() < 0.25:  # At a stop, or unloading.
            self._add("heavy", 1.3 * self._along(), side * (kerb - 1.4), 0)

    def _lands(self) -> Sequence[Land]:
        return self._houses, self._houses, self._car_park, self._park, self._park

    def _spot(self, side: int, kerb: float, edge: float) -> tuple[float, float]:
        """On the pavement, often at the kerb or by the wall."""
        across = one_of(self.random, (kerb + 0.4, edge - 0.35, *self.random.uniform(kerb, edge, 2)))
        return self._along(), side * (across + self.random.normal(0, 0.15))

    def _pavement(self, side: int, kerb: float, edge: float) -> None:
        random, spot = self.random, partial(self._spot, side, kerb, edge)
        if random.random() < 0.25:
            self._row("boundary", side * (kerb + 0.4), 0, (0, 6), 0.4)
        if random.random() < 0.3:  # Bollards or trees, all alike.
            figure = one_of(random, self.stock[one_of(random, ("furniture", "plant"))])
            for step in np.arange(random.integers(3, 10)) * random.uniform(1.2, 5) + self._along():
                self._stand(figure, step, side * (kerb + 0.5), 0)
        for _ in range(random.integers(4)):
            self._seats(*spot())
        for role, most in (("bulk", 3), ("furniture", 32), ("plant", 16), ("rider", 3)):
            for _ in range(random.integers(most)):
                self._add(role, *spot(), one_of(random, (None, 0.0)))
        for _ in range(random.integers(5)):
            self._cycles(*spot())
        for _ in range(random.integers(1, 10)):
            self._crowd(*spot())
        for _ in range(random.integers(3)):
            self._crowd(self._along(), side * random.uniform(0, kerb))

    def _scatter(self, side: int, near: float, far: float, counts: Mapping[str, int]) -> None:
        for role, most in counts.items():
            for _ in range(self.random.integers(most + 1)):
                x, y = 1.3 * self._along(), side * self.random.uniform(near, far)
                if role == "pedestrian":
                    self._crowd(x, y)
                else:
                    self._add(role, x, y)

    def _houses(self, side: int, edge: float) -> None:
        random, garden = self.random, one_of(self.random, (0, 0, self.random.uniform(2, 10)))
        x = -REACH
        while x < REACH:
            figure = one_of(random, self.stock["building"])
            length, width, _ = figure.size
            y = edge + garden + width / 2 + one_of(random, (0, 0, random.exponential(0.6)))
            self._stand(figure, x + length / 2, side * y, 0)
            x += length + one_of(random, (0.1, 0.1, random.uniform(1, 12)))
        if garden:
            self._row("boundary", side * (edge + 0.3), 0, (0.1, 2), random.uniform(0.3, 1))
            counts = {"car": 5, "plant": 30, "furniture": 8, "bulk": 3, "boundary": 4}
            self._scatter(side, edge, edge + garden, counts)

    def _car_park(self, side: int, edge: float) -> None:
        random, y = self.random, edge + 2.5
        if random.random() < 0.4:
            self._row("boundary", side * (edge - 0.5), 0, (0.1, 4), 0.7)
        for _ in range(random.integers(1, 4)):
            self._row("car", side * y, math.pi / 2, (0.45, 1.1), random.uniform(0.3, 0.95))
            y += one_of(random, (5.2, 11))
        for _ in range(random.integers(3)):
            self._cycles(self._along(), side * random.uniform(edge, y))
        counts = {"heavy": 3, "plant": 14, "furniture": 10, "pedestrian": 4}
        self._scatter(side, edge, y, counts)
        one_of(random, (self._houses, self._park))(side, y)

    def _park(self, side: int, edge: float) -> None:
        random = self.random
        if random.random() < 0.6:
            self._row("boundary", side * (edge + 0.5), 0, (0, 2), random.uniform(0.4, 1))
        counts = {"plant": 90, "bulk": 5, "furniture": 10, "boundary": 5, "building": 2}
        self._scatter(side, edge, edge + 20, counts | {"pedestrian": 4})
        for _ in range(random.integers(10)):  # Rough grass.
            size = random.uniform([2, 2, 0.3], [14, 6, 1.3])
            middle = (1.3 * self._along(), side * (edge + size[1] / 2 + random.uniform(0, 10)), 0)
            self._ground(solid(middle, size, BALL, depth=log_uniform(random, 0.03, 1)))
        if random.random() < 0.3:  # An embankment.
            size = random.uniform([20, 10, 2], [90, 25, 8])
            middle = (self._along(), side * (edge + size[1] / 2 + random.uniform(2, 15)), 0)
            self._ground(solid(middle, size, taper=(0.5, 0.5, 0.95), depth=0.05))
