"""Letting it snow, or rain, on a clear scan."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import CloudLike, Doubles, Mask, PlacementLike, PointCloud, as_cloud
from desnow.compute.jit import Strided, inline, kernel
from desnow.compute.threads import both, share
from desnow.errors import DesnowError, unknown
from desnow.geometry.index.neighbours import nearest
from desnow.geometry.index.tree import Indices, Tree, build_tree
from desnow.geometry.position_fields import set_positions, take_azimuths
from desnow.geometry.scan import Scan
from desnow.sensors.placement import located
from desnow.sensors.plausibility import check_centred
from desnow.simulation.empty_rays import empty_rays
from desnow.simulation.physics import Echoes, Kind, Optics, Particles, particle_echoes

Returns = Literal["single", "dual", "first"]

_HEAVIEST_RATE = 50  # Millimetres of water an hour: a cloudburst.
_USUAL_REFLECTIVITY = 0.12  # Of a scan's median surface, which is mostly road.
_RESOLUTION = 0.15  # Metres within which a particle's echo merges with the surface's.
_RAYS_BESIDE = 4  # That a beam may overlap: left, right, above and below.
_WAVES = 8  # Whose sum is the pattern of the gusts.
_GRAIN = 3_000  # Rays worth a thread's waking.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(11)))  # Taylor's.


@dataclass(frozen=True)
class Snowfall:
    """A scan with simulated weather on it."""

    cloud: PointCloud
    snow: Mask
    """For each of its rows, whether it is a particle."""
    hidden: PointCloud
    """The clear scan's rows that the weather took away."""
    source_rows: NDArray[np.intp]
    """For each row, the clear scan's row on the same ray, or −1 where that ray hit nothing."""


def simulate_snow(
    cloud: CloudLike,
    rate: float = 2.0,
    *,
    seed: int = 0,
    kind: Kind = "snow",
    gusts: float = 0.7,
    returns: Returns = "single",
    origin: PlacementLike | None = None,
    optics: Optics | None = None,
) -> Snowfall:
    """Simulate snow or rain on a clear scan, ray by ray.

    Args:
        cloud: The clear scan, as `desnow.clean` takes it.
        rate: Millimetres of water an hour, from 0 to 50.
        seed: The same seed gives the same weather.
        kind: snow or rain.
        gusts: The spread of the logarithm of the density between directions, from 0 to 3.
        returns: single reports each ray's strongest echo; dual reports the surface as well;
            first reports the nearest echo, however faint.
        origin: The sensor's place in the cloud's frame. By default, the cloud's own origin;
            "auto" finds it.
        optics: The sensor's beam and receiver. By default, `Optics()`.

    Returns:
        The snowy `cloud`, its `snow` mask, the `hidden` rows, and each row's `source_rows` entry.

    Raises:
        DesnowError: If an argument is not valid, or the cloud is no scan around its sensor.
    """
    _check(rate, gusts, seed, returns)
    scan = located(as_cloud(cloud, origin), unasked=False)
    if len(scan.origins) > 1 or scan.basis == "unsure":
        raise DesnowError(
            "the simulator takes the scan of one sensor at a known place. Simulate each sensor's "
            "rows by themselves, with its place as `origin=`"
        )
    check_centred(scan)
    return snow_on(scan, rate, seed, kind, gusts, returns, optics or Optics())


