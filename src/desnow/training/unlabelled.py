"""A user's scans without labels, as every training reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from desnow.cloud import Mask, Origin, PointCloud
from desnow.datasets.semantic_kitti import spread_over
from desnow.errors import DesnowError, concerning
from desnow.geometry.centring import check_centred
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.io.formats import read
from desnow.training.augmentation import Example

_FEWEST_POINTS = 1000


@dataclass(frozen=True)
class Scans:
    paths: Sequence[Path] = ()
    columns: str | None = None
    origin: Origin | None = None

    @classmethod
    def under(
        cls,
        roots: Sequence[Path] | None,
        most: int | None,
        columns: str | None,
        origin: Origin | None,
    ) -> "Scans":
        found = [path.absolute() for root in roots or () for path in find_scans(root)]
        return cls(spread_over(found, most or len(found)), columns, origin)

    def __len__(self) -> int:
        return len(self.paths)

    def read(self, path: Path) -> PointCloud:
        return read(path, columns=self.columns, origin=self.origin)

    def examples(self) -> list[Example]:
        return [checked_example(path, self.read(path)) for path in self.paths]


def checked_example(path: Path, cloud: PointCloud, snow: Mask | None = None) -> Example:
    with concerning(path):
        scan = Scan(cloud)
        if len(scan) < _FEWEST_POINTS:
            raise DesnowError("has too few points to learn from; leave it out")
        check_centred(scan)
    return Example.of_scan(scan, snow)
