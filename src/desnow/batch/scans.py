"""Cleaning one scan, and writing its files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from desnow.batch.job import EVERY_TOPIC, Cleaned, Job, ScanRecord
from desnow.batch.plan import Task
from desnow.cloud import Mask, PointCloud, as_cloud
from desnow.errors import concerning
from desnow.geometry.scan import Scan
from desnow.io.formats import read, save
from desnow.io.labels import write_labels


@dataclass(frozen=True)
class Outcome:
    cloud: PointCloud
    snow: Mask
    kept: PointCloud
    notes: tuple[str, ...]
    restored: int = 0

    @classmethod
    def of(cls, job: Job, cloud: PointCloud, *, centred: bool = False) -> "Outcome":
        scan = Scan(as_cloud(cloud, units=job.units), job.method.threads, centred=centred)
        snow = job.method.detect_rows(scan) if len(cloud) else np.zeros(0, np.bool_)
        if not job.restorer:
            return cls(cloud, snow, cloud.without(snow, flatten=job.flatten), tuple(scan.notes))
        restoration = job.restorer.restore_points(scan, scan.to_points(snow))
        kept = restoration.put_into(cloud, snow, flatten=job.flatten)
        return cls(cloud, snow, kept, tuple(scan.notes), len(restoration.rows))

    def record(self, source: Path) -> ScanRecord:
        removed = int(np.count_nonzero(self.snow))
        return ScanRecord(len(self.cloud), removed, self.restored, str(source), notes=self.notes)


def clean_scan(job: Job, task: Task) -> Cleaned:
    cloud = read(task.source, columns=job.columns, origin=job.choice.origins.get(EVERY_TOPIC))
    with concerning(task.source):
        outcome = Outcome.of(job, cloud)
    return Cleaned([outcome.record(task.source)], write_results(job, task, outcome))


def write_results(job: Job, task: Task, outcome: Outcome) -> list[str]:
    """Gives notes on what the formats lose."""

    def store(path: Path, cloud: PointCloud) -> str | None:
        return save(path, cloud, overwrite=job.overwrite, encoding=job.encoding)

    losses = [store(task.output, outcome.kept)]
    if task.removed:
        losses.append(store(task.removed, outcome.cloud[outcome.snow]))
    if task.labels:
        write_labels(task.labels, outcome.snow * np.uint32(job.snow_class), overwrite=job.overwrite)
    return list(dict.fromkeys(filter(None, losses)))
