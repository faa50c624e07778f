"""Moving points, together with every field that follows from their position."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, PointCloud
from desnow.fields import axis_fields, azimuth_fields, range_fields
from desnow.geometry.scan import Scan

_UNIT_SAMPLES = 1000  # Points; their median settles a field's unit to well under a thousandth.


def set_positions(
    cloud: PointCloud, rows: Mask | slice, xyz: Doubles, scan: Scan, origins: Doubles | None = None
) -> None:
    """Put some rows of a cloud, which were copied from `scan`, at new places.

    With several sensors, `origins` gives the one of each of those rows.
    """
    seen_from = np.array(scan.origin_in_cloud) if origins is None else origins
    before = cloud.xyz[rows].astype(np.float64)
    for name in _numbers(cloud, range_fields(cloud.fields)):
        new, old = (np.linalg.norm(each - seen_from, axis=1) for each in (xyz, before))
        # Scaling instead would magnify the field's rounding, and a beam's offset from the origin.
        rise = _per_metre(scan, name) * cloud.scale * (new - old)
        _store(cloud[name], rows, cloud[name][rows] + rise)
    for axis, (own, *copies) in enumerate(axis_fields(cloud.fields)):
        _store(cloud[own], rows, xyz[:, axis])
        for name in _numbers(cloud, copies):
            _store(cloud[name], rows, cloud[name][rows] + (xyz[:, axis] - before[:, axis]))


def take_azimuths(cloud: PointCloud, rows: Mask, scan: Scan) -> None:
    """Give rows that left their ray the azimuth of the scan's point that is nearest in azimuth.

    Drivers differ in its unit, its zero and its sense, so it cannot be computed.
    """
    names = azimuth_fields(cloud.fields)
    if not (names and rows.any()):
        return
    known, wanted = (
        np.arctan2(xyz[:, 1] - scan.origin_in_cloud[1], xyz[:, 0] - scan.origin_in_cloud[0])
        for xyz in (scan.xyz / cloud.scale, cloud.xyz[rows])
    )
    order = np.argsort(known)
    nearest = np.interp(wanted, known[order], np.arange(len(order))).round().astype(np.intp)
    for name in names:
        cloud[name][rows] = scan.cloud[name][scan.first_rows()[order[nearest]]]


def _numbers(cloud: PointCloud, names: list[str]) -> list[str]:
    return [name for name in names if cloud.rows.dtype[name].kind in "fiu"]


def _per_metre(scan: Scan, name: str) -> float:
    """The unit of a range field, which drivers do not state: its rise from near to far points."""
    some = np.arange(0, len(scan), len(scan) // _UNIT_SAMPLES + 1)
    some = some[np.argsort(scan.ranges[some])]
    half = len(some) // 2
    near, far = some[:half], some[half : 2 * half]
    values, rows = scan.cloud[name], scan.first_rows()
    with np.errstate(all="ignore"):
        rises = values[rows[far]].astype(np.float64) - values[rows[near]]
        slopes = rises / (scan.ranges[far] - scan.ranges[near])
    slopes = slopes[np.isfinite(slopes)]
    return float(np.median(slopes)) if len(slopes) else 0.0


def _store(column: NDArray[Any], rows: Mask | slice, values: Doubles) -> None:
    if column.dtype.kind != "f":
        limits = np.iinfo(column.dtype)
        values = values.round().clip(limits.min, limits.max)
    column[rows] = values
