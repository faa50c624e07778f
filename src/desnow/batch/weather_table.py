"""The weather of each scan of a run, for JSON and as a CSV file."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from desnow.batch.records import ScanRecord, in_series
from desnow.errors import printable
from desnow.io.atomic import atomic

_COLUMNS = (
    "source",
    "topic",
    "number",
    "time",
    "level",
    "severity",
    "blocked",
    "notes",
    "visibility",
    "lower_visibility",
    "upper_visibility",
)
_FORMULA = re.compile(r"(^|;)(?= *[=+\-@])")  # Some spreadsheets begin a cell at a semicolon.


def weather_rows(records: Sequence[ScanRecord]) -> list[dict[str, Any]]:
    return [_row(record) for record in _in_order(records)]


def write_weather_table(
    path: Path, records: Sequence[ScanRecord], reword: Callable[[str], str] = str
) -> None:
    """`reword` puts the notes in the caller's own terms."""
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, _COLUMNS)
        table.writeheader()
        for record in _in_order(records):
            blocked = record.weather.blocked if record.weather else ()
            # After a semicolon, an option's dashes would pass for a formula.
            notes = (reword(note).replace(";", ",") for note in record.notes)
            lists = {"blocked": map(str, blocked), "notes": notes}
            row = _row(record) | {name: ". ".join(texts) for name, texts in lists.items()}
            table.writerow({name: _cell(value) for name, value in row.items()})


def _in_order(records: Sequence[ScanRecord]) -> Iterator[ScanRecord]:
    return chain.from_iterable(in_series(records).values())


def _row(record: ScanRecord) -> dict[str, Any]:
    time = None if record.time is None else record.time / 1e9
    row = {"source": record.source, "topic": record.topic, "number": record.number, "time": time}
    return row | (record.weather.as_json() if record.weather else {})


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a file's or a topic's name as a formula."""
    return _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
