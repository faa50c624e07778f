"""From the paths that a user names to a task for each file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from desnow.datasets.semantic_kitti import prediction_path
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import check_apart
from desnow.io.formats import SUFFIXES, format_of, scans_among, stem


@dataclass(frozen=True)
class Task:
    """An input, and where its results go."""

    source: Path
    output: Path
    removed: Path | None = None
    labels: Path | None = None

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.output, self.removed, self.labels) if path]


def plan(
    source: Path,
    output: Path,
    *,
    removed: Path | None = None,
    labels: Path | None = None,
    suffix: str | None = None,
) -> list[Task]:
    """Tasks for a file, or for a tree of folders that the outputs mirror.

    For one file, an output with a suffix is a file and any other is a folder. `suffix` changes
    the format of the scans that go into a folder.
    """
    with concerning(source):
        source.stat()
        single = not source.is_dir()
        scans = [source] if single else scans_among(_files_under(source))
        if not scans:
            raise DesnowError(f"holds no scans; looked for {', '.join(SUFFIXES)}")
    for folder in (output, removed):
        if folder and not single and folder.resolve().is_relative_to(source.resolve()):
            raise DesnowError(f"{folder}: the output is the input, or inside it; choose another")

    def place(root: Path, name: Path) -> Path:
        return root if single and root.suffix and not root.is_dir() else root / name

    tasks = []
    for scan in scans:
        name = Path(scan.name) if single else scan.relative_to(source)
        renamed = name.with_name(f"{stem(name)}.{suffix.lstrip('.')}") if suffix else name
        tasks.append(
            Task(
                scan,
                place(output, renamed),
                removed and place(removed, renamed),
                labels and place(labels, prediction_path(name)),
            )
        )
    _check(tasks)
    return tasks


def _files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, of which data sets are often made, but never in a circle."""
    if folder.resolve() in above:
        return
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif not path.name.startswith("."):
            yield from _files_under(path, above | {folder.resolve()})


def _check(tasks: list[Task]) -> None:
    for path in filter(None, (tasks[0].output, tasks[0].removed)):
        format_of(path)
    check_apart([task.source for task in tasks], [path for task in tasks for path in task.outputs])
