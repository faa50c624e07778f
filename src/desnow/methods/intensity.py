"""A scan's intensities, and the scale that they are on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud, Singles
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan

_USUAL_SCALES = (1.0, 255.0, 65535.0)  # Full intensity as a fraction, a byte or 16 bits.
ROUNDING = 1 + 1e-6  # An intensity of 8/255, stored as float32, must still count as 8.


def intensity_scale(intensity: NDArray[Any]) -> float:
    """The smallest of the usual scales that holds these intensities."""
    peak = intensity.max(initial=0)
    if not np.isfinite(peak):
        peak = intensity[np.isfinite(intensity)].max(initial=0)
    for scale in _USUAL_SCALES:
        if peak <= scale * ROUNDING:
            return scale
    raise DesnowError(f"intensities reach {peak:g}; state their scale with intensity_scale")


def row_intensities(cloud: PointCloud) -> Singles | None:
    """None unless the cloud has one number for each row."""
    stored = cloud.intensity
    if stored is None or stored.ndim > 1 or stored.dtype.kind not in "fiub":
        return None
    return np.asarray(stored, np.float32)


def point_intensities(scan: Scan) -> Singles | None:
    """Each point's brightest row, or None unless the cloud has one number for each row."""
    stored = row_intensities(scan.cloud)
    return None if stored is None else scan.largest(stored)
