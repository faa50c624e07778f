"""A scan as other sensors, mountings and weather would have given it, for training and testing."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Mask, PointCloud
from desnow.geometry.beams import beam_numbers
from desnow.geometry.index.neighbours import are_isolated
from desnow.geometry.scan import Scan
from desnow.sensors.placement import as_stated
from desnow.simulation.obstacles import rod
from desnow.simulation.physics import Optics
from desnow.simulation.scanning import cast_things
from desnow.simulation.snowfall import Returns, snow_on

_FLAKES_PER_PLUME = 250  # At the least. Light snow forms none.
_PLUME_DEPTHS = (0.04, 0.35)  # Metres: the span of a plume's thickness along the rays.
_PLUME_CLEARANCE = 0.5  # Metres between a plume and the surface behind it.
_NEAR_BLIND_RANGE = 1.2  # Metres. A sensor that sees nearer than this meets flakes on many rays.
_GROUND = -2.0  # Metres: the foot of a rod, at or under the road of a roof-mounted sensor.
_ROD_COST = 6.0  # Of removing a point of a thin obstacle, against leaving a flake.


@dataclass(frozen=True)
class Example:
    """Distinct points around a sensor at (0, 0, 0), and which of them are snow."""

    xyz: Floats
    snow: Mask
    weight: NDArray[np.float32]
    """How much a wrong verdict on each point costs."""

    @classmethod
    def of(
        cls, cloud: PointCloud, snow: Mask | None = None, weight: Floats | None = None
    ) -> "Example":
        return cls.of_scan(as_stated(cloud, threads=1), snow, weight)

    @classmethod
    def of_scan(
        cls, scan: Scan, snow: Mask | None = None, weight: Floats | None = None
    ) -> "Example":
        return cls(
            (scan.xyz - scan.origin).astype(np.float32),
            np.zeros(len(scan), np.bool_) if snow is None else scan.to_points(snow),
            np.ones(len(scan), np.float32) if weight is None else scan.largest(weight),
        )

    def __getitem__(self, kept: Mask | NDArray[np.intp]) -> "Example":
        return Example(self.xyz[kept], self.snow[kept], self.weight[kept])

    def joined(self, xyz: Floats, *, snow: bool, weight: float) -> "Example":
        return Example(
            np.concatenate([self.xyz, xyz], dtype=np.float32),
            np.append(self.snow, np.full(len(xyz), snow)),
            np.append(self.weight, np.full(len(xyz), weight, np.float32)),
        )

    def cloud(self) -> PointCloud:
        return PointCloud.from_array(self.xyz.astype(np.float32))


def echo_order(xyz: Floats) -> NDArray[np.int8]:
    """For distinct points: −1 if another echo lies behind on the ray, 1 if before, or else 0."""
    scan = Scan(PointCloud.from_array(xyz), threads=1)
    return scan.to_rows(
        np.sign(scan.ranges - scan.ranges[scan.rays.other_echoes()]).astype(np.int8)
    )


def rotation(heading: float, tilt: float) -> Floats:
    """A turn about z and then a tilt about y, in degrees."""
    (c, s), (ct, st) = ((math.cos(a), math.sin(a)) for a in map(math.radians, (heading, tilt)))
    tilted: Doubles = np.array([[ct, 0, st], [0, 1, 0], [-st, 0, ct]])
    turned: Doubles = np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])
    return tilted @ turned


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def in_sector(xyz: Floats, width: float, random: Generator) -> Mask:
    """A span of so many degrees of azimuth, around one of the points."""
    azimuth = np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0]))
    return np.asarray(abs((azimuth - random.choice(azimuth) + 180) % 360 - 180) <= width / 2)


def sparser(example: Example, random: Generator) -> Example:
    """As a sensor with fewer beams or fewer firings, or one that loses echoes, would give it."""
    kept = np.ones(len(example.xyz), np.bool_)
    if random.random() < 0.35:
        beams = beam_numbers(example.xyz)
        every = random.choice([2, 2, 3, 4, 4]) if np.ptp(beams) > 40 else 2
        kept &= beams % every == random.integers(every)
    if random.random() < 0.15:
        kept &= np.degrees(np.arctan2(example.xyz[:, 1], example.xyz[:, 0])) // 0.2 % 2 == 0
    if random.random() < 0.15:
        kept &= random.random(len(kept)) > random.uniform(0, 0.3)
    return example[kept] if kept.any() else example


def finer(example: Example, random: Generator) -> Example:
    """Squeezed into a narrow view, as a long-range sensor with crowded rays would give it."""
    xyz = example.xyz @ rotation(-np.degrees(np.arctan2(*example.xyz.mean(axis=0)[1::-1])), 0).T
    squeeze = random.uniform(0.2, 0.5)
    return replace(example, xyz=xyz * (1.5, 1.5 * squeeze, 1.5 * squeeze))


def with_rods(example: Example, random: Generator) -> Example:
    """With thin poles and wires standing in its rays."""
    rods = []
    for x, y, _ in random.choice(example.xyz, random.integers(2, 16)):
        leans = [random.normal(0, 0.03), random.uniform(0.3, 1.1), 1.5]
        lean, away = random.choice(leans, p=[0.45, 0.45, 0.1]), random.uniform(2, 18)
        figure = rod(log_uniform(random, 0.006, 0.06), lean, random.uniform(2, 5) / math.cos(lean))
        x, y = np.multiply((x, y), away / (math.hypot(x, y) + 1e-9))
        rods.append(figure.at(x, y, _GROUND, random.uniform(0, math.tau)))
    hidden, seen = cast_things(
        example.xyz,
        rods,
        random,
        divergence=random.uniform(0, 0.003),
        noise=random.uniform(0.002, 0.025),
        dual_return=random.random() < 1 / 3,
        sky=False,
    )
    return example[~hidden].joined(seen.xyz, snow=False, weight=_ROD_COST)


def lighter(example: Example, random: Generator) -> Example:
    """With fewer flakes. Stray points thin out too, since many are flakes that went unlabelled."""
    scan = Scan(example.cloud(), threads=1)
    stray = are_isolated(scan.tree, scan.ranges < 15, 0.1 + 0.015 * scan.ranges, 2, "l2")
    loose = example.snow | scan.to_rows(stray)
    return example[~loose | (random.random(len(loose)) < log_uniform(random, 0.005, 1))]


def rescaled(example: Example, random: Generator, most: float) -> Example:
    return replace(example, xyz=example.xyz * log_uniform(random, 1 / most, most))


def remounted(example: Example, random: Generator) -> Example:
    """Turned and tilted; sometimes smeared by motion, or in a frame that is not the sensor's."""
    xyz = example.xyz.astype(np.float64)
    if random.random() < 0.25:
        sweep = np.arctan2(xyz[:, 1], xyz[:, 0]) / math.tau
        xyz += np.outer(sweep, random.normal(0, [0.7, 0.7, 0.02]))
    if random.random() < 0.1:
        xyz += random.normal(0, 0.5, 3) * (1, 1, 0) + (0, 0, random.uniform(0, 2.4))
    elif random.random() < 0.2:  # An origin that was found, and not given, is a little off.
        xyz += random.normal(0, 0.08, 3)
    turned = np.einsum("ij,kj->ik", xyz, rotation(random.uniform(0, 360), random.normal(0, 10)))
    return replace(example, xyz=turned)


