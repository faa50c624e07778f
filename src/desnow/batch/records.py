"""What a cleaning run reports."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from desnow.cleaning.result import Cleaning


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

    @classmethod
    def of(cls, cleaning: Cleaning, source: Path) -> "ScanRecord":
        counts = len(cleaning.snow), int(np.count_nonzero(cleaning.snow)), len(cleaning.restored)
        return cls(*counts, str(source), notes=tuple(cleaning.notes))

    @property
    def share(self) -> float:
        return self.removed / max(self.rows, 1)

    def __str__(self) -> str:
        return f"{self.source}, {self.topic}, scan {self.number}" if self.topic else self.source


@dataclass
class Account:
    """What became of one input, or of many."""

    records: list[ScanRecord] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, other: "Account") -> None:
        self.records += other.records
        self.notes += [note for note in other.notes if note not in self.notes]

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
