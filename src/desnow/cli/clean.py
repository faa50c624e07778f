import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from desnow.cli import console, options
from desnow.cli.commands import option_group
from desnow.cli.console import counted, note
from desnow.cli.method_options import Methods, RestoreOptions, VoteOptions
from desnow.cli.reading import Baselines, RecordingOptions, read_baselines
from desnow.errors import DesnowError, as_options

if TYPE_CHECKING:
    from desnow.batch.cleaning import Summary
    from desnow.batch.plan import Outputs


@option_group
class _Writing:
    """Writing."""

    suffix: Annotated[
        str | None, Option("--format", metavar="SUFFIX", help="Write the scans as pcd, ply, ...")
    ] = None
    encoding: Annotated[
        str | None, Option(help="binary, ascii, compressed (PCD) or big-endian (PLY).")
    ] = None
    flatten: options.Flatten = False
    mark: Annotated[bool, Option("--mark", help="Keep every row, and mark the snow.")] = False
    removed: Annotated[
        str | None, Option(metavar="PATH", help="Also write the removed points here.")
    ] = None
    labels: Annotated[
        str | None, Option(metavar="PATH", help="Also write SemanticKITTI labels here.")
    ] = None
    snow_label: Annotated[int, Option(min=1, max=65535, help="Snow's class in --labels.")] = 110
    snow_topic: Annotated[
        str | None, Option(help="Record the snow on a topic, such as '{topic}/snow'.")
    ] = None
    weather: Annotated[
        Path | None,
        Option(
            metavar="FILE.csv", parser=options.parse_file, help="Also write each scan's weather."
        ),
    ] = None

    def outputs(self, output: str, report: Path | None, here: Path) -> "Outputs":
        from desnow.batch.plan import Outputs
        from desnow.io.formats import format_of

        if self.weather and self.weather.suffix.lower() != ".csv":
            raise DesnowError(f"{self.weather}: the weather is a table; name a .csv file")
        suffix = self.suffix and self.suffix.lstrip(".")
        if self.suffix:
            format_of(Path(f"--format .{suffix}"))
        removed = options.destination(self.removed, here) if self.removed else None
        labels = options.destination(self.labels, here) if self.labels else None
        cleaned = options.destination(output, here)
        return Outputs(cleaned, removed, labels, suffix, report, self.weather)


def clean(
    source: Annotated[Path, Argument(help="A scan, a map, a recording, or a tree of them.")],
    output: Annotated[str, options.output_path("A file, whose suffix is its format, or a folder.")],
    restoring: RestoreOptions,
    writing: _Writing,
    reading: RecordingOptions,
    choosing: VoteOptions,
    running: options.WorkerOptions,
    method: Methods = None,
    topic: Annotated[list[str] | None, Option(help="Only this topic. May be repeated.")] = None,
    memory: options.Memory = None,
    baseline: Baselines = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Remove the snow from a scan, a map, a recording or a folder.

    \b
      desnow clean scan.pcd -o clean.pcd --removed snow.pcd
      desnow clean drive.bag -o clean.bag --snow-topic '{topic}/snow'
      desnow clean drive.mcap -o scans/ --format pcd
      desnow clean map.laz -o marked.laz --mark
      desnow clean winter/ -o out/ --method dsor --set k=6
    """
    from desnow.batch.cleaning import Summary, clean_all
    from desnow.batch.job import Job
    from desnow.batch.plan import plan
    from desnow.batch.weather_table import write_weather_table
    from desnow.cleaning.cleaner import Cleaner
    from desnow.io.atomic import check_writable

    options.check_report(report, overwrite=overwrite)
    chosen = choosing.build_one(method)
    restorer = restoring.restorer(chosen)
    cleaner = Cleaner(
        chosen, units=reading.units, restore=restorer, flatten=writing.flatten, memory=memory
    )
    job = Job(
        cleaner=cleaner.settings,
        reader=reading.reader(*topic or ()),
        encoding=writing.encoding,
        snow_class=writing.snow_label,
        snow_topic=writing.snow_topic,
        mark=writing.mark,
        baselines=read_baselines(baseline),
        overwrite=overwrite,
    )
    outputs = writing.outputs(output, report, running.here)
    planned = plan(running.here / source, outputs, reading.columns)
    if writing.weather:
        check_writable(writing.weather, overwrite=overwrite)

    start, summary = time.perf_counter(), Summary()
    ending = clean_all(job, planned, summary, **vars(running))
    try:
        for _ in console.progress(ending, len(planned.tasks), "Cleaning"):
            pass
    except KeyboardInterrupt:
        note("Interrupted." + " Run the same command again to resume." * bool(planned.tree))
        raise
    seconds = time.perf_counter() - start

    console.show_notes(summary.cleaned.all_notes)
    if as_json:
        console.print_json({"method": chosen.name, **_totals(summary), "seconds": seconds})
    elif summary.cleaned.scans:
        verb = "marked" if writing.mark else "removed"
        written = planned.tree or planned.tasks[0].output
        console.say(f"{_account(summary, verb)} {chosen.name}, {seconds:.1f} s. Output: {written}")
    if writing.weather:
        write_weather_table(writing.weather, summary.cleaned.records, as_options)
        note(f"Wrote {writing.weather}.")
    if report:
        from desnow.view.pages.cleaning_report import write_cleaning_report

        write_cleaning_report(report, str(source), job, summary)
        note(f"Wrote {report}.")
    console.exit_on(summary.failures)


def _totals(summary: "Summary") -> dict[str, object]:
    from desnow.batch.weather_table import weather_rows

    done = summary.cleaned
    return {name: getattr(done, name) for name in ("scans", "rows", "removed", "restored")} | {
        "notes": list(map(as_options, done.all_notes)),
        "resumed": summary.resumed,
        "failures": list(map(as_options, summary.failures)),
        "weather": weather_rows(done.records),
    }


def _account(summary: "Summary", verb: str) -> str:
    done = summary.cleaned
    earlier = f" ({counted(summary.resumed, 'input')} done before)" if summary.resumed else ""
    failed = f" {counted(len(summary.failures), 'input')} failed." if summary.failures else ""
    restored = f", and restored {done.restored:,}" if done.restored else ""
    return (
        f"Cleaned {counted(done.scans, 'scan')}{earlier}: {verb} {done.removed:,} of "
        f"{done.rows:,} rows ({done.share:.2%}){restored}.{failed}"
    )
