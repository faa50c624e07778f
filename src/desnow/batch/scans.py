"""Cleaning one scan's file, and writing a scan's results."""

from pathlib import Path

import numpy as np

from desnow.batch.job import Job
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.cleaning.memory.history import Window
from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import conclude
from desnow.cloud import PointCloud
from desnow.errors import concerning
from desnow.io.formats import save
from desnow.io.labels import write_labels


def clean_scan(job: Job, task: Task, window: Window) -> Account:
    with concerning(task.source):
        (cleaning,) = conclude(job.cleaner, window)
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
