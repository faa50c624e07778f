"""A scan as other sensors, mountings and weather would have given it, for training and testing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, Floats, Mask, PointCloud
from desnow.geometry.beams import beam_numbers
from desnow.geometry.index.direction_grid import direction_grid, nearest_directions
from desnow.geometry.index.neighbours import are_isolated
from desnow.geometry.scan import Scan
from desnow.sensors.placement import as_stated
from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Placed
from desnow.simulation.flakes import Returns, Weather, draw_flakes
from desnow.simulation.intensities import as_intensities, intensities_of
from desnow.simulation.obstacles import rod
from desnow.simulation.physics import Optics
from desnow.simulation.scanning import cast_things

_FLAKES_PER_PLUME = 250  # At the least.
_USUAL_SHARE = 0.1  # Of the rays meet a flake, unless the flakes are thinned.
_NEAR_BLIND_RANGE = 1.2  # Metres. A sensor that sees nearer than this meets flakes on many rays.
_GROUND = -2.0  # Metres: the foot of a rod, at or under the road of a roof-mounted sensor.
_THING_COST = 6.0  # Of removing a point of an obstacle, against leaving a flake.
_BESIDE = 0.01  # Radians within which a surface's echo shows what lies on a flake's ray.
_CLEARANCE = 0.5  # Metres between a flake that is moved and that surface.
_ROAD_USER_COST = 2.5  # A further factor.
_USUAL_POINTS = 40  # Of an obstacle. Each of fewer is a larger loss, and each of more a smaller.
_FEWEST_POINTS = 4  # Fewer show no thing, and would only teach that lone flakes must stay.


@dataclass(frozen=True)
class Example:
    """Distinct points around a sensor at (0, 0, 0), and which of them are snow."""

    xyz: Floats
    snow: Mask
    weight: NDArray[np.float32]
    """How much a wrong verdict on each point costs."""
    intensity: NDArray[np.float32] | None = None
    """On the scan's own scale, if it has any."""

    @classmethod
    def of(
        cls, cloud: PointCloud, snow: Mask | None = None, weight: Floats | None = None
    ) -> "Example":
        return cls.of_scan(as_stated(cloud, threads=1), snow, weight)

    @classmethod
    def of_scan(
        cls, scan: Scan, snow: Mask | None = None, weight: Floats | None = None
    ) -> "Example":
        intensity = intensities_of(scan.cloud)
        return cls(
            (scan.xyz - scan.origin).astype(np.float32),
            np.zeros(len(scan), np.bool_) if snow is None else scan.to_points(snow),
            np.ones(len(scan), np.float32) if weight is None else scan.largest(weight),
            None if intensity is None else scan.largest(intensity),
        )

    def __getitem__(self, kept: Mask | NDArray[np.intp]) -> "Example":
        intensity = None if self.intensity is None else self.intensity[kept]
        return Example(self.xyz[kept], self.snow[kept], self.weight[kept], intensity)

    def joined(
        self, xyz: Floats, reflectivity: Doubles, *, snow: bool, weight: float | Doubles
    ) -> "Example":
        """With more points after its own. Their reflectivities are put on its scale."""
        intensity = self.intensity
        if intensity is not None:
            added = as_intensities(reflectivity, intensity)
            intensity = np.concatenate([intensity, added], dtype=np.float32)
        return Example(
            np.concatenate([self.xyz, xyz], dtype=np.float32),
            np.append(self.snow, np.full(len(xyz), snow)),
            np.append(self.weight, np.full(len(xyz), weight, np.float32)),
            intensity,
        )

    def cloud(self, *, intensity: bool = False) -> PointCloud:
        fields = [self.intensity] if intensity and self.intensity is not None else []
        return PointCloud.from_array(np.column_stack([self.xyz, *fields]).astype(np.float32))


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


def in_sector(xyz: Floats, width: float, random: Generator) -> Mask:
    """A span of so many degrees of azimuth, around one of the points."""
    return towards(xyz, random.choice(xyz), width)


def towards(xyz: Floats, place: Floats, width: float) -> Mask:
    """A span of so many degrees of azimuth, around a place."""
    azimuths, middle = (np.degrees(np.arctan2(*each.T[1::-1])) for each in (xyz, place))
    return np.asarray(abs((azimuths - middle + 180) % 360 - 180) <= width / 2)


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
        figure = figure.painted(one_of(random, (0, log_uniform(random, 0.005, 0.3))))
        rods.append(figure.at(x, y, _GROUND, random.uniform(0, math.tau)))
    return with_things(example, rods, random, sky=False)


