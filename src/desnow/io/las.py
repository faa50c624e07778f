"""LAS and LAZ, through laspy."""

import math
import struct
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np
from numpy.typing import NDArray

from desnow.cloud import PointCloud, check_size, pack
from desnow.errors import DesnowError
from desnow.fields import AXES, find_field
from desnow.io.records import truncated
from desnow.io.storing import Storage

ENCODINGS = ("binary",)

_EXTRA_TYPES = ("f4", "f8", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8")
_LONGEST_NAME = 32
_FAULTS = (laspy.LaspyException, lazrs.LazrsError, ValueError, struct.error, EOFError)


def read(path: Path, columns: Sequence[str] | None) -> PointCloud:
    try:
        with laspy.open(path) as reader:
            header = reader.header
            check_size(header.point_count)
            room = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
            if not header.are_points_compressed and room < header.point_count:
                raise truncated(max(room, 0), header.point_count)
            las = reader.read()
    except _FAULTS as error:
        raise DesnowError(f"is damaged or truncated, or is no LAS file: {error}") from error
    names = [*AXES, *_dimensions(las.header)]
    return PointCloud(
        pack({name: np.asarray(las[name]) for name in names}), header={"las": las.header}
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
        header, values = deepcopy(known), {field: cloud[field] for field in cloud.fields}
        for records in (header.vlrs, header.evlrs or []):  # COPC's index no longer fits the points.
            records[:] = [record for record in records if record.user_id != "copc"]
        for field in cloud.fields[len(own) :]:
            header.add_extra_dim(laspy.ExtraBytesParams(field, cloud[field].dtype))
    else:
        header, values, changes = _fit(cloud)
        losses += changes

    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(cloud), header=header))
    try:
        for field, column in values.items() if len(cloud) else ():
            las[field] = column
    except OverflowError as error:
        raise DesnowError(f"a value does not fit the LAS header's scales: {error}") from error
    with path.open("wb+") as file:
        las.write(file, do_compress=name.suffix.lower() == ".laz")
    rounded = [a for a in AXES if (np.asarray(las[a]).astype(cloud[a].dtype) != cloud[a]).any()]
    return losses + [f"rounds {', '.join(rounded)} to a fixed step"] * bool(rounded)


def _fit(cloud: PointCloud) -> tuple[Any, dict[str, NDArray[Any]], list[str]]:
    """A header for a cloud from another format, the values of its dimensions, and the losses."""
    header = laspy.LasHeader(version="1.4", point_format=7 if "red" in cloud else 6)
    xyz = cloud.xyz.astype(np.float64) if len(cloud) else np.zeros((1, 3))
    header.offsets = np.round((xyz.min(axis=0) + xyz.max(axis=0)) / 2)
    reach = max(float(abs(xyz - header.offsets).max()), 1.0)
    if reach > 2e7:
        raise DesnowError(f"LAS cannot hold points {2 * reach:.3g} m apart; choose .pcd or .ply")
    header.scales = np.full(3, 10.0 ** math.ceil(math.log10(reach / 2e9)))

    storage = Storage(cloud)
    standard = {find_field(name, cloud.fields): name for name in _dimensions(header)}
    axes = {find_field(axis, cloud.fields): axis for axis in AXES}
    for source in cloud.fields:
        values = cloud[source]
        if source in axes:
            storage.hold(source, axes[source], np.float64)
        elif source in standard and _fits(
            values, header.point_format.dimension_by_name(standard[source])
        ):
            storage.hold(
                source, standard[source], np.float64 if standard[source] == "gps_time" else np.int32
            )
        elif values.dtype.kind in "fiub":
            label = f"original_{source}" if source in standard else source
            kind = values.dtype.str[1:] if values.dtype.str[1:] in _EXTRA_TYPES else "f4"
            storage.hold(
                source,
                label.encode("ascii", "replace").decode()[: _LONGEST_NAME - 4],
                kind,
                spread=True,
            )
    if (
        cloud.intensity is not None
        and "intensity" not in storage.columns
        and cloud.intensity.ndim == 1
    ):
        storage.columns["intensity"] = _as_sixteen_bits(cloud.intensity)
    extras = [name for name in storage.columns if name not in (*AXES, *_dimensions(header))]
    header.add_extra_dims(
        [laspy.ExtraBytesParams(name, storage.columns[name].dtype) for name in extras]
    )
    return header, storage.columns, storage.losses()


def _fits(values: NDArray[Any], dimension: Any) -> bool:
    if values.ndim > 1 or values.dtype.kind not in "fiub":
        return False
    whole = dimension.name == "gps_time" or (values == np.floor(values)).all()
    return bool(
        whole
        and ((values >= np.float64(dimension.min)) & (values <= np.float64(dimension.max))).all()
    )


def _as_sixteen_bits(intensity: NDArray[Any]) -> NDArray[np.uint16]:
    """For viewers, which show only LAS's own intensity."""
    values = np.nan_to_num(intensity.astype(np.float64), posinf=0).clip(0)
    return np.asarray(np.round(values * 65535 / max(values.max(initial=0), 1)), np.uint16)
