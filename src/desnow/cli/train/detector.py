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
    start: training.Start = None,
    sydney: Annotated[
        Path | None, Option(metavar="FOLDER", help="Sydney Urban Objects, for more real shapes.")
    ] = None,
    examples: Annotated[
        int | None, Option(min=1, max=100_000, help="Sectors; 16000, or 4000 with --from.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over them; 8, or 3.")] = None,
    scans: training.MostScans = None,
) -> None:
    """Train what finds pedestrians, vehicles and cycles in whole scans, from scans with boxes."""
    with needing_extras():
        from desnow.datasets.boxes import find_boxed
        from desnow.objects.detector.training.command import Sources, train_detector

    run = running.begin(epochs, most_scans=scans)
    files = [file for folder in folders or () for file in find_boxed(folder)]
    trained = train_detector(Sources(files, reading.settings(), sydney), start, examples, run)
    running.finish(*trained, use="`desnow classify --scene` and --weights")
