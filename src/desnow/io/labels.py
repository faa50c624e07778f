"""SemanticKITTI `.label` files: a uint32 for each row, with the class in the low 16 bits."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from desnow.cloud import check_size
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import atomic

CLASS_BITS = 0xFFFF


def read_labels(path: str | PathLike[str], rows: int | None = None) -> NDArray[np.uint32]:
    """Read labels whole, with their instance bits. `rows` is the length that they must have."""
    with concerning(path):
        count, spare = divmod(Path(path).stat().st_size, 4)
        if spare:
            raise DesnowError("is not a whole number of 4-byte labels; it may be truncated")
        if rows is not None and count != rows:
            raise DesnowError(f"holds {count:,} labels, but its scan has {rows:,} rows")
        check_size(count)
        return np.fromfile(path, "<u4")


def write_labels(path: str | PathLike[str], labels: ArrayLike, *, overwrite: bool = True) -> None:
    """Write a label for each row: whole numbers, or a mask as 0 and 1."""
    given = np.asarray(labels)
    with concerning(path), atomic(Path(path), overwrite=overwrite) as partial:
        whole = given.ndim == 1 and (given.dtype.kind in "biu" or not given.size)
        if not whole or (given.astype("<u4") != given).any():
            raise DesnowError("labels must be a list of whole numbers from 0 to 2**32 - 1")
        partial.write_bytes(given.astype("<u4").data)
