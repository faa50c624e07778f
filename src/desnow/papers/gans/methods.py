"""The GANs as methods. Listing them needs no PyTorch; making one does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from desnow.cloud import CloudLike, Mask, PointCloud, as_cloud
from desnow.fields import position_fields
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan
from desnow.papers.segmentation.methods import Network
from desnow.restoring.restoration import Restoration
from desnow.sensors.placement import as_stated


class GanMethod(Network):
    """Besides a mask, it gives the scan as its generator would have it."""

    def restore_points(
        self, scan: Scan, snow: Mask, earlier: Sequence[Registered] = ()
    ) -> Restoration:
        """Where the generator moves these points. It never abstains, and needs no earlier scan."""
        from desnow.papers.gans.correcting import correct  # Loading the weights found PyTorch.

        exact = replace(self, precision="float32")  # Sixteen bits would blur ranges by decimetres.
        measured, runner = self.measure(scan), exact.runner
        corrected = correct(runner, measured)
        chosen = snow[corrected.points]
        points, intensities = corrected.points[chosen], corrected.intensities[chosen]
        restoration = Restoration.along_rays(scan, points, corrected.ranges[chosen])
        if (stored := restoration.cloud.intensity) is not None and measured.scale:
            of_point = np.zeros(len(scan))
            of_point[points] = intensities * measured.scale
            values = of_point[scan.point_of_row[restoration.rows]]
            stored[:] = values if stored.dtype.kind == "f" else values.round()
        return restoration

    def correct(self, cloud: CloudLike, *, origin: ArrayLike | None = None) -> PointCloud:
        """Every row as the generator has it. Rows that own no pixel stay as they are."""
        scan = as_stated(as_cloud(cloud, origin), self.threads)
        moved = self.restore_points(scan, np.ones(len(scan), np.bool_))
        corrected = scan.cloud.copy()
        place = np.zeros(len(scan), np.intp)
        place[scan.point_of_row[moved.rows]] = np.arange(len(moved.rows)) + 1
        source = scan.to_rows(place)  # A point's duplicate rows move with it.
        for name in filter(
            corrected.__contains__, (*position_fields(corrected.fields), "intensity")
        ):
            corrected[name][source > 0] = moved.cloud[name][source[source > 0] - 1]
        return corrected


class CycleGan(GanMethod):
    """The thesis's CycleGAN. It needs your own weights, and the nn extra."""

    name = "cyclegan"


class MaskedGan(GanMethod):
    """A GAN that repaints only what it masks. It needs your own weights, and the nn extra."""

    name = "masked-gan"


class StyleCycleGan(GanMethod):
    """A residual CycleGAN with a code for the snow. It needs your own weights, and the nn extra."""

    name = "style-cyclegan"


GAN_METHODS = {kind.name: kind for kind in (CycleGan, MaskedGan, StyleCycleGan)}
