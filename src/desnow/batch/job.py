"""What a cleaning run is asked to do, and what it reports."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib.metadata import version
from typing import NamedTuple

from desnow.cloud import Origin
from desnow.datasets.semantic_kitti import WADS_SNOW
from desnow.methods.base import Method
from desnow.methods.restorer.restoration import Restores

EVERY_TOPIC = ""
"""The key, in a job's mappings, that stands for every topic and every file."""


@dataclass(frozen=True)
class TopicChoice:
    """What the user says of a recording's topics."""

    topics: tuple[str, ...] = ()
    origins: Mapping[str, Origin] = field(default_factory=dict)
    sensor_frames: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """Everything but the paths. It is sent as it is to whichever worker takes a task."""

    method: Method
    choice: TopicChoice = field(default_factory=TopicChoice)
    columns: str | None = None
    units: str | None = None
    flatten: bool = False
    encoding: str | None = None
    snow_class: int = WADS_SNOW
    snow_topic: str | None = None
    """Where a recording's snow goes; `{topic}` stands for the cleaned topic's name."""
    restorer: Restores | None = None
    overwrite: bool = False
    workers: int = 1
    """Threads that share the scans of one recording."""

    def fingerprint(self) -> str:
        """Changes with anything that may change the output."""
        neutral = ("method", "overwrite", "workers")
        settings = [
            repr(getattr(self, each.name)) for each in fields(self) if each.name not in neutral
        ]
        method = self.method.name, self.method.settings(), self.method.cards()
        return hashlib.sha256(
            json.dumps([version("desnow"), method, settings]).encode()
        ).hexdigest()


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

    @property
    def share(self) -> float:
        return self.removed / max(self.rows, 1)

    def __str__(self) -> str:
        return f"{self.source}, {self.topic}, scan {self.number}" if self.topic else self.source


@dataclass
class Cleaned:
    """What became of one input, or of many."""

    records: list[ScanRecord] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, other: "Cleaned") -> None:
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
