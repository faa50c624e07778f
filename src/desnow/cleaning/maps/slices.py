"""A map as the scans that it was gathered from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.maps.clocks import (
    FEWEST_ROWS,
    FEWEST_SLICES,
    SAMPLE_STEP,
    Clock,
    find_clock,
    time_field,
)
from desnow.cloud import Doubles, Origin, PointCloud, as_origin
from desnow.compute.threads import Once
from desnow.errors import DesnowError
from desnow.sensors.placement import located
from desnow.sensors.plausibility import check_centred

RowNumbers = NDArray[np.intp]
Spans = Sequence[Sequence[int]]
"""Each is a run's number, and a start and a stop within it."""

_SEARCHED = 8  # One slice in so many. The vehicle strays under 0.2 m from the line between two.


class Runs(Protocol):
    """A cloud's rows in runs, each in the order of time."""

    rows: int
    runs: int
    field: str
    """The one that holds the times."""
    is_on_disk: bool

    def times(self, run: int) -> Doubles: ...

    def cloud(self, spans: Spans) -> PointCloud: ...

    def row_numbers(self, spans: Spans) -> RowNumbers:
        """Where those rows are in the whole cloud."""


class _Slice(NamedTuple):
    time: float
    """In seconds."""
    spans: Spans


class Map:
    """Its slices, in the order of time. Threads may share it."""

    def __init__(self, runs: Runs, clock: Clock) -> None:
        self.runs, self.slices = runs, _cut(runs, clock)
        self._doubts: dict[str, None] = {}
        last = len(self.slices) - 1
        searched = {*range(0, last, _SEARCHED), last}
        self._places = {number: Once(partial(self._search, number)) for number in searched}

    @property
    def unsliced_rows(self) -> int:
        return self.runs.rows - sum(b - a for each in self.slices for _, a, b in each.spans)

    @property
    def notes(self) -> list[str]:
        """They are complete once every slice has been read."""
        rest = "rows stay unjudged, since the cloud holds too little of their scans"
        return [f"{self.unsliced_rows:,} {rest}"] * bool(self.unsliced_rows) + list(self._doubts)

    def row_numbers(self, number: int) -> RowNumbers:
        return self.runs.row_numbers(self.slices[number].spans)

    def read(self, number: int) -> PointCloud:
        """Its viewpoint is a guess at the sensor's place, to spare a search."""
        cloud = self.runs.cloud(self.slices[number].spans)
        if cloud.origin_is_given:
            return cloud
        return replace(cloud, origin=self._guess(number) or cloud.origin, seeks_origin=True)

    def _guess(self, number: int) -> Origin | None:
        if number in self._places:
            return self._places[number]()
        before = number - number % _SEARCHED
        ends = before, min(before + _SEARCHED, len(self.slices) - 1)
        first, last = (self._places[end]() for end in ends)
        if not (first and last):
            return None
        share = np.interp(self.slices[number].time, [self.slices[end].time for end in ends], (0, 1))
        return as_origin(first + share * np.subtract(last, first))

    def _search(self, number: int) -> Origin | None:
        scan = located(self.runs.cloud(self.slices[number].spans), 1)
        if scan.basis not in ("found", "confirmed") or len(scan.origins) > 1:
            return None
        with suppress(DesnowError):
            check_centred(scan)  # It notices feet.
        self._doubts |= dict.fromkeys(scan.notes)
        return scan.origin_in_cloud


def _cut(runs: Runs, clock: Clock) -> list[_Slice]:
    pieces = []
    for run in range(runs.runs):
        times = runs.times(run)
        first, stop = times.searchsorted(-np.inf, "right"), times.searchsorted(np.inf)
        slices = clock.slices(times[first:stop])
        starts = np.flatnonzero(np.diff(slices, prepend=-np.inf))
        ends = first + np.append(starts, len(slices))
        pieces.append(
            np.column_stack([slices[starts], np.full(len(starts), run), ends[:-1], ends[1:]])
        )
    table = np.concatenate(pieces)
    table = table[np.argsort(table[:, 0], kind="stable")]
    seconds, firsts, counts = np.unique(table[:, 0], return_index=True, return_counts=True)
    spans = table[:, 1:].astype(np.intp)
    full = np.flatnonzero(np.add.reduceat(spans[:, 2] - spans[:, 1], firsts) >= FEWEST_ROWS)
    start = clock.start * clock.unit
    return [_Slice(start + seconds[n], spans[firsts[n] :][: counts[n]].tolist()) for n in full]


class _InMemory:
    runs, is_on_disk = 1, False

    def __init__(self, cloud: PointCloud, field: str) -> None:
        self.rows, self.field, self._cloud = len(cloud), field, cloud
        self._order = np.argsort(cloud[field], kind="stable")

    def times(self, run: int) -> Doubles:
        return self._cloud[self.field][self._order].astype(np.float64)

    def cloud(self, spans: Spans) -> PointCloud:
        return self._cloud[self.row_numbers(spans)]

    def row_numbers(self, spans: Spans) -> RowNumbers:
        ((_, start, stop),) = spans
        return self._order[start:stop]


def as_map(cloud: PointCloud) -> Map | None:
    """If the cloud has times that span many scans."""
    if len(cloud) < FEWEST_SLICES * FEWEST_ROWS or not (field := time_field(cloud.rows.dtype)):
        return None
    sample = cloud[field][::SAMPLE_STEP]
    if not find_clock(sample, *span_of(sample)):  # Most clouds are scans, and cost no more.
        return None
    clock = find_clock(sample, *span_of(cloud[field]))
    return clock and sliced(_InMemory(cloud, field), clock)


def sliced(runs: Runs, clock: Clock) -> Map | None:
    found = Map(runs, clock)
    return found if found.slices else None


def span_of(times: NDArray[Any]) -> tuple[float, float]:
    """The first and the last of the finite ones."""
    finite = times[np.isfinite(times)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (np.inf, -np.inf)
