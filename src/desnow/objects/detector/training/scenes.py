"""Scans whose points know which road user they lie on."""

from dataclasses import dataclass, replace

import numpy as np

from desnow.cloud import Doubles, Mask, PointCloud
from desnow.datasets.boxes import ALL_AROUND, KINDS, BoxedScan
from desnow.errors import DesnowError
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan
from desnow.sensors.placement import located
from desnow.sensors.plausibility import check_centred

NONE, UNLABELLED, NONE_OR_PARKED = range(len(KINDS), len(KINDS) + 3)
"""Kinds beside those of `KINDS`: no road user; what may be any; and what may be a parked cycle."""
UNBOXED = (NONE, UNLABELLED, NONE_OR_PARKED)
"""The kinds of a real scene's first things, to which all belongs that has no box."""
PARKED_HEIGHT = 1.4
"""Metres. No parked cycle is taller."""

_FEWEST_POINTS = 500  # A file with fewer is an object or a scrap, and no scan.
_SURELY_BOXED = 20.0  # Metres. Farther off, KITTI marks many people only in its image.


def centred(cloud: PointCloud) -> tuple[Scan, Doubles]:
    """The scan, and its points around its sensor."""
    scan = located(cloud)
    check_centred(scan)
    return scan, scan.xyz - scan.origin


@dataclass(frozen=True)
class Scene:
    """Around a sensor at (0, 0, 0)."""

    xyz: Doubles
    owners: Indices
    """For each point, its thing. Thing 0 is of the kind `NONE`."""
    kinds: Indices
    """For each thing. So are the rest."""
    centres: Doubles
    lengths: Doubles

    @classmethod
    def of(cls, boxed: BoxedScan) -> "Scene":
        """Where only part is labelled, as in KITTI, parked cycles and far things may lack boxes."""
        scan, xyz = centred(boxed.cloud)
        unboxed, is_labelled = list(UNBOXED), boxed.is_labelled(boxed.xyz)
        if is_partial := boxed.labelled_azimuth < ALL_AROUND:
            is_labelled &= np.hypot(*boxed.offsets(boxed.xyz).T) <= _SURELY_BOXED
        if np.count_nonzero(scan.to_points(is_labelled)) < _FEWEST_POINTS:
            raise DesnowError("has too few labelled points to learn from; leave it out")
        labelled = unboxed.index(NONE_OR_PARKED if is_partial else NONE)
        owners = np.where(is_labelled, labelled, unboxed.index(UNLABELLED))
        members = boxed.rows_in_boxes()
        for index in np.argsort([-max(box.size) for box in boxed.boxes]):  # The smaller box wins.
            owners[members[index]] = len(unboxed) + index
        kinds = [KINDS.index(kind) if kind in KINDS else UNLABELLED for kind in boxed.kinds]
        return cls(
            xyz,
            owners[scan.first_rows()].astype(np.int32),
            np.array(unboxed + kinds, np.int32),
            np.array([scan.origin] * len(unboxed) + [box.centre for box in boxed.boxes])
            - scan.origin,
            np.array([1] * len(unboxed) + [max(box.size[:2]) for box in boxed.boxes], np.float64),
        )

    def __getitem__(self, kept: Mask | PointIndices) -> "Scene":
        return replace(self, xyz=self.xyz[kept], owners=self.owners[kept])

    def with_points(self, xyz: Doubles, owners: Indices) -> "Scene":
        return replace(self, xyz=np.vstack([self.xyz, xyz]), owners=np.append(self.owners, owners))

    def joined(self, other: "Scene") -> "Scene":
        return replace(
            self.with_points(other.xyz, other.owners + len(self.kinds)),
            kinds=np.append(self.kinds, other.kinds),
            centres=np.vstack([self.centres, other.centres]),
            lengths=np.append(self.lengths, other.lengths),
        )

    def moved(self, matrix: Doubles, shift: Doubles) -> "Scene":
        xyz, centres = (each @ matrix.T + shift for each in (self.xyz, self.centres))
        return replace(self, xyz=xyz, centres=centres)
