from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from desnow.cli import options
from desnow.cli.console import print_json, print_outline, print_table, say
from desnow.cli.reading import ScanOptions
from desnow.errors import concerning, needing_extras

_BASES = {
    "given": "The {} at {}, as given.",
    "confirmed": "The {} at {}, which the points confirm.",
    "found": "The {} at {}, as found from the points.",
    "assumed": "The {} taken to be at {}, which the points neither confirm nor rule out.",
    "unsure": "The points do not show where they were all seen from; give --origin.",
}


def info(
    file: Annotated[Path, Argument(help="A scan, a recording or a weights file.")],
    reading: ScanOptions,
    as_json: options.AsJson = False,
) -> None:
    """Show what a file holds."""
    from desnow.geometry.summary import summarise
    from desnow.io.formats import read
    from desnow.io.ros.recording import is_recording
    from desnow.io.weights import read_weights

    summary: Mapping[str, Any]
    show: Callable[[Mapping[str, Any]], None]
    if file.suffix == ".safetensors":
        weights = read_weights(file)
        summary, show = {"model": weights.model, **weights.card}, print_outline
    elif is_recording(file):
        with concerning(file), needing_extras():
            from desnow.batch.topics import describe

            summary, show = describe(file), _print_topics
    else:
        summary, show = summarise(read(file, **vars(reading.settings()))), _print_scan
    (print_json if as_json else show)(summary)


def _print_scan(summary: Mapping[str, Any]) -> None:
    from desnow.geometry.summary import as_text

    counts = (
        "{rows:,} rows: {distinct:,} distinct, {duplicate_rows:,} duplicate, {empty_rows:,} empty"
    )
    grid = ", in a grid of {} by {}".format(*summary["grid"]) if summary["grid"] else ""
    sensors = "sensors are" if len(summary["origins"]) > 1 else "sensor is"
    where = _BASES[summary["origin_basis"]].format(sensors, as_text(summary["origins"]))
    say(f"{counts.format_map(summary)}{grid}. {where}")
    print()
    fields = {**summary["fields"], "(range)": {"type": "", **summary["range"]}}
    print_table(
        ["Field", "Type", "Min", "Median", "Max"],
        ([name, *figures.values()] for name, figures in fields.items()),
    )


def _print_topics(summary: Mapping[str, Any]) -> None:
    from desnow.geometry.summary import as_text

    print_table(
        ["Topic", "Type", "Messages", "Cleaning", "Sensors at"],
        (
            list({**each, "origins": as_text(each["origins"])}.values())
            for each in summary["topics"]
        ),
    )
