"""The axis around which a sensor's middle beams sweep, in a cloud's frame.

It is +z in the sensor's own frame, however that is mounted. In another frame it is up if the sensor
is level, and otherwise only the rays show it.
"""

import math

import numpy as np

from desnow.cloud import Origin, Singles, as_origin
from desnow.compute.jit import kernel
from desnow.geometry.levelling import Z_UP
from desnow.geometry.sample import RANGE
from desnow.geometry.scan import Scan

_SAMPLE = 1024  # Points. They give the share of a band to within about 5%.
_NEAREST = 1.0  # Metres. What is nearer is the sensor's own window or mount.
_LEAD = 1.2  # Times the echoes of a likelier axis's band, which another's must hold.
_ONE_SIDED = 0.45  # The length of the rays' mean. Half a turn gives 0.64, and shows no axis.
_ON_ITS_SIDE = 0.3  # A mean square of the rays' z. A turn about a level axis gives 0.5.
_ASKEW = 0.04  # A covariance of the rays' z with their x and y: that of a turn tilted by 5°.


def beams_axis(scan: Scan, sine: float) -> Origin:
    """`scan.up`, unless many more echoes lie within some angle of another axis's horizon."""
    rays = _rays(scan.sample.seen)
    moments = np.dot(rays.T, rays) / max(len(rays), 1)
    others = [] if scan.up == Z_UP else [Z_UP]
    is_askew = math.hypot(moments[0, 2], moments[1, 2]) > _ASKEW or moments[2, 2] > _ON_ITS_SIDE
    if is_askew and np.linalg.norm(rays.mean(axis=0)) < _ONE_SIDED:
        others.append(as_origin(np.linalg.eigh(moments).eigenvectors[:, 0]))

    def echoes(axis: Origin) -> int:
        return int(np.count_nonzero(abs(rays @ axis) < sine))

    best = scan.up
    for axis in others:
        best = axis if echoes(axis) > _LEAD * echoes(best) else best
    return best


@kernel
def _rays(seen: Singles) -> Singles:
    """Some of a sample's directions."""
    rays, count = np.empty((_SAMPLE + 1, 3), np.float32), 0
    for index in range(0, seen.shape[1], seen.shape[1] // _SAMPLE + 1):
        for axis in range(3):
            rays[count, axis] = seen[axis, index] / seen[RANGE, index]
        count += seen[RANGE, index] > _NEAREST
    return rays[:count]
