"""NumPy's `.npy`: a plain table, a grid of points, or a structured array."""

import math
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tokenize import TokenError

import numpy as np

from desnow.cloud import PointCloud, check_size, pack
from desnow.errors import DesnowError
from desnow.fields import USUAL_COLUMNS, default_columns
from desnow.io.records import check_end, check_width

ENCODINGS: tuple[str, ...] = ("binary",)
HOLDS: tuple[str, ...] = ("grid",)

_LONGEST_HEADER = 1 << 20  # Bytes. NumPy reads all that a header claims before it objects.


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    try:
        with path.open("rb") as file:
            major, _ = np.lib.format.read_magic(file)
            if major > 1 and int.from_bytes(file.read(4), "little") > _LONGEST_HEADER:
                raise ValueError("its header is too long")
        with np.errstate(over="ignore"):
            stored = np.lib.format.open_memmap(path, "r")  # Gives the shape without reading on.
    except (ValueError, SyntaxError, TokenError, OverflowError) as error:
        raise DesnowError(f"is truncated, or is no .npy file of numbers: {error}") from error
    shape = stored.shape if stored.dtype.names else stored.shape[:-1]
    if len(shape) not in (1, 2):
        raise DesnowError(f"holds an array of the shape {stored.shape}, not a row for each point")
    count = int(np.prod(shape))
    check_size(count)
    names = stored.dtype.names or ()
    if names or not 3 <= count <= len(USUAL_COLUMNS):  # Else it may need transposing.
        check_width(sum(math.prod(stored.dtype[name].shape) for name in names) or stored.shape[-1])
    with path.open("rb") as file:
        file.seek(stored.offset + stored.nbytes)
        check_end(file, count)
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
    content = BytesIO()  # Writing a file itself, NumPy hides the cause of a failure.
    if nameless and len(types) == 1:
        np.save(content, rows.view(types.pop()).reshape(*shape, len(kept)))
    else:
        np.save(content, rows.reshape(shape))
    path.write_bytes(content.getbuffer())
    return [f"cannot hold {field}" for field in cloud.fields if field not in kept]
