from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options, training
from desnow.errors import import_optional


def train_raynet(
    output: training.Output,
    dataset: Annotated[Path | None, Argument(help="Labelled scans of real snow.")] = None,
    clear: Annotated[
        list[Path] | None, Option(help="Scans without snow: a file or a folder. May be repeated.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, Option(help="Scans in snowfall, without labels. May be repeated.")
    ] = None,
    start: training.Start = None,
    examples: Annotated[
        int | None,
        Option(
            min=1,
            max=20_000,
            help="Variants to learn from: 3000; 1200 with --unlabelled; 300 with --from.",
        ),
    ] = None,
    epochs: Annotated[
        int | None, Option(min=1, help="Passes over them: 20, or 6 with --from.")
    ] = None,
    scans: training.Scans = 500,
    seed: options.Seed = 0,
    card: training.Card = None,
    device: options.Device = None,
    split: options.Split = None,
    drives: options.Drives = None,
    snow_labels: options.SnowLabels = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train or fine-tune the default method. With no scans, it learns from simulation alone.

    \b
      desnow train raynet my-labelled-scans/ --from default -o mine.safetensors
      desnow train raynet --unlabelled winter/ --from default -o mine.safetensors
      desnow train raynet wads/ --clear clear-scans/ -o new.safetensors
    """
    from desnow.datasets.semantic_kitti import find_samples, spread_over

    notes = training.begin(output, card, overwrite=overwrite)
    place = options.parse_origin(origin)
    snowy = (
        find_samples(
            dataset,
            split=split,
            drives=drives or (),
            snow_classes=snow_labels or (),
            columns=columns,
            origin=place,
        )
        if dataset
        else []
    )
    command = import_optional("desnow.methods.raynet.training.command")
    weights = command.train_weights(
        spread_over(snowy, scans),
        command.Scans.under(clear, scans, columns, place),
        command.Scans.under(unlabelled, scans, columns, place),
        examples or (300 if start else 1200 if unlabelled else 3000),
        training.run(output, epochs or (6 if start else 20), seed, device),
        start=start,
        notes=notes,
    )
    training.finish(output, weights, overwrite=overwrite, use="--weights")
