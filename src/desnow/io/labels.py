"""SemanticKITTI `.label` files: a uint32 for each row, with the class in the low 16 bits."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from desnow.cloud import check_size
from desnow.errors import DesnowError, concerning
from desnow.interop import as_array
from desnow.io.atomic import atomic

CLASS_BITS = 0xFFFF  # The rest of a label numbers the instance.


def read_labels(path: str | PathLike[str], rows: int | None = None) -> NDArray[np.uint32]:
    """Read a SemanticKITTI `.label` file.

    Args:
        path: The file.
        rows: How many labels it must hold, if that is known.

    Returns:
        A label for each row: its class in the low 16 bits, and its instance in the high.

    Raises:
        DesnowError: If the file is missing or truncated, or holds another number of labels.
    """
    with concerning(path):
        count, spare = divmod(Path(path).stat().st_size, 4)
        if spare:
            raise DesnowError("is not a whole number of 4-byte labels; it may be truncated")
        if rows is not None and count != rows:
            raise DesnowError(f"holds {count:,} labels, but its scan has {rows:,} rows")
        check_size(count)
        return np.fromfile(path, "<u4")


def write_labels(path: str | PathLike[str], labels: ArrayLike, *, overwrite: bool = True) -> None:
    """Write a SemanticKITTI `.label` file, whole or not at all.

    Args:
        path: The file.
        labels: A whole number for each row; or a mask, which is written as 0 and 1.
        overwrite: Whether to replace a file that exists with other labels.

    Raises:
        DesnowError: If the labels are not such numbers, or the file cannot be written.
    """
    given = as_array(labels)
    with concerning(path), atomic(Path(path), overwrite=overwrite) as partial:
        whole = given.ndim == 1 and (given.dtype.kind in "biu" or not given.size)
        if not whole or (given.astype("<u4") != given).any():
            raise DesnowError("labels must be a list of whole numbers from 0 to 2**32 - 1")
        partial.write_bytes(given.astype("<u4").data)
