"""Scoring methods, and other tools' predictions, over a data set's distinct rows."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.memory.history import Window
from desnow.cleaning.memory.recall import memory_for
from desnow.cleaning.steps import CleanerSettings, conclude
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import Sample, has_class
from desnow.errors import DesnowError, concerning
from desnow.evaluation.predictions import Predictions
from desnow.geometry.scan import Scan
from desnow.io.labels import read_labels
from desnow.methods.base import Method, Verdict
from desnow.methods.learned import LearnedMethod
from desnow.methods.voting import Vote
from desnow.sensors.placement import located
from desnow.stream.files import of_files
from desnow.stream.sources import Entry
from desnow.stream.workers import run_on_windows

_BINS = 200  # Of probability: the thresholds on a precision-recall curve.
_WORST_SCANS = 3  # That a report pictures, since each picture takes time and room.
_EDGES = (0, 5, 10, 20, 40)  # Metres of range. Most flakes are near, so near bands are narrow.
BANDS = (*(f"{near}-{far} m" for near, far in pairwise(_EDGES)), f"{_EDGES[-1]}+ m")


@dataclass(frozen=True)
class ScanScore:
    bands: Sequence[Confusion]
    seconds: float | None
    histogram: NDArray[np.intp] | None = None
    """(2, bins): the scene's points and the snow's, by their probability."""
    notes: Sequence[str] = ()
    removed: NDArray[np.uint8] | None = None
    """For a report's pictures: a bit for each row."""


@dataclass(frozen=True)
class ScoringJob:
    """Scores every predictor, a method or a tool's files, on samples."""

    predictors: Mapping[str, Method]
    for_report: bool = False
    memory: int | None = None
    """For every method. By default each has what it has in `desnow clean`."""

    def run(
        self, samples: Sequence[Sample], *, workers: int = 1, scheduler: str | None = None
    ) -> Iterator[tuple[Sample, dict[str, ScanScore] | DesnowError]]:
        """Each sample with its scores, as it finishes."""
        if not samples:
            return iter(())
        items = {sample.scan: sample for sample in samples}
        entries = of_files(items, samples[0].reading.read).entries
        settings = list(self._settings().values())
        return run_on_windows(
            self._scores, items, entries, settings, workers=workers, scheduler=scheduler
        )

    def _settings(self) -> dict[str, CleanerSettings]:
        return {
            name: CleanerSettings(each, memory=self.memory_of(each))
            for name, each in self.predictors.items()
            if not isinstance(each, Predictions)
        }

    def memory_of(self, predictor: Method) -> int:
        return 0 if isinstance(predictor, Predictions) else memory_for(predictor, self.memory)

    def _scores(self, sample: Sample, entry: Entry, *windows: Window) -> dict[str, ScanScore]:
        scan, settings = located(entry.read()), self._settings()
        labelled = has_class(read_labels(sample.labels, len(scan.cloud)), sample.snow_classes)
        window_of = dict(zip(settings, windows, strict=True))
        snow, judged = scan.to_points(labelled), scan.to_points(sample.judged())
        band_of_point = np.digitize(scan.ranges, _EDGES[1:])
        bands = [judged & (band_of_point == band) for band in range(len(BANDS))]
        scores = {}
        done: dict[Method, tuple[Verdict, float | None]] = {}
        for name, predictor in self.predictors.items():
            notes: list[str] = []
            if isinstance(predictor, Vote) and all(
                each in done and not self.memory_of(each) for each in predictor.members
            ):
                verdicts, times = zip(*(done[each] for each in predictor.members), strict=True)
                done[predictor] = predictor.count(each.snow for each in verdicts), sum(times)
            elif isinstance(predictor, Predictions):
                done[predictor] = predictor.verdict_on(scan), None
            else:
                with concerning(sample.scan):
                    done[predictor] = _timed(settings[name], window_of[name], scan, notes)
            verdict, seconds = done[predictor]
            counts, histogram = [Confusion.of(verdict.snow[b], snow[b]) for b in bands], None
            if self.for_report and isinstance(predictor, LearnedMethod):
                bins = (verdict.probability * (_BINS - 1)).astype(np.intp) + _BINS * snow
                histogram = np.bincount(bins[judged], minlength=2 * _BINS).reshape(2, -1)
            removed = np.packbits(scan.to_rows(verdict.snow)) if self.for_report else None
            scores[name] = ScanScore(counts, seconds, histogram, notes, removed)
        return scores


