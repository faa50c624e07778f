"""Cross-validation, and the report's table 3."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations

import numpy as np
import torch
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from desnow.cloud import Doubles
from desnow.datasets.object_sets import FOLDS, ObjectSet
from desnow.errors import DesnowError
from desnow.geometry.pose import Posed
from desnow.io.weights import Weights
from desnow.objects.classifier import from_weights
from desnow.papers.voxnet.classifier import ObjectDesign, Voting, load
from desnow.papers.voxnet.training import Copies, ObjectRecipe, train_object_network
from desnow.training.course import Epoch, Run

_log = logging.getLogger(__name__)

Trainer = Callable[[ObjectSet, Run], tuple[Weights, list[Epoch]]]

TABLE_3 = {
    "VoxNet": (ObjectDesign("voxnet"), 0.0, 62.37),
    "VoxNet-Outliers": (ObjectDesign("voxnet", remove_outliers=True), 0.0, 65.63),
    "VoxNet-DMP": (ObjectDesign("voxnet-dmp"), 0.0, 67.12),
    "VoxNet-Conv": (ObjectDesign("voxnet-conv"), 0.0, 61.70),
    "VoxNet-Reg 0.01": (ObjectDesign("voxnet"), 0.01, 63.06),
    "VoxNet-Reg 0.1": (ObjectDesign("voxnet"), 0.1, 53.86),
}
"""Each row's design and λ, and the F1 that the report gives it."""

_REPORT_TEST_FOLD = 3
_CALIBRATION_BINS = 10
_BATCH = 128


@dataclass(frozen=True)
class Scores:
    """In percent, but for the loss. Precision, recall and F1 are weighted by the classes' sizes."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    loss: float
    calibration_error: float
    confusion: list[list[int]]
    """A row for each true class."""

    @classmethod
    def of(cls, probabilities: Doubles, labels: Sequence[int]) -> "Scores":
        called, sure = probabilities.argmax(axis=1), probabilities.max(axis=1)
        weighted = precision_recall_fscore_support(
            labels, called, average="weighted", zero_division=0
        )
        bins = (sure * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
        gaps = np.bincount(bins, sure - (called == labels))
        return cls(
            100 * float(np.mean(called == labels)),
            100 * float(weighted[0]),
            100 * float(weighted[1]),
            100 * float(weighted[2]),
            -float(np.log(probabilities[np.arange(len(labels)), labels] + 1e-12).mean()),
            100 * float(abs(gaps).sum()) / len(labels),
            confusion_matrix(labels, called, labels=range(probabilities.shape[1])).tolist(),
        )


def _predict(weights: Weights, objects: ObjectSet) -> Doubles:
    """Among the set's own classes: in these tests, `unknown` is no answer."""
    posed = [Posed.of(specimen.xyz) for specimen in objects.specimens]
    return from_weights(weights).probabilities(posed)[:, : len(objects.classes)]


def cross_validate(objects: ObjectSet, train: Trainer, run: Run) -> tuple[list[Scores], Scores]:
    """Each fold's scores after training on the others, and those of all their answers pooled."""
    _check_folds(objects)
    answers, labels = [], []
    for fold in range(FOLDS):
        _log.info("Seed %d, fold %d", run.seed, fold)
        weights, _ = train(objects.in_folds(set(range(FOLDS)) - {fold}), run)
        answers.append(_predict(weights, test := objects.in_folds([fold])))
        labels.append(test.labels)
    return _each_and_pooled(answers, labels)


def validate_inside(objects: ObjectSet, train: Trainer, run: Run) -> tuple[list[Scores], Scores]:
    """For choosing a design: for each fold, a cross-validation among the other three alone."""
    _check_folds(objects)
    trained = {
        pair: train(objects.in_folds(pair), run)[0] for pair in combinations(range(FOLDS), 2)
    }
    answers, labels = [], []
    for unseen in range(FOLDS):
        tests = {
            pair: objects.in_folds(set(range(FOLDS)) - {*pair, unseen})
            for pair in trained
            if unseen not in pair
        }
        answers.append(np.concatenate([_predict(trained[pair], tests[pair]) for pair in tests]))
        labels.append([label for test in tests.values() for label in test.labels])
    return _each_and_pooled(answers, labels)


def _check_folds(objects: ObjectSet) -> None:
    if len(objects.folds) < FOLDS:
        raise DesnowError(f"{FOLDS} folds need a class with {FOLDS} objects or more")


def _each_and_pooled(
    answers: list[Doubles], labels: list[list[int]]
) -> tuple[list[Scores], Scores]:
    pooled = Scores.of(np.concatenate(answers), [label for own in labels for label in own])
    return list(map(Scores.of, answers, labels)), pooled


def table_3(
    objects: ObjectSet, recipe: ObjectRecipe, voxel: float | None, run: Run
) -> Iterator[tuple[str, dict[str, object]]]:
    """As in the report, every copy of an object is scored by itself."""
    _check_folds(objects)
    training, test = (
        objects.in_folds(range(_REPORT_TEST_FOLD)),
        objects.in_folds([_REPORT_TEST_FOLD]),
    )
    for name, (published, l2, reported_f1) in TABLE_3.items():
        design, own = replace(published, voxel=voxel), replace(recipe, l2=l2)
        weights, _ = train_object_network(training, run, design, own)
        on_training, on_test = (
            _score_copies(load(weights), Copies(part, design, own, run.seed))
            for part in (training, test)
        )
        yield (
            name,
            {
                "train_accuracy": on_training.accuracy,
                **asdict(on_test),
                "f1_by_vote": Scores.of(_predict(weights, test), test.labels).f1,
                "reported_f1": reported_f1,
            },
        )


def _score_copies(classifier: Voting, copies: Copies) -> Scores:
    logits = [
        classifier.logits(
            [copies[index] for index in range(start, min(start + _BATCH, len(copies)))]
        )
        for start in range(0, len(copies), _BATCH)
    ]
    return Scores.of(torch.cat(logits).double().softmax(dim=1).numpy(), copies.labels.tolist())
