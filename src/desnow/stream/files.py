"""Files as a source. Each folder is a stream, in the order of its files' names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from desnow.cloud import PointCloud
from desnow.errors import DesnowError
from desnow.io.folders import natural_order
from desnow.io.poses import POSES, TIMES, find_beside, read_poses, read_times
from desnow.stream.sources import SAMPLES, Entry, Source, Stream


def of_files(
    paths: Iterable[Path], read: Callable[[Path], PointCloud], root: Path | None = None
) -> Source:
    """Each scan is named by its path from `root`."""
    folders = defaultdict(list)
    for path in sorted(paths, key=natural_order):
        folders[path.parent].append(path)
    entries: list[Entry] = []
    notes: list[str] = []
    for own in folders.values():
        reads = [partial(read, path) for path in own]
        stream = Stream(reads[:SAMPLES] if len(own) > 1 else (), may_be_unrelated=True)
        times, poses = _listed(own, TIMES, read_times, []), _listed(own, POSES, read_poses, notes)
        for path, reader, time, pose in zip(own, reads, times, poses, strict=True):
            name = path.relative_to(root or path.parent).as_posix()
            entries.append(Entry(name, len(entries), stream, reader, time, pose, path))
    return Source(entries, len(entries), notes)


def _listed(
    scans: Sequence[Path], name: str, read: Callable[[Path, int], Any], notes: list[str]
) -> Any:
    """A value for each scan, from a file of the folder that has a line for each."""
    try:
        if len(scans) > 1 and (path := find_beside(scans[0].parent, name)):
            return read(path, len(scans))
    except DesnowError as error:
        notes.append(f"{error}; the motion was taken from the scans instead")
    return [None] * len(scans)
