from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import say
from desnow.errors import import_optional


def train_raynet(
    output: options.WeightsOutput,
    dataset: Annotated[Path | None, Argument(help="Labelled scans of real snow.")] = None,
    clear: Annotated[
        list[Path] | None, Option(help="Scans without snow: a file or a folder. May be repeated.")
    ] = None,
    start: options.Start = None,
    examples: Annotated[
        int | None,
        Option(min=1, max=20_000, help="Variants to learn from: 3000, or 300 with --from."),
    ] = None,
    epochs: Annotated[
        int | None, Option(min=1, help="Passes over them: 20, or 6 with --from.")
    ] = None,
    scans: Annotated[
        int, Option(min=1, help="Use at most this many of each kind, evenly spread.")
    ] = 500,
    seed: options.Seed = 0,
    card: options.Card = None,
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
      desnow train raynet wads/ --clear clear-scans/ -o new.safetensors
    """
    from desnow.batch.plan import find_scans
    from desnow.datasets.semantic_kitti import find_samples, spread_over
    from desnow.io.atomic import check_writable
    from desnow.io.weights import checkpoints_for, read_notes, write_trained

    check_writable(output, overwrite=overwrite)
    place = options.parse_origin(origin)
    notes = read_notes(card) if card else {}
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
    clear_scans = [scan for root in clear or () for scan in find_scans(root)]
    command = import_optional("desnow.nn.raynet.command")
    run = command.Run(
        epochs or (6 if start else 20),
        seed,
        device=device or "auto",
        checkpoints=checkpoints_for(output),
    )
    weights = command.train_weights(
        spread_over(snowy, scans),
        spread_over(clear_scans, scans),
        examples or (300 if start else 3000),
        run,
        start=start,
        notes=notes,
        columns=columns,
        origin=place,
    )
    write_trained(output, weights, overwrite=overwrite)
    say(f"Wrote {output}. Use it with --weights {output}, and score it on other scans.")