def snow_on(
    scan: Scan, rate: float, seed: int, kind: Kind, gusts: float, returns: Returns, optics: Optics
) -> Snowfall:
    """`simulate_snow` without its checks, which an odd training variant could trip."""
    clear, particles = scan.cloud, Particles.falling(kind, max(rate, 1e-9))
    random = np.random.default_rng(seed)
    rows = scan.first_rows()

    hits = (scan.xyz - scan.origin) / np.maximum(scan.ranges, 1e-300)[:, None]
    sky, sky_sources = empty_rays(hits, scan.ranges)
    directions = np.concatenate([hits, sky])
    free_path = np.append(scan.ranges - _RESOLUTION, np.full(len(sky), np.inf))
    gust = gust_field(directions, gusts, random)
    echoes, tree = both(
        lambda: particle_echoes(particles, optics, free_path, gust, random),
        lambda: build_tree(directions, threads=scan.threads),
        scan.threads,
    )
    echoes = _with_overlapping_beams(echoes, tree, directions, free_path, optics, random)
    rank = echoes.ranges if returns == "first" else -echoes.strength
    best = _best_of_each_ray(echoes.ray, rank, len(directions))
    echoes = Echoes(echoes.ray[best], echoes.ranges[best], echoes.strength[best])

    # A surface in the scan was detected, however dark or far it seems.
    surface = _reflectivity(clear)[rows] * optics.gain(scan.ranges)
    surface = np.maximum(surface, optics.floor * np.exp(random.uniform(0, 2, len(scan))))
    surface *= np.exp(-2 * particles.extinction * scan.ranges)
    to_beat = np.append(surface * (returns != "first"), np.zeros(len(sky)))
    wins = echoes.strength > to_beat[echoes.ray]
    ray = echoes.ray[wins]
    ranges = np.abs(echoes.ranges[wins] + random.normal(0, optics.noise, len(ray)))

    gone = surface < optics.floor
    if returns != "dual":
        gone[ray[ray < len(scan)]] = True
    gone_rows = scan.to_rows(gone)
    kept = np.flatnonzero(~gone_rows)
    # A particle's other fields, such as its ring and time, are those of its ray.
    copied = np.append(kept, np.append(rows, rows[sky_sources])[ray])
    order = np.argsort(copied, kind="stable")
    snowy, snow = clear[copied[order]], order >= len(kept)
    particle = order[snow] - len(kept)
    places = (scan.origin + directions[ray] * ranges[:, None]) / clear.scale
    set_positions(snowy, snow, places[particle], scan)
    if snowy.intensity is not None:
        snowy.intensity[snow] = 0  # A particle fills so little of the beam that it reads as black.
    source_rows = np.append(kept, np.append(rows, np.full(len(sky), -1))[ray])[order]
    take_azimuths(snowy, source_rows < 0, scan)
    return Snowfall(snowy, snow, clear[gone_rows], source_rows)


def _check(rate: float, gusts: float, seed: int, returns: str) -> None:
    if not (isinstance(rate, Real) and 0 <= rate <= _HEAVIEST_RATE):
        raise DesnowError(f"the rate must be from 0 to {_HEAVIEST_RATE} mm/h, not {rate!r}")
    if not (isinstance(gusts, Real) and 0 <= gusts <= 3):
        raise DesnowError(f"gusts must be from 0 to 3, not {gusts!r}")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise DesnowError(f"the seed must be a whole number of 0 or more, not {seed!r}")
    if returns not in get_args(Returns):
        raise unknown("return mode", returns, get_args(Returns))


def gust_field(directions: Doubles, spread: float, random: np.random.Generator) -> Doubles:
    """A smooth, log-normal factor on the density in each direction, 1 on average."""
    waves, phases = random.normal(0, 3, (_WAVES, 3)), random.uniform(0, 7, _WAVES)
    field = _sum_of_waves(np.require(directions.T, np.float64, ["C", "W"]), waves, phases)
    return np.exp(spread * np.sqrt(2 / _WAVES) * field - spread**2 / 2)  # type: ignore[no-any-return]


@inline
def _cosine(angle: float) -> float:
    """To 14 digits. Unlike the library's, it vectorises."""
    half = (angle - math.tau * np.rint(angle * (1 / math.tau))) / 2
    series = 0.0
    for factor in _SINE:
        series = series * (half * half) + factor
    return float(1 - 2 * (half * series) ** 2)


