"""Letting it snow on a scan's file, on a map, or on a recording's scans."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from desnow.batch.data_sets import as_stored
from desnow.batch.plan import Outputs, Plan, Task, plan
from desnow.cleaning.maps.slices import Map, as_map
from desnow.cloud import PointCloud
from desnow.datasets.semantic_kitti import labels_path, snow_class_in
from desnow.errors import DesnowError, concerning
from desnow.geometry.merged_clouds import join
from desnow.io.atomic import check_apart
from desnow.io.formats import save
from desnow.io.labels import read_labels, write_labels
from desnow.io.ros.recording import is_recording
from desnow.simulation.snowfall import Snowfall, simulate_snow
from desnow.stream.opening import SourceReader

_UNPACKED = "pcd"  # It holds every field.


def plan_simulation(source: Path, outputs: Outputs, columns: str | None = None) -> Plan:
    """A plan in which each scan's labels go where a data set has them."""
    if is_recording(source) and outputs.cleaned.names_a_file:
        raise DesnowError(
            f"{outputs.cleaned.path}: a recording's scans need a folder, with a slash"
        )
    planned = plan(source, replace(outputs, recordings_as=_UNPACKED), columns)
    tasks = [
        task if task.is_recording else replace(task, labels=labels_path(task.output))
        for task in (replace(each, has_labels=False) for each in planned.tasks)
    ]
    of_clear_scans = {labels_path(task.source).resolve() for task in tasks if task.labels}
    for task in tasks:
        if task.labels and task.labels.resolve() in of_clear_scans:
            raise DesnowError(
                f"{task.labels}: would be taken for the clear scan's labels; choose another output"
            )
    check_apart([task.source for task in tasks], [path for task in tasks for path in task.outputs])
    return replace(planned, tasks=tasks)


@dataclass
class Simulated:
    scans: int = 0
    rows: int = 0
    flakes: int = 0
    hidden: int = 0
    notes: set[str] = field(default_factory=set)
    failures: set[str] = field(default_factory=set)

    def add(self, other: "Simulated") -> None:
        for name, value in vars(other).items():
            own = getattr(self, name)
            setattr(self, name, own | value if isinstance(own, set) else own + value)


@dataclass(frozen=True)
class SimulationJob:
    """A task's `removed` output takes the surface points that the snow hid."""

    weather: Mapping[str, Any]
    """The keywords of `simulate_snow`, other than the seed."""
    seed: int
    vary_by_file: bool
    """Whether each file's name is mixed into the seed, so that no two get the same gusts."""
    reader: SourceReader = field(default_factory=SourceReader)
    overwrite: bool = False

    def __call__(self, task: Task) -> Simulated:
        name = task.source.name if self.vary_by_file else ""
        if task.is_recording:
            return self._of_recording(task, name)
        if not self.vary_by_file:
            self.reader.check_no_topics(task.source)
        cloud = self.reader.read(task.source)
        with concerning(task.source):
            sliced = as_map(cloud)
            fall = self._on_map(cloud, sliced, name) if sliced else self._on_scan(cloud, name)
        return self._written(task, fall, labels_path(task.source), len(cloud))

    def _on_scan(self, cloud: PointCloud, name: str) -> Snowfall:
        seed = self.seed + (zlib.crc32(name.encode(errors="replace")) << 32)
        return simulate_snow(cloud, seed=seed, **self.weather)

    def _on_map(self, cloud: PointCloud, sliced: Map, name: str) -> Snowfall:
        """Slice after slice, and then the rows that are in none, as they were."""
        is_left = np.ones(len(cloud), np.bool_)

        def falls() -> Iterator[Snowfall]:
            for number in range(len(sliced.slices)):
                fall, rows = (
                    self._on_scan(sliced.read(number), f"{name}{number}"),
                    sliced.row_numbers(number),
                )
                is_left[rows] = False
                yield replace(fall, source_rows=np.append(rows, -1)[fall.source_rows])
            left = np.flatnonzero(is_left)
            yield Snowfall(cloud[left], np.zeros(len(left), np.bool_), cloud[:0], left)

        clouds, snow, hidden, rows = zip(*(vars(each).values() for each in falls()), strict=True)
        snowy, lost = (replace(cloud, rows=join(each).rows, grid=None) for each in (clouds, hidden))
        return Snowfall(snowy, np.concatenate(snow), lost, np.concatenate(rows))

    def _of_recording(self, task: Task, name: str) -> Simulated:
        with concerning(task.source):
            source = self.reader.open(task.source)
            done = Simulated(notes=set(source.notes))
            for entry in source.entries:
                scan = f"{entry.number:06}.{_UNPACKED}"
                paths = task.output / scan, task.removed and task.removed / scan
                try:
                    with concerning(f"{task.source}: {entry}"):
                        fall = self._on_scan(entry.read(), name + scan)
                    done.add(self._written(Task(task.source, *paths, labels_path(paths[0])), fall))
                except DesnowError as error:
                    done.failures.add(str(error))
        return done

    def _written(
        self, task: Task, fall: Snowfall, classes: Path | None = None, rows: int = 0
    ) -> Simulated:
        """The scene keeps its `classes`, if that file has one for each of the clear scan's rows."""
        labels, notes = np.zeros(len(fall.cloud), np.uint32), set()
        if classes and classes.is_file():
            try:
                labels = read_labels(classes, rows)[fall.source_rows]
            except DesnowError as error:
                notes.add(f"{error}, so it was left out")
        labels[fall.snow] = snow_class_in(task.output.parent)
        notes |= {save(task.output, fall.cloud, overwrite=self.overwrite) or ""}
        if task.labels:
            stored = as_stored(labels, fall.cloud, task.output)
            write_labels(task.labels, stored, overwrite=self.overwrite)
        if task.removed:
            save(task.removed, fall.hidden, overwrite=self.overwrite)
        return Simulated(1, len(fall.cloud), int(fall.snow.sum()), len(fall.hidden), notes - {""})
