from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options, training
from desnow.errors import import_optional


def train_restorer(
    output: training.Output,
    sources: Annotated[
        list[Path] | None, Argument(help="Scans or folders, in any weather. No labels are read.")
    ] = None,
    examples: Annotated[int, Option(min=1, max=20_000, help="Variants to learn from.")] = 2000,
    epochs: Annotated[int, Option(min=1, help="Passes over them.")] = 12,
    scans: training.Scans = 500,
    seed: options.Seed = 0,
    card: training.Card = None,
    device: options.Device = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the model behind `clean --restore`. With no scans, it learns from simulation alone."""
    notes = training.begin(output, card, overwrite=overwrite)
    restorer = import_optional("desnow.restoring.training")
    found = restorer.Scans.under(sources, scans, columns, options.parse_origin(origin))
    run = training.run(output, epochs, seed, device)
    weights = restorer.train_restorer(found, examples, run, notes)
    training.finish(output, weights, overwrite=overwrite, use="--restore --restore-weights")