def _with_plumes(flakes: Floats, free_path: Floats, random: Generator) -> Floats:
    """Real snow gathers into thin sheets, often at the far edge of where it is seen."""
    ranges = np.linalg.norm(flakes, axis=1)
    directions = flakes / ranges[:, None]
    plumes = random.integers(min(len(flakes) // _FLAKES_PER_PLUME, 30) + 1) * (
        random.random() < 0.6
    )
    for centre in random.choice(len(flakes), plumes) if plumes else ():
        offsets = directions - directions[centre]
        pull = np.exp(-((offsets / random.uniform([0.03, 0.03, 0.02], 0.15)) ** 2).sum(axis=1))
        middle = np.quantile(ranges, random.uniform(0.3, 0.99))
        sheet = middle * (1 + offsets @ random.normal(0, 0.5, 3))
        sheet += random.normal(0, log_uniform(random, *_PLUME_DEPTHS), len(flakes))
        drawn = random.random(len(flakes)) < pull * random.uniform(0.2, 1)
        drawn &= (sheet > 0) & (sheet < free_path - _PLUME_CLEARANCE)
        ranges[drawn] = sheet[drawn]
    if random.random() < 0.1:  # Some receivers place a faint echo only to the nearest sample.
        step = random.uniform(0.04, 0.12)
        ranges = np.ceil(ranges / step - 1).clip(1) * step
    return np.asarray(directions * ranges[:, None])


def snowed_on(example: Example, random: Generator) -> Example:
    """With simulated weather, on a receiver of any sensitivity and any blind range."""
    blind = log_uniform(random, 0.3, 3.5) if random.random() < 0.65 else random.uniform(2, 3.5)
    optics = Optics(
        divergence=random.uniform(0.002, 0.004),
        aperture=random.uniform(0.005, 0.02),
        floor=log_uniform(random, 6e-6, 1e-4),
        blind_range=blind,
        full_range=blind * random.uniform(1.1, 3.5),
        sharing=random.random() ** (1 if blind < _NEAR_BLIND_RANGE else 4),
        noise=random.uniform(0.003, 0.03),
    )
    # Surfaces of unknown brightness: the darker they are, the more often a flake outshines them.
    brightness = np.exp(random.normal(0, random.uniform(0, 1.5), len(example.xyz)))
    modes: tuple[Returns, ...] = ("single", "dual", "first")
    returns = modes[random.choice(3, p=[0.35, 0.3, 0.35])]
    clear = Scan(PointCloud.from_array(np.column_stack([example.xyz, brightness])), threads=1)
    fall = snow_on(
        clear,
        log_uniform(random, 0.15, 4),
        seed=int(random.integers(1 << 31)),
        kind="rain" if random.random() < 0.1 else "snow",
        gusts=random.uniform(0, 1.2),
        returns=returns,
        optics=optics,
    )
    # Thinning the flakes gives light snow that still reaches far, and bounds the heaviest.
    share = (
        log_uniform(random, random.choice([0.0007, 0.02]), 0.5)
        * len(fall.snow)
        / max(fall.snow.sum(), 1)
    )
    flakes = fall.snow & (random.random(len(fall.snow)) < share)
    rows = fall.source_rows[flakes]
    free_path = np.where(rows >= 0, np.linalg.norm(example.xyz[rows], axis=1), np.inf)
    xyz = _with_plumes(fall.cloud.xyz[flakes], free_path, random)
    if blind < _NEAR_BLIND_RANGE and random.random() < 0.6:
        xyz, rows = _with_large_flakes(clear, xyz, rows, random)
    kept = np.ones(len(example.xyz), np.bool_)
    kept[rows[rows >= 0]] = returns == "dual"
    return example[kept].joined(xyz, snow=True, weight=1)


def _with_large_flakes(
    clear: Scan, flakes: Floats, rows: NDArray[np.intp], random: Generator
) -> tuple[Floats, NDArray[np.intp]]:
    """Close to the sensor, one flake is wider than the gap between firings, and shows on several.

    `rows` are the clear scan's rows on the flakes' rays, or −1. It gives both with the new echoes.
    """
    own = np.flatnonzero((rows >= 0) & (clear.point_of_row[rows] >= 0))
    points, ranges = clear.point_of_row[rows[own]], np.linalg.norm(flakes[own], axis=1)
    beside = clear.rays.nearest(points.astype(np.intp), 8)
    noisy = ranges[:, None] + random.normal(0, random.uniform(0, 0.015), beside.shape)
    directions = clear.xyz[beside] / clear.ranges[beside, None]
    gaps = directions * ranges[:, None, None] - flakes[own, None]
    gaps[..., 2] *= random.choice([1, 20, 20])  # Other beams mostly pass when it has fallen on.
    radii = random.exponential(random.uniform(0.001, 0.006), (len(own), 1))
    hit = (np.linalg.norm(gaps, axis=2) < radii) & (noisy < clear.ranges[beside] - 0.2)
    echoes = directions[hit] * noisy[hit, None]
    return np.concatenate([flakes, echoes]), np.append(rows, clear.first_rows()[beside[hit]])
