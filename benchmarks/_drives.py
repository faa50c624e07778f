"""Long clear drives that are made in code, and the faults that are laid over any scan."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from desnow.simulation.raycast import cast
from desnow.simulation.sensors import rosette, spinning
from desnow.simulation.solids import CENTRE, placed, solid, turning

PERIOD = 0.1  # Seconds between scans.
_CROWDED = [-25, -15.6, -11.3, -8.8, -7.3, -6.1, -5.3, *np.arange(-14, 6) / 3, 2.3, 3.3, 4.7, 7, 15]
_SLAB = 8.0  # Metres of the hills that one plane stands for.


@dataclass(frozen=True)
class Mount:
    """Without `elevations`, a narrow sensor whose pattern never repeats. Angles are in degrees."""

    elevations: object = None
    half_width: float = 180
    height: float = 1.9
    pitch: float = 0
    roll: float = 0
    least_range: float = 0.5

    def rays(self, random):
        if self.elevations is None:
            return rosette(12_000, self.half_width, random)
        return spinning(np.asarray(self.elevations, float), 0.4, half_width=self.half_width)


MOUNTS = {
    "16 beams": Mount(np.linspace(-15, 15, 16)),
    "32 beams, crowded at the horizon": Mount(_CROWDED, least_range=1.0),
    "32 beams, looking down": Mount(np.linspace(-24.8, 2, 32), least_range=1.5),
    "32 beams over 90°, low": Mount(np.linspace(-45, 45, 32), height=0.8),
    "32 beams, pitched by 20°": Mount(np.linspace(-22, 22, 32), pitch=20),
    "16 beams, rolled by 15°": Mount(np.linspace(-15, 15, 16), roll=15),
    "32 beams, upside down": Mount(np.linspace(-11, 30, 32), roll=180),
    "120° by 25°, in a bumper": Mount(np.linspace(-12.5, 12.5, 64), half_width=60, height=0.7),
    "A rosette of 70°": Mount(half_width=35),
    "A rosette of 38°, pitched by 10°": Mount(half_width=19, pitch=10),
}


def _height(x):
    """Slopes of up to 11%."""
    return 5 * np.sin(x / 70) + 1.2 * np.sin(x / 31 + 1)


def _terrain(x, y):
    edges = _SLAB * (x // _SLAB + np.arange(-15, 17))
    for start, end in pairwise(edges):
        shear = np.eye(3)
        shear[2, 0] = (_height(end) - _height(start)) / _SLAB
        centre = (start + end) / 2, y, (_height(start) + _height(end)) / 2
        yield placed(np.array([solid((0, 0, -1), (_SLAB, 400, 2))]), shear, centre)


def _route(scans, random):
    """Places and headings. It stops, takes corners at up to 35° a second, and reaches 25 m/s."""
    time = PERIOD * np.arange(scans + 300)
    knots = np.arange(0, time[-1] + 6, 6)
    speeds = np.interp(time, knots, random.choice([0, 0, 6, 12, 12, 18, 25], len(knots)))
    steering = np.interp(time, knots / 2, random.choice([0, 0, 0, 1, -1], len(knots)), right=0)
    headings = np.cumsum(PERIOD * steering * np.minimum(speeds / 10, 4 / (speeds + 0.1)))
    return np.cumsum(PERIOD * speeds * np.exp(1j * headings)), headings


def _roadside(places, headings, random):
    """On each side, stretches of open field, of houses, of trees and of walls; and some bridges."""
    along = np.append(0, np.cumsum(abs(np.diff(places))))
    for side in (-1, 1):
        at, until, kind = 0.0, 0.0, "field"
        while at < along[-1]:
            if at >= until:
                kind = random.choice(["field", "field", "houses", "houses", "trees", "wall"])
                until, kerb = at + random.uniform(30, 200), random.uniform(3, 10)
            length, width, tall = random.uniform([8, 8, 3], [30, 14, 15])
            things = {
                "field": [],
                "houses": [solid((0, side * (kerb + width / 2), 0), (length, width, 2 * tall))],
                "trees": [solid((0, side * (kerb + 3), 5), (length / 2, 6, 7), depth=1.5)],
                "wall": [solid((0, side * kerb, 0), (length, 0.3, 8))],
            }[kind]
            if kind == "houses":
                things.append(solid((0, side * (kerb - 0.5), 0.75), (4.5, 1.8, 1.5)))
            if random.random() < 0.02:
                things.append(solid((0, 0, 6), (length, 60, 1)))
            index = min(np.searchsorted(along, at + length / 2), len(along) - 1)
            x, y = places[index].real, places[index].imag
            route = (places - places[index]) / np.exp(1j * headings[index])
            is_in_the_way = (abs(route.real) < length / 2 + 2) & (side * route.imag > kerb - 2.5)
            if things and not (is_in_the_way & (side * route.imag < kerb + width + 2)).any():
                yield placed(np.array(things), turning(headings[index]), (x, y, _height(x)))
            at += length + (kind != "wall") * random.choice([0, 3, 15])


def _trucks(scans, random):
    """For each scan, a truck's place beside the vehicle: it passes, or keeps alongside a while."""
    while True:
        side, speed = random.choice([-1, 1]) * random.uniform(2.2, 4), random.choice([3, 8, 35])
        course = np.arange(-40, 40, speed * PERIOD)
        course = np.insert(course, len(course) // 2, np.zeros(random.choice([0, 80]) * (speed < 9)))
        yield from ((x, side) for x in course * random.choice([-1, 1]))
        yield from [None] * random.integers(60)


def long_drive(mount, scans, seed):
    """The coordinates of each scan, and the directions of its rays that met nothing."""
    random = np.random.default_rng(seed)
    places, headings = _route(scans, random)
    fixed = np.concatenate(
        [np.empty((0, len(solid((0, 0, 0), (1, 1, 1))))), *_roadside(places, headings, random)]
    )
    centres = fixed[:, CENTRE] + 1j * fixed[:, CENTRE + 1]
    tilt = Rotation.from_euler("xy", (mount.roll, mount.pitch), degrees=True)
    for place, heading, truck in zip(
        places[:scans], headings, _trucks(scans, random), strict=False
    ):
        x, y = place.real, place.imag
        slope = (_height(x + 1.5) - _height(x - 1.5)) / 3
        body = Rotation.from_euler("zy", (heading, -math.atan(slope)))
        ground = np.array([x, y, _height(x)])
        solids = [fixed[abs(centres - place) < 110], *_terrain(x, y)]
        if truck:
            solids.append(
                placed(np.array([solid((*truck, 2.2), (16, 2.5, 3.4))]), body.as_matrix(), ground)
            )
        turn = (body * Rotation.from_rotvec(random.normal(0, 0.003, 3)) * tilt).as_matrix()
        solids = placed(
            np.concatenate(solids), turn.T, -np.add(ground, (0, 0, mount.height)) @ turn
        )
        rays = mount.rays(random)
        ranges = cast(rays, solids, 0.002, int(random.integers(1 << 31))).ranges.min(axis=0)
        ranges += random.normal(0, 0.015, len(rays))
        echoes = (ranges > mount.least_range) & (ranges < 100) & (random.random(len(rays)) > 0.02)
        yield (rays[echoes] * ranges[echoes, None]).astype(np.float32), rays[ranges >= 100]


def azimuths(xyz):
    return np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0]))


def elevations(xyz):
    return np.degrees(np.arctan2(xyz[:, 2], np.hypot(xyz[:, 0], xyz[:, 1])))


def within(xyz, start, width):
    return (azimuths(xyz) - start) % 360 < width


def with_flakes(xyz, share, random, sky=()):
    """Flakes stop that share of the rays, also of those into the sky. The mask is of the flakes."""
    ranges = np.linalg.norm(xyz, axis=1)
    rays = np.concatenate([xyz / ranges[:, None], np.reshape(sky, (-1, 3))])
    free = np.append(ranges, np.full(len(sky), 50))
    stopped = random.random(len(rays)) < share
    flakes = (
        rays * (1 + (np.clip(0.9 * free, 1.05, 15) - 1) * random.beta(1.3, 2.5, len(rays)))[:, None]
    )
    points = np.concatenate([xyz[~stopped[: len(xyz)]], flakes[stopped]]).astype(np.float32)
    return points, np.arange(len(points)) >= len(points) - stopped.sum()
