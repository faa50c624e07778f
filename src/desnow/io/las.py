"""LAS and LAZ, through laspy."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Mask, PointCloud, check_size, pack
from desnow.errors import DesnowError
from desnow.fields import AXES, find_field
from desnow.io import colour, las_header
from desnow.io.records import check_unpacked
from desnow.io.storing import NUMBER_TYPES, Storage

ENCODINGS: tuple[str, ...] = ("binary",)
HOLDS: tuple[str, ...] = ()

_LONGEST_NAME = 32  # Bytes, for an extra dimension.
_FAULTS = laspy.LaspyException, lazrs.LazrsError, ValueError, OverflowError, struct.error, EOFError
_RETURNS = ("return_number", "number_of_returns")
_BATCH = 1 << 22  # Bytes decoded at a time, so that a false count takes no memory.
_MOST_GROWTH = 200  # Times a LAZ file's size, for points that take over 2 GiB. Maps reach ten.


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    with _as_damaged(), path.open("rb") as file:
        header = _header_in(file)
        check_size(header.point_count)
        if header.are_points_compressed:
            check_unpacked(header.point_count * header.point_format.size)
            content = bytearray()
            for batch in _batches(file, header, _BATCH // header.point_format.size):
                content += batch
        else:
            content = next(_batches(file, header, max(header.point_count, 1)), bytearray())
        return cloud_of(header, np.frombuffer(content, header.point_format.dtype()))


def read_header(path: Path) -> Any:
    with _as_damaged(), path.open("rb") as file:
        return _header_in(file)


def read_records(path: Path, rows: int) -> Iterator[NDArray[Any]]:
    """The points as they are stored, so many at a time."""
    with _as_damaged(), path.open("rb") as file:
        header = _header_in(file)
        size = header.point_count * header.point_format.size
        if size > _MOST_GROWTH * path.stat().st_size:
            check_unpacked(size)
        check_unpacked(rows * header.point_format.size)
        for batch in _batches(file, header, rows):
            yield np.frombuffer(batch, header.point_format.dtype())


def cloud_of(header: Any, records: NDArray[Any]) -> PointCloud:
    points = laspy.ScaleAwarePointRecord(
        records, header.point_format, header.scales, header.offsets
    )
    fields = {name: np.asarray(points[name]) for name in (*AXES, *_dimensions(header))}
    return PointCloud(pack(fields), header={"las": header})


@contextmanager
def _as_damaged() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in lazrs is no Exception, and its class cannot be imported.
        if not isinstance(error, _FAULTS) and type(error).__name__ != "PanicException":
            raise
        raise DesnowError(f"is damaged or truncated, or is no LAS file: {error}") from error


def _header_in(file: BinaryIO) -> Any:
    las_header.check_records(file)
    return laspy.LasHeader.read_from(file, read_evlrs=True)


def _batches(file: BinaryIO, header: Any, rows: int) -> Iterator[bytearray]:
    """On one thread: once lazrs has started its pool, a forked child waits on it for ever."""
    count, size, ending = header.point_count, header.point_format.size, b""
    if header.are_points_compressed:
        settings = header.vlrs.pop(header.vlrs.index("LasZipVlr")).record_data
        ending = las_header.check_packed_points(file, header, settings)
    else:
        las_header.check_plain_points(file, header)
    if not count:
        return
    file.seek(header.offset_to_point_data)
    decoder = lazrs.LasZipDecompressor(file, settings) if header.are_points_compressed else None
    fill = decoder.decompress_many if decoder else file.readinto  # type: ignore[attr-defined]
    for start in range(0, count, rows):
        fill(batch := bytearray(min(rows, count - start) * size))
        yield batch
    if decoder:
        decoder.read_raw_bytes_into(following := bytearray(len(ending)))
        if following != ending:
            raise DesnowError(
                f"is damaged, or holds more or fewer than its header's {count:,} points; correct "
                "the count, or export it again"
            )


def _dimensions(header: Any) -> list[str]:
    return list(header.point_format.dimension_names)[len(AXES) :]


def write(path: Path, cloud: PointCloud, name: Path, encoding: str) -> list[str]:
    losses = []
    finite = np.isfinite(cloud.xyz).all(axis=1)
    if not finite.all():
        cloud = cloud[np.flatnonzero(finite)]
        losses.append("cannot hold rows without coordinates")
    known = cloud.header.get("las")
    own = (*AXES, *_dimensions(known)) if known else ()
    if known and cloud.fields[: len(own)] == own:
        header, values = _without_index(known), {field: cloud[field] for field in cloud.fields}
        for field in cloud.fields[len(own) :]:
            kind = np.uint8 if cloud[field].dtype == np.bool_ else cloud[field].dtype
            header.add_extra_dim(laspy.ExtraBytesParams(field, kind))
        losses += _raise_version(header)
    else:
        header, values, changes = _fit(cloud)
        losses += changes

    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(cloud), header=header))
    try:
        for field, column in values.items() if len(cloud) else ():
            las[field] = column
    except OverflowError as error:
        raise DesnowError(f"a value does not fit the LAS header's scales: {error}") from error
    content = BytesIO()  # Writing a file itself, lazrs hides the cause of a failure.
    with _writer(content, header, name) as writer:
        writer.write_points(las.points)
    path.write_bytes(content.getbuffer())
    rounded = [a for a in AXES if (np.asarray(las[a]).astype(cloud[a].dtype) != cloud[a]).any()]
    return losses + [f"rounds {', '.join(rounded)} to a fixed step"] * bool(rounded)


@contextmanager
def writing_records(
    path: Path, known: Any, name: Path, losses: list[str]
) -> Iterator[Callable[[NDArray[Any]], None]]:
    """Gives a function that appends records which were read under the header `known`."""
    header = _without_index(known)
    losses += _raise_version(header)
    try:
        with path.open("wb") as file, _writer(file, header, name) as writer:
            yield lambda each: writer.write_points(
                laspy.PackedPointRecord(each, header.point_format)
            )
    except lazrs.LazrsError as error:
        raise DesnowError(f"{name}: cannot be written; is the disk full? {error}") from error


def set_class(header: Any, records: NDArray[Any], rows: Mask, number: int) -> None:
    """In the older point formats, the class shares its byte with flags."""
    laspy.PackedPointRecord(records, header.point_format).classification[rows] = number


def _without_index(known: Any) -> Any:
    header = deepcopy(known)
    for records in (header.vlrs, header.evlrs or []):  # COPC's no longer fits the points.
        records[:] = [record for record in records if record.user_id != "copc"]
    return header


@contextmanager
def _writer(file: BinaryIO, header: Any, name: Path) -> Iterator[Any]:
    compress, backend = name.suffix.lower() == ".laz", laspy.LazBackend.Lazrs
    # Ignoring errors, laspy copies the header's text even where it is not ASCII.
    with laspy.LasWriter(
        file, header, compress, backend, closefd=False, encoding_errors="ignore"
    ) as writer:
        yield writer
        for record in (records := header.evlrs or ()):
            if isinstance(record.description, bytes):  # For these it has no such option.
                record._description = record.description.decode("ascii", "ignore")
        if records:
            writer.write_evlrs(records)


def _raise_version(header: Any) -> list[str]:
    """laspy reads LAS 1.0, and point formats too new for their version, but writes neither."""
    stated = header.version
    for minor in range(max(stated.minor, 1), 6):
        with suppress(laspy.LaspyException):
            header.version = laspy.header.Version(1, minor)
            break
    return [f"is LAS {header.version}, not {stated}"] * (header.version != stated)


def _fit(cloud: PointCloud) -> tuple[Any, dict[str, NDArray[Any]], list[str]]:
    """A header for a cloud from another format, the values of its dimensions, and the losses."""
    storage = Storage(cloud, colour.convert(cloud, "las"))
    coloured = storage.colour or "red" in cloud
    header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
    header.global_encoding.wkt = True  # These point formats require it, even without a CRS.
    xyz = cloud.xyz.astype(np.float64) if len(cloud) else np.zeros((1, 3))
    header.offsets = np.round((xyz.min(axis=0) + xyz.max(axis=0)) / 2)
    reach = max(float(abs(xyz - header.offsets).max()), 1.0)
    if reach > 2e7:
        raise DesnowError(f"LAS cannot hold points {2 * reach:.3g} m apart; choose .pcd or .ply")
    header.scales = np.full(3, 10.0 ** math.ceil(math.log10(reach / 2e9)))

    standard = {find_field(name, cloud.fields): name for name in _dimensions(header)}
    axes = {find_field(axis, cloud.fields): axis for axis in AXES}
    for source in cloud.fields:
        values, dimension = cloud[source], standard.get(source)
        if source in axes:
            storage.hold(source, axes[source], np.float64)
        elif dimension and _fits(values, header.point_format.dimension_by_name(dimension)):
            storage.hold(source, dimension, np.float64 if dimension == "gps_time" else np.int32)
        elif values.dtype.kind in "fiub":
            label = (f"original_{source}" if dimension else source).encode("ascii", "replace")
            kind = values.dtype.str[1:] if values.dtype.str[1:] in NUMBER_TYPES else "f4"
            storage.hold(source, label.decode()[: _LONGEST_NAME - 4], kind, spread=True)
    intensity = cloud.intensity
    if intensity is not None and intensity.ndim == 1 and "intensity" not in storage.columns:
        storage.columns["intensity"] = _as_sixteen_bits(intensity)
    renamed = _number_returns(storage.columns, len(cloud))
    extras = [name for name in storage.columns if name not in (*AXES, *_dimensions(header))]
    header.add_extra_dims(
        [laspy.ExtraBytesParams(name, storage.columns[name].dtype) for name in extras]
    )
    return header, storage.columns, storage.losses() + renamed


def _number_returns(columns: dict[str, NDArray[Any]], count: int) -> list[str]:
    """LAS needs 1 <= return_number <= number_of_returns. A lone echo is the first of one."""
    number = columns.setdefault("return_number", np.ones(count, np.uint8))
    total = columns.setdefault("number_of_returns", np.full(count, number.max(initial=1)))
    if (total < number).any():
        columns["original_number_of_returns"] = total
        columns["number_of_returns"] = np.maximum(total, number)
        return ["stores number_of_returns as original_number_of_returns"]
    return []


def _fits(values: NDArray[Any], dimension: Any) -> bool:
    if values.ndim > 1 or values.dtype.kind not in "fiub":
        return False
    if dimension.name in _RETURNS and (values < 1).any():
        return False
    whole = dimension.name == "gps_time" or (values == np.floor(values)).all()
    within = (values >= np.float64(dimension.min)) & (values <= np.float64(dimension.max))
    return bool(whole and within.all())


def _as_sixteen_bits(intensity: NDArray[Any]) -> NDArray[np.uint16]:
    """For viewers, which show only LAS's own intensity."""
    values = np.nan_to_num(intensity.astype(np.float64), posinf=0).clip(0)
    return np.asarray(np.round(values * 65535 / max(values.max(initial=0), 1)), np.uint16)
