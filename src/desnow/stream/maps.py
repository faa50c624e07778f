"""A map as a source. Its slices of time are the scans of one stream."""

from functools import partial
from pathlib import Path

from desnow.cleaning.maps.cleanings import STILL
from desnow.cleaning.maps.slices import Map, RowNumbers, as_map, sliced
from desnow.cloud import Placement
from desnow.errors import concerning
from desnow.io.formats import format_of, is_las
from desnow.stream.sources import Entry, Read, Source, Stream

_MOST_HELD = 2_000_000  # Rows of a LAS file. More are no single scan, and need not be in memory.


def open_map(
    path: Path,
    read: Read,
    origin: Placement | None,
    units: str | None,
    scratch: Path | None = None,
) -> Map | None:
    """If a file has times that span many scans. A large one takes room in the folder `scratch`."""
    if is_las(path):
        format_of(path)  # It says what to do if the las extra is missing.
        from desnow.io.las import read_header
        from desnow.stream.las_runs import LasRuns

        with concerning(path):
            if read_header(path).point_count > _MOST_HELD:
                runs = LasRuns(path, origin, units, scratch)
                return runs.clock and sliced(runs, runs.clock)
    return as_map(read())


def of_map(found: Map) -> Source:
    """Its `topic` is the field of the times."""
    stream, entries = Stream(()), []

    def in_map(number: int) -> tuple[RowNumbers, int]:
        return found.row_numbers(number), found.runs.rows

    for number, each in enumerate(found.slices):
        entry = Entry(
            f"slice {number}", number, stream, partial(found.read, number), each.time, STILL
        )
        entries.append(entry._replace(in_map=partial(in_map, number)))
    return Source(entries, len(entries), found.notes, found.runs.field)
