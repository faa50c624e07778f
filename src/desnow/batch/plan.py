"""From the paths that a user names to a task for each scan or recording."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from desnow.datasets.semantic_kitti import prediction_path
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import check_apart
from desnow.io.formats import SUFFIXES, format_of, scans_among, stem
from desnow.io.ros.recording import is_recording


@dataclass(frozen=True)
class Task:
    """An input, and where its results go."""

    source: Path
    output: Path
    removed: Path | None = None
    labels: Path | None = None
    is_recording: bool = False
    unpack_as: str | None = None
    """The suffix of the scans into which a recording is unpacked. The outputs are then folders."""

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.output, self.removed, self.labels) if path]

    def __str__(self) -> str:
        return str(self.source)


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]
    tree: Path | None
    """The output folder, if the input is a tree of folders."""


@dataclass(frozen=True)
class Outputs:
    """What the user asks for. For one input, a path with a suffix is a file; others are folders."""

    cleaned: Path
    removed: Path | None = None
    labels: Path | None = None
    suffix: str | None = None
    """Another format for the scans, without its dot. It unpacks recordings."""


def plan(source: Path, outputs: Outputs) -> Plan:
    """Tasks for a scan, a recording, or a tree of folders that the outputs mirror."""
    with concerning(source):
        source.stat()
        single = not source.is_dir() or is_recording(source)
        found = [source] if single else list(_entries_under(source))
        recordings = set(filter(is_recording, found))
        inputs = found if single else sorted({*recordings, *scans_among(found)})
        if not inputs:
            raise DesnowError(f"holds no recordings and no scans; looked for {', '.join(SUFFIXES)}")
    for folder in (outputs.cleaned, outputs.removed):
        if folder and source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise DesnowError(f"{folder}: the output is the input, or inside it; choose another")

    tasks = [
        (_recording_task if path in recordings else _scan_task)(
            path, None if single else path.relative_to(source), outputs
        )
        for path in inputs
    ]
    check_apart(inputs, [path for task in tasks for path in task.outputs if not task.unpack_as])
    return Plan(tasks, None if single else outputs.cleaned)


def find_scans(root: Path) -> list[Path]:
    """A scan, or the scans in a tree of folders."""
    with concerning(root):
        scans = scans_among(_entries_under(root)) if root.is_dir() else [root]
        if not scans:
            raise DesnowError(f"holds no scans; looked for {', '.join(SUFFIXES)}")
        return scans


def _entries_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Files and bags. Follows links, of which data sets are often made, but never in a circle."""
    if folder.resolve() in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir() and not is_recording(path):
            yield from _entries_under(path, above | {folder.resolve()})
        else:
            yield path


def _names_a_file(path: Path) -> bool:
    return bool(path.suffix) and not path.is_dir()


def _scan_task(scan: Path, relative: Path | None, outputs: Outputs) -> Task:
    def place(root: Path, name: Path) -> Path:
        return root if relative is None and _names_a_file(root) else root / name

    name = relative or Path(scan.name)
    renamed = name.with_name(f"{stem(name)}.{outputs.suffix}") if outputs.suffix else name
    task = Task(
        scan,
        place(outputs.cleaned, renamed),
        outputs.removed and place(outputs.removed, renamed),
        outputs.labels and place(outputs.labels, prediction_path(name)),
    )
    if relative is None:
        for path in filter(None, (scan, task.output, task.removed)):
            format_of(path)
    return task


def _recording_task(recording: Path, relative: Path | None, outputs: Outputs) -> Task:
    if outputs.suffix:
        roots = (outputs.removed, outputs.labels)
        removed, labels = (root and root / (relative or "") for root in roots)
        return Task(
            recording, outputs.cleaned / (relative or ""), removed, labels, True, outputs.suffix
        )
    if outputs.removed or outputs.labels:
        raise DesnowError(
            f"{recording}: --removed and --labels need --format, which unpacks a recording into "
            "scans; or use --snow-topic"
        )
    output = outputs.cleaned
    if relative:
        output /= relative
    elif recording.is_dir() and output.suffix.lower() not in (*SUFFIXES, ".bag", ".mcap", ".db3"):
        if output.is_dir() and any(output.iterdir()) and not is_recording(output):
            output /= recording.resolve().name
    elif not _names_a_file(output):
        output /= recording.name
    elif output.suffix.lower() != recording.suffix.lower() or recording.is_dir():
        kind = "a folder" if recording.is_dir() else f"a {recording.suffix} file"
        raise DesnowError(
            f"{output}: a recording keeps its format, so name {kind}; or unpack it into a folder "
            "with --format pcd"
        )
    return Task(recording, output, is_recording=True)
