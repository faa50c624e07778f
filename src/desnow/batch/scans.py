"""Cleaning one scan's file, and writing a scan's results."""

from pathlib import Path

import numpy as np

from desnow.batch.data_sets import carry_labels
from desnow.batch.job import Job
from desnow.batch.marks import save_marked
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.cleaning.memory.history import Window
from desnow.cleaning.steps import conclude
from desnow.cloud import Mask, PointCloud
from desnow.errors import concerning
from desnow.io.formats import save
from desnow.io.labels import write_labels


def clean_scan(job: Job, task: Task, window: Window) -> Account:
    with concerning(task.source):
        (cleaning,) = conclude(job.cleaner, window)
    losses = write_results(job, task, cleaning.scan.cloud, cleaning.snow, cleaning.cloud)
    return Account([ScanRecord.of(cleaning, task.source)], losses)


def write_results(
    job: Job, task: Task, given: PointCloud, snow: Mask, cleaned: PointCloud
) -> list[str]:
    """Gives notes on what the formats lose."""

    def store(path: Path, cloud: PointCloud) -> str | None:
        return save(path, cloud, overwrite=job.overwrite, encoding=job.encoding)

    if job.mark:
        losses = [save_marked(task.output, given, snow, store, overwrite=job.overwrite)]
    else:
        losses = [store(task.output, cleaned)]
    if task.removed:
        losses.append(store(task.removed, given[snow]))
    if task.labels:
        write_labels(task.labels, snow * np.uint32(job.snow_class), overwrite=job.overwrite)
    if task.has_labels:
        gone, kept = (np.zeros_like(snow), given) if job.mark else (snow, cleaned)
        losses.append(carry_labels(task, given, gone, kept, overwrite=job.overwrite))
    return list(dict.fromkeys(filter(None, losses)))
