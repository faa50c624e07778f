"""From the paths that a user names to a task for each scan or recording."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from desnow.datasets.semantic_kitti import COMPANIONS, labels_path, prediction_path
from desnow.errors import DesnowError, concerning
from desnow.fields import RESTORED
from desnow.io.atomic import atomic, check_apart
from desnow.io.folders import (
    entries_under,
    natural_order,
    notes_on_unreadable,
    nothing_among,
    scans_among,
)
from desnow.io.formats import SUFFIXES, format_of, stem
from desnow.io.other_sensors import other_sensors
from desnow.io.recordings import is_capture
from desnow.io.ros.recording import RECORDING_SUFFIXES, is_recording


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
    has_labels: bool = False
    """Whether a data set's labels go with the scan, and must follow its rows."""
    context: str | None = None
    """For a scan, a digest of what else its result depends on: earlier files, times and poses."""

    @property
    def outputs(self) -> list[Path]:
        carried = labels_path(self.output) if self.has_labels else None
        return [path for path in (self.output, self.removed, self.labels, carried) if path]

    def __str__(self) -> str:
        return str(self.source)


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]
    tree: Path | None
    """The output folder, if the input is a tree of folders."""
    copies: Mapping[Path, Path] = field(default_factory=dict)
    """The files that pass through as they are, and where each goes."""
    notes: Sequence[str] = ()

    def copy(self, *, overwrite: bool) -> Iterator[str]:
        """Make the copies, and give the failures."""
        for source, output in self.copies.items():
            try:
                with (
                    concerning(source),
                    source.open("rb") as original,
                    atomic(output, overwrite=overwrite) as partial,
                    partial.open("wb") as copy,
                ):
                    shutil.copyfileobj(original, copy)
            except DesnowError as error:
                yield str(error)


@dataclass(frozen=True)
class Destination:
    """A file or a folder that the user names for one kind of result."""

    path: Path
    is_folder: bool = False
    """Whether the user said so, with a trailing slash."""

    @property
    def names_a_file(self) -> bool:
        return bool(self.path.suffix) and not (self.is_folder or self.path.is_dir())


@dataclass(frozen=True)
class Outputs:
    """What the user asks for. For one input, a path with a suffix is a file; others are folders."""

    cleaned: Destination
    removed: Destination | None = None
    labels: Destination | None = None
    format: str | None = None
    """Another suffix for the scans, without its dot. It unpacks recordings."""
    report: Path | None = None
    weather: Path | None = None
    recordings_as: str | None = None
    """As `format`, for recordings alone."""


def plan(source: Path, outputs: Outputs, columns: str | None = None) -> Plan:
    """Tasks for a scan, a recording, or a tree of folders that the outputs mirror."""
    with concerning(source):
        source.stat()
        single = not source.is_dir() or is_recording(source)
        found = [source] if single else list(entries_under(source))
        recordings = set(filter(is_recording, found))
        inputs = found if single else sorted({*recordings, *scans_among(found)}, key=natural_order)
        if not inputs:
            raise nothing_among(found, "no recordings and no scans")
    for folder in (each.path for each in (outputs.cleaned, outputs.removed) if each):
        if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise DesnowError(f"{folder}: the output is the input, or inside it; choose another")

    notes = notes_on_unreadable(found)
    copies: dict[Path, Path] = {}
    copied: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    scans = [] if single else [path for path in inputs if path not in recordings]
    for files, objection in other_sensors(scans, source, columns):
        copies |= {path: outputs.cleaned.path / path.relative_to(source) for path in files}
        copied[files[0].parent, objection] += files
    for (_, objection), (first, *rest) in copied.items():
        more = f" and {len(rest):,} more" if rest else ""
        notes.append(f"{first}{more}: copied unchanged, since {objection}")
    tasks = [
        (_recording_task if path in recordings else _scan_task)(
            path, None if single else path.relative_to(source), outputs
        )
        for path in inputs
        if path not in copies
    ]
    if not single:
        companions = {path for path in found if path.name in COMPANIONS} - {*inputs}
        copies |= {path: outputs.cleaned.path / path.relative_to(source) for path in companions}
        notes += _notes_on_data_set(tasks, {*found} - {*inputs, *companions})
    written = [path for task in tasks for path in _written(task)]
    check_apart(inputs, filter(None, [*written, *copies.values(), outputs.report, outputs.weather]))
    return Plan(tasks, None if single else outputs.cleaned.path, copies, notes)


