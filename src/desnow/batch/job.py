"""What a cleaning run is asked to do."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version

from desnow.batch.windows import RecentScans
from desnow.cleaning.cleaner import Cleaner, CleanerSettings
from desnow.cloud import Origin, Placement
from desnow.datasets.semantic_kitti import WADS_SNOW
from desnow.methods.base import KeepAll

EVERY_TOPIC = ""
"""The key, in a job's mappings, that stands for every topic and every file."""


@dataclass(frozen=True)
class TopicChoice:
    """What the user says of a recording's topics."""

    topics: tuple[str, ...] = ()
    origins: Mapping[str, Placement] = field(default_factory=dict)
    sensor_frames: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def origin(self) -> Placement | None:
        """The one that was given for every topic and every file."""
        return self.origins.get(EVERY_TOPIC)


@dataclass(frozen=True, kw_only=True)
class Job:
    """Everything but the paths. It is sent as it is to whichever worker takes a task."""

    cleaner: CleanerSettings
    choice: TopicChoice = field(default_factory=TopicChoice)
    columns: str | None = None
    encoding: str | None = None
    snow_class: int = WADS_SNOW
    snow_topic: str | None = None
    """Where a recording's snow goes; `{topic}` stands for the cleaned topic's name."""
    overwrite: bool = False
    workers: int = 1
    """Threads that share the scans of one recording."""
    recent: RecentScans = field(default_factory=RecentScans, repr=False, compare=False)

    def new_cleaner(self, origin: Placement | None, expected: tuple[Origin, ...] = ()) -> Cleaner:
        return Cleaner.from_settings(replace(self.cleaner, origin=origin, expected=expected))

    def fingerprint(self) -> str:
        """Changes with anything that may change the output."""
        method = self.cleaner.method
        rest = replace(
            self, cleaner=replace(self.cleaner, method=KeepAll()), overwrite=False, workers=1
        )
        described = [version("desnow"), method.name, method.settings(), method.cards(), repr(rest)]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()
