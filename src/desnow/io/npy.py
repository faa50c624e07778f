"""NumPy's `.npy`: a plain table, a grid of points, or a structured array."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np

from desnow.cloud import PointCloud, check_size, pack
from desnow.errors import DesnowError
from desnow.fields import default_columns

ENCODINGS = ("binary",)


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    try:
        stored = np.lib.format.open_memmap(path, "r")  # Gives the shape without reading on.
    except (ValueError, SyntaxError, TokenError, OverflowError) as error:
        raise DesnowError(f"is truncated, or is no .npy file of numbers: {error}") from error
    shape = stored.shape if stored.dtype.names else stored.shape[:-1]
    if len(shape) not in (1, 2):
        raise DesnowError(f"holds an array of the shape {stored.shape}, not a row for each point")
    count = int(np.prod(shape))
    check_size(count)
    array = np.array(stored, order="C").reshape(count, *stored.shape[len(shape) :])
    cloud = PointCloud.from_array(array, columns)
    return replace(
        cloud,
        grid=(shape[0], shape[1]) if len(shape) == 2 and count else None,
        header={} if stored.dtype.names else {"npy": cloud.fields},
    )


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    """A plain table where that loses nothing, since that is what most programs expect."""
    kept = {field: cloud[field] for field in cloud.fields if not cloud[field].dtype.hasobject}
    rows, shape = pack(kept), cloud.grid or (len(cloud),)
    types = {rows.dtype[field] for field in kept}
    nameless = tuple(kept) in (default_columns(len(kept)), cloud.header.get("npy"))
    with path.open("wb") as file:
        if nameless and len(types) == 1:
            np.save(file, rows.view(types.pop()).reshape(*shape, len(kept)))
        else:
            np.save(file, rows.reshape(shape))
    return [f"cannot hold {field}" for field in cloud.fields if field not in kept]
