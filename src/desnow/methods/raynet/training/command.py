"""From folders of scans to a weights file with its card."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from desnow.compute import threads
from desnow.datasets.semantic_kitti import Sample, check_has_snow
from desnow.io.weights import Weights, card_for
from desnow.methods.raynet.method import Raynet
from desnow.methods.raynet.model import Model
from desnow.methods.raynet.training.curriculum import Curriculum
from desnow.methods.raynet.training.networks import train
from desnow.methods.raynet.training.self_labelling import scene_of, self_label
from desnow.training.augmentation import Example
from desnow.training.course import Run
from desnow.training.unlabelled import Scans, checked_example

_log = logging.getLogger(__name__)


def train_weights(
    labelled: Sequence[Sample],
    clear: Scans,
    unlabelled: Scans,
    examples: int,
    run: Run,
    *,
    start: str | None = None,
    notes: Mapping[str, Any] | None = None,
) -> Weights:
    """Train on whichever scans there are, and on streets made in code."""
    parent = Raynet(weights=start) if start else None
    curriculum = Curriculum(
        [checked_example(sample.scan, *sample.read()) for sample in labelled], clear.examples()
    )
    if labelled:
        check_has_snow(example.snow for example in curriculum.snowy)
    if pupils := unlabelled.examples():
        teacher = parent.model if parent else _train_teacher(curriculum, examples, run)
        curriculum = _with_self_labelled(curriculum, teacher, pupils)
    model = train(curriculum, examples, run, parent.model if parent else None)

    card = card_for(notes, parent.stored if parent else None, [each.drive for each in labelled])
    card |= {
        "labelled_scans": len(labelled),
        "model_labelled_scans": len(unlabelled),
        "clear_scans": len(clear),
        "recipe": {"examples": examples, "epochs": run.epochs, "seed": run.seed},
    }
    return model.to_weights(card)


def _train_teacher(curriculum: Curriculum, examples: int, run: Run) -> Model:
    _log.info("First, a teacher that will label the scans")
    apart = replace(run, checkpoints=run.checkpoints and run.checkpoints / "teacher")
    return train(curriculum, examples, apart)


def _with_self_labelled(
    curriculum: Curriculum, teacher: Model, scans: Sequence[Example]
) -> Curriculum:
    labelled = threads.run(
        lambda index: self_label(teacher, scans[index]), len(scans), threads.default_threads()
    )
    share = sum(each.snow.mean() for each in labelled) / len(labelled)
    _log.info("The teacher calls %.1f%% of the unlabelled scans snow", 100 * share)
    return Curriculum([*curriculum.snowy, *labelled], [*curriculum.clear, *map(scene_of, labelled)])
