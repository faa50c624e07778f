"""What a cloud holds, for `desnow info`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud
from desnow.geometry.scan import Scan


def summarise(cloud: PointCloud) -> dict[str, Any]:
    """Counts of rows, and the lowest, median and highest of the range and of each field."""
    scan = Scan(cloud)
    fields = {
        name: {"type": str(cloud.rows.dtype[name]), **_spread(cloud[name])} for name in cloud.fields
    }
    return {
        "rows": len(cloud),
        "distinct": len(scan),
        "duplicate_rows": scan.duplicate_rows,
        "empty_rows": scan.empty_rows,
        "grid": cloud.grid,
        "origin": cloud.origin,
        "range": _spread(scan.ranges),
        "fields": fields,
    }


def _spread(values: NDArray[Any]) -> dict[str, float | None]:
    finite = values[np.isfinite(values)].astype(np.float64) if values.dtype.kind in "fiub" else []
    figures = np.percentile(finite, [0, 50, 100]).tolist() if len(finite) else [None] * 3
    return dict(zip(("min", "median", "max"), figures, strict=True))
