"""The earlier scans that a folder's scan is weighed against, for tasks that run in any order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from desnow.cleaning.memory.recall import Observation
from desnow.compute.threads import Once
from desnow.errors import DesnowError
from desnow.io.folders import natural_order
from desnow.io.poses import find_poses, read_poses


class ScanFile(NamedTuple):
    path: Path
    pose: tuple[tuple[float, ...], ...] | None = None


Window = tuple[ScanFile, ...]
"""A scan, then those before it in its folder, latest first."""


def windows_of(paths: Iterable[Path], memory: int, notes: list[str]) -> dict[Path, Window]:
    """Each scan's. Whether they are really consecutive shows only when they are registered."""
    folders = defaultdict(list)
    for path in sorted(paths, key=natural_order):
        folders[path.parent].append(path)
    windows = {}
    for folder, own in folders.items():
        files = list(map(ScanFile, own))
        if memory and len(own) > 1 and (poses := find_poses(folder)):
            try:
                matrices = read_poses(poses, len(own)).tolist()
                files = [
                    ScanFile(p, tuple(map(tuple, m))) for p, m in zip(own, matrices, strict=True)
                ]
            except DesnowError as error:
                notes.append(f"{error}; the motion was taken from the scans instead")
        for index, path in enumerate(own):
            windows[path] = tuple(reversed(files[max(index - memory, 0) : index + 1]))
    return windows


class RecentScans:
    """The scans that one process observed last, so that the tasks after them need not again."""

    def __init__(self, size: int = 0) -> None:
        self._size, self._lock = size, Lock()
        self._slot: Callable[[Hashable], list[Once[Observation]]] = lru_cache(size)(lambda _: [])

    def __reduce__(self) -> tuple[Any, ...]:
        return RecentScans, (self._size,)  # A cluster's worker starts with none.

    def observed(
        self, observe: Callable[[ScanFile], Observation], window: Window, owner: Hashable = None
    ) -> tuple[Observation, Iterator[Observation]]:
        """What `observe` gives for a scan, and for the earlier ones as they are asked for.

        Calls with the same `owner` must pass equivalent functions.
        """
        scans = []
        with self._lock:  # All are held from now on, however far other threads run ahead.
            for file in reversed(window):
                if not (slot := self._slot((file.path, owner))):
                    slot.append(Once(partial(observe, file)))
                scans.append(slot[0])
        return scans.pop()(), _while_sound(reversed(scans))


def _while_sound(scans: Iterable[Once[Observation]]) -> Iterator[Observation]:
    """Up to the first that fails. Its own task reports that."""
    with suppress(Exception):  # Whatever a library makes of a damaged file.
        yield from (scan() for scan in scans)
