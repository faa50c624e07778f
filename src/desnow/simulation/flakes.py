"""The particles that a sensor reports on the rays of a clear scan."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import Strided, kernel
from desnow.compute.threads import both, share
from desnow.geometry.index.neighbours import nearest
from desnow.geometry.index.tree import Tree, build_tree
from desnow.geometry.scan import Scan
from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.empty_rays import empty_rays
from desnow.simulation.gusts import core, gust_field, plume
from desnow.simulation.physics import Echoes, Kind, Optics, Particles, particle_echoes

Returns = Literal["single", "dual", "first"]

_RESOLUTION = 0.15  # Metres within which a particle's echo merges with the surface's.
_RAYS_BESIDE = 4  # That a beam may overlap: left, right, above and below.
_RAYS_AROUND = 8  # That a large flake may cover.
_GRAIN = 3_000  # Rays worth a thread's waking.
_NEAR_REFLECTIVITY = 0.06  # That flakes seem to gain close to a real sensor.
_SPREAD = 0.7  # The standard deviation of such a reflectivity's logarithm.
_PLUME_REFLECTIVITIES = (0.005, 0.1)  # Many particles together fill more of a beam than one.
_CORE_REFLECTIVITIES = (0.001, 0.015)


@dataclass(frozen=True)
class Weather:
    """All but the last are `simulate_snow`'s arguments."""

    rate: float
    kind: Kind
    gusts: float
    cores: int = 0
    plumes: int = 0
    flake_size: float = 0.0
    most: float = math.inf
    """The share of the rays to which the flakes are thinned, for light snow that reaches far."""


class Flakes(NamedTuple):
    xyz: Doubles
    """In metres, in the scan's frame."""
    reflectivity: Doubles
    """As the sensor reports it."""
    points: NDArray[np.intp]
    """The scan's point on each one's ray; or, in the sky, on another ray of its beam."""
    in_sky: Mask
    faded: Mask
    """For each of the scan's points, whether it has grown too faint to be seen."""


def draw_flakes(
    scan: Scan,
    reflectivity: Doubles,
    weather: Weather,
    optics: Optics,
    returns: Returns,
    random: Generator,
) -> Flakes:
    """For a scan of one sensor, whose points have these reflectivities."""
    particles = Particles.falling(weather.kind, max(weather.rate, 1e-9))
    hits = (scan.xyz - scan.origin) / np.maximum(scan.ranges, 1e-300)[:, None]
    sky, sky_sources = empty_rays(hits, scan.ranges)
    directions = np.concatenate([hits, sky])
    free_path = np.append(scan.ranges - _RESOLUTION, np.full(len(sky), np.inf))
    gust = gust_field(directions, weather.gusts, random)
    echoes, tree = both(
        lambda: particle_echoes(particles, optics, free_path, gust, random),
        lambda: build_tree(directions, threads=scan.threads),
        scan.threads,
    )
    echoes += _on_overlapping_beams(echoes, tree, directions, free_path, optics, random)
    rank = echoes.ranges if returns == "first" else -echoes.strength
    echoes = echoes[_best_of_each_ray(echoes.ray, rank, len(directions))]

    # A surface in the scan was detected, however dark or far it seems.
    surface = reflectivity * optics.gain(scan.ranges)
    surface = np.maximum(surface, optics.floor * np.exp(random.uniform(0, 2, len(scan))))
    surface *= np.exp(-2 * particles.extinction * scan.ranges)
    to_beat = np.append(surface * (returns != "first"), np.zeros(len(sky)))
    echoes = echoes[echoes.strength > to_beat[echoes.ray]]
    if len(echoes.ray) > weather.most * len(scan):
        echoes = echoes[random.random(len(echoes.ray)) * len(echoes.ray) < weather.most * len(scan)]
    if len(echoes.ray) and (weather.cores or weather.plumes or weather.flake_size):
        echoes = _gathered(echoes, directions, free_path, weather, optics, random)
        if weather.flake_size and len(tree) > _RAYS_AROUND:
            echoes += _of_large_flakes(echoes, tree, directions, weather.flake_size, random)
        echoes = echoes[
            (echoes.ranges > optics.blind_range) & (echoes.ranges < free_path[echoes.ray])
        ]
        echoes = echoes[_best_of_each_ray(echoes.ray, echoes.ranges, len(directions))]

    ranges = np.abs(echoes.ranges + random.normal(0, optics.noise, len(echoes.ray)))
    if optics.range_step:
        ranges = np.ceil(ranges / optics.range_step - 1).clip(1) * optics.range_step
    seeming = echoes.strength / optics.gain(echoes.ranges)
    near = np.flatnonzero(ranges < optics.bright_range)
    seeming[near] += _NEAR_REFLECTIVITY * random.lognormal(0, _SPREAD, len(near))
    return Flakes(
        scan.origin + directions[echoes.ray] * ranges[:, None],
        np.maximum(seeming - optics.black_level, 0),
        np.append(np.arange(len(scan)), sky_sources)[echoes.ray],
        echoes.ray >= len(scan),
        surface < optics.floor,
    )


