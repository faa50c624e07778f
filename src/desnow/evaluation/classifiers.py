"""Cross-validation, and the report's table 3."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from desnow.cloud import Doubles
from desnow.datasets.metrics import calibration_error
from desnow.datasets.object_sets import FOLDS, ObjectSet
from desnow.errors import DesnowError
from desnow.geometry.boxes import Posed
from desnow.io.weights import Weights
from desnow.objects.classifier import from_weights
from desnow.objects.training.settings import ClassifierSettings
from desnow.papers.voxnet.classifier import load
from desnow.papers.voxnet.training import Copies
from desnow.training.run import Run, Trained

_log = logging.getLogger(__name__)

Trainer = Callable[[ObjectSet, Run], Trained]

TABLE_3: dict[str, tuple[dict[str, Any], float]] = {
    "VoxNet": ({}, 62.37),
    "VoxNet-Outliers": ({"remove_outliers": True}, 65.63),
    "VoxNet-DMP": ({"model": "voxnet-dmp"}, 67.12),
    "VoxNet-Conv": ({"model": "voxnet-conv"}, 61.70),
    "VoxNet-Reg 0.01": ({"l2": 0.01}, 63.06),
    "VoxNet-Reg 0.1": ({"l2": 0.1}, 53.86),
}
"""How each row differs from the plain VoxNet, and the F1 that the report gives it."""

_REPORT_TEST_FOLD = 3  # The report trains on the folds before it.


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
        return cls(
            100 * float(np.mean(called == labels)),
            100 * float(weighted[0]),
            100 * float(weighted[1]),
            100 * float(weighted[2]),
            -float(np.log(probabilities[np.arange(len(labels)), labels] + 1e-12).mean()),
            calibration_error(sure, called == labels),
            confusion_matrix(labels, called, labels=range(probabilities.shape[1])).tolist(),
        )


def _predict(weights: Weights, objects: ObjectSet) -> Doubles:
    """Among the set's own classes: in these tests, `unknown` is no answer."""
    posed = [Posed.of(item.xyz) for item in objects.items]
    return from_weights(weights).model.probabilities(posed)[:, : len(objects.classes)]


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


def table_3(objects: ObjectSet, plain: ClassifierSettings, run: Run) -> dict[str, dict[str, Any]]:
    """As in the report, every copy of an object is scored by itself."""
    _check_folds(objects)
    training = objects.in_folds(range(_REPORT_TEST_FOLD))
    test = objects.in_folds([_REPORT_TEST_FOLD])
    rows = {}
    for name, (changes, reported_f1) in TABLE_3.items():
        settings = replace(plain, **changes)
        weights, _ = settings.train(training, run)
        design, recipe = settings.design, settings.recipe
        on_training, on_test = (
            Scores.of(copies.probabilities(load(weights)), copies.labels.tolist())
            for copies in (Copies(part, design, recipe, run.seed) for part in (training, test))
        )
        rows[name] = {
            "train_accuracy": on_training.accuracy,
            **asdict(on_test),
            "f1_by_vote": Scores.of(_predict(weights, test), test.labels).f1,
            "reported_f1": reported_f1,
        }
    return rows
