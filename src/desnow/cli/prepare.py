from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from desnow.cli import options
from desnow.cli.console import print_json, progress, say
from desnow.cli.reading import DatasetOptions, DatasetRoot


def prepare(
    dataset: DatasetRoot,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the cleaned copy.")],
    reading: DatasetOptions,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Copy a data set without its repeats, with snow labelled 1.

    \b
      desnow prepare wads-download/ -o wads/
    """
    from desnow.datasets import prepare as preparing
    from desnow.datasets.semantic_kitti import find_samples

    samples = find_samples(reading.dataset(dataset))
    shown = progress(samples, len(samples), "Preparing")
    report = preparing.prepare(shown, output, overwrite=overwrite)
    if as_json:
        print_json(asdict(report))
        return
    say(f"Kept {report.scans:,} scans: {report.rows:,} rows, {report.snow_rows:,} of them snow.")
    say(f"Dropped {report.duplicate_rows:,} duplicate rows and {report.empty_rows:,} empty rows.")
    for drive, originals in report.repeated_drives.items():
        say(f"Dropped drive {drive}: it repeats drive {' and '.join(originals)}.")
    for scan, original in report.repeated_files.items():
        say(f"Dropped {scan}: it repeats {original}.")