def _gathered(
    echoes: Echoes,
    directions: Doubles,
    free_path: Doubles,
    weather: Weather,
    optics: Optics,
    random: Generator,
) -> Echoes:
    """With the cores of gusts added, and some of the flakes drawn into plumes."""

    def together(rays: NDArray[np.intp], ranges: Doubles, span: tuple[float, float]) -> Echoes:
        reflectivity = log_uniform(random, *span) * random.lognormal(0, _SPREAD, len(rays))
        return Echoes(rays, ranges, reflectivity * optics.gain(ranges))

    flakes = directions[echoes.ray] * echoes.ranges[:, None]
    for _ in range(weather.cores):
        echoes += together(*core(directions, flakes, free_path, random), _CORE_REFLECTIVITIES)
    own, free = directions[echoes.ray], free_path[echoes.ray]
    for _ in range(weather.plumes):
        drawn, ranges = plume(own, echoes.ranges, free, random)
        echoes.ranges[drawn] = ranges
        echoes.strength[drawn] = together(drawn, ranges, _PLUME_REFLECTIVITIES).strength
    return echoes


def _of_large_flakes(
    echoes: Echoes, tree: Tree, directions: Doubles, size: float, random: Generator
) -> Echoes:
    """Near the sensor, a flake is wider than the gap between firings, and shows on several."""
    beside = _rays_beside(tree, directions, echoes.ray, _RAYS_AROUND)[0]
    gaps = (directions[beside] - directions[echoes.ray, None]) * echoes.ranges[:, None, None]
    gaps[..., 2] *= one_of(random, (1, 20, 20))  # Other beams mostly pass when it has fallen on.
    radii = random.exponential(size / 2, (len(beside), 1))
    flakes, sides = np.nonzero(np.linalg.norm(gaps, axis=2) < radii)
    return Echoes(beside[flakes, sides], echoes.ranges[flakes], echoes.strength[flakes])


def _on_overlapping_beams(
    echoes: Echoes,
    tree: Tree,
    directions: Doubles,
    free_path: Doubles,
    optics: Optics,
    random: Generator,
) -> Echoes:
    """Near the sensor, beams overlap, and one particle shows on several rays."""
    if len(tree) <= _RAYS_BESIDE:
        return echoes[np.arange(0)]
    (beside, gaps), (factors, draws) = both(
        lambda: _rays_beside(tree, directions, echoes.ray, _RAYS_BESIDE),
        lambda: random.random((2, len(echoes.ray), _RAYS_BESIDE)),
        tree.threads,
    )
    gaps *= echoes.ranges[:, None]
    gaps /= optics.width(echoes.ranges)[:, None]
    shared = np.flatnonzero(draws < optics.sharing * (1 - gaps))
    rays, sources = beside.take(shared), shared // _RAYS_BESIDE
    ranges = echoes.ranges[sources]
    strength = echoes.strength[sources] * (0.2 + 0.8 * factors.take(shared))
    return Echoes(rays, ranges, strength)[(strength > optics.floor) & (ranges < free_path[rays])]


def _rays_beside(
    tree: Tree, directions: Doubles, rays: NDArray[np.intp], count: int
) -> tuple[NDArray[np.intp], Doubles]:
    """For each of some rays, those that are nearest to it, and their angles from it."""
    ray_of_point = np.empty(len(tree), np.intp)
    ray_of_point[tree.point_of_row] = np.arange(len(directions))
    is_lit, points = np.zeros(len(tree), np.bool_), tree.point_of_row[rays]
    is_lit[points] = True
    lit = np.flatnonzero(is_lit)
    found = share(
        lambda start, stop: nearest(tree, lit[start:stop], count),
        len(lit),
        tree.threads,
        _GRAIN,
    )
    beside = ray_of_point.take(np.concatenate(found)).take(is_lit.cumsum()[points] - 1, axis=0)
    return beside, _gaps(directions, rays, beside)


@kernel
def _gaps(directions: Strided, rays: NDArray[np.intp], beside: NDArray[np.intp]) -> Doubles:
    gaps = np.empty(beside.shape)
    for index in range(len(rays)):
        for side in range(beside.shape[1]):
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
