"""Rows as packed bytes, which most formats are after their header."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud


def convert(cloud: PointCloud, layout: np.dtype[np.void]) -> NDArray[np.void]:
    """The cloud's rows in another layout. A field that the cloud lacks is 0."""
    if cloud.rows.dtype == layout:
        return cloud.rows
    rows = np.zeros(len(cloud), layout)
    for name in layout.names or ():
        if name in cloud.fields:
            with np.errstate(over="ignore", invalid="ignore"):  # `losses` reports these.
                rows[name] = cloud[name]
    return rows


def losses(cloud: PointCloud, written: NDArray[np.void]) -> str | None:
    """Which of a cloud's fields the written rows lack or hold less exactly, in words."""
    if written is cloud.rows:
        return None
    kept = [name for name in cloud.fields if name in (written.dtype.names or ())]
    dropped = [name for name in cloud.fields if name not in kept]
    rounded = [
        name for name in kept if not np.array_equal(cloud[name], written[name], equal_nan=True)
    ]
    parts = [
        f"{verb} {', '.join(names)}"
        for verb, names in (("cannot hold", dropped), ("rounds", rounded))
        if names
    ]
    return "the output's format " + " and ".join(parts) if parts else None


def write_records(path: Path, header: bytes, rows: NDArray[np.void]) -> None:
    with path.open("wb") as file:
        file.write(header)
        file.write(np.ascontiguousarray(rows).view(np.uint8).data)
