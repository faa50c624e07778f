"""What a cleaning run is asked to do."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version

from desnow.cleaning.steps import CleanerSettings
from desnow.cleaning.weather.baseline import Baseline
from desnow.datasets.semantic_kitti import WADS_SNOW
from desnow.methods.base import KeepAll
from desnow.stream.opening import SourceReader


@dataclass(frozen=True, kw_only=True)
class Job:
    """Everything but the paths. It is sent as it is to whichever worker takes a task."""

    cleaner: CleanerSettings
    reader: SourceReader = field(default_factory=SourceReader)
    encoding: str | None = None
    snow_class: int = WADS_SNOW
    snow_topic: str | None = None
    """Where a recording's snow goes; `{topic}` stands for the cleaned topic's name."""
    baselines: Mapping[str, Baseline] = field(default_factory=dict, repr=False)
    """By topic, with a leading slash. The key "" stands for every topic and folder."""
    mark: bool = False
    """Whether every row stays, with the snow marked."""
    overwrite: bool = False
    workers: int = 1
    """Threads that share the scans of one recording."""
    keeps_workers: bool = field(default=False, repr=False)
    """Whether the user chose how many scans are cleaned side by side."""

    def one_at_a_time(self, workers: int) -> "Job":
        """With so many workers' cores on each scan, since large scans side by side fill memory."""
        method = self.cleaner.method
        method = replace(method, threads=workers * (method.threads or 1))
        return replace(self, cleaner=replace(self.cleaner, method=method), workers=1)

    def fingerprint(self) -> str:
        """Changes with anything that may change the output."""
        method = self.cleaner.method
        rest = replace(
            self, cleaner=replace(self.cleaner, method=KeepAll()), overwrite=False, workers=1
        )
        described = [version("desnow"), method.name, method.settings(), method.cards(), repr(rest)]
        described += map(repr, sorted(self.baselines.items()))
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()
