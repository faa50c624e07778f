"""Results go to standard output; progress, notes and errors go to standard error."""

import json
import logging
import sys
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from typer import Exit

from desnow.errors import DesnowWarning, as_options, printable

Item = TypeVar("Item")


def say(text: str) -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(as_options(text)), file=sys.stderr)


def complain(text: str) -> None:
    note(f"error: {text}")


def show_notes(notes: Iterable[str]) -> None:
    for text in notes:
        note(f"note: {text}")


def exit_on(failures: Iterable[str]) -> None:
    """Name the inputs that failed, if any did, and end with a status that says so."""
    if texts := sorted(failures):
        for text in texts:
            complain(text)
        raise Exit(1)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def showing_library_notes() -> Iterator[None]:
    """The library's log becomes progress, and its warnings become notes."""
    logger = logging.getLogger("desnow")
    logger.handlers = [_Notes()]
    logger.setLevel(logging.INFO)
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, DesnowWarning):
            note(f"note: {message}")
        else:
            show_others(message, category, *place, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("default", DesnowWarning)
        warnings.showwarning = show
        yield


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_outline(entries: Mapping[str, Any], indent: str = "") -> None:
    """Nested mappings and lists, an item to a line."""
    for key, value in entries.items():
        if isinstance(value, Mapping):
            say(f"{indent}{key}:")
            print_outline(value, indent + "  ")
        elif isinstance(value, list):
            say(f"{indent}{key}:")
            for item in value:
                say(f"{indent}  - {item}")
        else:
            say(f"{indent}{key}: {value}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], decimals: int = 2) -> None:
    """Text to the left and numbers to the right, never wrapped or cut."""
    body = list(rows)
    cells = [[_cell(value, decimals) for value in row] for row in (header, *body)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    is_text = [isinstance(value, str) for value in (body[0] if body else header)]
    for row in cells:
        columns = zip(row, widths, is_text, strict=True)
        print("  ".join(c.ljust(w) if text else c.rjust(w) for c, w, text in columns).rstrip())


def _cell(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return f"{value:.{decimals}f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else printable(value)


def progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Show a bar on a terminal, and a line for each tenth in a log."""
    try:
        yield from _shown(items, total, description)
    finally:
        if isinstance(items, Generator):
            items.close()  # After Ctrl-C, its threads would otherwise work on.


def _shown(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    if total > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, description, total, console=Console(stderr=True), transient=True)
        return
    for done, item in enumerate(items, start=1):
        if total >= 20 and done * 10 // total > (done - 1) * 10 // total:
            note(f"{description}: {done:,} of {total:,}")
        yield item
