"""Feather and Parquet, through pyarrow: a table with a row for each point, as Argoverse has."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import dataset, parquet

from desnow.cloud import PointCloud, check_size
from desnow.errors import damaged
from desnow.fields import has_axes
from desnow.io.records import check_unpacked, check_width

ENCODINGS: tuple[str, ...] = ("binary",)
HOLDS: tuple[str, ...] = ()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Its schema and its count of rows are known before anything is unpacked."""
    kind = dataset.ParquetFileFormat() if _is_parquet(path) else dataset.IpcFileFormat()
    with path.open("rb") as file:
        content = pa.py_buffer(file.read())
    try:
        yield kind.make_fragment(content)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise damaged(error) from error


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def holds_points(path: Path) -> bool:
    """A data set keeps its poses and its boxes in such tables too."""
    with _opened(path) as stored:
        return has_axes(stored.physical_schema.names)


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    with _opened(path) as stored:
        schema, count = stored.physical_schema, stored.count_rows()
        check_size(count)
        check_width(sum(getattr(kind, "list_size", 1) for kind in schema.types))
        check_unpacked(count * sum(map(_bytes_in, schema.types)))
        table = stored.to_table(use_threads=False)  # A process may fork afterwards.
        table.validate(full=True)
        if len(set(schema.names)) < len(schema):
            raise ValueError("two of its columns have the same name")
        fields = {name: _values(table[name].combine_chunks()) for name in schema.names}
        nullable = [name for name in schema.names if table[name].null_count]
    header = {"arrow": schema, "nullable": nullable}
    return PointCloud(PointCloud.from_fields(fields).rows, header=header)


def _bytes_in(kind: Any) -> int:
    if pa.types.is_fixed_size_list(kind):
        return int(kind.list_size * _bytes_in(kind.value_type))
    return max(kind.bit_width // 8, 1) if pa.types.is_primitive(kind) else 8


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind == pa.bool_())


def _values(column: Any) -> NDArray[Any]:
    """What NumPy has no exact type for becomes Python's objects, which only Arrow can write."""
    kind, is_whole = column.type, not column.null_count
    if pa.types.is_fixed_size_list(kind) and is_whole and _is_number(kind.value_type):
        return _values(column.flatten()).reshape(len(column), kind.list_size)
    if pa.types.is_floating(kind) or pa.types.is_timestamp(kind) or (is_whole and _is_number(kind)):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    return np.fromiter(column.to_pylist(), object, len(column))


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    schema, nullable = cloud.header.get("arrow", pa.schema([])), cloud.header.get("nullable", ())
    columns, dropped = {}, []
    for field in cloud.fields:
        kind = schema.field(field).type if field in schema.names else None
        try:
            columns[field] = _column(cloud.rows[field], kind, has_nulls=field in nullable)
        except (pa.ArrowException, TypeError):
            dropped.append(field)
    # What pandas notes of its index and columns need no longer be true.
    notes = {key: value for key, value in (schema.metadata or {}).items() if key != b"pandas"}
    table = pa.table(columns, metadata=notes or None)
    with path.open("wb") as file:
        if _is_parquet(name):
            parquet.write_table(table, file)
        else:
            options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            with pa.ipc.new_file(file, table.schema, options=options) as writer:
                writer.write_table(table)
    return [f"cannot hold {', '.join(dropped)}"] if dropped else []


def _column(values: NDArray[Any], kind: Any, *, has_nulls: bool) -> Any:
    flat = np.ascontiguousarray(values, values.dtype.newbyteorder("=")).ravel()
    if values.ndim > 1:
        size = int(np.prod(values.shape[1:]))
        return pa.FixedSizeListArray.from_arrays(pa.array(flat), size)
    is_plain = values.dtype.kind in "fiub"
    mask = np.isnan(flat) if has_nulls and values.dtype.kind == "f" else None
    return pa.array(flat, None if is_plain else kind, mask=mask)
