"""Cleaning one file, and the account of cleaning many."""

from dataclasses import dataclass, field

import numpy as np

from desnow.batch.plan import Task
from desnow.cloud import Origin
from desnow.datasets.semantic_kitti import WADS_SNOW
from desnow.errors import DesnowError, concerning
from desnow.io.formats import read, save
from desnow.io.labels import write_labels
from desnow.methods.base import Method


@dataclass(frozen=True)
class Cleaned:
    """What became of one input."""

    scans: int
    rows: int
    removed: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CleaningJob:
    """Everything but the paths. It is sent as it is to whichever worker takes a task."""

    method: Method
    columns: str | None = None
    origin: Origin | None = None
    snow_class: int = WADS_SNOW
    overwrite: bool = False

    def __call__(self, task: Task) -> Cleaned:
        cloud = read(task.source, columns=self.columns, origin=self.origin)
        with concerning(task.source):
            snow = self.method.detect(cloud)
        losses = [save(task.output, cloud[~snow], overwrite=self.overwrite)]
        if task.removed:
            losses.append(save(task.removed, cloud[snow], overwrite=self.overwrite))
        if task.labels:
            write_labels(task.labels, snow * np.uint32(self.snow_class), overwrite=self.overwrite)
        return Cleaned(1, len(cloud), int(np.count_nonzero(snow)), tuple(filter(None, losses)))


@dataclass
class Summary:
    """The account of a run."""

    scans: int = 0
    rows: int = 0
    removed: int = 0
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, outcome: Cleaned | DesnowError) -> None:
        if isinstance(outcome, DesnowError):
            self.failures.append(str(outcome))
            return
        self.scans += outcome.scans
        self.rows += outcome.rows
        self.removed += outcome.removed
        self.notes += [note for note in dict.fromkeys(outcome.notes) if note not in self.notes]
