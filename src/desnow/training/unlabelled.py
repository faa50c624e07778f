"""A user's scans without labels, as every training reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from typing_extensions import Self

from desnow.cloud import Mask, PointCloud
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.datasets.semantic_kitti import spread_over
from desnow.errors import DesnowError, concerning
from desnow.io.folders import find_scans
from desnow.sensors.placement import located
from desnow.sensors.plausibility import check_centred
from desnow.training.augmentation import Example

_FEWEST_POINTS = 1000  # A file with fewer is an object or a scrap, and no scan.


@dataclass(frozen=True)
class Scans:
    paths: Sequence[Path] = ()
    reading: ReadSettings = AS_STORED
    roots: Sequence[Path] = field(default=(), compare=False)

    @classmethod
    def under(cls, roots: Sequence[Path] | None, reading: ReadSettings = AS_STORED) -> Self:
        found = [path.absolute() for root in roots or () for path in find_scans(root)]
        return cls(found, reading, [root.absolute() for root in roots or ()])

    def __len__(self) -> int:
        return len(self.paths)

    def at_most(self, most: int) -> Self:
        return replace(self, paths=spread_over(self.paths, most))

    def names(self) -> list[str]:
        """Each scan's path within the folder that was given; or else its name alone."""

        def folder_of(path: Path) -> Path:
            return next((root for root in self.roots if root in path.parents), path.parent)

        return [path.relative_to(folder_of(path)).as_posix() for path in self.paths]

    def examples(self) -> list[Example]:
        return [checked_example(path, self.reading.read(path)) for path in self.paths]


def checked_example(
    path: Path, cloud: PointCloud, snow: Mask | None = None, judged: Mask | None = None
) -> Example:
    """Rows that are not `judged` weigh nothing."""
    with concerning(path):
        scan = located(cloud)
        if len(scan) < _FEWEST_POINTS:
            raise DesnowError("has too few points to learn from; leave it out")
        check_centred(scan)
        if scan.basis == "unsure":
            raise DesnowError("does not show where its sensor was; give its place with `origin=`")
    weights = None if judged is None else judged.astype(np.float32)
    return Example.of_scan(scan, snow, weights)[scan.sensors == 0]  # An example has one sensor.
