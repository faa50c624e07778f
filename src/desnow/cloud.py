"""`PointCloud`: the rows of a scan, with all their fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from desnow.errors import DesnowError, unknown

Floats: TypeAlias = NDArray[np.floating[Any]]
Doubles: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Origin: TypeAlias = tuple[float, float, float]

MAX_POINTS = 50_000_000
AXES = ("x", "y", "z")
USUAL_COLUMNS = (*AXES, "intensity", "ring")


@dataclass(frozen=True, eq=False, repr=False)
class PointCloud:
    """A table with a row for each point. Index it with a field's name, a mask, indices or a slice.

    `rows` is a one-dimensional structured array with at least the fields x, y and z, in metres.
    `origin` is the sensor's place in the same frame. `header` holds what a file format needs to
    write the cloud back as it was, under that format's name.
    """

    rows: NDArray[np.void]
    origin: Origin = (0.0, 0.0, 0.0)
    header: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.rows.ndim != 1 or not set(AXES) <= set(self.fields):
            raise DesnowError(
                "a cloud needs one row for each point and the fields x, y and z, but has the "
                f"shape {self.rows.shape} and the fields {list(self.fields)}"
            )
        check_size(len(self.rows))
        object.__setattr__(self, "origin", as_origin(self.origin))

    @classmethod
    def from_array(cls, array: ArrayLike, columns: Sequence[str] | None = None) -> "PointCloud":
        """Wrap an (N, C) array. Its columns are x, y, z, intensity and ring, unless named."""
        try:
            table = np.asarray(array)
        except ValueError as error:
            raise DesnowError(f"the points do not form an array: {error}") from error
        if table.dtype.names:
            return cls(table)
        if table.ndim != 2 or table.shape[1] < 3 or table.dtype.kind not in "fiu":
            raise DesnowError(
                "expected a PointCloud or numbers of the shape (N, 3) or (N, 4), "
                f"not {table.dtype} of the shape {table.shape}"
            )
        check_size(len(table))
        if columns is None:
            if table.shape[1] > len(USUAL_COLUMNS):
                raise DesnowError(
                    f"an array of the shape {table.shape} is ambiguous: transpose it if its rows "
                    "are x, y and z, or name its columns in PointCloud.from_array"
                )
            columns = USUAL_COLUMNS[: table.shape[1]]
        if len(set(columns)) != len(columns) or len(columns) != table.shape[1]:
            raise DesnowError(f"{table.shape[1]} columns need as many different names: {columns}")
        layout = np.dtype([(name, table.dtype) for name in columns])
        return cls(np.ascontiguousarray(table).view(layout).reshape(len(table)))

    @classmethod
    def from_fields(cls, fields: Mapping[str, ArrayLike]) -> "PointCloud":
        """Join arrays of one length, each keeping its type."""
        arrays = {name: np.asarray(values) for name, values in fields.items()}
        lengths = {array.shape[:1] for array in arrays.values()}
        if len(lengths) != 1 or () in lengths:
            raise DesnowError("every field needs one value for each point")
        layout = [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()]
        rows = np.empty(lengths.pop(), layout)
        for name, array in arrays.items():
            rows[name] = array
        return cls(rows)

    @property
    def fields(self) -> tuple[str, ...]:
        return self.rows.dtype.names or ()

    @property
    def xyz(self) -> Floats:
        """(N, 3) coordinates: float32 where that holds them exactly, otherwise float64."""
        x, y, z = (self.rows[axis] for axis in AXES)
        dtype = np.float32 if np.result_type(np.float32, x, y, z) == np.float32 else np.float64
        layout = self.rows.dtype.fields or {}
        offsets = [layout[axis][1] - layout["x"][1] for axis in AXES]
        if x.dtype == y.dtype == z.dtype == dtype and offsets == [0, x.itemsize, 2 * x.itemsize]:
            return as_strided(x, (len(x), 3), (x.strides[0], x.itemsize))
        return np.stack([x, y, z], axis=1, dtype=dtype)

    @property
    def intensity(self) -> NDArray[Any] | None:
        """The intensities as stored, or None if the cloud has none."""
        return self["intensity"] if "intensity" in self.fields else None

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice | NDArray[Any] | list[int]) -> "PointCloud": ...
    def __getitem__(self, key: str | slice | NDArray[Any] | list[int]) -> Any:
        if isinstance(key, str):
            if key not in self.fields:
                raise unknown("field", key, self.fields)
            return self.rows[key]
        # NumPy selects opaque records several times faster than ones with fields.
        records = self.rows.view(np.dtype((np.void, self.rows.itemsize)))
        try:
            return replace(self, rows=np.atleast_1d(records[key]).view(self.rows.dtype))
        except IndexError as error:
            raise DesnowError(f"cannot select from {len(self)} rows: {error}") from error

    def __repr__(self) -> str:
        return f"PointCloud({len(self)} rows of {', '.join(self.fields)})"


CloudLike: TypeAlias = PointCloud | ArrayLike


def as_cloud(cloud: CloudLike, origin: ArrayLike | None = None) -> PointCloud:
    """What every public call does with its input. A given origin replaces the cloud's own."""
    if not isinstance(cloud, PointCloud):
        cloud = PointCloud.from_array(cloud)
    return cloud if origin is None else replace(cloud, origin=as_origin(origin))


def as_origin(origin: ArrayLike) -> Origin:
    try:
        x, y, z = np.asarray(origin, np.float64).tolist()
        if all(abs(value) < 1e30 for value in (x, y, z)):
            return x, y, z
    except (TypeError, ValueError):
        pass
    raise DesnowError(f"the origin must be three finite numbers, x, y and z, not {origin!r}")


def check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise DesnowError(
            f"{points:,} points are over the limit of {MAX_POINTS:,}; split them into single scans"
        )
