"""A LAS or LAZ file that may be too large for memory, in runs on the disk."""

import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.maps.clocks import SAMPLE_STEP, Clock, find_clock, time_field
from desnow.cleaning.maps.slices import RowNumbers, Spans, span_of
from desnow.cloud import Doubles, Placement, PointCloud, as_cloud
from desnow.io import las

RUN = 1 << 20  # Rows that are sorted at a time.

_PLACE = np.dtype(np.int32)


class LasRuns:
    """The file is decoded once. Each run's records then lie in a temporary file, sorted by time,
    and after them the places that they had.
    """

    is_on_disk = True

    def __init__(
        self, path: Path, origin: Placement | None, units: str | None, scratch: Path | None
    ) -> None:
        self.header, self._stated = las.read_header(path), (origin, units)
        self._layout = self.header.point_format.dtype()
        self.rows, self.runs = self.header.point_count, 0
        self.field = time_field(self._layout) or ""
        self._file, self._lock = TemporaryFile(dir=scratch), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        samples = []
        spans: list[float] = []
        for records in las.read_records(path, RUN) if self.field else ():
            order = np.argsort(records[self.field], kind="stable").astype(_PLACE)
            self._file.write(_as_bytes(records).take(order).data)
            self._file.write(order.data)
            samples.append(records[self.field][::SAMPLE_STEP].copy())
            spans += span_of(records[self.field])
            self.runs += 1
        self.clock: Clock | None = None
        if samples:
            self.clock = find_clock(np.concatenate(samples), *span_of(np.array(spans)))

    def times(self, run: int) -> Doubles:
        return self._records([(run, 0, self._length(run))])[self.field].astype(np.float64)

    def cloud(self, spans: Spans) -> PointCloud:
        cloud = las.cloud_of(self.header, self._records(spans))
        return as_cloud(replace(cloud, header={**cloud.header, "format": "las"}), *self._stated)

    def row_numbers(self, spans: Spans) -> RowNumbers:
        return np.concatenate([RUN * run + self._places(run, *ends) for run, *ends in spans])

    def as_stored(self) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Each run's rows, and its records in the order that they had."""
        for run in range(self.runs):
            length = self._length(run)
            records = np.empty(length, self._layout)
            _as_bytes(records)[self._places(run, 0, length)] = _as_bytes(
                self._records([(run, 0, length)])
            )
            yield slice(RUN * run, RUN * run + length), records

    def _length(self, run: int) -> int:
        return int(min(RUN, self.rows - RUN * run))

    def _start(self, run: int) -> int:
        return int(RUN * run * (self._layout.itemsize + _PLACE.itemsize))

    def _records(self, spans: Spans) -> NDArray[Any]:
        records, done = np.empty(sum(stop - start for _, start, stop in spans), self._layout), 0
        for run, start, stop in spans:
            own = records[done : (done := done + stop - start)]
            self._read(own, self._start(run) + start * self._layout.itemsize)
        return records

    def _places(self, run: int, start: int, stop: int) -> RowNumbers:
        places, first = np.empty(stop - start, _PLACE), self._length(run) * self._layout.itemsize
        self._read(places, self._start(run) + first + start * _PLACE.itemsize)
        return places.astype(np.intp)

    def _read(self, target: NDArray[Any], offset: int) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(target.view(np.uint8).data)


def _as_bytes(records: NDArray[Any]) -> NDArray[np.void]:
    """NumPy moves plain bytes several times faster than it moves fields."""
    return records.view(np.dtype((np.void, records.itemsize)))
