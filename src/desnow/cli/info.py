from pathlib import Path
from typing import Annotated

from typer import Argument

from desnow.cli import options
from desnow.cli.console import print_json, print_table, say


def info(
    file: Annotated[Path, Argument(help="A scan.")],
    origin: options.OriginText = None,
    columns: options.Columns = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what a scan holds."""
    from desnow.geometry.summary import summarise
    from desnow.io.formats import read

    summary = summarise(read(file, columns=columns, origin=options.parse_origin(origin)))
    if as_json:
        print_json(summary)
        return
    counts = (
        "{rows:,} rows: {distinct:,} distinct, {duplicate_rows:,} duplicate, {empty_rows:,} empty"
    )
    say(f"{file}: {counts.format_map(summary)}. The sensor is at {summary['origin']}.")
    print()
    fields = {**summary["fields"], "(range)": {"type": "", **summary["range"]}}
    print_table(
        ["Field", "Type", "Min", "Median", "Max"],
        ([name, *figures.values()] for name, figures in fields.items()),
    )
