import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from desnow.cli import options
from desnow.cli.console import as_options, complain, counted, note, print_json, progress, say
from desnow.errors import DesnowError

if TYPE_CHECKING:
    from desnow.batch.cleaning import Summary
    from desnow.methods.base import Method
    from desnow.restoring.restoration import Restores


def clean(
    source: Annotated[Path, Argument(help="A scan, a recording, or a tree of folders of them.")],
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, whose suffix is its format, or a folder.",
        ),
    ],
    method: options.Methods = None,
    threshold: options.Threshold = None,
    weights: options.Weights = None,
    device: options.Device = None,
    any_sensor: options.AnySensor = False,
    settings: options.Settings = None,
    preset: options.Preset = None,
    vote: options.VoteRule = None,
    vote_weights: options.VoteWeights = None,
    origins: options.Origins = None,
    columns: options.Columns = None,
    units: options.Units = None,
    suffix: Annotated[
        str | None,
        Option(
            "--format",
            metavar="SUFFIX",
            help="Write a folder's or a recording's scans as pcd, ply, ...",
        ),
    ] = None,
    encoding: Annotated[
        str | None, Option(help="binary, ascii, compressed (PCD) or big-endian (PLY).")
    ] = None,
    flatten: Annotated[
        bool, Option("--flatten", help="Drop an organised cloud's snow, not blank it.")
    ] = False,
    restore: Annotated[
        bool, Option("--restore", help="Put back the surface points that the snow hid, flagged.")
    ] = False,
    restore_confidence: Annotated[
        float | None, Option(help="How sure a restored point must be. Higher restores fewer.")
    ] = None,
    restore_weights: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="default, simulated, a file, or method for a GAN's own."),
    ] = None,
    removed: Annotated[
        str | None, Option(metavar="PATH", help="Also write the removed points here.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="PATH", help="Also write SemanticKITTI labels here.")
    ] = None,
    snow_label: Annotated[int, Option(min=1, max=65535, help="Snow's class in --labels.")] = 110,
    topics: Annotated[
        list[str] | None, Option("--topic", help="Clean only this topic. May be repeated.")
    ] = None,
    sensor_frames: options.SensorFrames = None,
    snow_topic: Annotated[
        str | None, Option(help="Record the snow on a topic, such as '{topic}/snow'.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Scans at once; by default one a core, up to 8.")
    ] = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Remove the snow from a scan, a recording or a folder.

    \b
      desnow clean scan.pcd -o clean.pcd --removed snow.pcd
      desnow clean drive.bag -o clean.bag --snow-topic '{topic}/snow'
      desnow clean drive.mcap -o scans/ --format pcd
      desnow clean winter/ -o out/ --method dsor --set k=6
    """
    from desnow.batch.cleaning import Summary, clean_all
    from desnow.batch.job import Job
    from desnow.batch.plan import Outputs, plan
    from desnow.cleaning.cleaner import Cleaner
    from desnow.io.formats import format_of

    options.check_report(report, overwrite=overwrite)
    given = options.parse_settings(
        settings,
        preset=preset,
        threads=threads,
        threshold=threshold,
        weights=weights,
        device=device,
        any_sensor=any_sensor or None,
    )
    methods = options.build_methods(method, given)
    if vote or vote_weights:
        chosen = options.build_vote(methods, vote, vote_weights)
    elif len(methods) > 1:
        raise DesnowError("several methods need --vote unanimous, majority or weighted")
    else:
        (chosen,) = methods.values()
    if suffix:
        suffix = suffix.lstrip(".")
        format_of(Path(f"--format .{suffix}"))
    choice = options.choose_topics(topics, origins, sensor_frames)
    restorer = None
    if restore:
        restorer = _restorer(chosen, restore_confidence, restore_weights)
    elif restore_confidence is not None or restore_weights:
        raise DesnowError("--restore-confidence and --restore-weights need --restore")
    job = Job(
        cleaner=Cleaner(chosen, units=units, restore=restorer or False, flatten=flatten).settings,
        choice=choice,
        columns=columns,
        encoding=encoding,
        snow_class=snow_label,
        snow_topic=snow_topic,
        overwrite=overwrite,
    )
    here = Path.cwd() if scheduler else Path()  # Workers have working folders of their own.
    outputs = Outputs(
        options.destination(output, here),
        options.destination(removed, here) if removed else None,
        options.destination(labels, here) if labels else None,
        suffix,
        report,
    )
    planned = plan(here / source, outputs)

    start, summary = time.perf_counter(), Summary()
    ending = clean_all(job, planned, summary, workers=workers, scheduler=scheduler)
    try:
        for _ in progress(ending, len(planned.tasks), "Cleaning"):
            pass
    except KeyboardInterrupt:
        note("Interrupted." + " Run the same command again to resume." * bool(planned.tree))
        raise
    seconds = time.perf_counter() - start

    for text in summary.cleaned.all_notes:
        note(f"note: {text}")
    if as_json:
        totals = ("scans", "rows", "removed", "restored")
        rest = {
            "notes": list(map(as_options, summary.cleaned.all_notes)),
            "resumed": summary.resumed,
            "failures": list(map(as_options, summary.failures)),
            "seconds": seconds,
        }
        print_json(
            {"method": chosen.name, **{n: getattr(summary.cleaned, n) for n in totals}, **rest}
        )
    elif summary.cleaned.scans:
        say(
            f"{_account(summary)} {chosen.name}, {seconds:.1f} s. Output: "
            f"{planned.tree or planned.tasks[0].output}"
        )
    if report:
        from desnow.view.cleaning_report import write_cleaning_report

        write_cleaning_report(report, str(source), job, summary)
        note(f"Wrote {report}.")
    for failure in sorted(summary.failures):
        complain(failure)
    if summary.failures:
        raise Exit(1)


def _restorer(method: "Method", confidence: float | None, weights: str | None) -> "Restores":
    from desnow.restoring.restoration import Restores
    from desnow.restoring.restorer import Restorer, weights_beside

    if weights != "method":
        weights = weights or weights_beside([method])
        return Restorer(**options.given(confidence=confidence), weights=weights)
    if not isinstance(method, Restores):
        raise DesnowError(f"{method.name} makes no points; only a GAN restores by itself")
    return method


def _account(summary: "Summary") -> str:
    done = summary.cleaned
    earlier = f" ({counted(summary.resumed, 'input')} done before)" if summary.resumed else ""
    failed = f" {counted(len(summary.failures), 'input')} failed." if summary.failures else ""
    restored = f", and restored {done.restored:,}" if done.restored else ""
    return (
        f"Cleaned {counted(done.scans, 'scan')}{earlier}: removed {done.removed:,} of "
        f"{done.rows:,} rows ({done.share:.2%}){restored}.{failed}"
    )
