"""Running a job on the windows of files: serially, on threads or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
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
    arguments: list[Any]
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
    for step, outcome in run_each(
        partial(_taken, job),
        _steps(items, entries, list(map(Windows, settings))),
        workers=workers,
        scheduler=scheduler,
        record=lambda step, result: record(step.item, result),
        follows=lambda step: step.follows,
    ):
        yield step.item, outcome


def _steps(
    items: Mapping[Path, Item], entries: Iterable[Entry], streams: Sequence[Windows]
) -> list[_Step[Item]]:
    steps = {path: _Step(item, []) for path, item in items.items()}
    for entry in entries:
        shared = entry._replace(read=Once(entry.read))
        windows = [each.add(shared) for each in streams]
        if entry.path and (step := steps.get(entry.path)):
            step.arguments, step.follows = [shared, *windows], any(len(w) > 1 for w in windows)
    return list(steps.values())


def _taken(job: Callable[..., Result], step: _Step[Any]) -> Result:
    arguments, step.arguments = step.arguments, []  # A step that is done holds on to no scan.
    return job(step.item, *arguments)
