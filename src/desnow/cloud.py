"""`PointCloud`: the rows of a scan, with all their fields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Final, Literal, TypeAlias, TypeVar, cast, overload

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike, NDArray

from desnow.errors import DesnowError, unknown
from desnow.fields import AXES, USUAL_COLUMNS, default_columns, find_field, has_axes, range_fields
from desnow.interop import as_array, named_columns

Key = TypeVar("Key")
Floats: TypeAlias = NDArray[np.floating[Any]]
Doubles: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.void]
Origin: TypeAlias = tuple[float, float, float]
Placement: TypeAlias = Origin | tuple[Origin, ...] | Literal["auto"]
"""What `origin=` says: one sensor's place, several, or that they are to be found."""
PlacementLike: TypeAlias = ArrayLike | Literal["auto"]

AUTO: Final = "auto"
MAX_SENSORS = 16  # In one merged cloud. No vehicle that we know has more than ten.
MAX_POINTS = 50_000_000  # In one cloud: a hundred times the densest sensor's scan.
METRES_IN = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
"""The units that coordinates may have."""
_WIDEST_IMAGE = 10_000  # Columns. The finest spinning sensors have 7,200.
_UNIT_NAMES = {"metres": "m", "meters": "m", "feet": "ft", "foot": "ft", "inches": "in"}


