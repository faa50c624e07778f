import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from desnow.cli import options
from desnow.cli.console import complain, note, print_json, progress, say
from desnow.errors import DesnowError


def clean(
    source: Annotated[Path, Argument(help="A scan, or a tree of folders of scans.")],
    output: Annotated[Path, Option("--output", "-o", help="A file or a folder.")],
    method: options.Methods = None,
    settings: options.Settings = None,
    preset: options.Preset = None,
    vote: options.VoteRule = None,
    vote_weights: options.VoteWeights = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    removed: Annotated[Path | None, Option(help="Also write the removed points here.")] = None,
    labels: Annotated[Path | None, Option(help="Also write SemanticKITTI labels here.")] = None,
    snow_label: Annotated[int, Option(min=1, max=65535, help="Snow's class in --labels.")] = 110,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Remove the snow from a scan or a folder.

    \b
      desnow clean scan.bin -o clean.bin --removed snow.bin
      desnow clean winter/ -o out/ --method dsor --set k=6
      desnow clean winter/ -o out/ -m dsor -m dror -m lior --vote majority
    """
    from desnow.batch.cleaning import CleaningJob, Summary
    from desnow.batch.plan import plan
    from desnow.batch.workers import run_each

    methods = options.build_methods(
        method, options.parse_settings(settings, preset=preset, threads=threads)
    )
    if vote or vote_weights:
        chosen = options.build_vote(methods, vote, vote_weights)
    elif len(methods) > 1:
        raise DesnowError("several methods need --vote unanimous, majority or weighted")
    else:
        (chosen,) = methods.values()
    tasks = plan(source, output, removed=removed, labels=labels)
    job = CleaningJob(chosen, columns, options.parse_origin(origin), snow_label, overwrite)

    start, summary = time.perf_counter(), Summary()
    for _, outcome in progress(run_each(job, tasks), len(tasks), "Cleaning"):
        summary.add(outcome)
    seconds = time.perf_counter() - start

    for text in summary.notes:
        note(f"note: {text}")
    if as_json:
        print_json({"method": chosen.name, **asdict(summary), "seconds": seconds})
    elif summary.scans:
        say(
            f"Cleaned {summary.scans:,} scan{'s' * (summary.scans != 1)} with {chosen.name} in "
            f"{seconds:.1f} s: removed {summary.removed:,} of {summary.rows:,} rows "
            f"({summary.removed / max(summary.rows, 1):.2%}). Output: {output}"
        )
    for failure in sorted(summary.failures):
        complain(failure)
    if summary.failures:
        raise Exit(1)
