"""Other libraries' clouds, tensors and tables as NumPy arrays, without importing any of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.fields import AXES

_OPEN3D_FIELDS = {
    "colors": ("red", "green", "blue"),
    "normals": ("normal_x", "normal_y", "normal_z"),
}


def as_array(values: Any) -> NDArray[Any]:
    """An array, also from a PyTorch or Open3D tensor on any device."""
    if hasattr(values, "requires_grad") and hasattr(values, "detach"):
        is_short = values.is_floating_point() and values.element_size() < 4  # NumPy lacks bfloat16.
        values = (values.float() if is_short else values).numpy(force=True)
    elif hasattr(values, "is_cpu") and hasattr(values, "cpu"):
        values = values.cpu().numpy()
    return np.asarray(values)


def named_columns(cloud: Any) -> dict[str, NDArray[Any]] | None:
    """The fields of an Open3D cloud, a data frame, a table or a dict. None for anything else."""
    if isinstance(cloud, Mapping):
        return {str(name): as_array(values) for name, values in cloud.items()}
    if hasattr(cloud, "column_names") and hasattr(cloud, "schema"):  # Arrow's.
        named = zip(cloud.column_names, cloud.columns, strict=True)
        return {name: _column(column) for name, column in named}
    if hasattr(cloud, "columns") and hasattr(cloud, "dtypes"):
        if any(isinstance(name, str) for name in cloud.columns):  # Else it is a plain table.
            return {str(name): _column(cloud[name]) for name in cloud.columns}
    elif hasattr(cloud, "to_legacy") and hasattr(cloud, "point"):
        return _from_open3d({name: as_array(values) for name, values in cloud.point.items()})
    elif hasattr(cloud, "has_points"):
        stored = {"positions": cloud.points, "colors": cloud.colors, "normals": cloud.normals}
        return _from_open3d({name: np.asarray(each) for name, each in stored.items() if len(each)})
    return None


def _column(series: Any) -> NDArray[Any]:
    """Data frames hold text as Python objects, which no file format takes."""
    values = np.asarray(series)
    is_text = values.dtype == object and all(isinstance(each, str) for each in values.flat)
    return values.astype(str) if is_text else values


def _from_open3d(attributes: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The position comes first, and the rest by name: Open3D keeps them in no order."""
    columns = dict(zip(AXES, attributes.pop("positions", np.empty((0, 3))).T, strict=True))
    for name, values in sorted(attributes.items()):
        if name in _OPEN3D_FIELDS and values.shape[1:] == (3,):
            columns |= zip(_OPEN3D_FIELDS[name], values.T, strict=True)
        else:
            columns[name] = values[:, 0] if values.shape[1:] == (1,) else values
    return columns
