"""Labels for unlabelled scans, from a model that has never seen their sensor."""

from dataclasses import replace

import numpy as np

from desnow.geometry.beams import beam_numbers
from desnow.geometry.scan import Scan
from desnow.methods.raynet.model import Model
from desnow.training.augmentation import Example

_THINNINGS = (1, 2, 3)  # The teacher sees one beam in so many.
_SURELY_SCENE = 0.03  # The mean probability under which a point is labelled scene.
_SURELY_SNOW = 0.25  # That over which it is snow: low, since the teacher misses dense gusts.


def self_label(teacher: Model, example: Example) -> Example:
    """The teacher also sees every second and every third beam alone.

    A gust that is dense enough to pass for a surface falls apart then, while a surface stays one.
    Points that stay in doubt weigh nothing.
    """
    beams, total = beam_numbers(example.xyz), np.zeros(len(example.xyz))
    for every in _THINNINGS:
        for share in (beams % every == first for first in range(every)):
            scan = Scan(example[share].cloud(), threads=1)
            total[share] += scan.to_rows(teacher.probabilities(scan))
    probability = total / len(_THINNINGS)
    sure = (probability < _SURELY_SCENE) | (probability > _SURELY_SNOW)
    return replace(example, snow=probability > _SURELY_SNOW, weight=example.weight * sure)


def scene_of(labelled: Example) -> Example:
    """What is surely no snow, for the simulator to snow on."""
    return labelled[~labelled.snow & (labelled.weight > 0)]
