"""What a cleaning run reports."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from desnow.cleaning.result import Cleaning
from desnow.cleaning.weather.baseline import Baseline
from desnow.cleaning.weather.measurement import Measurement
from desnow.cleaning.weather.report import POOR, Weather, weather_from_json
from desnow.cleaning.weather.tracker import in_hindsight
from desnow.io.folders import natural_order

_BLIND = "a sector has gone blind, as when snow cakes the window; `weather=` lists the sectors"
_POOR = f"the sensor sees with under {POOR:.0%} of its rays; `weather=` lists the visibility"


class ScanRecord(NamedTuple):
    """What became of one scan."""

    rows: int
    removed: int
    restored: int
    source: str
    topic: str | None = None
    number: int = 0
    """Among its topic's messages or its folder's scans, those that failed included."""
    time: int | None = None
    """In nanoseconds."""
    notes: tuple[str, ...] = ()
    measurement: Measurement | None = None
    """Until it has its weather, which must wait for the scans before it."""
    weather: Weather | None = None
    follows: bool = False
    """Whether it was registered to the scan before it."""

    @classmethod
    def of(cls, cleaning: Cleaning, source: Path) -> "ScanRecord":
        counts = len(cleaning.snow), int(np.count_nonzero(cleaning.snow)), len(cleaning.restored)
        return cls(
            *counts,
            str(source),
            time=None if cleaning.time is None else round(1e9 * cleaning.time),
            notes=tuple(cleaning.notes),
            measurement=cleaning.measurement.compressed(),
            follows=cleaning.motion is not None,
        )

    @classmethod
    def from_json(cls, values: list[Any]) -> "ScanRecord":
        """From a journal, which holds bytes in hexadecimal. Older ones lack the last fields."""
        record = cls(*values)
        return record._replace(
            notes=tuple(record.notes),
            measurement=record.measurement and Measurement.from_json(list(record.measurement)),
            weather=record.weather and weather_from_json(list(record.weather)),
        )

    def with_weather(self, weather: Weather) -> "ScanRecord":
        notes = [_BLIND] if weather.blocked else [_POOR] * (weather.visibility < POOR)
        return self._replace(notes=(*self.notes, *notes), measurement=None, weather=weather)

    @property
    def share(self) -> float:
        return self.removed / max(self.rows, 1)

    @property
    def severity(self) -> float:
        return self.weather.severity if self.weather else math.nan

    @property
    def visibility(self) -> float:
        return self.weather.visibility if self.weather else math.nan

    @property
    def series(self) -> str:
        """The name of its folder, or of its recording and topic."""
        return f"{self.source} {self.topic}" if self.topic else str(Path(self.source).parent)

    def __str__(self) -> str:
        return f"{self.source}, {self.topic}, scan {self.number}" if self.topic else self.source


Series = Mapping[str, Sequence[ScanRecord]]


def in_series(records: Iterable[ScanRecord]) -> dict[str, list[ScanRecord]]:
    """By folder, or by recording and topic; each in its order."""
    series = defaultdict(list)
    for each in sorted(
        records,
        key=lambda record: (natural_order(Path(record.source)), record.topic, record.number),
    ):
        series[each.series].append(each)
    return series


@dataclass
class Account:
    """What became of one input, or of many."""

    records: list[ScanRecord] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, other: "Account") -> None:
        self.records += other.records
        self.notes += [note for note in other.notes if note not in self.notes]

    def number_files(self, files: Iterable[Path]) -> None:
        """Give each scan that is a file its place in its folder. `files` are all, in order."""
        counters: dict[Path, Iterator[int]] = defaultdict(count)
        numbers = {str(path): next(counters[path.parent]) for path in files}
        self.records = [
            each if each.topic else each._replace(number=numbers[each.source])
            for each in self.records
        ]

    def track_weather(self, baselines: Mapping[str, Baseline]) -> None:
        """Give every scan its weather, once all have been measured."""
        series, self.records = in_series(self.records), []
        for records in series.values():
            scans = (
                (each.measurement, None if each.time is None else each.time / 1e9, each.follows)
                for each in records
                if each.measurement
            )
            topic = "/" + (records[0].topic or "").lstrip("/")
            weather = iter(in_hindsight(scans, baselines.get(topic, baselines.get(""))))
            self.records += [
                each.with_weather(next(weather)) if each.measurement else each for each in records
            ]

    @property
    def all_notes(self) -> list[str]:
        """With those on single scans, each once, however many scans it concerns."""
        concerned: dict[str, list[ScanRecord]] = defaultdict(list)
        for record in chain.from_iterable(in_series(self.records).values()):
            for note in record.notes:
                concerned[note].append(record)
        return self.notes + [
            f"{first}{f' and {len(more):,} more' if more else ''}: {note}"
            for note, (first, *more) in concerned.items()
        ]

    @property
    def scans(self) -> int:
        return len(self.records)

    @property
    def rows(self) -> int:
        return sum(record.rows for record in self.records)

    @property
    def removed(self) -> int:
        return sum(record.removed for record in self.records)

    @property
    def restored(self) -> int:
        return sum(record.restored for record in self.records)

    @property
    def share(self) -> float:
        return self.removed / max(self.rows, 1)
