from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import training
from desnow.cli.reading import ScanOptions
from desnow.errors import needing_extras


def train_restorer(
    running: training.RunOptions,
    reading: ScanOptions,
    sources: Annotated[
        list[Path] | None, Argument(help="Scans or recordings, in any weather. No labels are read.")
    ] = None,
    examples: Annotated[int | None, Option(min=1, max=20_000, help="Variants; 2000.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over them; 12.")] = None,
    scans: training.MostScans = None,
) -> None:
    """Train the model behind `clean --restore`. With no scans, it learns from simulation alone."""
    with needing_extras():
        from desnow.restoring.training import train_restorer
        from desnow.stream.training_scans import scans_under

    run = running.begin(epochs, most_scans=scans)
    weights = train_restorer(
        scans_under(sources, reading.settings(), run.most_scans), examples, run
    )
    running.finish(weights, use="--restore --restore-weights")
