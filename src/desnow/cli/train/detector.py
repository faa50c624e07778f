from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import training
from desnow.cli.reading import ScanOptions
from desnow.errors import needing_extras


def train_detector(
    running: training.RunOptions,
    reading: ScanOptions,
    folders: Annotated[
        list[Path] | None, Argument(help="Scans with boxes. With none, it learns from towns alone.")
    ] = None,
    unboxed: Annotated[
        list[Path] | None, Option(help="Scans without boxes, for false alarms. May be repeated.")
    ] = None,
    start: training.Start = None,
    sydney: Annotated[
        Path | None, Option(metavar="FOLDER", help="Sydney Urban Objects, for more real shapes.")
    ] = None,
    examples: Annotated[
        int | None, Option(min=1, max=100_000, help="Sectors; 24000, or 2400 with --from.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over them; 6, or 2.")] = None,
    scans: training.MostScans = None,
) -> None:
    """Train what finds pedestrians, vehicles and cycles in whole scans, from scans with boxes."""
    with needing_extras():
        from desnow.datasets.boxes import find_boxed
        from desnow.io.folders import find_scans
        from desnow.objects.detector.training.command import Sources, train_detector

    run = running.begin(epochs, most_scans=scans)
    files = [file for folder in folders or () for file in find_boxed(folder)]
    others = [path for folder in unboxed or () for path in find_scans(folder)]
    trained = train_detector(
        Sources(files, reading.settings(), sydney, others), start, examples, run
    )
    running.finish(*trained, use="`desnow classify --scene` and --weights")
