"""Segmented objects with their classes: Sydney Urban Objects, or a folder for each class."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from desnow.cloud import Singles
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.errors import DesnowError, concerning
from desnow.io.folders import natural_order, scans_among

FOLDS = 4  # As Sydney Urban Objects has.
SYDNEY_CLASSES = (
    *("4wd", "building", "bus", "car", "pedestrian", "pillar", "pole"),
    *("traffic_lights", "traffic_sign", "tree", "truck", "trunk", "ute", "van"),
)
VEHICLES = ("4wd", "bus", "car", "truck", "ute", "van")
CYCLE = "cycle"
SYDNEY_CYCLES = ("bicycle", "biker", "cyclist", "scooter")
"""Classes of Sydney that are too small to be in its folds."""
_FEWEST_POINTS = 4  # Fewer span no volume.


@dataclass(frozen=True)
class LabelledObject:
    xyz: Singles
    """Finite, with z up, in metres around their own centre."""
    label: int
    fold: int
    name: str
    """Its file, within the data set."""


@dataclass(frozen=True)
class ObjectSet:
    classes: tuple[str, ...]
    items: tuple[LabelledObject, ...]
    cycles: tuple[Singles, ...] = ()
    """Sydney's, which are in no fold."""

    @property
    def labels(self) -> list[int]:
        return [item.label for item in self.items]

    @property
    def names(self) -> list[str]:
        return [item.name for item in self.items]

    @property
    def folds(self) -> list[int]:
        return sorted({item.fold for item in self.items})

    @property
    def checksum(self) -> int:
        parts = [(zlib.crc32(each.xyz.tobytes()), each.label, each.fold) for each in self.items]
        return zlib.crc32(repr(parts).encode())

    def in_folds(self, folds: Collection[int]) -> "ObjectSet":
        return replace(self, items=tuple(each for each in self.items if each.fold in folds))

    def __len__(self) -> int:
        return len(self.items)


def read_objects(root: Path, reading: ReadSettings = AS_STORED) -> ObjectSet:
    with concerning(root):
        listed = _sydney(root) if (root / "folds").is_dir() else _by_folder(root)
    classes = tuple(sorted({name for _, name, _ in listed}))
    if len(classes) < 2:
        raise DesnowError(
            f"{root}: needs a folder of files for each of two classes or more, or else Sydney's "
            "objects/ and folds/"
        )
    items = []
    for path, name, fold in listed:
        file = path.relative_to(root).as_posix() if root in path.parents else path.name
        items.append(LabelledObject(_points(path, reading), classes.index(name), fold, file))
    cycles = [_points(path, reading) for path in sydney_files(root, SYDNEY_CYCLES)]
    return ObjectSet(classes, tuple(items), tuple(cycles))


def sydney_files(root: Path, classes: Collection[str]) -> list[Path]:
    """Sydney's objects of some classes, whether or not they are in a fold."""
    paths = sorted(root.glob("objects/*.bin")) if (root / "folds").is_dir() else []
    return [path for path in paths if path.name.partition(".")[0] in classes]


def _sydney(root: Path) -> list[tuple[Path, str, int]]:
    """The official folds, which keep the views of one real object together."""
    listed = []
    for fold in range(FOLDS):
        listing = root / "folds" / f"fold{fold}.txt"
        with concerning(listing):
            for name in listing.read_text("utf-8-sig", "replace").split():
                if (label := name.partition(".")[0]) not in SYDNEY_CLASSES:
                    raise DesnowError(f"{name[:60]!r} is no object of Sydney's 14 classes")
                listed.append((root / "objects" / name, label, fold))
    return listed


def _by_folder(root: Path) -> list[tuple[Path, str, int]]:
    """Each fold takes a run of a class's files, since neighbours often show one object."""
    listed = []
    for folder in sorted(root.iterdir()):
        if folder.is_dir() and not folder.name.startswith("."):
            files = scans_among(sorted(folder.iterdir(), key=natural_order))
            listed += [(path, folder.name, FOLDS * i // len(files)) for i, path in enumerate(files)]
    return listed


def _points(path: Path, reading: ReadSettings) -> Singles:
    cloud = reading.read(path)
    xyz = cloud.xyz.astype(np.float64) * cloud.scale
    xyz = xyz[np.isfinite(xyz).all(axis=1)]
    if len(xyz) < _FEWEST_POINTS:
        raise DesnowError(f"{path}: has too few points to learn from; leave it out")
    return np.asarray(xyz - xyz.mean(axis=0), np.float32)
