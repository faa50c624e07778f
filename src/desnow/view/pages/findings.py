"""What is worth a look in the records of a cleaning run."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from desnow.batch.records import ScanRecord, Series
from desnow.cleaning.weather.report import LEVELS, Level
from desnow.cloud import Doubles

_NEIGHBOURS = 7  # Scans on each side, whose median is what is usual.
_LEAST_JUMP = 0.01  # Of the rows. A smaller difference is not worth a look.
_SPREADS = 6  # Times the median difference, beyond which a scan stands out.
_FEW_ROWS = 0.5  # Of the usual number. No change of the scene takes so many away for one scan.
_LASTING = 3  # Scans at one level. Unrelated scans each have their own.


class Spell(NamedTuple):
    level: Level
    scans: list[ScanRecord]


def incomplete(series: Series) -> dict[ScanRecord, int]:
    """The scans with no rows, or far fewer than their neighbours, and what those have."""
    found = {}
    for records in series.values():
        usual = _usual([each.rows for each in records])
        for each, rows in zip(records, usual.tolist(), strict=True):
            if each.rows < max(_FEW_ROWS * rows, 1):
                found[each] = round(rows)
    return found


def changes_of_weather(series: Series) -> list[tuple[Spell, Spell]]:
    """Each spell that follows another, with that one; those of the heaviest snow first."""
    changes = [pair for records in series.values() for pair in pairwise(_spells(records))]
    return sorted(changes, key=lambda pair: -LEVELS.index(pair[1].level))


def standing_out(series: Series) -> dict[ScanRecord, float]:
    """Scans whose share removed is far from their neighbours', with that; the furthest first.

    Each is set among scans of the same weather, since heavy snow varies more than a clear day.
    """
    found, partial = {}, incomplete(series)
    for records in series.values():
        for _, scans in _spells([each for each in records if each not in partial]):
            usual = _usual(shares := [each.share for each in scans])
            jumps = abs(shares - usual)
            for index in np.flatnonzero(jumps > max(_LEAST_JUMP, _SPREADS * np.median(jumps))):
                found[scans[index]] = float(usual[index])
    return dict(sorted(found.items(), key=lambda item: -abs(item[0].share - item[1])))


def blind_spells(series: Series) -> list[list[ScanRecord]]:
    """The runs of scans in which some sector was blind; the longest first."""
    spells = [
        list(spell)
        for records in series.values()
        for blind, spell in groupby(
            records, lambda each: bool(each.weather and each.weather.blocked)
        )
        if blind
    ]
    return sorted(spells, key=len, reverse=True)


def _spells(records: Sequence[ScanRecord]) -> Iterator[Spell]:
    """A level that is unknown, or that does not last, belongs to the spell around it."""
    level: Level = "unknown"
    scans: list[ScanRecord] = []
    for own, run in groupby(records, lambda each: each.weather and each.weather.level):
        more = list(run)
        if own and own not in (level, "unknown") and len(more) >= _LASTING:
            if level != "unknown":
                yield Spell(level, scans)
                scans = []
            level = own
        scans += more
    if scans:
        yield Spell(level, scans)


def _usual(values: Sequence[float]) -> Doubles:
    padded = np.pad(np.array(values, np.float64), _NEIGHBOURS, constant_values=np.nan)
    return np.asarray(np.nanmedian(sliding_window_view(padded, 2 * _NEIGHBOURS + 1), axis=1))
