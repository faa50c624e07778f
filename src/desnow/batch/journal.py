"""The record of finished tasks, by which an interrupted run resumes."""

import hashlib
import json
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.datasets.semantic_kitti import labels_path
from desnow.errors import concerning
from desnow.stream.sources import Entry

_NAME = ".desnow-journal.jsonl"
_VERSION = 1  # Of a line's layout.


class Journal:
    """A line for each task. It counts while the settings, inputs and outputs are what they were."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._path = folder / _NAME
        self._fingerprint = fingerprint
        self._writing = Lock()
        self._entries: dict[str, Any] = {}
        if self._path.is_file():
            with concerning(self._path), self._path.open("rb") as file:
                for line in file:
                    with suppress(ValueError, LookupError, TypeError):  # A kill may have cut it.
                        entry = json.loads(line)
                        self._entries[entry["output"]] = entry

    def _key(self, task: Task) -> str:
        return str(task.output.relative_to(self._path.parent))

    def _state(self, task: Task) -> dict[str, Any]:
        paths = [task.source, task.output, task.removed, task.labels]
        paths += map(labels_path, (task.source, task.output) if task.has_labels else ())
        return {
            "version": _VERSION,
            "output": self._key(task),
            "settings": self._fingerprint,
            "unpacked_as": task.unpack_as,
            "files": [path and _stamp(path) for path in paths],
            "window": task.context,
        }

    def finished(self, task: Task) -> Account | None:
        entry = self._entries.get(self._key(task))
        state = self._state(task)
        if entry is None or any(entry.get(name) != value for name, value in state.items()):
            return None
        records = [
            ScanRecord.from_json(each)._replace(source=str(task.source))
            for each in entry["records"]
        ]
        return Account(records, entry["notes"])

    def record(self, task: Task, result: Account) -> None:
        with self._writing, concerning(self._path), self._path.open("a") as file:
            file.write("\n" + json.dumps(self._state(task) | vars(result), default=bytes.hex))


def contexts(entries: Iterable[Entry], length: int) -> Iterator[str | None]:
    """For each file, a digest of its window, which has up to so many scans."""
    for _, own in groupby(entries, lambda entry: entry.stream):
        window = deque[object](maxlen=length)
        for entry in own:
            pose = np.asarray(entry.pose).tolist()
            window.append([entry.name, entry.path and _stamp(entry.path), entry.time, pose])
            digest = hashlib.sha256(json.dumps(list(window)).encode()).hexdigest()
            yield digest if len(window) > 1 else None


def _stamp(path: Path) -> list[int] | None:
    """The number, total size and latest change of the files at a path."""
    try:
        files = [each for each in path.rglob("*") if each.is_file()] if path.is_dir() else [path]
        states = [file.stat() for file in files]
    except OSError:
        return None
    latest = max((each.st_mtime_ns for each in states), default=0)
    return [len(states), sum(each.st_size for each in states), latest]