def with_things(
    example: Example, things: Sequence[Placed], random: Generator, *, sky: bool = True
) -> Example:
    """As any sensor would see them. Their echoes come last."""
    hidden, seen = cast_things(
        example.xyz,
        things,
        random,
        divergence=random.uniform(0, 0.003),
        noise=random.uniform(0.002, 0.025),
        dual_return=random.random() < 1 / 3,
        sky=sky,
    )
    points = np.bincount(seen.things)[seen.things]
    factors = np.where(points < _FEWEST_POINTS, 0.2, np.sqrt(_USUAL_POINTS / points).clip(0.4, 2))
    factors *= np.array([_ROAD_USER_COST if each.kind else 1 for each in things])[seen.things]
    return example[~hidden].joined(
        seen.xyz, seen.reflectivity, snow=False, weight=_THING_COST * factors
    )


def lighter(example: Example, random: Generator) -> Example:
    """With fewer flakes. Stray points thin out too, since many are flakes that went unlabelled."""
    scan = Scan(example.cloud(), threads=1)
    stray = are_isolated(scan.tree, scan.ranges < 15, 0.1 + 0.015 * scan.ranges, 2, "l2")
    loose = example.snow | scan.to_rows(stray)
    return example[~loose | (random.random(len(loose)) < log_uniform(random, 0.005, 1))]


def farther(example: Example, factor: float) -> Example:
    """With its flakes so many times as far away, but for those that the scene would then hide."""
    scene, flakes = example.xyz[~example.snow], example.xyz[example.snow]
    if not len(scene):
        return example
    reach, ranges = (np.linalg.norm(each, axis=1, keepdims=True) for each in (scene, flakes))
    grid = direction_grid((scene / reach).T.astype("f4", "C"), np.zeros(len(scene), np.uint8), 1)
    behind, _ = nearest_directions(grid, flakes / ranges, within=_BESIDE)
    kept = ~example.snow
    kept[example.snow] = ((behind < 0) | (factor * ranges + _CLEARANCE < reach[behind, 0]))[:, 0]
    return replace(example, xyz=example.xyz * np.where(example.snow, factor, 1)[:, None])[kept]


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
    tilt = random.normal(0, 2.5 if random.random() < 0.93 else 20)  # Mostly, up can be found.
    turned = np.einsum("ij,kj->ik", xyz, rotation(random.uniform(0, 360), tilt))
    return replace(example, xyz=turned)


def any_optics(random: Generator) -> Optics:
    """A receiver of any sensitivity and any blind range."""
    blind = log_uniform(random, 0.3, 3.5) if random.random() < 0.65 else random.uniform(2, 3.5)
    return Optics(
        divergence=random.uniform(0.002, 0.004),
        aperture=random.uniform(0.005, 0.02),
        floor=log_uniform(random, 6e-6, 1e-4),
        blind_range=blind,
        full_range=blind * random.uniform(1.1, 3.5),
        sharing=random.random() ** (1 if blind < _NEAR_BLIND_RANGE else 4),
        noise=random.uniform(0.003, 0.03),
        range_step=random.uniform(0.04, 0.12) * (random.random() < 0.1),
        black_level=one_of(random, (0, *[log_uniform(random, 0.003, 0.06)] * 2)),
        bright_range=random.uniform(1, 3),
    )


def any_weather(random: Generator, optics: Optics, rays: int) -> Weather:
    """For a scan of so many rays. Light snow forms no plumes and no cores."""
    most = log_uniform(random, one_of(random, (0.0007, 0.02)), 0.5)
    sheets = int(min(min(most, _USUAL_SHARE) * rays // _FLAKES_PER_PLUME, 30))
    is_near = optics.blind_range < _NEAR_BLIND_RANGE
    return Weather(
        rate=log_uniform(random, 0.15, 4),
        kind="rain" if random.random() < 0.1 else "snow",
        gusts=random.uniform(0, 1.2),
        cores=int(random.integers(min(sheets, 3) + 1)) * (random.random() < 0.5),
        plumes=int(random.integers(sheets + 1)) * (random.random() < 0.6),
        flake_size=random.uniform(0.002, 0.012) * (is_near and random.random() < 0.6),
        most=most,
    )


def snowed_on(
    example: Example,
    random: Generator,
    weather: Weather | None = None,
    optics: Optics | None = None,
    returns: Returns | None = None,
) -> Example:
    """With simulated weather, whose flakes come last. What is not given is drawn."""
    optics = optics or any_optics(random)
    weather = weather or any_weather(random, optics, len(example.xyz))
    returns = returns or one_of(random, get_args(Returns))
    scan = Scan(PointCloud.from_array(example.xyz), threads=1)
    # The darker the surfaces are, the more often a flake outshines them.
    surfaces = random.lognormal(math.log(0.12), random.uniform(0, 1.5), len(scan)).clip(0.02, 1)
    flakes = draw_flakes(scan, surfaces, weather, optics, returns, random)
    hidden = np.zeros(len(scan), np.bool_)
    hidden[flakes.points[~flakes.in_sky]] = returns != "dual"
    reflectivity = flakes.reflectivity * log_uniform(random, 0.5, 4)  # Calibrations differ.
    return example[~scan.to_rows(hidden)].joined(flakes.xyz, reflectivity, snow=True, weight=1)