def _timed(
    settings: CleanerSettings, window: Window, scan: Scan, notes: list[str]
) -> tuple[Verdict, float]:
    """A method starts from the rows, as it would in use, so that its time is a true one.

    What it has to say of the scan is added to `notes`.
    """
    _warm_up(settings.method, settings.memory)
    start = time.perf_counter()
    (cleaning,) = conclude(settings, window)
    seconds, rows = time.perf_counter() - start, scan.first_rows()
    notes += cleaning.notes
    return Verdict(cleaning.snow[rows], cleaning.probability[rows]), seconds


@lru_cache(maxsize=64)
def _warm_up(method: Method, memory: int) -> None:
    Cleaner(method, memory=memory).warm_up()


@dataclass
class Result:
    """One predictor's pooled counts."""

    by_drive: dict[str, Confusion] = field(default_factory=lambda: defaultdict(Confusion))
    by_range: dict[str, Confusion] = field(default_factory=lambda: defaultdict(Confusion))
    by_scan: dict[Sample, Confusion] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)
    histogram: NDArray[np.intp] = field(default_factory=lambda: np.zeros((2, _BINS), np.intp))
    notes: Counter[str] = field(default_factory=Counter)
    """On how many scans each was made."""
    worst: dict[Sample, NDArray[np.uint8]] = field(default_factory=dict)
    """For a report: `ScanScore.removed` of the scans on which the first predictor errs most."""

    def add(self, sample: Sample, score: ScanScore) -> None:
        for band, counts in zip(BANDS, score.bands, strict=True):
            self.by_range[band] += counts
        self.by_scan[sample] = sum(score.bands, Confusion())
        self.by_drive[sample.drive] += self.by_scan[sample]
        self.notes.update(score.notes)
        self.seconds += [] if score.seconds is None else [score.seconds]
        self.histogram += 0 if score.histogram is None else score.histogram
        if score.removed is not None:
            self.worst[sample] = score.removed

    def curve(self) -> list[Confusion]:
        """The counts at each threshold, from low to high."""
        (scene, *_), (snow, *_) = above = self.histogram[:, ::-1].cumsum(axis=1)[:, ::-1].tolist()
        return [Confusion(tp, fp, snow - tp, scene - fp) for fp, tp in zip(*above, strict=True)][1:]

    @property
    def counts(self) -> Confusion:
        return sum(self.by_range.values(), Confusion())

    @property
    def milliseconds(self) -> float | None:
        """The median time for a scan, from its rows in memory to the cleaned cloud."""
        return 1000 * median(self.seconds) if self.seconds else None

    def as_dict(self) -> dict[str, Any]:
        return {
            **self.counts.as_dict(),
            "ms_per_scan": self.milliseconds,
            "by_drive": {name: self.by_drive[name].as_dict() for name in sorted(self.by_drive)},
            "by_range": {name: counts.as_dict() for name, counts in self.by_range.items()},
        }


def pool(
    outcomes: Iterable[tuple[Sample, dict[str, ScanScore] | DesnowError]],
) -> dict[str, Result]:
    """Each predictor's result. A failed scan is an error: a score over the rest would mislead."""
    results: dict[str, Result] = defaultdict(Result)
    for sample, scores in outcomes:
        if isinstance(scores, DesnowError):
            raise scores
        for name, score in scores.items():
            results[name].add(sample, score)
        _keep_worst(list(results.values()))
    return dict(results)


def _keep_worst(results: Sequence[Result]) -> None:
    counts = results[0].by_scan
    worst = sorted(results[0].worst, key=lambda sample: (-counts[sample].errors, str(sample)))
    for result in results:
        result.worst = {sample: result.worst[sample] for sample in worst[:_WORST_SCANS]}


def notes_on(
    results: Mapping[str, Result], methods: Mapping[str, Method], samples: Sequence[Sample]
) -> list[str]:
    """What a reader of the scores should know."""
    notes = [
        f"{name} was trained on a drive {drive}; its scores on these {scans} scans flatter it"
        for name, method in methods.items()
        for drive, scans in seen_in_training(method, samples).items()
    ]
    if any(sample.is_model_labelled for sample in samples):
        notes.append("these labels are model-made, and points without a verdict are left out")
    if not any(result.counts.snow for result in results.values()):
        notes.append(f"no point has the class {samples[0].snow_classes[0]}; see `snow_classes=`")
    return notes + [
        f"{name}, on {scans} of {len(samples)} scans: {note}"
        for name, result in results.items()
        for note, scans in result.notes.items()
    ]


def seen_in_training(method: Method, samples: Iterable[Sample]) -> dict[str, int]:
    """How many samples come from each drive that the method's cards list as training data."""
    listed = {drive.lstrip("0") for card in method.cards() for drive in card.get("drives", ())}
    return dict(Counter(sample.drive for sample in samples if sample.drive.lstrip("0") in listed))
