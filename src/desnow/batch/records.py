"""What a cleaning run reports."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from desnow.cleaning.result import Cleaning
from desnow.cleaning.weather.blind_sectors import Sector
from desnow.cleaning.weather.measurement import Measurement
from desnow.cleaning.weather.report import Weather, WeatherTracker
from desnow.io.folders import natural_order

_BLIND = "a sector has gone blind, as when snow cakes the window; `weather=` lists the sectors"


class ScanRecord(NamedTuple):
    """What became of one scan."""

    rows: int
    removed: int
    restored: int
    source: str
    topic: str | None = None
    number: int = 0
    """Among its topic's messages."""
    time: int | None = None
    """In nanoseconds."""
    notes: tuple[str, ...] = ()
    measurement: Measurement | None = None
    """Until it is `tracked`, which must wait for the scans before it."""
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
            measurement=cleaning.measurement,
            follows=cleaning.motion is not None,
        )

    @classmethod
    def from_json(cls, values: list[Any]) -> "ScanRecord":
        """From a journal, which holds bytes in hexadecimal. Older ones lack the last fields."""
        record = cls(*values)
        measurement, weather = record.measurement, record.weather
        if measurement:
            measurement = Measurement(measurement[0], bytes.fromhex(str(measurement[1])))
        if weather:
            weather = Weather(*weather[:2], tuple(Sector(*each) for each in weather[2]))
        return record._replace(notes=tuple(record.notes), measurement=measurement, weather=weather)

    def tracked(self, tracker: WeatherTracker) -> "ScanRecord":
        """With its weather, from the tracker that has had the earlier scans of its series."""
        if self.measurement is None:
            return self
        seconds = None if self.time is None else self.time / 1e9
        weather = tracker(self.measurement, seconds, follows=self.follows)
        notes = (*self.notes, _BLIND) if weather.blocked else self.notes
        return self._replace(notes=notes, measurement=None, weather=weather)

    @property
    def share(self) -> float:
        return self.removed / max(self.rows, 1)

    @property
    def series(self) -> str:
        """The name of its folder, or of its recording and topic."""
        return f"{self.source} {self.topic}" if self.topic else str(Path(self.source).parent)

    def __str__(self) -> str:
        return f"{self.source}, {self.topic}, scan {self.number}" if self.topic else self.source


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

    def track_weather(self) -> None:
        """Give every scan its weather, once all have been measured."""
        series, self.records = in_series(self.records), []
        for records in series.values():
            tracker = WeatherTracker()
            self.records += [record.tracked(tracker) for record in records]

    @property
    def all_notes(self) -> list[str]:
        """With those on single scans, each once, however many scans it concerns."""
        concerned: dict[str, list[ScanRecord]] = defaultdict(list)
        for record in sorted(self.records, key=lambda each: (each.source, each.number)):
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
