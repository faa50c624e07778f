"""A town with more of what a detector misses, and of what it takes for a road user."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Figure, Thing, put
from desnow.simulation.town import clutter, furniture, layout, lorries, people
from desnow.simulation.town.layout import REACH, Land, Makers, Stock, Town, all_of

_MORE: Makers = {
    "pedestrian": all_of(
        Thing.PERSON,
        *[people.person] * 46,
        *[people.traveller] * 2,
        partial(people.person, low=True),
    ),
    "heavy": all_of(Thing.VEHICLE, *[lorries.lorry, lorries.bus] * 2, lorries.machine),
    "tractor": all_of(Thing.VEHICLE, lorries.tractor),
    "semi-trailer": all_of(Thing.VEHICLE, lorries.semi_trailer),
    "trailer": all_of(Thing.VEHICLE, lorries.trailer),
    "furniture": (
        *all_of(Thing.POLE, *[furniture.sign] * 3, furniture.bollard),
        *[furniture.litter_bin] * 3,
        furniture.hoop,
    ),
    "table": (furniture.table,),
    "chair": (furniture.chair,),
    "plant": (
        *all_of(Thing.FOLIAGE, clutter.sapling, clutter.sapling, clutter.bush),
        *all_of(Thing.BRANCHES, clutter.trunk),
    ),
    "snow": all_of(Thing.GROUND, clutter.snowbank, clutter.snowbank, clutter.bank),
}
MAKERS: Makers = layout.MAKERS | {
    role: layout.MAKERS.get(role, ()) + more for role, more in _MORE.items()
}
"""Of a city's stock."""

_WINTER_SHARE = 0.2  # Of the cities: those whose streets have been ploughed.


class City(Town):
    """With trailers, depots, cafés, snowbanks, people against walls, and crowded pavements."""

    def __init__(self, random: Generator, stock: Stock, real: Stock | None = None) -> None:
        self._backs: list[tuple[float, float, float]] = []
        """The middle and the length of each face that one could lean on."""
        self._is_winter = random.random() < _WINTER_SHARE
        super().__init__(random, stock, real)
        self._against_walls()

    def _stand(self, figure: Figure, x: float, y: float, heading: float | None) -> None:
        before, (length, width, height) = len(self.things), figure.size
        super()._stand(figure, x, y, heading)
        is_along = heading is not None and abs(math.sin(heading)) < 0.1
        is_wall = not figure.kind and figure.aspect is None and length > 1 and height > 0.9
        if is_wall and len(self.things) > before and is_along:
            self._backs.append((x, y - math.copysign(width / 2, y), length))

    def _bench(self, places: int, apart: float) -> Figure:
        pillar, advert = log_uniform(self.random, 0.1, 0.4), self.random.random() < 0.5
        return furniture.seats(self.random, places, apart, pillar, advert=advert)

    def _kerbside(self, side: int, road: float, kerb: float) -> None:
        super()._kerbside(side, road, kerb)
        random = self.random
        for role in ("trailer", "semi-trailer"):
            if random.random() < 0.08:
                self._add(role, 1.3 * self._along(), side * (kerb - 1.4), 0)
        if random.random() < 0.1:
            self._articulated(1.3 * self._along(), side * random.uniform(0, road))
        if self._is_winter:
            self._row("snow", side * (kerb + 0.6), 0, (0, 3), random.uniform(0.3, 0.9))

    def _lands(self) -> Sequence[Land]:
        return *super()._lands(), *super()._lands(), self._yard

    def _pavement(self, side: int, kerb: float, edge: float) -> None:
        random, spot = self.random, partial(self._spot, side, kerb, edge)
        if random.random() < 0.4:
            self._cafe(*spot())
        for place, most in ((self._seats, 2), (self._cycles, 5), (self._crowd, 3)):
            for _ in range(random.integers(most)):
                place(*spot())
        super()._pavement(side, kerb, edge)
        for role, most in (("furniture", 30), ("plant", 16)):
            for _ in range(random.integers(most)):
                self._add(role, *spot(), one_of(random, (None, 0.0)))
        self._scatter(side, edge, edge + 8, {"plant": 14, "furniture": 6})

    def _car_park(self, side: int, edge: float) -> None:
        for _ in range(self.random.integers(3)):  # Motorcycles have bays of their own.
            self._cycles(self._along(), side * (edge + self.random.uniform(1, 10)))
        self._scatter(side, edge, edge + 15, {"trailer": 1, "snow": 8 * self._is_winter})
        super()._car_park(side, edge)

    def _yard(self, side: int, edge: float) -> None:
        """Of a depot, where trailers stand side by side or in a line."""
        random, heading = self.random, one_of(self.random, (0, math.pi / 2, math.pi / 2))
        if random.random() < 0.6:
            self._row("boundary", side * (edge + 0.3), 0, (0, 2), random.uniform(0.5, 1))
        y = edge + random.uniform(1, 6) + (8 if heading else 1.5)
        self._row("semi-trailer", side * y, heading, (0.5, 2), random.uniform(0.3, 0.9))
        counts = {"heavy": 4, "tractor": 2, "trailer": 3, "bulk": 6, "furniture": 12, "plant": 10}
        self._scatter(side, edge, y + 8, counts | {"pedestrian": 2})
        self._houses(side, y + 10)

    def _cafe(self, x: float, y: float) -> None:
        """Tables, each with chairs around it, and people on some of those."""
        random, full = self.random, one_of(self.random, (0, 0.5, 0.8))
        for along in x + np.arange(random.integers(1, 4)) * random.uniform(1.9, 2.6):
            if not self._claim(along, y, 1.6, 1.6):
                continue
            self._put("table", along, y, 0)
            count = random.integers(2, 5)
            for turn in math.tau * (np.arange(count) / count + random.random()):
                place = along - 0.55 * math.cos(turn), y - 0.55 * math.sin(turn)
                for role in ("chair", "sitter")[: 1 + (random.random() < full)]:
                    self._put(role, *place, turn, 0.15)

    def _against_walls(self) -> None:
        """People who stand or sit with their backs to a wall, a hedge or a fence."""
        random = self.random
        near = [each for each in self._backs if math.hypot(*each[:2]) < 0.6 * REACH]
        for _ in range(random.integers(8) * bool(near)):
            x, y, length = one_of(random, near)
            x, outwards = x + length * random.uniform(-0.5, 0.5), -math.copysign(1, y)
            if not self._claim(x, y + 0.3 * outwards, 0.5, 0.2):
                continue
            sits, heading = random.random() < 0.25, random.normal(outwards * math.pi / 2, 0.4)
            y += outwards * (0.45 if sits else random.uniform(0.15, 0.35))
            for role in ("chair", "sitter") if sits else ("pedestrian",):
                self._put(role, x, y, heading)

    def _articulated(self, x: float, y: float) -> None:
        """A tractor and its semi-trailer are two vehicles, since they bend where they join."""
        random, way = self.random, one_of(self.random, (-1, 1))
        pair = [one_of(random, self.stock[role]) for role in ("tractor", "semi-trailer")]
        front, back = (each.size[0] for each in pair)
        if self._claim(x, y, front + back - lorries.HITCH, 2.6):
            shifts = (back - lorries.HITCH) / 2, (lorries.HITCH - front) / 2
            for figure, shift in zip(pair, shifts, strict=True):
                foot = (x + way * shift, y, self._level(y))
                self.things.append(put(figure, foot, math.acos(way), random))
