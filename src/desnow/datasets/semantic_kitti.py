"""Data sets laid out as SemanticKITTI is: `[sequences/]DRIVE/{velodyne,labels}/FRAME.*`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os.path import abspath
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Mask, PointCloud
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.datasets.wads import in_split
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import atomic
from desnow.io.folders import scans_among
from desnow.io.formats import stem
from desnow.io.labels import CLASS_BITS, read_labels

Item = TypeVar("Item")

WADS_SNOW = 110  # The class of falling snow in WADS.

_WITHOUT_LABELS = ". Without labels, use `desnow audit` or `desnow view -m A -m B`"
_MANIFEST = "dataset.json"
COMPANIONS = ("poses.txt", "calib.txt", "times.txt", _MANIFEST)
"""A data set's files that stay true, whatever becomes of its scans' rows."""
# Folders of scans, with their labels' folder and snow's class. The first is SnowyKITTI's.
_FOLDERS = {"snow_velodyne": ("snow_labels", 1), "velodyne": ("labels", WADS_SNOW)}


@dataclass(frozen=True)
class Sample:
    """A labelled scan, not yet read."""

    drive: str
    scan: Path
    labels: Path
    snow_classes: tuple[int, ...]
    reading: ReadSettings = AS_STORED
    unjudged_class: int | None = None
    """Only labels that a model made have one. Its rows are neither snow nor scene."""

    @property
    def is_model_labelled(self) -> bool:
        return self.unjudged_class is not None

    @property
    def name(self) -> str:
        """What tells it from the other scans of its data set."""
        return f"{self.drive}/{self.scan.name}"

    def __str__(self) -> str:
        return str(self.scan)

    def read(self) -> tuple[PointCloud, Mask]:
        """The cloud, and which of its rows are labelled snow."""
        cloud = self.reading.read(self.scan)
        return cloud, has_class(read_labels(self.labels, len(cloud)), self.snow_classes)

    def judged(self) -> Mask:
        """The rows whose label says what they are. No score or loss may count the others."""
        unjudged = [] if self.unjudged_class is None else [self.unjudged_class]
        return ~has_class(read_labels(self.labels), unjudged)


def has_class(labels: NDArray[np.uint32], classes: Sequence[int]) -> Mask:
    return np.isin(labels & CLASS_BITS, classes)


def check_has_snow(labelled: Iterable[Mask]) -> None:
    """Refuse to learn from scans without snow, which mostly means a wrong class."""
    if not any(snow.any() for snow in labelled):
        raise DesnowError("no point is labelled snow; name its class with `snow_classes=`")


@dataclass(frozen=True)
class Dataset:
    """Which labelled scans to use, and how to read them."""

    root: Path
    """A data set, one drive, or a plain folder of scans and labels."""
    split: str | None = None
    drives: Sequence[str] = ()
    snow_classes: Sequence[int] = ()
    """By default, the one that the data set's manifest or layout implies."""
    reading: ReadSettings = AS_STORED

    def has_drive(self, drive: str) -> bool:
        listed = not self.drives or drive.lstrip("0") in [name.lstrip("0") for name in self.drives]
        return listed and (not self.split or in_split(drive, self.split))


def find_samples(source: Dataset | Path) -> list[Sample]:
    """The labelled scans of a data set, of one drive, or of a plain folder of scans and labels."""
    dataset = source if isinstance(source, Dataset) else Dataset(source)
    with concerning(dataset.root):
        found = _drives(dataset.root)
        wanted = {name.lstrip("0") for name in dataset.drives}
        if missing := wanted - {name.lstrip("0") for name in found}:
            raise DesnowError(f"has no drive {min(missing)}, only {', '.join(found)}")
        samples = []
        for drive in filter(dataset.has_drive, found):
            classes = tuple(dataset.snow_classes or [snow_class_in(found[drive])])
            unjudged = unjudged_class_in(found[drive])
            samples += [
                Sample(drive, scan, labels_path(scan), classes, dataset.reading, unjudged)
                for scan in scans_among(sorted(found[drive].iterdir()))
            ]
        if not samples:
            chosen = f"the split {dataset.split}" if dataset.split else "the chosen drives"
            raise DesnowError(f"has no scans in {chosen}; its drives are {', '.join(found)}")
    for sample in samples:
        if not sample.labels.is_file():
            raise DesnowError(f"{sample.scan}: has no labels; expected {sample.labels}")
    return samples


