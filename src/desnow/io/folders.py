"""Finding the scans and recordings in a tree of folders."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from desnow.errors import DesnowError, concerning
from desnow.io.formats import SUFFIXES
from desnow.io.ros.recording import is_recording

_DOCUMENT = re.compile(r"read_?me|licen[cs]e|copying|changelog|notes", re.IGNORECASE)
_WEATHER_HEADER = re.compile(rb"\W*source\W+topic\W+number\W+time\W+level")
_UNREADABLE = re.compile(r"\.(arrow|drc|e57|fls|h5|lvx2?|npz|pt[sx]|rxp)")


def find_scans(root: Path) -> list[Path]:
    """A scan, or the scans in a tree of folders."""
    with concerning(root):
        if not root.is_dir():
            return [root]
        found = list(entries_under(root))
        if not (scans := scans_among(found)):
            raise nothing_among(found, "no scans")
        return scans


def nothing_among(paths: Iterable[Path], what: str) -> DesnowError:
    causes = [f"holds {what}", f"looked for {', '.join(SUFFIXES)}", *notes_on_unreadable(paths)]
    return DesnowError("; ".join(causes))


def natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    """A key that puts 9.bin before 10.bin."""
    parts = (enumerate(re.split(r"([0-9]+)", part)) for part in path.parts)
    return [[int(text) if index % 2 else text for index, text in each] for each in parts], path


def scans_among(paths: Iterable[Path]) -> list[Path]:
    """The scans among a folder's files. Hidden files, such as macOS's `._` ones, are none."""
    paths = list(paths)
    scans = [
        path
        for path in paths
        if path.suffix.lower() in SUFFIXES
        and not (path.name.startswith(".") or path.is_dir() or _is_weather_table(path))
    ]
    # Beside other scans or recordings, text files are a data set's poses, times and calibration.
    others = [path for path in scans if path.suffix.lower() != ".txt"]
    if others or any(map(is_recording, paths)):
        return others
    return [path for path in scans if not _DOCUMENT.match(path.name)]


def _is_weather_table(path: Path) -> bool:
    """As `desnow clean --weather` writes it, even after a spreadsheet has saved it again."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return bool(_WEATHER_HEADER.match(file.read(100)))
    return False


def notes_on_unreadable(paths: Iterable[Path]) -> list[str]:
    """On the files that may hold scans, in formats that cannot be read."""
    counts = Counter(filter(_UNREADABLE.fullmatch, (path.suffix.lower() for path in paths)))
    listed = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(counts.items()))
    note = f"skipped files that may hold scans ({listed}); convert them to PCD, PLY or LAS first"
    return [note] if counts else []


def entries_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Files and bags. Follows links, of which data sets are often made, but never in a circle."""
    if folder.resolve() in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir() and not is_recording(path):
            yield from entries_under(path, above | {folder.resolve()})
        else:
            yield path
