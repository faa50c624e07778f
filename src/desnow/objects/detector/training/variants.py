"""New scenes to learn from: sectors of synthetic towns, and of real scans with figures put in."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles
from desnow.datasets.boxes import KINDS
from desnow.geometry.ground import heights_above_ground
from desnow.geometry.index.tree import Indices
from desnow.objects.detector.training.scenes import NONE, UNBOXED, UNLABELLED, Scene
from desnow.objects.segmenting import CLEARANCE
from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Placed, put
from desnow.simulation.scanning import cast_things, in_view, scan_things
from desnow.simulation.sensors import Sensor, random_sensor, spinning
from desnow.simulation.solids import solid, turning
from desnow.simulation.town.layout import Stock, Town
from desnow.training.augmentation import Example, rotation, snowed_on, sparser
from desnow.training.thinning import voxel_grid

_HALF_WIDTH = 40.0  # Degrees. The grid makes all directions alike, so a sector teaches as much.
_VIEWS = (-0.12, 0.12, 0.5, 0.88, 1.12, 1.5)  # Half turns. Most road users are along the street.
_SNOW_SHARE = 0.08  # Of the scenes.
_SPARSE_SHARE = 0.15  # Of the sensors are made to have 32 even beams, which are common and hard.
_MERGED_SHARE = 0.15  # Of the synthetic scenes: those with a second sensor.
_ROUGHEST, _HIGHEST_SWELL = 0.02, 0.15  # Metres, of each of three waves in ranges and in heights.
_FEWEST_POINTS = 100  # A sector with fewer is not worth varying.
# The roles of the figures that are put into real scans, each as often as it is drawn.
_ADDED = (
    ("pedestrian",) * 5 + ("rider", "rider", "cycle", "cycle", "car") + ("furniture", "plant") * 2
)


def _scene_of(things: Sequence[Placed], xyz: Doubles, owners: Indices) -> Scene:
    return Scene(
        xyz,
        owners,
        np.array([KINDS.index(each.kind) if each.kind else NONE for each in things], np.int32),
        np.array([each.foot for each in things], np.float64),
        np.array([max(each.size[:2]) for each in things], np.float64),
    )


def headings(random: Generator) -> Doubles:
    """Of the views of one town, which takes longer to lay out than to scan."""
    return np.asarray(random.normal(math.pi * np.array(_VIEWS), 0.25))


def _sensor(random: Generator) -> Sensor:
    sensor = random_sensor(random, _HALF_WIDTH)
    if random.random() < _SPARSE_SHARE:
        elevations = np.linspace(random.uniform(-32, -22), random.uniform(8, 16), 32)
        rays = spinning(elevations, random.uniform(0.17, 0.4), half_width=_HALF_WIDTH)
        sensor = replace(sensor, directions=rays)
    if random.random() < 0.7:  # On a car's roof, as most are.
        sensor = replace(sensor, height=random.uniform(1.6, 2.1))
    return sensor


def synthetic(town: Town, heading: float, random: Generator) -> Scene:
    things = in_view(town.things, heading, math.radians(_HALF_WIDTH))
    sensor = _sensor(random)
    if random.random() < 0.3:  # The sensor's own vehicle is no object.
        size = (*random.uniform([2, 1.4], [5, 2]), sensor.height - random.uniform(0.25, 0.5))
        body = solid((0, 0, size[2] / 2), size, (0.5, 0.5, 0.2), taper=(0.5, 0.3, 0.2), gaps=0.2)
        things.append(Placed(np.array([body]), None, (0, 0, 0), (1, 1, 1)))
    tilt = random.normal(0, one_of(random, (0.7, 1.5, 3)))
    turn = turning(heading) @ rotation(0, tilt) @ turning(random.normal(0, 0.01))
    across = turning(heading + math.pi / 2)
    turn = across @ rotation(0, random.normal()) @ across.T @ turn  # A roll.
    place = np.array([0, 0, sensor.height])
    scene = _scene_of(things, *scan_things(things, sensor, turn, place, random)[:2])
    scene = replace(scene, centres=(scene.centres - place) @ turn)
    if random.random() < _MERGED_SHARE:
        shift = random.normal(0, [0.5, 0.5, 0.2]) * one_of(random, (0.2, 1, 1.5))
        second = random_sensor(random, _HALF_WIDTH)
        xyz, owners = scan_things(things, second, turn, place + turn @ shift, random)[:2]
        scene = scene.with_points(xyz + shift, owners)
    return _finished(_uneven(scene, random), random)


def _uneven(scene: Scene, random: Generator) -> Scene:
    """Real ground rolls, and no real surface is as smooth as a solid's."""

    def waves(lengths: tuple[float, float]) -> Doubles:
        ways = random.normal(0, math.pi / log_uniform(random, *lengths), (3, 3))
        phases = (scene.xyz @ ways + random.uniform(0, math.tau, 3)).astype(np.float32)
        return np.asarray(np.sin(phases) @ np.ones(3))

    ranges = np.sqrt(np.einsum("ij,ij->i", scene.xyz, scene.xyz))
    xyz = scene.xyz * (1 + _ROUGHEST * random.random() * waves((0.2, 1)) / ranges)[:, None]
    xyz[:, 2] += _HIGHEST_SWELL * random.random() ** 2 * waves((12, 40))
    return replace(scene, xyz=xyz)


