"""From snowy and clear scans to a GAN's weights file."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import torch
from skimage.filters import threshold_otsu
from torch import Tensor

from desnow.datasets.semantic_kitti import spread_over
from desnow.geometry.beams import firings
from desnow.io.weights import Weights, card_for
from desnow.papers.gans.course import GanCourse, GanRecipe
from desnow.papers.gans.images import check_unpaired, images_of, measure
from desnow.papers.gans.models import Gan, filled
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.sensor import SensorProfile, beam_rows, points_and_rings
from desnow.training.course import Epoch, Run
from desnow.training.state import halved, to_arrays
from desnow.training.trainer import fit
from desnow.training.unlabelled import Scans

_SURVEYED_SCANS = 8
_LEAST_THRESHOLD = 0.05  # A GAN that moves nothing has found no snow.


def train_gan(
    design: Design,
    recipe: GanRecipe,
    run: Run,
    snowy: Scans,
    clear: Scans,
    *,
    image_width: int | None = None,
    notes: Mapping[str, Any] | None = None,
) -> tuple[Weights, list[Epoch]] | None:
    """Only DDP's rank 0 gets a result. Equal domains make this the identity test's training."""
    first = snowy.read(snowy.paths[0])
    surveyed = [measure(snowy, path) for path in spread_over(snowy.paths, _SURVEYED_SCANS)]
    width = (
        max(round((image_width or firings(*points_and_rings(first))) / design.stride), 2)
        * design.stride
    )
    design = replace(design, layout=replace(beam_rows(first), width=width, layers=1))
    of_snowy, of_clear = images_of(design, snowy), images_of(design, clear)
    if snowy != clear:
        check_unpaired(snowy, clear, of_snowy, of_clear)

    course = GanCourse(design, recipe, of_snowy, of_clear, run.seed)
    history = fit(course, run)
    if history is None:
        return None
    course.gan.cpu().threshold.fill_(_threshold(course.gan, of_snowy))
    card = card_for(notes, None, ()) | {
        "snowy_scans": len(snowy),
        "clear_scans": len(clear),
        "identity_test": snowy == clear,
        "recipe": {**asdict(recipe), "epochs": len(history), "seed": run.seed},
    }
    sensor = SensorProfile.of(surveyed, with_intensity=True)
    config = {"design": design.to_config(), "sensor": asdict(sensor)}
    return Weights(design.model, halved(to_arrays(course.gan.state_dict())), config, card), history


@torch.no_grad()
def _threshold(gan: Gan, snowy: Tensor) -> float:
    """The retreat that best parts the snowy scans' pixels into two groups, by Otsu's rule."""
    images = spread_over(torch.split(snowy, 1), _SURVEYED_SCANS)
    retreats = torch.cat([gan.correction(image)[:, :1][filled(image)] for image in images])
    return max(float(threshold_otsu(retreats.clamp(min=0).numpy())), _LEAST_THRESHOLD)
