"""The names under which sensors and programs store the same thing."""

import re
from collections.abc import Sequence
from functools import lru_cache

AXES = ("x", "y", "z")
USUAL_COLUMNS = (*AXES, "intensity", "ring")
RESTORED = "restored"
"""The field that is 1 in a row that desnow put back."""

# In order of preference. The spellings with a colon are ParaView's and VeloView's.
_ALIASES = {
    **{axis: (f"points:{index}", f"points_m_xyz:{index}") for index, axis in enumerate(AXES)},
    "intensity": ("reflectivity", "reflectance", "remission", "intensities", "signal", "i"),
    "ring": ("channel", "laser_id", "line", "beam"),
}
BRIGHTNESS = ("intensity", *_ALIASES["intensity"], "rgb", "rgba")
"""Fields that describe the surface, and not the ray."""
_DECORATION = re.compile(r"^scalar_|\s*[\[(]m[\])]$")  # CloudCompare's prefix, and the unit.


@lru_cache(maxsize=256)
def find_field(name: str, fields: tuple[str, ...]) -> str | None:
    """The field that a name means: itself, in another letter case, or by an alias."""
    if name in fields:
        return name
    bare = {_DECORATION.sub("", field.lower()): field for field in reversed(fields)}
    spellings = (name.lower(), *_ALIASES.get(name.lower(), ()))
    return next((bare[spelling] for spelling in spellings if spelling in bare), None)


def has_axes(fields: Sequence[str]) -> bool:
    return all(find_field(axis, tuple(fields)) for axis in AXES)


def default_columns(count: int) -> tuple[str, ...]:
    """Names for columns that have none. Among six or more, the fourth may well be a colour."""
    if count <= len(USUAL_COLUMNS):
        return USUAL_COLUMNS[:count]
    return (*AXES, *(f"column{index + 1}" for index in range(3, count)))
