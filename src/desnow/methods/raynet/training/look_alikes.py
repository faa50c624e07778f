"""Standing real things that look like snow in a scan's rays."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles, Floats
from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Placed
from desnow.simulation.obstacles import MAKERS
from desnow.training.augmentation import Example

# How often each kind stands in a scan, and its top speed in metres a second.
_KINDS = {
    "person": (5, 2.5),
    "child": (5, 2.5),
    "animal": (1, 4),
    "cyclist": (1, 7),
    "car": (3, 15),
    "rod": (6, 0),
    "wire": (1, 0),
    "stalks": (2, 0),
    "grass": (1, 0),
    "hedge": (1, 0),
    "foliage": (3, 0),
    "glass": (1, 0),
}
ANY = [name for name, (often, _) in _KINDS.items() for _ in range(often)]
THIN = ["stalks"] * 5 + ["grass", "grass", "glass", "glass", "hedge", "foliage", "car", "person"]
"""Those that pass for snow even in clear air."""

_DEGREES_EACH = 20  # Of azimuth for a thing, at the most crowded.
_GROUND_REACH = 4.0  # Metres around a thing in which its ground is sought.
_DEEPEST = -2.8  # Metres under the sensor. What lies deeper is a ditch or a reflection.


class Moving(NamedTuple):
    thing: Placed
    velocity: Doubles

    def after(self, seconds: float, motion: Doubles) -> Placed:
        """So much later, and then in another scan's frame."""
        shift = np.eye(4)
        shift[:2, 3] = np.multiply(seconds, self.velocity)
        return self.thing.moved(motion @ shift)


def look_alikes(example: Example, kinds: list[str], random: Generator) -> list[Moving]:
    """A few, on the ground. Where it snows, half of them stand towards flakes, or among them."""
    sample = np.flatnonzero(~example.snow)[::7]
    scene, flakes = example.xyz[sample], example.xyz[example.snow]
    if not len(scene):
        return []
    degrees = len(np.unique(np.degrees(np.arctan2(scene[:, 1], scene[:, 0])).astype(int)))
    count = random.integers(min(degrees // _DEGREES_EACH, 8) + 1) + 1
    towards = (scene, flakes if len(flakes) else scene)
    return [
        _stood(one_of(random, kinds), one_of(random, towards), scene, random) for _ in range(count)
    ]


def _stood(kind: str, towards: Floats, scene: Floats, random: Generator) -> Moving:
    figure, (x, y, _) = MAKERS[kind](random), towards[random.integers(len(towards))]
    azimuth = math.atan2(y, x) + random.normal(0, 0.03)
    amid = min(math.hypot(x, y), 22) + random.uniform(0, 1.5)
    away = one_of(random, (random.uniform(4, 12), log_uniform(random, 2, 22), max(amid, 2)))
    place = (max(figure.size[:2]) / 3 + away) * np.array([math.cos(azimuth), math.sin(azimuth)])
    near = np.hypot(*(scene[:, :2] - place).T) < _GROUND_REACH
    heights = scene[near if near.sum() > 20 else slice(None), 2]
    ground = max(float(np.quantile(heights, 0.05)), _DEEPEST)
    heading = random.uniform(0, math.tau)
    speed = _KINDS[kind][1] * random.random() * (random.random() < 0.75)
    velocity = speed * np.array([math.cos(heading), math.sin(heading)])
    return Moving(figure.at(place[0], place[1], ground, heading), velocity)
