"""Scans without a header: KITTI's `.bin`, nuScenes' `.pcd.bin`, or columns that the user states."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud, check_size
from desnow.errors import DesnowError
from desnow.fields import USUAL_COLUMNS, find_field
from desnow.io import sydney
from desnow.io.records import write_records
from desnow.io.storing import Storage

ENCODINGS: tuple[str, ...] = ("binary",)
HOLDS: tuple[str, ...] = ()

_OTHER_WIDTHS = (3, 4, 5, 6, 7)  # Columns that scans in use have.
_BLOCK = 420  # Values in a sampled block: every width divides it.
_EVIDENCE = 40.0  # Twice a log-likelihood ratio, far above what chance gives.


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    layout = _stated_layout(columns) if columns else _usual_layout(path)
    size = path.stat().st_size
    count, spare = divmod(size, layout.itemsize)
    check_size(count)
    content = np.fromfile(path, np.uint8)
    if not columns:
        if (urban_object := sydney.from_binary(content)) is not None:
            return urban_object
        _check_width(content[: size - size % 4].view("<f4"), layout.itemsize // 4)
    if spare:
        raise DesnowError(
            f"{size:,} bytes are not a whole number of {layout.itemsize}-byte rows; the file is "
            "truncated, or has another layout, which `columns=` can state"
        )
    return PointCloud(content.view(layout), header={"binary": layout} if columns else {})


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    layout = cloud.header.get("binary", _usual_layout(name))
    storage = Storage(cloud)
    for column in layout.names or ():
        source = find_field(column, cloud.fields)
        if source and cloud.rows.dtype[source].kind in "fiub":
            storage.hold(source, column, layout[column])
        else:
            storage.columns[column] = np.zeros(len(cloud), layout[column])
    write_records(path, "", storage.rows())
    return storage.losses()


def _usual_layout(path: Path) -> np.dtype[np.void]:
    width = 5 if path.name.lower().endswith(".pcd.bin") else 4
    return _stated_layout(USUAL_COLUMNS[:width])


def _stated_layout(columns: Sequence[str]) -> np.dtype[np.void]:
    """Columns are float32 unless they name a type, as in `ring:u2`."""
    parts = [column.partition(":") for column in columns]
    try:
        layout = np.dtype([(name, kind or "<f4") for name, _, kind in parts])
    except (TypeError, ValueError, SyntaxError) as error:
        raise DesnowError(f"cannot use the columns {','.join(columns)}: {error}") from error
    if any(layout[name].kind not in "fiu" for name in layout.names or ()):
        raise DesnowError("a column's type must be a number's, such as f4, f8, u1 or i2")
    return layout


def _check_width(values: NDArray[np.float32], width: int) -> None:
    """Refuse values that plainly repeat with another period than `width`.

    Columns differ in sign, size and wholeness. Read with the wrong width, they mix, and vary more.
    """
    if len(values) >= _BLOCK:
        blocks = values[: len(values) - len(values) % _BLOCK].reshape(-1, _BLOCK)
        values = blocks[:: max(1, len(blocks) // 5)].ravel()
    if len(values) < 20:
        return
    values = np.where(np.isfinite(values), values, 0)
    if np.count_nonzero(abs(values) > 1e12) > max(len(values) // 20, 3):
        raise DesnowError(
            "does not hold float32 coordinates; state its layout, as in "
            '`columns="x:f8,y:f8,z:f8,intensity:f8"`'
        )
    traits = np.array([values < 0, values == np.floor(values), np.log1p(abs(values))], np.float64)

    def variation(period: int) -> float:
        table = traits[:, : len(values) - len(values) % period].reshape(3, -1, period)
        return len(values) * float(np.log(table.var(axis=1, ddof=1).mean(axis=1) + 1e-3).sum())

    variations = {period: variation(period) for period in _OTHER_WIDTHS}
    best = min(variations, key=lambda period: variations[period] + period * _EVIDENCE / 4)
    if variations[width] - variations[best] > _EVIDENCE:
        names = ",".join((*USUAL_COLUMNS, "sixth", "seventh")[:best])
        raise DesnowError(
            f"looks like {best} columns, not the {width} that its name implies; state them, as in "
            f'`columns="{names}"`'
        )
