"""Axes in which a tilted scan is level."""

import numpy as np

from desnow.cloud import Doubles, Origin

Z_UP: Origin = (0.0, 0.0, 1.0)

_NEARLY_X = 0.95  # A cosine. So steep an x axis, laid flat, would swing about from scan to scan.
_UNTURNED = np.eye(3)


def level_axes(up: Origin) -> Doubles:
    """(3, 3): the cloud's x laid flat, the axis to its left, and `up`. For +z, the identity."""
    if up == Z_UP:
        return _UNTURNED.copy()
    left = np.cross(up, _UNTURNED[0 if abs(up[0]) < _NEARLY_X else 2])
    left /= np.linalg.norm(left)
    return np.array([np.cross(left, up), left, up])
