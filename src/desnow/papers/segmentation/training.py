"""From labelled scans to a network's weights file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from desnow.datasets.semantic_kitti import Sample, check_has_snow, spread_over
from desnow.geometry.range_image import Projection
from desnow.io.weights import Weights, card_for, find_weights, read_weights
from desnow.papers.segmentation.course import SegmentationCourse, measure
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.recipes import Recipe
from desnow.papers.segmentation.runner import load_network
from desnow.papers.segmentation.sensor import SensorProfile, beam_rows
from desnow.training.course import Epoch, Run
from desnow.training.state import halved, load_arrays, to_arrays
from desnow.training.trainer import fit

_SURVEYED_SCANS = 20


def train_network(
    design: Design,
    recipe: Recipe,
    run: Run,
    training: Sequence[Sample],
    held_out: Sequence[Sample],
    *,
    start: str | None = None,
    notes: Mapping[str, Any] | None = None,
) -> tuple[Weights, list[Epoch]] | None:
    """Only DDP's rank 0 gets a result. The weights that `start` names bring their own design."""
    measure.cache_clear()
    parent = read_weights(find_weights(design.model, start), design.model) if start else None
    if parent:
        design = load_network(parent)[0]
    elif isinstance(design.layout, Projection) and recipe.rows == "beams":
        design = replace(design, layout=beam_rows(training[0].read()[0]))
    surveyed = [measure(sample) for sample in spread_over(training, _SURVEYED_SCANS)]
    check_has_snow(snow for _, snow in surveyed)
    sensor = SensorProfile.of([scan for scan, _ in surveyed], with_intensity=design.reads_intensity)

    course = SegmentationCourse(design, recipe, training, held_out, run.seed)
    if parent:
        load_arrays(course.network, parent.arrays)
    history = fit(course, run)
    if history is None:
        return None
    card = card_for(notes, parent, [sample.drive for sample in (*training, *held_out)]) | {
        "training_scans": len(training),
        "validation_scans": len(held_out),
        "recipe": {**asdict(recipe), "epochs": len(history), "seed": run.seed},
        "best_validation_f1": max(
            (each.validation_f1 for each in history if each.validation_f1), default=None
        ),
    }
    config = {"design": design.to_config(), "sensor": asdict(sensor)}
    return Weights(
        design.model, halved(to_arrays(course.network.state_dict())), config, card
    ), history
