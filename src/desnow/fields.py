"""The names under which sensors and programs store the same thing."""

import re
from collections.abc import Sequence
from functools import lru_cache

AXES = ("x", "y", "z")
USUAL_COLUMNS = (*AXES, "intensity", "ring")
RESTORED = "restored"
"""The field that is 1 in a row that desnow put back."""
SENSOR = "sensor"
"""The field that tells a merged cloud's sensors apart."""

# In order of preference. The spellings with a colon are ParaView's and VeloView's.
_ALIASES = {
    **{axis: (f"points:{index}", f"points_m_xyz:{index}") for index, axis in enumerate(AXES)},
    "intensity": ("reflectivity", "reflectance", "remission", "intensities", "signal", "i"),
    "ring": ("channel", "laser_id", "laser_number", "line", "beam"),
    SENSOR: (
        *(f"{kind}_{tail}" for kind in ("sensor", "lidar") for tail in ("id", "index", "idx")),
        *("sensorid", "lidar", "device", "device_id", "source_id", "scanner_channel"),
    ),
}
SURFACE = (
    *("intensity", *_ALIASES["intensity"]),
    *("rgb", "rgba", "red", "green", "blue"),
    *("normal_x", "normal_y", "normal_z", "nx", "ny", "nz", "curvature"),
)
"""Fields that describe the surface, and not the ray."""
_DECORATION = re.compile(r"^scalar_|\s*[\[(]m[\])]$")  # CloudCompare's prefix, and the unit.
# Ouster and Sick write range; Autoware, Hesai and Velodyne distance; VeloView distance_m.
_RANGE = re.compile(r"(range|distance|dist|depth)(_raw|_[cm]?m|\s*[\[(][cm]m[\])])?")
_AZIMUTH = re.compile(r"azimuth(_rad|_deg|\s*[\[(]\w+[\])])?")


@lru_cache(maxsize=256)
def find_field(name: str, fields: tuple[str, ...]) -> str | None:
    """The field that a name means: itself, in another letter case, or by an alias."""
    if name in fields:
        return name
    bare = {_bare(field): field for field in reversed(fields)}
    spellings = (name.lower(), *_ALIASES.get(name.lower(), ()))
    return next((bare[spelling] for spelling in spellings if spelling in bare), None)


def _bare(field: str) -> str:
    return _DECORATION.sub("", field.lower())


def range_fields(fields: Sequence[str]) -> list[str]:
    """Those that hold a point's distance from the sensor, in any unit."""
    return [field for field in fields if _RANGE.fullmatch(_bare(field))]


def azimuth_fields(fields: Sequence[str]) -> list[str]:
    return [field for field in fields if _AZIMUTH.fullmatch(_bare(field))]


def axis_fields(fields: Sequence[str]) -> list[list[str]]:
    """For x, y and z: the field itself, and then its copies, which VeloView writes."""
    found = []
    for axis in AXES:
        own = find_field(axis, tuple(fields))
        named = [field for field in fields if _bare(field) in (axis, *_ALIASES[axis])]
        found.append(sorted(named, key=lambda field: field != own))
    return found


def position_fields(fields: Sequence[str]) -> list[str]:
    """All that change when a point moves along its ray."""
    return [*(name for names in axis_fields(fields) for name in names), *range_fields(fields)]


def has_axes(fields: Sequence[str]) -> bool:
    return all(find_field(axis, tuple(fields)) for axis in AXES)


def default_columns(count: int) -> tuple[str, ...]:
    """Names for columns that have none. Among six or more, the fourth may well be a colour."""
    if count <= len(USUAL_COLUMNS):
        return USUAL_COLUMNS[:count]
    return (*AXES, *(f"column{index + 1}" for index in range(3, count)))
