"""Cleaning a map's file into another, with its rows in the same order."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from desnow.batch.job import Job
from desnow.batch.marks import NOISE
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.batch.scans import write_results
from desnow.cleaning.maps.cleanings import clean_slices
from desnow.cleaning.maps.slices import Map
from desnow.cloud import Mask
from desnow.errors import concerning
from desnow.io.atomic import atomic
from desnow.io.formats import is_las
from desnow.io.labels import write_labels
from desnow.stream.sources import Read

if TYPE_CHECKING:
    from desnow.stream.las_runs import LasRuns


def clean_map_file(job: Job, task: Task, sliced: Map, read: Read) -> Account:
    snow, records = np.zeros(sliced.runs.rows, np.bool_), []
    with concerning(task.source):
        for number, (rows, cleaning) in enumerate(clean_slices(job.cleaner, sliced, job.workers)):
            snow[rows[cleaning.snow]] = True
            record = ScanRecord.of(cleaning, task.source)._replace(topic=sliced.runs.field)
            # Each has its own weather: where a tile ends, no sector has gone blind.
            records += [record._replace(number=number, measurement=None, weather=cleaning.weather)]
    records[-1] = records[-1]._replace(rows=records[-1].rows + sliced.unsliced_rows)
    notes = [f"{task.source}: {note}" for note in sliced.notes]
    stays_las = all(map(is_las, filter(None, (task.output, task.removed))))
    if sliced.runs.is_on_disk and stays_las and not task.has_labels:
        notes += _write_las(job, task, cast("LasRuns", sliced.runs), snow)
    else:
        cloud = read()
        cleaned = cloud.without(snow, flatten=job.cleaner.flatten)
        notes += write_results(job, task, cloud, snow, cleaned)
    return Account(records, notes)


def _write_las(job: Job, task: Task, runs: "LasRuns", snow: Mask) -> list[str]:
    from desnow.io.las import set_class, writing_records

    def write(path: Path, *, of_snow: bool) -> None:
        with (
            atomic(path, overwrite=job.overwrite) as partial,
            writing_records(partial, runs.header, path, losses) as append,
        ):
            for rows, records in runs.as_stored():
                if job.mark and not of_snow:
                    set_class(runs.header, records, snow[rows], NOISE)
                    append(records)
                else:
                    append(records.compress(snow[rows] == of_snow))

    losses: list[str] = []
    write(task.output, of_snow=False)
    if task.removed:
        write(task.removed, of_snow=True)
    if task.labels:
        write_labels(task.labels, snow * np.uint32(job.snow_class), overwrite=job.overwrite)
    return [f"the {task.output.suffix} output {loss}" for loss in dict.fromkeys(losses)]