def _notes_on_data_set(tasks: Sequence[Task], others: set[Path]) -> list[str]:
    """On the files that do not come along, if the scans have labels."""
    labelled = [task for task in tasks if labels_path(task.source) in others]
    left = others - {labels_path(task.source) for task in labelled if task.has_labels}
    if not (labelled and left):
        return []
    more = f" and {len(left) - 1:,} more" if len(left) > 1 else ""
    return [f"{min(left)}{more}: not copied into the output"]


def _written(task: Task) -> list[Path]:
    """A task's files. A pattern stands for an unpacked recording's, whose names are not known."""
    if not task.unpack_as:
        return task.outputs
    scans = [root / f"*.{task.unpack_as}" for root in (task.output, task.removed) if root]
    return [*scans, task.labels / "*.label"] if task.labels else scans


def _scan_task(scan: Path, relative: Path | None, outputs: Outputs) -> Task:
    def place(root: Destination, name: Path) -> Path:
        return root.path if relative is None and root.names_a_file else root.path / name

    name = relative or Path(scan.name)
    renamed = name.with_name(f"{stem(name)}.{outputs.format}") if outputs.format else name
    task = Task(
        scan,
        place(outputs.cleaned, renamed),
        place(outputs.removed, renamed) if outputs.removed else None,
        place(outputs.labels, prediction_path(name)) if outputs.labels else None,
    )
    if relative is None:
        for path in filter(None, (scan, task.output, task.removed)):
            format_of(path)
        if task.labels and task.labels.suffix == f".{RESTORED}":
            raise DesnowError(f"{task.labels}: would pass for restored flags; name a .label file")
        return task
    # Where `labels=` asks for that very file, it has the first claim.
    is_free = not task.labels or task.labels.resolve() != labels_path(task.output).resolve()
    return replace(task, has_labels=labels_path(scan).is_file() and is_free)


def _recording_task(recording: Path, relative: Path | None, outputs: Outputs) -> Task:
    outputs = replace(outputs, format=outputs.recordings_as or outputs.format)
    if is_capture(recording) and not outputs.format:
        if relative is None and outputs.cleaned.names_a_file:
            if outputs.cleaned.path.suffix.lower() != ".mcap":
                raise DesnowError(
                    f"{outputs.cleaned.path}: a capture needs a folder or a .mcap file"
                )
        else:
            outputs = replace(outputs, format="pcd")
    if outputs.format:
        roots = (outputs.removed, outputs.labels)
        removed, labels = (root.path / (relative or "") if root else None for root in roots)
        output = outputs.cleaned.path / (relative or "")
        return Task(recording, output, removed, labels, True, outputs.format)
    if outputs.removed or outputs.labels:
        raise DesnowError(
            f"{recording}: `removed=` and `labels=` need `format=`, which unpacks a recording into "
            "scans; or use `snow_topic=`"
        )
    output = outputs.cleaned.path
    is_format = output.suffix.lower() in (*SUFFIXES, *RECORDING_SUFFIXES)
    if is_capture(recording):
        return Task(recording, output, is_recording=True)
    if relative:
        output /= relative
    elif recording.is_dir() and (outputs.cleaned.is_folder or not is_format):
        if output.is_dir() and any(output.iterdir()) and not is_recording(output):
            output /= recording.resolve().name
    elif not outputs.cleaned.names_a_file:
        output /= recording.name
    elif output.suffix.lower() != recording.suffix.lower() or recording.is_dir():
        kind = "a folder" if recording.is_dir() else f"a {recording.suffix} file"
        raise DesnowError(
            f"{output}: a recording keeps its format, so name {kind}; or unpack it into a folder "
            'with `format="pcd"`'
        )
    return Task(recording, output, is_recording=True)
