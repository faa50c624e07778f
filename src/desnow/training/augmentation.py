"""A scan as other sensors, mountings and weather would have given it, for training and testing."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Mask, PointCloud
from desnow.geometry.beams import beam_numbers
from desnow.geometry.neighbours import are_isolated
from desnow.geometry.scan import Scan
from desnow.simulation.physics import Optics
from desnow.simulation.snowfall import Returns, snow_on

_MOST_PLUMES = 40  # In one scan of heavy snow.
_PLUME_DEPTHS = (0.05, 0.35)  # Metres: the span of a plume's thickness along the rays.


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
        return cls.of_scan(Scan(cloud, threads=1), snow, weight)

    @classmethod
    def of_scan(
        cls, scan: Scan, snow: Mask | None = None, weight: Floats | None = None
    ) -> "Example":
        return cls(
            (scan.tree.xyz - scan.origin).astype(np.float32),
            np.zeros(len(scan), np.bool_) if snow is None else scan.to_points(snow),
            np.ones(len(scan), np.float32) if weight is None else scan.largest(weight),
        )

    def __getitem__(self, kept: Mask) -> "Example":
        return Example(self.xyz[kept], self.snow[kept], self.weight[kept])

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


def thinned(example: Example, random: Generator) -> Example:
    """With fewer beams, fewer firings, lost echoes, or a narrower view."""
    azimuth = np.degrees(np.arctan2(example.xyz[:, 1], example.xyz[:, 0]))
    kept = np.ones(len(azimuth), np.bool_)
    if random.random() < 0.35:
        every = random.choice([2, 2, 3, 4]) if len(azimuth) > 50_000 else 2
        kept &= beam_numbers(example.xyz) % every == random.integers(every)
    if random.random() < 0.15:
        kept &= azimuth // 0.2 % 2 == 0
    if random.random() < 0.15:
        kept &= random.random(len(azimuth)) > random.uniform(0, 0.3)
    if random.random() < 0.2:
        middle = random.choice(azimuth) if len(azimuth) else 0
        kept &= abs((azimuth - middle + 180) % 360 - 180) < random.uniform(35, 100)
    return example[kept]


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
    if random.random() < 0.25:
        xyz += random.normal(0, 0.5, 3) * (1, 1, 0) + (0, 0, random.uniform(0, 2.4))
    turned = np.einsum("ij,kj->ik", xyz, rotation(random.uniform(0, 360), random.normal(0, 10)))
    return replace(example, xyz=turned)


def _with_plumes(flakes: Floats, random: Generator) -> Floats:
    """Wind and traffic gather heavy snow into sheets: draw some flakes in, along their rays."""
    ranges = np.linalg.norm(flakes, axis=1)
    directions = flakes / ranges[:, None]
    for centre in (
        random.choice(len(flakes), random.integers(_MOST_PLUMES)) if len(flakes) > 3000 else ()
    ):
        offsets = directions - directions[centre]
        pull = np.exp(-(offsets**2).sum(axis=1) / random.uniform(0.03, 0.12) ** 2)
        sheet = ranges[centre] * (1 + (offsets * random.normal(0, 0.7, 3)).sum(axis=1))
        # Only inwards, so that no flake ends up behind its ray's surface.
        drawn = (random.random(len(flakes)) < pull * random.uniform(0.5, 1.5)) & (sheet < ranges)
        ranges[drawn] = np.abs(
            sheet[drawn] + random.normal(0, random.uniform(*_PLUME_DEPTHS), drawn.sum())
        )
    return directions * ranges[:, None]  # type: ignore[no-any-return]


def snowed_on(example: Example, random: Generator) -> Example:
    """With simulated weather, on a receiver of any sensitivity and any blind range."""
    blind = log_uniform(random, 0.3, 3.5)
    optics = Optics(
        divergence=random.uniform(0.002, 0.004),
        aperture=random.uniform(0.005, 0.015),
        floor=log_uniform(random, 6e-6, 1e-4),
        blind_range=blind,
        full_range=blind * random.uniform(1.3, 3.5),
        sharing=random.random() ** 3,
        noise=random.uniform(0.003, 0.03),
    )
    # Surfaces of unknown brightness: the darker they are, the more often a flake outshines them.
    brightness = np.exp(random.normal(0, random.uniform(0, 1.5), len(example.xyz)))
    modes: tuple[Returns, ...] = ("single", "dual", "first")
    returns = modes[random.choice(3, p=[0.35, 0.3, 0.35])]
    fall = snow_on(
        Scan(PointCloud.from_array(np.column_stack([example.xyz, brightness]))),
        log_uniform(random, 0.15, 4),
        seed=int(random.integers(1 << 31)),
        kind="rain" if random.random() < 0.1 else "snow",
        gusts=random.uniform(0, 1.2),
        returns=returns,
        optics=optics,
    )
    # Thinning the flakes gives light snow that still reaches far, and bounds the heaviest.
    share = min(log_uniform(random, 0.0007, 1), 0.25) * len(fall.snow) / max(fall.snow.sum(), 1)
    flakes = fall.snow & (random.random(len(fall.snow)) < share)
    blocked = fall.source_rows[flakes]
    kept = np.ones(len(example.xyz), np.bool_)
    if returns != "dual":
        kept[blocked[blocked >= 0]] = False
    count = np.count_nonzero(flakes)
    return Example(
        np.concatenate([example.xyz[kept], _with_plumes(fall.cloud.xyz[flakes], random)]),
        np.append(example.snow[kept], np.ones(count, np.bool_)),
        np.append(example.weight[kept], np.ones(count, np.float32)),
    )
