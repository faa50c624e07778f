"""From labelled scans to a network's weights file."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from desnow.datasets.semantic_kitti import Sample, check_has_snow, spread_over
from desnow.io.weights import Weights, find_weights, read_weights
from desnow.papers.grids.range_image import Projection
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.recipes import Recipe
from desnow.papers.segmentation.runner import load_network
from desnow.papers.segmentation.sensor import SensorProfile, beam_rows
from desnow.papers.segmentation.task import SegmentationTask, measure
from desnow.training.run import Run, Trained
from desnow.training.state import halved, load_arrays, to_arrays
from desnow.training.trainer import fit

_SURVEYED_SCANS = 20  # Enough to describe the sensor, and to show that some snow is labelled.


def train_network(
    design: Design,
    recipe: Recipe,
    run: Run,
    training: Sequence[Sample],
    held_out: Sequence[Sample],
    *,
    start: str | None = None,
) -> Trained | None:
    """Only DDP's rank 0 gets a result. The weights that `start` names bring their own design."""
    measure.cache_clear()
    run = run.with_default_epochs(recipe.epochs)
    recipe = replace(recipe, epochs=run.epochs)
    parent = read_weights(find_weights(design.model, start), design.model) if start else None
    if parent:
        design = load_network(parent)[0]
    elif isinstance(design.layout, Projection) and recipe.rows == "beams":
        design = replace(design, layout=beam_rows(training[0].read()[0]))
    surveyed = [measure(sample) for sample in spread_over(training, _SURVEYED_SCANS)]
    check_has_snow(labels > 0 for _, labels in surveyed)
    sensor = SensorProfile.of([scan for scan, _ in surveyed], with_intensity=design.reads_intensity)

    task = SegmentationTask(design, recipe, training, held_out, run.seed)
    if parent:
        load_arrays(task.network, parent.arrays)
    history = fit(task, run)
    if history is None:
        return None
    parts = {"training": training, "validation": held_out}
    files = {kind: [each.name for each in part] for kind, part in parts.items()}
    drives = [sample.drive for sample in (*training, *held_out)]
    card = run.card(files, {**asdict(recipe), "epochs": len(history)}, parent, drives)
    card |= {f"{kind}_scans": len(part) for kind, part in parts.items()}
    if any(sample.is_model_labelled for sample in training):
        card["labels"] = "model-made"
    scores = [each.validation_f1 for each in history if each.validation_f1]
    card["best_validation_f1"] = max(scores, default=None)
    config = {"design": design.to_config(), "sensor": asdict(sensor)}
    arrays = halved(to_arrays(task.network.state_dict()))
    return Weights(design.model, arrays, config, card), history