@dataclass(frozen=True, eq=False, repr=False)
class PointCloud:
    """A table with a row for each point. Index it with a field's name, a mask, indices or a slice.

    Field names match in any letter case, and by their usual aliases. Its arguments are the fields
    below, but `desnow.read`, `from_array` and `from_fields` are the usual ways to make one.

    Raises:
        DesnowError: If the rows lack x, y or z, do not fit the grid, or are too many.
    """

    rows: Rows
    """A one-dimensional structured array with at least the fields x, y and z."""
    origin: Origin = (0.0, 0.0, 0.0)
    """The sensor's place in the cloud's frame."""
    grid: tuple[int, int] | None = None
    """The height and width of an organised cloud. Selecting rows drops it."""
    header: Mapping[str, Any] = field(default_factory=dict)
    """What a file format needs to write the cloud back as it was."""
    marker: float | None = None
    """The x, y and z of a missing echo, 0 or NaN, where more than these rows tell which it is."""
    origin_is_given: bool = False
    """Whether the user gave the origin. A file's viewpoint is only a hint."""
    units: str | None = None
    """Of the coordinates and the origin, if the user stated them. Otherwise they are metres."""
    origins: tuple[Origin, ...] = ()
    """A merged cloud's sensors, if the user gave several places. They then replace `origin`."""
    seeks_origin: bool = False
    """Whether the user asked for the sensors to be found, whatever the method."""

    def __post_init__(self) -> None:
        if self.rows.ndim != 1 or not has_axes(self.fields):
            raise DesnowError(
                "a cloud needs one row for each point and the fields x, y and z, but has the "
                f"shape {self.rows.shape} and the fields {list(self.fields)}"
            )
        if any(self.rows.dtype[self._name(axis)].kind not in "fiu" for axis in AXES):
            raise DesnowError("x, y and z must each be a single number")
        if self.grid and self.grid[0] * self.grid[1] != len(self.rows):
            raise DesnowError(f"a grid of {self.grid} does not fit {len(self.rows):,} rows")
        check_size(len(self.rows))
        object.__setattr__(self, "origin", as_origin(self.origin))

    @classmethod
    def from_array(cls, array: ArrayLike, columns: Sequence[str] | None = None) -> "PointCloud":
        """Wrap an array or a tensor. The cloud may share its memory.

        Args:
            array: Numbers of the shape (N, C) or (H, W, C), or records with x, y and z.
            columns: The names of the C columns. By default, x, y, z, intensity and ring.

        Returns:
            A cloud with a row for each point. That of an (H, W, C) array is organised.

        Raises:
            DesnowError: If it is no such array, or the names do not fit its columns.
        """
        try:
            table = as_array(array)
        except ValueError as error:
            raise DesnowError(f"the points do not form an array: {error}") from error
        if table.ndim == (2 if table.dtype.names else 3):
            return cls._from_image(table, columns)
        if table.dtype.names:
            return cls(table)
        if table.ndim != 2 or table.shape[1] < 3 or table.dtype.kind not in "fiu":
            raise DesnowError(
                "expected a PointCloud or numbers of the shape (N, 3), (N, 4) or (H, W, C), "
                f"not {table.dtype} of the shape {table.shape}"
            )
        count, width = table.shape
        check_size(count)
        if columns is None and width > max(count, len(USUAL_COLUMNS)) and count >= 3:
            raise DesnowError(f"the shape {table.shape} needs transposing: a row is a point")
        names = columns or default_columns(width)
        if len(set(names)) != len(names) or len(names) != width:
            raise DesnowError(f"{width} columns need as many different names, not {list(names)}")
        layout = np.dtype([(name, table.dtype) for name in names])
        return cls(np.ascontiguousarray(table).view(layout).reshape(count))

    @classmethod
    def _from_image(cls, image: NDArray[Any], columns: Sequence[str] | None) -> "PointCloud":
        height, width, *channels = image.shape
        if columns is None and channels and channels[0] > max(height, len(USUAL_COLUMNS)):
            raise DesnowError(f"the shape {image.shape} needs transposing: channels come last")
        if height > 1 and width > _WIDEST_IMAGE:
            raise DesnowError(f"the shape {image.shape} is a batch's; give each scan by itself")
        cloud = cls.from_array(image.reshape(height * width, *channels), columns)
        return replace(cloud, grid=(height, width), header={"image": True})

    @classmethod
    def from_fields(cls, fields: Mapping[str, ArrayLike]) -> "PointCloud":
        """Join arrays or tensors of one length.

        Args:
            fields: Each field's values by its name, with x, y and z among them.

        Returns:
            A cloud in which each field keeps its type.

        Raises:
            DesnowError: If x, y or z is missing, or the lengths differ.
        """
        return cls(pack({name: as_array(values) for name, values in fields.items()}))

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields, in their order."""
        return self.rows.dtype.names or ()

    @property
    def xyz(self) -> Floats:
        """(N, 3) coordinates: float32 where that holds them exactly, otherwise float64."""
        names, dtype, is_packed = _axes_in(self.rows.dtype)
        if is_packed:
            x = self.rows[names[0]]
            return as_strided(x, (len(x), 3), (x.strides[0], x.itemsize))
        return np.stack([self.rows[name] for name in names], axis=1, dtype=dtype)

    @property
    def intensity(self) -> NDArray[Any] | None:
        """The intensities as stored, or None if the cloud has none."""
        name = find_field("intensity", self.fields)
        return self.rows[name] if name else None

    @property
    def scale(self) -> float:
        """The metres in one unit of the coordinates."""
        return METRES_IN[self.units or "m"]

    def to_array(self, fields: Sequence[str] | None = None) -> NDArray[Any]:
        """Copy the points into a plain array, as `numpy.asarray` and `torch.from_dlpack` do too.

        Args:
            fields: Its columns. By default x, y, z and intensity, and then the other numbers.

        Returns:
            (N, C) numbers, in a type that holds every field; (H, W, C) if the cloud came so.

        Raises:
            DesnowError: If a field is unknown, or holds no numbers.
        """
        numeric = [name for name in self.fields if self.rows.dtype[name].base.kind in "fiub"]
        if fields is None:
            usual = (find_field(name, self.fields) for name in (*AXES, "intensity"))
            fields = list(dict.fromkeys([*(name for name in usual if name in numeric), *numeric]))
        if not fields or not set(map(self._name, fields)) <= set(numeric):
            raise DesnowError(f"an array needs some of the numeric fields, {', '.join(numeric)}")
        return self.shaped(np.column_stack([self[name] for name in fields]))

    def shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        """Lay out a value for each row as the points were given.

        Args:
            values: One for each row.

        Returns:
            The same values: of the shape (H, W) if the cloud came from an (H, W, C) array.
        """
        is_image = self.grid and self.header.get("image")
        return values.reshape(*self.grid or (), *values.shape[1:]) if is_image else values

    def marker_in_rows(self) -> float | None:
        """Find how the rows mark a missing echo.

        Returns:
            What most of them have for x, y and z: 0 or NaN. None if no echo is missing.
        """
        x, y, z = (self[axis] for axis in AXES)
        if not len(odd := np.flatnonzero(~(abs(x) > 0))):
            return None
        x, y, z = x[odd], y[odd], z[odd]
        zeros = np.count_nonzero((x == 0) & (y == 0) & (z == 0))
        nans = np.count_nonzero(np.isnan(x))
        return 0.0 if zeros > nans else np.nan if nans else None

    def copy(self) -> "PointCloud":
        """Copy the rows.

        Returns:
            A cloud whose rows can be changed without changing these.
        """
        return self._with_rows(_opaque(self.rows).copy(), self.grid)

    def without(self, unwanted: Mask, *, flatten: bool = False) -> "PointCloud":
        """Leave some rows out.

        Args:
            unwanted: True for each row that is to go.
            flatten: Whether an organised cloud loses its grid too.

        Returns:
            The other rows. An organised cloud keeps its grid, and has the unwanted ones blanked.

        Raises:
            DesnowError: If the mask does not fit the rows.
        """
        unwanted = self._by_row(unwanted)
        keeps_grid = bool(self.grid) and not flatten
        is_mask = getattr(unwanted, "dtype", None) == np.bool_ and unwanted.shape == (len(self),)
        if is_mask and not unwanted.any():
            return self._with_rows(_opaque(self.rows).copy(), self.grid if keeps_grid else None)
        if not keeps_grid:
            return self[~unwanted]
        blanked, rows = self.copy(), np.flatnonzero(unwanted) if is_mask else unwanted
        uses_zeros = (self.marker_in_rows() if self.marker is None else self.marker) == 0
        for axis in AXES:
            blanked[axis][rows] = 0 if uses_zeros or self[axis].dtype.kind != "f" else np.nan
        for name in range_fields(self.fields):  # Tools rebuild points from it; 0 is no echo.
            blanked[name][rows] = 0
        return blanked

    def with_field(self, name: str, values: NDArray[Any]) -> "PointCloud":
        """Add a field.

        Args:
            name: The new field's name.
            values: A number for each row.

        Returns:
            A copy with the field after each row's bytes, which stay as they are.
        """
        size = self.rows.itemsize
        added = max(values.itemsize, 4)  # Rows stay aligned.
        layout = row_layout({**field_places(self.rows), name: (values.dtype, size)}, size + added)
        rows = np.zeros(len(self), layout)
        if layout.hasobject:  # Python objects, as from a data frame, cannot be copied as bytes.
            rows[list(self.fields)] = self.rows
        else:
            rows[:, None].view(np.uint8)[:, :size] = _opaque(self.rows)[:, None].view(np.uint8)
        rows[name] = values
        return replace(self, rows=rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[np.void]:
        return iter(self.rows)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a cloud's rows become an array only by a copy")
        return np.asarray(self.to_array(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.to_array().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # The CPU.

    def __contains__(self, name: str) -> bool:
        return find_field(name, self.fields) is not None

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice | NDArray[Any] | list[int]) -> "PointCloud": ...
    def __getitem__(self, key: str | slice | NDArray[Any] | list[int]) -> Any:
        if isinstance(key, str):
            return self.rows[self._name(key)]
        try:
            selected = np.atleast_1d(_opaque(self.rows)[self._by_row(key)])
        except IndexError as error:
            raise DesnowError(f"cannot select from {len(self)} rows: {error}") from error
        if selected.ndim != 1:
            raise DesnowError(f"cannot select rows in the shape {selected.shape}")
        return self._with_rows(selected, None)

    def __repr__(self) -> str:
        return f"PointCloud({len(self)} rows of {', '.join(self.fields)})"

    def _with_rows(self, rows: Rows, grid: tuple[int, int] | None) -> "PointCloud":
        """Some of its own, which need none of a new cloud's checks."""
        check_size(len(rows))
        cloud = object.__new__(type(self))
        vars(cloud).update(vars(self), rows=rows.view(self.rows.dtype), grid=grid)
        return cloud

    def _by_row(self, key: Key) -> Key:
        """A mask may have the grid's shape."""
        is_image = isinstance(key, np.ndarray) and key.shape == self.grid
        return cast(Key, np.ravel(cast(Any, key))) if is_image else key

    def _name(self, name: str) -> str:
        if found := find_field(name, self.fields):
            return found
        raise unknown("field", name, self.fields)


