"""Cleaning one scan's file."""

import numpy as np

from desnow.batch.job import EVERY_TOPIC, Cleaned, Job
from desnow.batch.plan import Task
from desnow.cloud import Mask, PointCloud
from desnow.errors import concerning
from desnow.io.formats import read, save
from desnow.io.labels import write_labels


def clean_scan(job: Job, task: Task) -> Cleaned:
    cloud = read(task.source, columns=job.columns, origin=job.choice.origins.get(EVERY_TOPIC))
    with concerning(task.source):
        snow = job.method.detect(cloud)
    return write_results(job, task, cloud, snow)


def write_results(job: Job, task: Task, cloud: PointCloud, snow: Mask) -> Cleaned:
    kept = cloud.without(snow, flatten=job.flatten)
    losses = [save(task.output, kept, overwrite=job.overwrite, encoding=job.encoding)]
    if task.removed:
        losses.append(
            save(task.removed, cloud[snow], overwrite=job.overwrite, encoding=job.encoding)
        )
    if task.labels:
        write_labels(task.labels, snow * np.uint32(job.snow_class), overwrite=job.overwrite)
    return Cleaned(1, len(cloud), int(np.count_nonzero(snow)), tuple(filter(None, losses)))
