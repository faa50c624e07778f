"""VoxNet's input: an object as 24³ voxels, padded to 32³."""

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Floats

SIDE = 32  # Voxels along the grid's edge, as published.
_INNER = 24  # Those that the object may fill. The rest leaves room to shift it.
MARGIN = (SIDE - _INNER) // 2


def occupancy(xyz: Floats, voxel: float | None, shift: Floats | float = 0.0) -> NDArray[np.bool_]:
    """Centred, and cropped at `voxel` metres; with None, scaled to fit. `shift` is in voxels."""
    lowest, highest = xyz.min(axis=0), xyz.max(axis=0)
    voxel = voxel or (float((highest - lowest).max()) + 1e-6) / _INNER
    cells = (xyz - (lowest + highest) / 2) / voxel
    cells = cells[(abs(cells) < _INNER / 2).all(axis=1)]
    grid = np.zeros((SIDE, SIDE, SIDE), np.bool_)
    grid[tuple((cells + SIDE / 2 + np.clip(shift, -MARGIN, MARGIN)).astype(np.intp).T)] = True
    return grid
