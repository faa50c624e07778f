from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from desnow.cli import options
from desnow.cli.console import print_json, progress, say


def prepare(
    dataset: options.Dataset,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the cleaned copy.")],
    split: options.Split = None,
    drives: options.Drives = None,
    snow_labels: options.SnowLabels = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Copy a data set without its repeats, with snow labelled 1.

    \b
      desnow prepare wads-download/ -o wads/
    """
    from desnow.datasets import prepare as preparing
    from desnow.datasets.semantic_kitti import find_samples

    samples = find_samples(
        dataset, split=split, drives=drives or (), snow_classes=snow_labels or (), columns=columns
    )
    report = preparing.prepare(
        progress(samples, len(samples), "Preparing"), output, overwrite=overwrite
    )
    if as_json:
        print_json(asdict(report))
        return
    say(f"Kept {report.scans:,} scans: {report.rows:,} rows, {report.snow_rows:,} of them snow.")
    say(f"Dropped {report.duplicate_rows:,} duplicate rows and {report.empty_rows:,} empty rows.")
    for drive, originals in report.repeated_drives.items():
        say(f"Dropped drive {drive}: it repeats drive {' and '.join(originals)}.")
    for scan, original in report.repeated_files.items():
        say(f"Dropped {scan}: it repeats {original}.")
