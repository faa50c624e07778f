"""From snowy and clear scans to a GAN's weights file."""

from dataclasses import asdict, replace

import torch
from skimage.filters import threshold_otsu
from torch import Tensor

from desnow.datasets.semantic_kitti import spread_over
from desnow.geometry.beams import firings
from desnow.io.weights import Weights
from desnow.papers.gans.images import check_unpaired, images_of, measure
from desnow.papers.gans.models import Gan, filled
from desnow.papers.gans.task import GanRecipe, GanTask
from desnow.papers.segmentation.design import PUBLISHED, Design
from desnow.papers.segmentation.sensor import SensorProfile, beam_rows, points_and_rings
from desnow.training.run import Run, Trained
from desnow.training.state import halved, to_arrays
from desnow.training.trainer import fit
from desnow.training.unlabelled import Scans

_SURVEYED_SCANS = 8  # Enough to describe the sensor, and to set the threshold.
_LEAST_THRESHOLD = 0.05  # A GAN that moves nothing has found no snow.


def gan_design(model: str, depth: int = 2, width: int = 8) -> Design:
    """By default smaller than the thesis's generator, so that a CPU can train it."""
    return replace(PUBLISHED["basic-segmenter"], model=model, depth=depth, width=width)


def train_gan(
    design: Design,
    recipe: GanRecipe,
    run: Run,
    snowy: Scans,
    clear: Scans,
    *,
    image_width: int | None = None,
) -> Trained | None:
    """Only DDP's rank 0 gets a result. Equal domains make this the identity test's training."""
    run = run.with_default_epochs(recipe.epochs)
    recipe = replace(recipe, epochs=run.epochs)
    snowy, clear = snowy.at_most(run.most_scans), clear.at_most(run.most_scans)
    first = snowy.reading.read(snowy.paths[0])
    surveyed = [measure(snowy, path) for path in spread_over(snowy.paths, _SURVEYED_SCANS)]
    columns = image_width or firings(*points_and_rings(first))
    width = max(round(columns / design.stride), 2) * design.stride
    design = replace(design, layout=replace(beam_rows(first), width=width, layers=1))
    of_snowy, of_clear = images_of(design, snowy), images_of(design, clear)
    if snowy != clear:
        check_unpaired(snowy, clear, of_snowy, of_clear)

    task = GanTask(design, recipe, of_snowy, of_clear, run.seed)
    history = fit(task, run)
    if history is None:
        return None
    task.gan.cpu().threshold.fill_(_threshold(task.gan, of_snowy))
    files = {"snowy": snowy.names(), "clear": clear.names()}
    card = run.card(files, {**asdict(recipe), "epochs": len(history)})
    card |= {"snowy_scans": len(snowy), "clear_scans": len(clear), "identity_test": snowy == clear}
    sensor = SensorProfile.of(surveyed, with_intensity=True)
    config = {"design": design.to_config(), "sensor": asdict(sensor)}
    return Weights(design.model, halved(to_arrays(task.gan.state_dict())), config, card), history


@torch.no_grad()
def _threshold(gan: Gan, snowy: Tensor) -> float:
    """The growth in range that best parts the snowy scans' pixels in two, by Otsu's rule."""
    images = spread_over(torch.split(snowy, 1), _SURVEYED_SCANS)
    growths = torch.cat([gan.correction(image)[:, :1][filled(image)] for image in images])
    return max(float(threshold_otsu(growths.clamp(min=0).numpy())), _LEAST_THRESHOLD)
