"""What a cloud holds, for `desnow info`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Origin
from desnow.geometry.scan import Scan


def summarise(scan: Scan) -> dict[str, Any]:
    """Counts of rows, and the lowest, median and highest of the range and of each field."""
    cloud = scan.cloud
    fields = {
        name: {"type": str(cloud.rows.dtype[name]), **_spread(cloud[name])} for name in cloud.fields
    }
    return {
        "rows": len(cloud),
        "distinct": len(scan),
        "duplicate_rows": scan.duplicate_rows,
        "empty_rows": scan.empty_rows,
        "grid": cloud.grid,
        "origin": scan.origin_in_cloud,
        "origins": scan.origins_in_cloud,
        "origin_basis": scan.basis,
        "is_map": scan.is_map,
        "range": _spread(scan.ranges),
        "fields": fields,
    }


def as_text(origins: Sequence[Origin]) -> str:
    """Places to the centimetre, as `--origin` takes them."""
    spelt = (",".join(f"{round(value, 2) + 0.0:.10g}" for value in each) for each in origins)
    return " and ".join(spelt)


def _spread(values: NDArray[Any]) -> dict[str, float | None]:
    finite = values[np.isfinite(values)].astype(np.float64) if values.dtype.kind in "fiub" else []
    figures = np.percentile(finite, [0, 50, 100]).tolist() if len(finite) else [None] * 3
    return dict(zip(("min", "median", "max"), figures, strict=True))
