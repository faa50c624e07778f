"""`desnow.evaluate`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from desnow.cleaning.registry import DEFAULT, MethodLike, make_methods
from desnow.cloud import PlacementLike, as_placement, as_units
from desnow.datasets.reading import ReadSettings
from desnow.datasets.semantic_kitti import Dataset, find_samples
from desnow.errors import DesnowError
from desnow.evaluation.evaluate import Result, ScoringJob, notes_on, pool
from desnow.evaluation.predictions import Predictions


@dataclass
class Evaluation:
    """The result of `desnow.evaluate`."""

    methods: dict[str, Result]
    """By each method's name. Each has its `counts`, also `by_range`, `by_drive` and `by_scan`."""
    scans: int
    """How many scans were scored."""
    points: int
    """Their distinct rows."""
    snow: int
    """How many of those are labelled snow."""
    notes: list[str]
    """What a reader of the figures should know."""

    def as_dict(self) -> dict[str, Any]:
        """Put the whole evaluation into plain values.

        Returns:
            The fields, with each method's scores as `desnow evaluate --json` prints them.
        """
        return vars(self) | {"methods": {name: e.as_dict() for name, e in self.methods.items()}}


def evaluate(
    dataset: str | PathLike[str],
    methods: MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike] = DEFAULT,
    *,
    predictions: str | PathLike[str] | Iterable[str | PathLike[str]] = (),
    split: str | None = None,
    drives: Sequence[str | int] = (),
    snow_classes: Sequence[int] = (),
    memory: int | None = None,
    origin: PlacementLike | None = None,
    units: str | None = None,
    columns: str | None = None,
    workers: int = 1,
) -> Evaluation:
    """Score methods against a data set's labels.

    Args:
        dataset: A data set in SemanticKITTI's layout, one drive, or a folder of scans and labels.
        methods: One or several, each as `load_method` takes it. A mapping gives them names.
        predictions: One or several folders of another tool's label files, which are scored too.
        split: One of WADS's: thesis- or later-, then train, val or test.
        drives: Only these.
        snow_classes: By default, the one that the data set's manifest or layout implies.
        memory: How many earlier scans count. By default, as many as in each method's `Cleaner`.
        origin: The sensor's place in the clouds' frame.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.
        columns: The names of those in files without a header, as in "x,y,z,intensity".
        workers: Scans at once. With several, the times include waiting.

    Returns:
        Each method's counts, with its precision, recall and F1, and its time for a scan.

    Raises:
        DesnowError: If an argument is not valid, or any scan cannot be read or judged.
    """
    named, classes = make_methods(methods), tuple(snow_classes)
    roots = [predictions] if isinstance(predictions, str | PathLike) else predictions
    named |= {fspath(root): Predictions(root=Path(root), of_data_set=classes) for root in roots}
    if not named or workers < 1:
        raise DesnowError(
            "an evaluation needs a method or predictions, and `workers=` of 1 or more"
        )
    place = None if origin is None else as_placement(origin)
    reading = ReadSettings(columns, place, units and as_units(units))
    chosen = [drives] if isinstance(drives, str) else list(map(str, drives))
    samples = find_samples(Dataset(Path(dataset), split, chosen, classes, reading))
    results = pool(ScoringJob(named, memory=memory).run(samples, workers=workers))
    total, notes = next(iter(results.values())).counts, notes_on(results, named, samples)
    return Evaluation(results, len(samples), total.points, total.snow, notes)