def spread_over(samples: Sequence[Item], most: int) -> list[Item]:
    """At most so many of the samples, evenly spaced."""
    count = min(most, len(samples))
    return [samples[index * len(samples) // count] for index in range(count)]


def hold_out(dataset: Dataset, validation: Path | None = None) -> tuple[list[Sample], list[Sample]]:
    """The scans to train on, and those to validate on.

    The latter are those under `validation`, or else the split's own, or else the last tenth:
    scans picked at random would neighbour the rest.
    """
    samples, every_drive = find_samples(dataset), replace(dataset, drives=())
    if validation:
        return samples, find_samples(replace(every_drive, root=validation, split=None))
    paper, _, part = (dataset.split or "").partition("-")
    if part == "train":
        return samples, find_samples(replace(every_drive, split=f"{paper}-val"))
    kept = max(len(samples) * 9 // 10, 1)
    return samples[:kept], samples[kept:]


def _drives(root: Path) -> dict[str, Path]:
    """Each drive's folder of scans."""
    top = root / "sequences" if (root / "sequences").is_dir() else root
    found: dict[str, Path] = {}
    for drive in (top.resolve(), *sorted(top.iterdir())):
        for scans in _FOLDERS:
            if (drive / scans).is_dir():
                found.setdefault(drive.name, drive / scans)
    if not found and any(root.glob("*.label")):
        return {root.resolve().name: root}
    if not found:
        inner = sorted(str(folder.parent) for folder in root.glob("*/sequences"))
        raise DesnowError(
            "is not a data set: expected [sequences/]DRIVE/velodyne/ beside labels/"
            + (f". Choose one of: {', '.join(inner)}" if inner else _WITHOUT_LABELS)
        )
    return found


def snow_class_in(scans: Path) -> int:
    return _stated_classes(scans).snow or _FOLDERS.get(scans.name, _FOLDERS["velodyne"])[1]


def unjudged_class_in(scans: Path) -> int | None:
    return _stated_classes(scans).unjudged


class _Classes(NamedTuple):
    snow: int | None = None
    unjudged: int | None = None


def _stated_classes(scans: Path) -> _Classes:
    """By the manifest that `prepare` or `audit` left in this folder or in one just above."""
    for folder in scans.resolve().parents[:3]:
        if (folder / _MANIFEST).is_file():
            try:
                manifest = json.loads((folder / _MANIFEST).read_bytes())
            except ValueError as error:
                raise DesnowError(f"{folder / _MANIFEST} is not valid JSON: {error}") from error
            match manifest:
                case {"format": "desnow-dataset", "version": 1, "snow_label": int(snow_class)}:
                    return _Classes(snow_class)
                case {
                    "format": "desnow-dataset",
                    "version": 2,
                    "snow_label": int(snow_class),
                    "unjudged_label": int(unjudged_class),
                }:
                    return _Classes(snow_class, unjudged_class)
                case {"format": "desnow-dataset"}:
                    raise DesnowError(f"{folder / _MANIFEST} is damaged, or needs a newer desnow")
    return _Classes()


def write_manifest(
    root: Path, snow_class: int, unjudged_class: int | None = None, *, overwrite: bool
) -> None:
    """Record which class is snow, so that nobody has to remember it."""
    manifest = {"format": "desnow-dataset", "version": 1, "snow_label": snow_class}
    if unjudged_class is not None:  # A reader of version 1 would take that class for scene.
        manifest |= {"version": 2, "labels": "model-made", "unjudged_label": unjudged_class}
    with atomic(root / _MANIFEST, overwrite=overwrite) as partial:
        partial.write_text(json.dumps(manifest, indent=2) + "\n")


def labels_path(scan: Path) -> Path:
    """Where a scan's labels belong: in the drive's folder for them, or else beside it."""
    name = scan.parent.name
    folder = scan.parent.with_name(_FOLDERS[name][0]) if name in _FOLDERS else scan.parent
    return folder / f"{stem(scan)}.label"


def prediction_path(scan: Path) -> Path:
    """Where SemanticKITTI's tools expect a scan's predicted labels, from the same root."""
    folder = scan.parent.with_name("predictions") if scan.parent.name in _FOLDERS else scan.parent
    return folder / f"{stem(scan)}.label"


def find_predictions(root: Path, scan: Path) -> Path:
    """Another tool's labels for a scan, in any of the usual layouts."""
    own = Path(abspath(scan)).parent  # noqa: PTH100  # A drive may be a link to another name.
    name, file = (own.parent if own.name in _FOLDERS else own).name, labels_path(scan).name
    drives = [root / "sequences" / name, root / name, root]
    folders = [drive / inner for drive in drives for inner in ("predictions", "labels", "")]
    for folder in folders:
        if (folder / file).is_file():
            return folder / file
    raise DesnowError(f"{scan}: has no prediction; expected {folders[0] / file}")
