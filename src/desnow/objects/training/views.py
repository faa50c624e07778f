"""What the default classifier learns from: other views of its objects, and clutter."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from desnow.cloud import Floats
from desnow.datasets.object_sets import VEHICLES
from desnow.geometry.boxes import Posed
from desnow.geometry.ground import heights_above_ground
from desnow.objects.classifier import UNKNOWN
from desnow.objects.segmenting import CLEARANCE, segment
from desnow.simulation.draws import log_uniform
from desnow.simulation.figures import put
from desnow.simulation.scanning import scan_things
from desnow.simulation.sensors import random_sensor
from desnow.simulation.street import Thing, scan_random_street
from desnow.simulation.town import people

FEWEST_POINTS = 15  # In a view: as many as segmenting a scan asks of a group.
_TALL = 2.1  # Metres: above a car or a person.
_THIN = 0.4  # Metres. A narrower piece of wall has no corner.
_WINDOWS = 12  # The most pieces that are cut from one cluster of a street.
_FRAGMENTS = 2  # Cut from each view of a building or a tree.
_LIGHT_VEHICLES = ("car", "4wd", "ute", "van")
_UPRIGHTS = ("pole", "traffic_sign", "traffic_lights", "trunk", "pillar")
# What a synthetic thing may be called: if it is low, and if it is tall.
_NAMES: dict[Thing, tuple[Sequence[str], Sequence[str]]] = {
    Thing.VEHICLE: (VEHICLES, VEHICLES),
    Thing.PERSON: (["pedestrian"], ["pedestrian"]),
    Thing.POLE: ([*_UPRIGHTS, UNKNOWN], _UPRIGHTS),
    Thing.BRANCHES: (["trunk", "tree", UNKNOWN], ["trunk", "tree", UNKNOWN]),
    Thing.FOLIAGE: ([UNKNOWN], ["trunk", "tree", UNKNOWN]),
}


def another_view(xyz: Floats, random: Generator) -> Floats:
    """Partly hidden, seen by fewer beams or from further off, and of a slightly other build."""
    count, heights = len(xyz), xyz[:, 2] - xyz[:, 2].min()
    kept, height = np.ones(count, np.bool_), heights.max()
    if random.random() < 0.4:
        sideways = xyz[:, :2] @ random.normal(size=2)
        kept &= sideways < np.quantile(sideways, random.uniform(0.6, 1))
    if random.random() < 0.3:
        kept &= heights > random.random() ** 2 / 4 * height
    if random.random() < 0.15:
        kept &= heights < random.uniform(0.88, 1) * height
    if random.random() < 0.3 and count > 100:
        beams = (heights + xyz[:, :2] @ random.normal(0, 0.03, 2)) / random.uniform(0.1, 0.3)
        kept &= (beams + random.random()) % 1 < random.uniform(0.3, 0.7)
    if random.random() < 0.7:
        kept &= random.random(count) < max(random.random() ** 2, min(60 / count, 0.7))
    seen = xyz[kept] if kept.sum() >= FEWEST_POINTS else xyz
    build = np.diag(np.exp(random.normal(0, [0.05, 0.05, 0.01]) + random.normal(0, 0.01)))
    build[2, :2], build[:2, 2] = random.normal(0, 0.02, 2), random.normal(0, 0.01, 2)
    return np.asarray(seen @ build + random.normal(0, random.uniform(0, 0.015), seen.shape))


def fragments(xyz: Floats, name: str, random: Generator) -> Iterator[tuple[Floats, Sequence[str]]]:
    """What a scan holds beside whole objects, with a real sensor's noise; and its right names."""
    heights = xyz[:, 2] - xyz[:, 2].min()
    if name in _LIGHT_VEHICLES:  # Mostly hidden behind another, and of another city's build.
        end = xyz[np.argmax(xyz[:, :2] @ random.normal(size=2)), :2]
        shown = np.linalg.norm(xyz[:, :2] - end, axis=1) < random.uniform(1.1, 3)
        piece = xyz[shown | (heights > random.uniform(0.5, 2) * heights.max())]
        piece = piece * random.uniform(0.8, 1.1, 3)
        yield random.permutation(piece)[: int(log_uniform(random, 40, 1000))], VEHICLES
    elif name == "building":
        for _ in range(_FRAGMENTS):
            yield from _wall(_window(xyz, random))
    elif name == "tree":  # A crown at the size of a bush or a hedge.
        for _ in range(_FRAGMENTS):
            crown = xyz[heights > random.uniform(0.6, 0.8) * heights.max()]
            size = random.uniform([0.6, 0.6, 0.4], [7, 3, 2.6])
            yield crown * size / (np.ptp(crown, axis=0) + 0.1), [UNKNOWN]


def street_objects(random: Generator) -> Iterator[tuple[Floats, Sequence[str]]]:
    """A synthetic street's clusters, each with the names that would be right for it.

    Its people and vehicles are there so that being synthetic says nothing about the class.
    """
    street = scan_random_street(random)
    xyz = street.cloud.xyz.astype(np.float64)
    heights = heights_above_ground(xyz)
    for group in segment(xyz, heights):
        thing = Thing(int(np.bincount(street.things[group]).argmax()))
        low, tall = _NAMES.get(thing, ([UNKNOWN], [UNKNOWN]))
        whole = len(np.unique(street.objects[group])) == 1 and np.ptp(heights[group]) > 0.7
        pieces: list[Floats] = [xyz[group]] if UNKNOWN in low or whole else []
        if thing not in (Thing.VEHICLE, Thing.PERSON, Thing.POLE):
            pieces += [_window(xyz[group], random) for _ in range(min(len(group) // 40, _WINDOWS))]
        for piece in pieces:
            if thing == Thing.BUILDING:
                yield from _wall(piece)
            else:
                yield piece, tall if np.ptp(piece[:, 2]) > _TALL else low


def cycles_and_people(random: Generator, count: int) -> Iterator[tuple[Floats, Sequence[str]]]:
    """Synthetic ones, each alone before some sensor. The people show what is no rider."""
    for index in range(count):
        figure = people.cycle(random, ridden=index % 3 == 1) if index % 3 else people.person(random)
        thing = put(figure, (log_uniform(random, 5, 25), 0, 0), random.uniform(0, math.tau), random)
        sensor = random_sensor(random, half_width=15)
        xyz = scan_things([thing], sensor, np.eye(3), np.array([0, 0, sensor.height]), random).xyz
        yield xyz[xyz[:, 2] > random.uniform(0, CLEARANCE) - sensor.height], [str(figure.kind)]


def _wall(xyz: Floats) -> Iterator[tuple[Floats, Sequence[str]]]:
    """A low corner is left out: it is what a van looks like."""
    _, width, height = Posed.of(xyz).box.size
    if height > _TALL:
        yield xyz, ["building", "pillar", UNKNOWN]
    elif width < _THIN:
        yield xyz, [UNKNOWN]


def _window(xyz: Floats, random: Generator) -> Floats:
    """What shows between nearer things and under the top beam, from near or from far."""
    offsets = abs(xyz - random.choice(xyz))
    near = np.hypot(offsets[:, 0], offsets[:, 1]) < log_uniform(random, 0.3, 6)
    piece = xyz[near]
    piece = piece[piece[:, 2] < piece[:, 2].min() + random.uniform(1, 3.6)]
    return random.permutation(piece)[: int(log_uniform(random, 20, 3000))]