CloudLike: TypeAlias = PointCloud | ArrayLike | Any
"""`Any` stands for the clouds, tensors and data frames of libraries that we do not import."""


def field_places(rows: Rows) -> Mapping[str, Any]:
    """Each field's type and its offset in a row."""
    return rows.dtype.fields or {}


def row_layout(places: Mapping[str, Any], size: int) -> np.dtype[np.void]:
    """Rows of `size` bytes, from each field's type and offset."""
    kinds, offsets = ([place[part] for place in places.values()] for part in (0, 1))
    return np.dtype({"names": list(places), "formats": kinds, "offsets": offsets, "itemsize": size})


@lru_cache(maxsize=64)
def _axes_in(layout: np.dtype[np.void]) -> tuple[list[str], DTypeLike, bool]:
    """Their names, a type that holds them, and whether they lie side by side in that type."""
    names = [find_field(axis, layout.names or ()) or axis for axis in AXES]
    places = field_places(np.empty(0, layout))
    kinds, offsets = zip(*(places[name][:2] for name in names), strict=True)
    dtype = np.dtype("f4" if np.result_type(np.float32, *kinds) == np.float32 else "f8")
    adjacent = offsets == tuple(offsets[0] + axis * dtype.itemsize for axis in range(3))
    return names, dtype, adjacent and all(kind == dtype for kind in kinds)


