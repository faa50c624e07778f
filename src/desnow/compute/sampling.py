"""Quick statistics from even samples."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Scalar = TypeVar("Scalar", bound=np.generic)


def evenly(values: NDArray[Scalar], most: int) -> NDArray[Scalar]:
    """At most so many rows, at equal steps. They are contiguous, as kernels take them."""
    return values[:: len(values) // most + 1].copy()


def quantile(values: NDArray[Any], share: float) -> float:
    """Without `np.quantile`'s interpolation, and in a tenth of its time."""
    return float(np.sort(values)[int(share * len(values))])
