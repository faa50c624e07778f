"""What is reported of the weather for each scan."""

import math
from bisect import bisect
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from desnow.cleaning.weather.profile import SECTORS
from desnow.cleaning.weather.sectors import Sector
from desnow.cloud import Doubles, Singles

Level = Literal["clear", "light", "moderate", "heavy", "unknown"]
LEVELS: tuple[Level, ...] = get_args(Level)
BOUNDS = (0.002, 0.02, 0.06)
"""The severities at which light, moderate and heavy begin."""
POOR = 0.65
"""The visibility below which a sensor deserves a warning."""
PERIOD = 0.1  # Seconds between scans that do not say: most sensors turn at 10 Hz.

_NO_VIEW = 255  # In place of a sector's visibility in percent.


class Weather(NamedTuple):
    """How much the weather hinders the sensors, as `Cleaning.weather` gives it."""

    level: Level
    """clear, light, moderate or heavy; or unknown, if the scan could not be judged.

    In a stream it follows the last two seconds.
    """
    severity: float
    """From 0 to 1: in this scan, the chance that a level beam hits a flake in 50 m of open air.

    It is NaN where the level is unknown.
    """
    blocked: tuple[Sector, ...] = ()
    """The sectors that have gone blind. A single scan has none, since it shows no change."""
    visibility: float = math.nan
    """From 0 to 1: of the rays that should see the scene, the share that does. NaN if unknown."""
    lower_visibility: float = math.nan
    """The same for the beams that point more than 2° below the cloud's x and y."""
    upper_visibility: float = math.nan
    """The same for the other beams."""
    packed_sectors: bytes = b""
    """What `sector_visibility` gives, as a byte each."""

    @classmethod
    def of(cls, severity: float) -> "Weather":
        """By a scan's snow alone."""
        level = "unknown" if math.isnan(severity) else LEVELS[bisect(BOUNDS, severity)]
        return cls(level, severity)

    @property
    def sector_visibility(self) -> Doubles:
        """(sensors, 72): the visibility in each 5° from +x. NaN where a sensor has no view."""
        percent = np.frombuffer(self.packed_sectors, np.uint8).reshape(-1, SECTORS)
        return np.where(percent == _NO_VIEW, np.nan, percent / 100)

    @property
    def is_known(self) -> bool:
        """Whether the scan could be judged."""
        return self.level != "unknown"

    def as_json(self) -> dict[str, Any]:
        names = "severity", "visibility", "lower_visibility", "upper_visibility"
        figures = {name: getattr(self, name) for name in names}
        known = {name: None if math.isnan(value) else value for name, value in figures.items()}
        blocked = [sector._asdict() for sector in self.blocked]
        return {"level": self.level, **known, "blocked": blocked}


def weather_from_json(values: list[Any]) -> Weather:
    """From a journal, which holds bytes in hexadecimal. Older ones lack the last fields."""
    weather = Weather(*values)
    blocked = tuple(Sector(*each) for each in values[2])
    return weather._replace(blocked=blocked, packed_sectors=bytes.fromhex("".join(values[6:])))


def with_visibility(weather: Weather, views: Singles) -> Weather:
    """From each sensor's rays that see and that should, by lower and upper beams, and by sector."""
    seeing, expected = views.sum(axis=(0, 3), dtype=np.float64).tolist()
    lower, upper = (
        round(a / b, 3) if b else math.nan for a, b in zip(seeing, expected, strict=True)
    )
    whole = round(sum(seeing) / sum(expected), 3) if any(expected) else 0.0
    part, full = views.sum(axis=2).transpose(1, 0, 2)
    percent = np.where(full > 0, 100 * part / (full + 1e-9) + 0.5, _NO_VIEW).astype(np.uint8)
    return Weather(*weather[:3], whole, lower, upper, percent.tobytes())
