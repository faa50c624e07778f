"""Letting it snow on one scan's file."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from desnow.batch.plan import Outputs, Plan, Task, plan
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.datasets.semantic_kitti import WADS_SNOW, labels_path
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import check_apart
from desnow.io.formats import save
from desnow.io.labels import write_labels
from desnow.simulation.snowfall import simulate_snow


def plan_simulation(source: Path, outputs: Outputs, columns: str | None = None) -> Plan:
    """A plan in which each scan's labels go where a data set has them."""
    planned = plan(source, outputs, columns)
    tasks = [replace(task, labels=labels_path(task.output)) for task in planned.tasks]
    of_clear_scans = {labels_path(task.source).resolve() for task in tasks}
    for task in tasks:
        if task.labels and task.labels.resolve() in of_clear_scans:
            raise DesnowError(
                f"{task.labels}: would be taken for the clear scan's labels; choose another output"
            )
    check_apart([task.source for task in tasks], [path for task in tasks for path in task.outputs])
    return replace(planned, tasks=tasks)


@dataclass(frozen=True)
class Simulated:
    rows: int
    flakes: int
    hidden: int
    note: str | None


@dataclass(frozen=True)
class SimulationJob:
    """A task's `removed` output takes the surface points that the snow hid."""

    weather: Mapping[str, Any]
    """The keywords of `simulate_snow`, other than the seed."""
    seed: int
    vary_by_file: bool
    """Whether each file's name is mixed into the seed, so that no two get the same gusts."""
    reading: ReadSettings = AS_STORED
    overwrite: bool = False

    def __call__(self, task: Task) -> Simulated:
        if task.is_recording:
            raise DesnowError(f"{task.source}: is a recording; snow is simulated on scans")
        cloud = self.reading.read(task.source)
        name = zlib.crc32(task.source.name.encode(errors="replace")) if self.vary_by_file else 0
        with concerning(task.source):
            fall = simulate_snow(cloud, seed=self.seed + (name << 32), **self.weather)
        note = save(task.output, fall.cloud, overwrite=self.overwrite)
        if task.labels:
            write_labels(task.labels, fall.snow * np.uint32(WADS_SNOW), overwrite=self.overwrite)
        if task.removed:
            save(task.removed, fall.hidden, overwrite=self.overwrite)
        return Simulated(len(fall.cloud), int(fall.snow.sum()), len(fall.hidden), note)
