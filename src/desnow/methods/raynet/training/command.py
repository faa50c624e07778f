"""From folders of scans to a weights file with its card."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from desnow.compute import threads
from desnow.datasets.semantic_kitti import Sample, check_has_snow, spread_over
from desnow.io.weights import Weights
from desnow.methods.raynet.method import Raynet
from desnow.methods.raynet.model import Model
from desnow.methods.raynet.training.curriculum import Curriculum
from desnow.methods.raynet.training.drives import drives_of, with_missed_flakes
from desnow.methods.raynet.training.networks import train
from desnow.methods.raynet.training.self_labelling import scene_of, self_label
from desnow.training.augmentation import Example
from desnow.training.run import Run
from desnow.training.unlabelled import Scans, checked_example

_log = logging.getLogger(__name__)

_EXAMPLES = 12000  # Variants to learn from, by default.
_SELF_LABELLING_EXAMPLES = 3000  # Fewer, since a teacher is trained on as many first.
_FINE_TUNING_EXAMPLES = 600  # Trained weights need only adapt.
_EPOCHS = 10  # Passes over the examples, by default.
_FINE_TUNING_EPOCHS = 6  # Few, so that trained weights keep what they know.


def train_weights(
    labelled: Sequence[Sample],
    clear: Scans,
    unlabelled: Scans,
    examples: int | None,
    run: Run,
    *,
    start: str | None = None,
    missed_flakes: bool = False,
    caution: float = 0.0,
) -> Weights:
    """Train on whichever scans there are, and on streets made in code."""
    from_nothing = _SELF_LABELLING_EXAMPLES if unlabelled else _EXAMPLES
    examples = examples or (_FINE_TUNING_EXAMPLES if start else from_nothing)
    run = run.with_default_epochs(_FINE_TUNING_EPOCHS if start else _EPOCHS)
    labelled = spread_over(labelled, run.most_scans)
    clear, unlabelled = clear.at_most(run.most_scans), unlabelled.at_most(run.most_scans)
    parent = Raynet(weights=start) if start else None
    snowy = [checked_example(sample.scan, *sample.read(), sample.judged()) for sample in labelled]
    if labelled:
        check_has_snow(example.snow for example in snowy)
    drives = [with_missed_flakes(each) if missed_flakes else each for each in drives_of(snowy)]
    curriculum = Curriculum(drives, drives_of(clear.examples()))
    if to_label := unlabelled.examples():
        teacher = parent.model if parent else _train_teacher(curriculum, examples, run)
        curriculum = _with_self_labelled(curriculum, teacher, to_label)
    model = train(curriculum, examples, run, parent.model if parent else None, caution)

    files = {
        "labelled": [each.name for each in labelled if not each.is_model_labelled],
        "model_labelled": [each.name for each in labelled if each.is_model_labelled]
        + unlabelled.names(),
        "clear": clear.names(),
    }
    recipe = {"examples": examples, "missed_flakes": missed_flakes, "caution": caution}
    card = run.card(
        files, recipe, parent.stored if parent else None, [each.drive for each in labelled]
    )
    return model.to_weights(card | {f"{kind}_scans": len(files[kind]) for kind in files})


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
    snowy, clear = drives_of(labelled), drives_of(list(map(scene_of, labelled)))
    return Curriculum([*curriculum.snowy, *snowy], [*curriculum.clear, *clear])
