"""A cleaning run as a page. It needs no labels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from desnow.batch.cleaning import Summary
from desnow.batch.job import Job
from desnow.batch.records import ScanRecord, in_series
from desnow.cleaning.weather import LEVELS
from desnow.cloud import as_cloud
from desnow.view import charts
from desnow.view.frames import make_frame
from desnow.view.html import encoded, write_page
from desnow.view.pictures import png_of
from desnow.view.sources import Reading, Selection

_NEIGHBOURS = 7  # Scans on each side, whose median is the usual share removed.
_LEAST_JUMP = 0.01  # Of the rows. A smaller difference is not worth a look.
_SPREADS = 6  # Times the median difference, beyond which a scan stands out.
_LISTED = 20  # Scans that stand out: a table that fits a screen.
_PICTURED = 3  # Of those, since each picture takes time and room.
_CHARTED = 12  # Series, beyond which a chart is unreadable.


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


def write_cleaning_report(
    path: Path, title: str, job: Job, summary: Summary, reword: Callable[[str], str] = str
) -> None:
    """`reword` puts the notes and the failures in the caller's own terms."""
    records = summary.cleaned.records
    series = in_series(records)
    odd = dict(list(standing_out(series).items())[:_LISTED])
    most = sorted(records, key=lambda each: (-each.share, each.source, each.number))[:1]
    longest = dict(sorted(series.items(), key=lambda item: -len(item[1]))[:_CHARTED])
    levels = Counter(each.weather.level for each in records if each.weather)
    write_page(
        path,
        "cleaning.html",
        overwrite=True,
        title=title,
        method=job.cleaner.method.name,
        summary=summary,
        reword=reword,
        chart=records and encoded(charts.share_over_time(longest, list(odd))),
        uncharted=len(series) - len(longest),
        odd=odd,
        levels={level: levels[level] for level in LEVELS if levels[level]},
        weather_chart=levels and encoded(charts.severity_over_time(longest)),
        blind_spells=blind_spells(series)[:_LISTED],
        pictures={
            str(each): encoded(_picture(job, each))
            for each in dict.fromkeys([*most, *list(odd)[:_PICTURED]])
        },
    )


def _picture(job: Job, record: ScanRecord) -> bytes:
    choice = replace(job.choice, topics=(record.topic,)) if record.topic else job.choice
    reading = Reading(choice, job.columns, find_labels=False)
    (source,) = reading.sources(Path(record.source), Selection(1, record.number))
    method = job.cleaner.method
    source = replace(source, cloud=as_cloud(source.cloud, units=job.cleaner.units))
    return png_of(make_frame(source, {method.name: method}, job.cleaner.restorer))