def _opaque(rows: Rows) -> Rows:
    """Rows as plain bytes, which NumPy copies with their padding and several times faster."""
    return rows if rows.dtype.hasobject else rows.view(f"V{rows.itemsize}")


def pack(columns: Mapping[str, NDArray[Any]]) -> Rows:
    """Rows without padding from columns of one length."""
    lengths = {values.shape[:1] for values in columns.values()}
    if len(lengths) != 1 or () in lengths:
        raise DesnowError("every field needs one value for each point")
    layout = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    rows = np.empty(lengths.pop(), layout)
    for name, values in columns.items():
        rows[name] = values
    return rows


def as_cloud(
    cloud: CloudLike, origin: PlacementLike | None = None, units: str | None = None
) -> PointCloud:
    """What every public call does with its input. A given origin or unit replaces the cloud's."""
    if not isinstance(cloud, PointCloud):
        columns = named_columns(cloud)
        cloud = PointCloud.from_fields(columns) if columns else PointCloud.from_array(cloud)
    if origin is not None:
        cloud = _placed(cloud, as_placement(origin))
    return cloud if units is None else replace(cloud, units=as_units(units))


def _placed(cloud: PointCloud, placement: Placement) -> PointCloud:
    if placement == AUTO:
        return replace(cloud, origins=(), origin_is_given=False, seeks_origin=True)
    if isinstance(placement[0], tuple):
        return replace(cloud, origins=placement, origin_is_given=True)
    return replace(cloud, origin=placement, origins=(), origin_is_given=True)


def as_placement(origin: PlacementLike) -> Placement:
    if isinstance(origin, str) and origin.lower() == AUTO:
        return AUTO
    try:
        listed = as_array(origin)
    except (TypeError, ValueError):  # Places of unequal lengths, which `as_origin` reports.
        return as_origin(origin)
    if listed.ndim != 2 or not len(listed):
        return as_origin(origin)
    if len(listed) > MAX_SENSORS:
        raise DesnowError(f"{len(listed)} origins are over the limit of {MAX_SENSORS} sensors")
    places = tuple(map(as_origin, listed.tolist()))
    return places if len(places) > 1 else places[0]


def as_units(units: str) -> str:
    name = str(units).lower()
    if (name := _UNIT_NAMES.get(name, name)) not in METRES_IN:
        raise unknown("unit", units, METRES_IN)
    return name


def as_mask(mask: ArrayLike, cloud: PointCloud) -> Mask:
    given, rows = cloud._by_row(as_array(mask)), len(cloud)
    if given.shape != (rows,) or (given.dtype != np.bool_ and rows):
        raise DesnowError(
            f"a mask needs True or False for each of the {rows:,} rows, as detect gives it, not "
            f"{given.dtype} of the shape {given.shape}"
        )
    return given.astype(np.bool_, copy=False)


def as_origin(origin: ArrayLike) -> Origin:
    try:
        is_plain = isinstance(origin, tuple) and set(map(type, origin)) == {float}
        x, y, z = cast(Origin, origin) if is_plain else as_array(origin).astype("f8").tolist()
        if abs(x) < 1e30 and abs(y) < 1e30 and abs(z) < 1e30:
            return x, y, z
    except (TypeError, ValueError):
        pass
    raise DesnowError(f"the origin must be three finite numbers, x, y and z, not {origin!r}")


def check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise DesnowError(
            f"{points:,} points are over the limit of {MAX_POINTS:,}; split them into single scans"
        )
