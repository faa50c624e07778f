"""A cleaning run as a page. It needs no labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from desnow.batch.cleaning import Summary
from desnow.batch.job import Job
from desnow.batch.records import ScanRecord, in_series
from desnow.cleaning.weather.report import LEVELS
from desnow.errors import DesnowError
from desnow.stream.files import of_files
from desnow.view.frames import Frame
from desnow.view.pages.html import render, write_page
from desnow.view.pictures import charts
from desnow.view.pictures.tiles import tiles_of
from desnow.view.sequences import Framer
from desnow.view.settings import cleaner_settings

_NEIGHBOURS = 7  # Scans on each side, whose median is the usual share removed.
_LEAST_JUMP = 0.01  # Of the rows. A smaller difference is not worth a look.
_SPREADS = 6  # Times the median difference, beyond which a scan stands out.
_LISTED = 20  # Scans that stand out: a table that fits a screen.
_PICTURED = 3  # Of those, since each picture takes time and room.
_CHARTED = 12  # Series, beyond which a chart is unreadable.
_CHARTED_VISIBILITY = 0.9  # A higher one throughout would be a flat line.


def standing_out(series: Mapping[str, Sequence[ScanRecord]]) -> dict[ScanRecord, float]:
    """Scans whose share removed is far from their neighbours', with that; the furthest first."""
    found = {}
    for records in series.values():
        shares = np.array([each.share for each in records])
        padded = np.pad(shares, _NEIGHBOURS, constant_values=np.nan)
        usual = np.nanmedian(sliding_window_view(padded, 2 * _NEIGHBOURS + 1), axis=1)
        jumps = abs(shares - usual)
        for index in np.flatnonzero(jumps > max(_LEAST_JUMP, _SPREADS * np.median(jumps))).tolist():
            found[records[index]] = float(usual[index])
    return dict(sorted(found.items(), key=lambda item: -abs(item[0].share - item[1])))


def blind_spells(series: Mapping[str, Sequence[ScanRecord]]) -> list[list[ScanRecord]]:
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


def write_cleaning_report(path: Path, title: str, job: Job, summary: Summary) -> None:
    records = summary.cleaned.records
    series = in_series(records)
    odd = dict(list(standing_out(series).items())[:_LISTED])
    most = sorted(records, key=lambda each: (-each.share, each.source, each.number))[:1]
    longest = dict(sorted(series.items(), key=lambda item: -len(item[1]))[:_CHARTED])
    levels = Counter(each.weather.level for each in records if each.weather)
    visibilities = (each.weather.visibility for each in records if each.weather)
    least = min((each for each in visibilities if each >= 0), default=None)
    is_hindered = least is not None and least < _CHARTED_VISIBILITY
    page = render(
        "cleaning.html",
        title=title,
        method=job.cleaner.method.name,
        settings=cleaner_settings(job.cleaner),
        summary=summary,
        chart=records and charts.share_over_time(longest, list(odd)),
        uncharted=len(series) - len(longest),
        odd=odd,
        levels={level: levels[level] for level in LEVELS if levels[level]},
        weather_chart=levels and charts.severity_over_time(longest),
        visibility_chart=is_hindered and charts.visibility_over_time(longest),
        least_visibility=least,
        blind_spells=blind_spells(series)[:_LISTED],
        pictures={
            each: tiles_of(_frame(job, each, series[each.series]))
            for each in dict.fromkeys([*most, *list(odd)[:_PICTURED]])
        },
    )
    write_page(path, page)


def _frame(job: Job, record: ScanRecord, series: Sequence[ScanRecord]) -> Frame:
    """A scan as the run cleaned it, after those before it."""
    if record.topic:
        scans, number = job.reader.open(Path(record.source), record.topic), record.number
    else:
        scans = of_files([Path(each.source) for each in series], job.reader.read)
        number = series.index(record)
    framer = Framer({job.cleaner.method.name: job.cleaner})
    for frame in framer.frames(scans, [number]):
        return frame
    raise DesnowError(" ".join([f"{record} has changed since it was cleaned.", *framer.failures]))