def varied(scene: Scene, random: Generator, stock: Stock, real: Stock) -> Scene:
    """A sector of a real scan, often around a thing, as another sensor might have seen it."""
    x, y, _ = random.choice(scene.xyz[scene.kinds[scene.owners] != UNLABELLED])
    kind = random.integers(len(KINDS) + 2)  # Those of the kind `NONE` are false alarms.
    if kind <= NONE and len(some := np.flatnonzero(scene.kinds[len(UNBOXED) :] == kind)):
        x, y, _ = scene.centres[len(UNBOXED) + random.choice(some)]
    heading = math.atan2(y, x) + random.normal(0, 0.3)
    along = scene.xyz[:, :2] @ (math.cos(heading), math.sin(heading))
    ranges = np.hypot(scene.xyz[:, 0], scene.xyz[:, 1])
    scene = scene[along > math.cos(math.radians(_HALF_WIDTH)) * ranges]
    if len(scene.xyz) < _FEWEST_POINTS:
        return scene
    build = np.exp(random.normal(0, 0.04, 3)) * (1, one_of(random, (-1, 1)), 1)
    scene = scene.moved(build[:, None] * turning(-heading), np.zeros(3))
    scene = scene[sparser(_numbered(scene), random).weight.astype(np.intp)]
    if random.random() < 0.8:
        scene = _with_figures(scene, random, stock, real)
    shift = random.normal(0, 0.1, 3) * (1, 1, 0.5)
    tilt = np.asarray(rotation(0, random.normal(0, 1)), np.float64)
    return _finished(scene.moved(tilt, shift), random)


def _numbered(scene: Scene) -> Example:
    """For the augmentations of snow, whose weights here carry each point's place in the scene."""
    count = len(scene.xyz)
    return Example(scene.xyz, np.zeros(count, np.bool_), np.arange(count, dtype=np.float32))


def _with_figures(scene: Scene, random: Generator, stock: Stock, real: Stock) -> Scene:
    """Figures stand on free ground, and stop the scan's own rays."""
    heights, ranges = heights_above_ground(scene.xyz), np.linalg.norm(scene.xyz, axis=1)
    ground = scene.xyz[(heights < 0.1) & (ranges > 4) & (ranges < 40)]
    if not len(ground):
        return scene
    taken = scene.xyz[(heights > 2 * CLEARANCE) & (heights < 2)][::3, :2]
    odds, figures = np.hypot(ground[:, 0], ground[:, 1]) ** 2.5, []
    for x, y, z in random.choice(ground, random.integers(2, 12), p=odds / odds.sum()):
        role = one_of(random, _ADDED)
        figure = one_of(random, (real if role in real and random.random() < 0.5 else stock)[role])
        room = 0.1 + figure.size[0] / 2
        if (np.hypot(taken[:, 0] - x, taken[:, 1] - y) > room).all():
            figures.append(put(figure, (x, y, z), random.uniform(0, math.tau), random))
            outline = room * np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (0, 0)])
            taken = np.vstack([taken, np.add(outline, (x, y))])
    if not figures:
        return scene
    hidden, seen = cast_things(scene.xyz, figures, random, sky=False)
    kept = random.random(len(seen.xyz)) > 0.3 * random.random()
    return scene[~hidden].joined(_scene_of(figures, seen.xyz[kept], seen.things[kept]))


def _finished(scene: Scene, random: Generator) -> Scene:
    """Perhaps in snow, of which some or all was removed; perhaps thinned, or off its origin."""
    if random.random() < _SNOW_SHARE and len(scene.xyz) > _FEWEST_POINTS:
        snowy = snowed_on(_numbered(scene), random)
        flakes = snowy.xyz[snowy.snow]
        left = flakes[random.random(len(flakes)) < one_of(random, (0.02, 0.2, 1))]
        scene = scene[snowy.weight[~snowy.snow].astype(np.intp)]
        scene = scene.with_points(np.asarray(left, np.float64), np.zeros(len(left), np.int32))
    if random.random() < 0.04:
        scene = scene[voxel_grid(scene.xyz, log_uniform(random, 0.05, 0.2), centroid=False)[1]]
    if random.random() < 0.04:  # In a vehicle's frame, with a sensor that could not be found.
        scene = scene.moved(np.eye(3), random.uniform([-1.5, -1.5, 0], [1.5, 1.5, 2]))
    return scene
