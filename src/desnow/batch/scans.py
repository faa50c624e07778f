"""Cleaning one scan, and writing its files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from desnow.batch.job import EVERY_TOPIC, Cleaned, Job, ScanRecord
from desnow.batch.plan import Task
from desnow.cloud import Mask, PointCloud
from desnow.errors import concerning
from desnow.geometry.scan import Scan
from desnow.io.formats import has_room_for_fields, read, save
from desnow.io.labels import write_labels
from desnow.methods.restorer.restoration import flagged


@dataclass(frozen=True)
class Outcome:
    cloud: PointCloud
    snow: Mask
    kept: PointCloud
    restored: Mask | None
    """For each kept row, if restoring was asked for."""

    @classmethod
    def of(cls, job: Job, cloud: PointCloud, *, centred: bool = False) -> "Outcome":
        scan = Scan(cloud, job.method.threads, centred=centred)
        snow = job.method.detect_rows(scan) if len(cloud) else np.zeros(0, np.bool_)
        if not job.restorer:
            return cls(cloud, snow, cloud.without(snow, flatten=job.flatten), None)
        restoration = job.restorer.restore_points(scan, scan.to_points(snow))
        return cls(cloud, snow, *restoration.put_into(cloud, snow, flatten=job.flatten))

    def flagged(self) -> PointCloud:
        return self.kept if self.restored is None else flagged(self.kept, self.restored)

    def record(self, source: Path) -> ScanRecord:
        restored = 0 if self.restored is None else int(np.count_nonzero(self.restored))
        return ScanRecord(len(self.cloud), int(np.count_nonzero(self.snow)), restored, str(source))


def clean_scan(job: Job, task: Task) -> Cleaned:
    cloud = read(task.source, columns=job.columns, origin=job.choice.origins.get(EVERY_TOPIC))
    with concerning(task.source):
        outcome = Outcome.of(job, cloud)
    return Cleaned([outcome.record(task.source)], write_results(job, task, outcome))


def write_results(job: Job, task: Task, outcome: Outcome) -> list[str]:
    """Gives notes on what the formats lose."""

    def store(path: Path, cloud: PointCloud) -> str | None:
        return save(path, cloud, overwrite=job.overwrite, encoding=job.encoding)

    if outcome.restored is None or has_room_for_fields(task.output):
        losses = [store(task.output, outcome.flagged())]
        if job.overwrite:  # It would describe the rows of an earlier output.
            with concerning(task.flags):
                task.flags.unlink(missing_ok=True)
    else:  # The flags come first, so that no restored point ever passes for a real one.
        write_labels(task.flags, outcome.restored, overwrite=job.overwrite)
        losses = [store(task.output, outcome.kept)]
    if task.removed:
        losses.append(store(task.removed, outcome.cloud[outcome.snow]))
    if task.labels:
        write_labels(task.labels, outcome.snow * np.uint32(job.snow_class), overwrite=job.overwrite)
    return list(dict.fromkeys(filter(None, losses)))
