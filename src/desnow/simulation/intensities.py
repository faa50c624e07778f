"""Between a scan's intensities, on whatever scale, and reflectivities from 0 to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, PointCloud

_USUAL_REFLECTIVITY = 0.12  # Of a scan's median surface, which is mostly road.


def intensities_of(cloud: PointCloud) -> NDArray[Any] | None:
    """Unless it lacks one number for each row."""
    stored = cloud.intensity
    return (
        stored if stored is not None and stored.ndim == 1 and stored.dtype.kind in "fiu" else None
    )


def reflectivities(cloud: PointCloud) -> Doubles:
    """A guess for each row, from its intensity against the others'."""
    intensities = intensities_of(cloud)
    if intensities is None or not len(lit := _lit(intensities)):
        return np.full(len(cloud), _USUAL_REFLECTIVITY)
    values = np.nan_to_num(intensities.astype(np.float64), posinf=0)
    return np.clip(_USUAL_REFLECTIVITY * values / np.median(lit), 0.02, 1)


def as_intensities(reflectivity: Doubles, scene: NDArray[Any]) -> Doubles:
    """On the scale of a scene's intensities, and whole numbers if those are."""
    if not len(lit := _lit(scene)):
        return np.zeros(len(reflectivity))
    values = np.minimum(reflectivity * np.median(lit) / _USUAL_REFLECTIVITY, lit.max())
    return np.asarray(values.round() if (lit == lit.round()).all() else values)


def _lit(intensities: NDArray[Any]) -> Doubles:
    return np.asarray(intensities[(intensities > 0) & np.isfinite(intensities)], np.float64)
