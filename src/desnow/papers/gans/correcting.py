"""From a GAN's corrected image back to points."""

from typing import NamedTuple

import numpy as np
import torch

from desnow.cloud import Singles
from desnow.geometry.index.neighbours import PointIndices
from desnow.papers.gans.models import Gan
from desnow.papers.segmentation.encoding import ImageInput, encode
from desnow.papers.segmentation.runner import Runner
from desnow.papers.segmentation.sensor import Measurements

_FARTHEST = 7.0  # ln(1 + range) of about a kilometre.


class Corrected(NamedTuple):
    points: PointIndices
    """Those that own a pixel."""
    ranges: Singles
    intensities: Singles
    """From 0 to 1."""


@torch.inference_mode()
def correct(runner: Runner, scan: Measurements) -> Corrected:
    encoded = encode(runner.design, scan.xyz, scan.intensity)
    pixels, gan = encoded.input, runner.network
    assert isinstance(pixels, ImageInput)
    assert isinstance(gan, Gan)
    correction = gan.correction(pixels.image().to(runner.device, runner.dtype)).float().cpu()
    values = pixels.features + correction[0].flatten(1).T[pixels.cells]
    intensities = (values[:, 1].expm1() / 255).clamp(0, 1).numpy()
    return Corrected(np.flatnonzero(encoded.points), to_metres(values[:, 0]), intensities)


def to_metres(log_ranges: torch.Tensor) -> Singles:
    return log_ranges.clamp(0, _FARTHEST).expm1().numpy()
