"""What a cleaning run is asked to do, and what it reports."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib.metadata import version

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


@dataclass(frozen=True)
class Cleaned:
    """What became of one input, or of many: these add up."""

    scans: int = 0
    rows: int = 0
    removed: int = 0
    restored: int = 0
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Cleaned") -> "Cleaned":
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        return Cleaned(
            self.scans + other.scans,
            self.rows + other.rows,
            self.removed + other.removed,
            self.restored + other.restored,
            notes,
        )
