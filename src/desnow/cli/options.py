"""Single options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from desnow.cli.commands import option_group
from desnow.errors import DesnowError

if TYPE_CHECKING:
    from desnow.batch.plan import Destination


def output_file(help: str) -> Any:
    """--output, where it names one file to write."""
    return Option("--output", "-o", help=help, metavar="FILE", parser=parse_file)


def output_path(help: str) -> Any:
    """--output, where it may name a folder."""
    return Option("--output", "-o", help=help, metavar="PATH")


def parse_file(text: str) -> Path:
    if ends_as_folder(text):
        raise DesnowError(f"{text}: names a folder, but this output is one file; name the file")
    return Path(text)


def ends_as_folder(text: str) -> bool:
    """`Path` forgets a trailing slash, so it is looked for in what the user typed."""
    return text.removesuffix(".").endswith(("/", os.sep))


def destination(text: str, inside: Path = Path()) -> "Destination":
    from desnow.batch.plan import Destination

    return Destination(inside / text, ends_as_folder(text))


Weights = Annotated[
    str | None, Option(metavar="NAME|FILE", help="default, simulated, or from `desnow train`.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Device = Annotated[
    str | None, Option(help="For a network: cpu, cuda or mps; by default the best present.")
]
AnySensor = Annotated[
    bool, Option("--any-sensor", help="Run a network on another sensor than its own.")
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", parser=parse_file, help="Also write a report.")
]
Memory = Annotated[
    int | None,
    Option(metavar="SCANS", help="Earlier scans that count: 3 for raynet, else 0. 0 turns it off."),
]
Flatten = Annotated[bool, Option("--flatten", help="Drop an organised cloud's snow, not blank it.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


@option_group
class WorkerOptions:
    """Many scans at once."""

    workers: Annotated[
        int | None, Option(min=1, help="Scans at once. `clean` takes one a core, up to 8.")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster that shares these files.")
    ] = None

    @property
    def here(self) -> Path:
        """What paths are relative to: a cluster's workers have working folders of their own."""
        return Path.cwd() if self.scheduler else Path()


def check_report(report: Path | None, *, overwrite: bool) -> None:
    from desnow.io.atomic import check_writable

    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise DesnowError(f"{report}: a report is a page; name a .html file")
        check_writable(report, overwrite=overwrite)


def given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
