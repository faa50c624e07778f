"""Cleaning one scan's file, and writing a scan's results."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from desnow.batch.job import Job
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.batch.windows import ScanFile
from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.result import Cleaning
from desnow.cloud import Origin, PointCloud
from desnow.errors import DesnowError, concerning
from desnow.io.formats import read, save
from desnow.io.labels import write_labels

_FEWEST_SCANS = 3  # In a folder, for two to be searched on behalf of the rest.


def with_expected_origins(job: Job, waiting: Sequence[Task], planned: Sequence[Task]) -> list[Task]:
    """Search once for each folder, in its first two scans, so that the others need only a check.

    Those two are the same whatever is left to do, and so the output is the same after a resume.
    """
    if not job.new_cleaner(job.choice.origin).settings.finds_sensors:
        return list(waiting)
    folders = defaultdict(list)
    for task in planned:
        if not task.is_recording:
            folders[task.source.parent].append(task.source)

    @cache
    def expected_in(folder: Path) -> tuple[Origin, ...]:
        return (
            _shared_origins(job, folders[folder]) if len(folders[folder]) >= _FEWEST_SCANS else ()
        )

    return [replace(task, expected=expected_in(task.source.parent)) for task in waiting]


def _shared_origins(job: Job, paths: Sequence[Path]) -> tuple[Origin, ...]:
    cleaner = job.new_cleaner(job.choice.origin)
    with suppress(DesnowError):  # The scan's own task reports it.
        cleaner.index(read(paths[0], columns=job.columns))
        if found := cleaner.settings.expected:
            scan = cleaner.index(read(paths[1], columns=job.columns))
            return found if scan.basis == "found" and cleaner.settings.expected == found else ()
    return ()


def clean_scan(job: Job, task: Task) -> Account:
    def observe(file: ScanFile) -> Observation:
        cloud = read(file.path, columns=job.columns)
        with concerning(file.path):
            return job.new_cleaner(job.choice.origin, task.expected).observe(
                [cloud], pose=file.pose
            )

    observation, before = job.recent.observed(observe, task.window or (ScanFile(task.source),))
    with concerning(task.source):
        (cleaning,) = job.new_cleaner(job.choice.origin).conclude(observation, before)
    return Account([ScanRecord.of(cleaning, task.source)], write_results(job, task, cleaning))


def write_results(job: Job, task: Task, cleaning: Cleaning) -> list[str]:
    """Gives notes on what the formats lose."""

    def store(path: Path, cloud: PointCloud) -> str | None:
        return save(path, cloud, overwrite=job.overwrite, encoding=job.encoding)

    losses = [store(task.output, cleaning.cloud)]
    if task.removed:
        losses.append(store(task.removed, cleaning.removed))
    if task.labels:
        labels = cleaning.snow * np.uint32(job.snow_class)
        write_labels(task.labels, labels, overwrite=job.overwrite)
    return list(dict.fromkeys(filter(None, losses)))
