"""The weather of a drive, from a few of its scans."""

import math
from collections.abc import Sequence
from contextlib import suppress
from statistics import median_high
from typing import Any

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.steps import conclude
from desnow.cleaning.weather.report import Weather
from desnow.errors import DesnowError
from desnow.stream.sources import Source, in_runs
from desnow.stream.windows import Windows

_PLACES = 8  # In a drive, at which scans are cleaned: about a second's work.
_SCANS = 8  # In a row at each place: long enough to show a blind sector.


def chosen_among(scans: int) -> set[int]:
    return in_runs(scans, _PLACES, _SCANS)


def weather_of(source: Source) -> dict[str, Any] | None:
    """Of a folder or a map. Each scan is taken by itself, so no sector is found blind."""
    settings, chosen = Cleaner(memory=0).settings, chosen_among(source.total)
    windows, found = Windows(settings), []
    for entry in (each for each in source.entries if each.number in chosen):
        with suppress(DesnowError):  # Cleaning reports such a scan.
            found.append(conclude(settings, windows.add(entry))[0].weather)
    return summary_of(found) if found else None


def summary_of(scans: Sequence[Weather]) -> dict[str, Any]:
    """As JSON: their median, the worst of them, and every sector that was blind at times."""
    severities = [each.severity for each in scans if each.is_known] or [math.nan]
    blocked = tuple(sorted({sector for each in scans for sector in each.blocked}))
    seen = sorted(
        (each for each in scans if each.visibility >= 0), key=lambda each: each.visibility
    )
    middle, most = median_high(severities), max(severities)
    typical = (seen[len(seen) // 2] if seen else scans[0])._replace(
        severity=middle, blocked=blocked
    )
    return typical._replace(level=Weather.of(middle).level).as_json() | {
        "worst_level": Weather.of(most).level,
        "worst_severity": None if math.isnan(most) else most,
        "worst_visibility": seen[0].visibility if seen else None,
        "scans": len(scans),
    }