@kernel
def _sum_of_waves(axes: Doubles, waves: Doubles, phases: Doubles) -> Doubles:
    field = np.zeros(axes.shape[1])
    for wave in range(len(waves)):
        u, v, w, phase = waves[wave, 0], waves[wave, 1], waves[wave, 2], phases[wave]
        for ray in range(len(field)):
            field[ray] += _cosine(u * axes[0, ray] + v * axes[1, ray] + w * axes[2, ray] + phase)
    return field


def _with_overlapping_beams(
    echoes: Echoes,
    tree: Tree,
    directions: Doubles,
    free_path: Doubles,
    optics: Optics,
    random: np.random.Generator,
) -> Echoes:
    """Near the sensor, beams overlap, and one particle shows on several rays."""
    if len(tree) <= _RAYS_BESIDE:
        return echoes
    (beside, gaps), (factors, draws) = both(
        lambda: _rays_beside(tree, directions, echoes.ray),
        lambda: random.random((2, len(echoes.ray), _RAYS_BESIDE)),
        tree.threads,
    )
    gaps *= echoes.ranges[:, None]
    gaps /= optics.width(echoes.ranges)[:, None]
    shared = np.flatnonzero(draws < optics.sharing * (1 - gaps))
    rays, sources = beside.take(shared), shared // _RAYS_BESIDE
    ranges = echoes.ranges[sources]
    strength = echoes.strength[sources] * (0.2 + 0.8 * factors.take(shared))
    seen = (strength > optics.floor) & (ranges < free_path[rays])
    return Echoes(
        np.append(echoes.ray, rays[seen]),
        np.append(echoes.ranges, ranges[seen]),
        np.append(echoes.strength, strength[seen]),
    )


def _rays_beside(
    tree: Tree, directions: Doubles, rays: NDArray[np.intp]
) -> tuple[Indices, Doubles]:
    """For each of some rays, those that are nearest to it, and their angles from it."""
    ray_of_point = np.empty(len(tree), np.int32)
    ray_of_point[tree.point_of_row] = np.arange(len(directions))
    is_lit, points = np.zeros(len(tree), np.bool_), tree.point_of_row[rays]
    is_lit[points] = True
    lit = np.flatnonzero(is_lit)
    found = share(
        lambda start, stop: nearest(tree, lit[start:stop], _RAYS_BESIDE),
        len(lit),
        tree.threads,
        _GRAIN,
    )
    beside = ray_of_point.take(np.concatenate(found)).take(is_lit.cumsum()[points] - 1, axis=0)
    return beside, _gaps(directions, rays, beside)


@kernel
def _gaps(directions: Strided, rays: NDArray[np.intp], beside: Indices) -> Doubles:
    gaps = np.empty(beside.shape)
    for index in range(len(rays)):
        for side in range(_RAYS_BESIDE):
            ray, other, squared = np.uint64(rays[index]), np.uint64(beside[index, side]), 0.0
            for axis in range(3):
                squared += (directions[other, axis] - directions[ray, axis]) ** 2
            gaps[index, side] = math.sqrt(squared)
    return gaps


def _best_of_each_ray(rays: NDArray[np.intp], rank: Doubles, count: int) -> NDArray[np.intp]:
    """For each ray with echoes, the first of those that rank lowest."""
    lowest, first = np.full(count, np.inf), np.full(count, len(rays))
    np.minimum.at(lowest, rays, rank)
    tied = np.flatnonzero(rank == lowest[rays])
    np.minimum.at(first, rays[tied], tied)
    return first[first < len(rays)]


def _reflectivity(cloud: PointCloud) -> Doubles:
    """A guess for each row, from its intensity against the others' and so on any scale."""
    intensity = cloud.intensity
    if intensity is not None and intensity.ndim == 1 and intensity.dtype.kind in "fiu":
        values = np.nan_to_num(intensity.astype(np.float64), posinf=0)
        if (values > 0).any():
            return np.clip(_USUAL_REFLECTIVITY * values / np.median(values[values > 0]), 0.02, 1)
    return np.full(len(cloud), _USUAL_REFLECTIVITY)
