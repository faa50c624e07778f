"""One cloud from several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from desnow.cloud import PointCloud, as_cloud
from desnow.errors import DesnowError
from desnow.fields import SENSOR


def join(clouds: Sequence[PointCloud]) -> PointCloud:
    """The rows of clouds with the same fields, one after another. The rest is the first one's."""
    layout = clouds[0].rows.dtype
    if any(cloud.rows.dtype != layout for cloud in clouds):
        raise DesnowError("clouds that are judged together need the same fields, of the same types")
    # As plain bytes, since NumPy would drop the rows' padding.
    plain = layout if layout.hasobject else np.dtype((np.void, layout.itemsize))
    rows = np.concatenate([cloud.rows.view(plain) for cloud in clouds]).view(layout)
    return replace(clouds[0], rows=rows, grid=None)


def merge(scans: Sequence[PointCloud]) -> PointCloud:
    """Several sensors' scans in one frame, with a `sensor` field and their origins."""
    sensors = np.repeat(np.arange(len(scans), dtype=np.uint8), [len(scan) for scan in scans])
    merged = PointCloud(join(scans).rows).with_field(SENSOR, sensors)
    return as_cloud(merged, [scan.origin for scan in scans])
