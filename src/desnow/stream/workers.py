"""Running a job on the windows of files: serially, on threads or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Generic

from desnow.cleaning.steps import CleanerSettings
from desnow.compute.threads import Once
from desnow.compute.workers import Item, Result, run_each
from desnow.errors import DesnowError
from desnow.stream.sources import Entry
from desnow.stream.windows import Windows


@dataclass
class _Step(Generic[Item]):
    item: Item
    arguments: list[Any] | None
    follows: bool = False

    def __str__(self) -> str:
        return str(self.item)


def run_on_windows(
    job: Callable[..., Result],
    items: Mapping[Path, Item],
    entries: Iterable[Entry],
    settings: Sequence[CleanerSettings],
    *,
    workers: int = 1,
    scheduler: str | None = None,
    record: Callable[[Item, Result], None] = lambda item, result: None,
) -> Iterator[tuple[Item, Result | DesnowError]]:
    """As `run_each`, with `job(item, entry, *windows)`: a window for each of the settings.

    Entries without an item are read only if a window needs them. An item that is no entry's
    gets `job(item)`.
    """
    entries, lock = list(entries), Lock()
    scans = {entry.path for entry in entries}
    steps = {path: _Step(item, None if path in scans else []) for path, item in items.items()}
    filling = _filled(steps, entries, list(map(Windows, settings)))

    def when_filled(step: _Step[Item]) -> Result:
        with lock:  # The later a window is made, the fewer scans it must hold on to.
            while step.arguments is None:
                next(filling)
        return _taken(job, step)

    if scheduler:
        deque(filling, 0)
    for step, outcome in run_each(
        partial(_taken, job) if scheduler else when_filled,
        list(steps.values()),
        workers=workers,
        scheduler=scheduler,
        record=lambda step, result: record(step.item, result),
        follows=lambda step: step.follows,
    ):
        yield step.item, outcome


def _filled(
    steps: Mapping[Path, _Step[Item]], entries: Iterable[Entry], streams: Sequence[Windows]
) -> Iterator[None]:
    for entry in entries:
        shared = entry._replace(read=Once(entry.read))
        windows = [each.add(shared) for each in streams]
        if entry.path and (step := steps.get(entry.path)):
            step.arguments, step.follows = [shared, *windows], any(len(w) > 1 for w in windows)
            yield


def _taken(job: Callable[..., Result], step: _Step[Any]) -> Result:
    arguments, step.arguments = step.arguments or [], []  # A finished step holds on to no scan.
    return job(step.item, *arguments)
