"""A cleaning run as a page. It needs no labels."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from desnow.batch.cleaning import Summary
from desnow.batch.job import Job
from desnow.batch.records import Account, ScanRecord, in_series
from desnow.cleaning.weather.report import LEVELS
from desnow.errors import DesnowError
from desnow.stream.files import of_files
from desnow.view.frames import Frame
from desnow.view.pages import findings
from desnow.view.pages.html import render, write_page
from desnow.view.pictures import charts
from desnow.view.pictures.tiles import tiles_of
from desnow.view.sequences import Framer
from desnow.view.settings import cleaner_settings, reader_settings

_LISTED = 20  # Rows of a table that fits a screen.
_PICTURED = 3  # Scans that stand out, since each picture takes time and room.
_CHARTED_VISIBILITY = 0.9  # A higher one throughout would be a flat line.


def write_cleaning_report(path: Path, title: str, job: Job, summary: Summary) -> None:
    records = summary.cleaned.records
    series = in_series(records)
    odd = dict(islice(findings.standing_out(series).items(), _LISTED))
    with_rows = (each for each in records if each.rows)
    most = sorted(with_rows, key=lambda each: (-each.share, each.source, each.number))[:1]
    dimmest = _dimmest(records)
    is_hindered = dimmest and dimmest.visibility < _CHARTED_VISIBILITY
    accounts = [(name, Account(own)) for name, own in series.items()]
    levels = _levels(records)
    page = render(
        "cleaning.html",
        title=title,
        method=job.cleaner.method.name,
        settings=filter(None, [cleaner_settings(job.cleaner), reader_settings(job.reader)]),
        summary=summary,
        listed=_LISTED,
        charted=charts.MOST_SERIES,
        series=[
            (name, own, _levels(own.records), _dimmest(own.records))
            for name, own in sorted(accounts, key=lambda item: -item[1].share)
        ],
        incomplete=list(findings.incomplete(series).items()),
        chart=records and charts.share_over_time(series, list(odd)),
        odd=odd,
        levels=levels,
        changes=findings.changes_of_weather(series),
        weather_chart=levels and charts.severity_over_time(series),
        visibility_chart=is_hindered and charts.visibility_over_time(series),
        dimmest=dimmest,
        blind_spells=findings.blind_spells(series),
        pictures={
            each: tiles_of(_frame(job, each, series[each.series]))
            for each in dict.fromkeys([*most, *list(odd)[:_PICTURED]])
        },
    )
    write_page(path, page)


def _levels(records: Sequence[ScanRecord]) -> dict[str, int]:
    counts = Counter(each.weather.level for each in records if each.weather)
    return {level: counts[level] for level in LEVELS if counts[level]}


def _dimmest(records: Sequence[ScanRecord]) -> ScanRecord | None:
    known = (each for each in records if each.visibility >= 0)
    return min(known, key=lambda each: each.visibility, default=None)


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
