from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from desnow.cli import options
from desnow.cli.console import note, say
from desnow.errors import DesnowError, import_optional, unknown


def train_network(
    context: Context,
    dataset: options.Dataset,
    output: options.WeightsOutput,
    preset: Annotated[str, Option(help="quick, or the thesis's recipe: thesis.")] = "quick",
    validation: Annotated[
        Path | None,
        Option(
            "--val", help="Scans that choose the best weights; else the split's, or the last tenth."
        ),
    ] = None,
    start: options.Start = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the scans.")] = None,
    minutes: Annotated[
        float | None, Option(min=0.01, help="Stop after so long at the latest.")
    ] = None,
    batch: Annotated[int | None, Option(min=1, help="Scans in a step, for each process.")] = None,
    rate: Annotated[float | None, Option(min=0, help="The learning rate.")] = None,
    sector: Annotated[
        float | None, Option(min=1, max=360, help="Train on so many degrees at a time.")
    ] = None,
    augment: Annotated[bool, Option(help="Turn, flip and thin the scans.")] = True,
    depth: Annotated[int | None, Option(help="Encoder blocks.")] = None,
    width: Annotated[
        int | None, Option(help="Channels in the first block; 32 as published.")
    ] = None,
    dropout: Annotated[float | None, Option(help="The share of units dropped.")] = None,
    channels: Annotated[
        str | None, Option(help="A range image's, among range,x,y,z,intensity.")
    ] = None,
    rows: Annotated[
        str | None, Option(help="A range image's: the sensor's beams, or thesis.")
    ] = None,
    validate_every: Annotated[int, Option(min=1, help="Epochs between validations.")] = 1,
    seed: options.Seed = 0,
    card: options.Card = None,
    device: options.Device = None,
    devices: Annotated[int, Option(min=1, help="GPUs, or CPU processes, on each machine.")] = 1,
    nodes: Annotated[
        int, Option(min=1, help="Machines; each needs MASTER_ADDR, MASTER_PORT and NODE_RANK.")
    ] = 1,
    mixed_precision: Annotated[bool, Option(help="Use 16 bits where that is fast.")] = True,
    split: options.Split = None,
    drives: options.Drives = None,
    snow_labels: options.SnowLabels = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train one of the thesis's networks. A killed run resumes when it is started again."""
    from desnow.datasets.semantic_kitti import find_samples, hold_out
    from desnow.io.atomic import check_writable
    from desnow.io.weights import checkpoints_for, read_notes, write_trained
    from desnow.nn.segmentation.design import PUBLISHED
    from desnow.nn.segmentation.recipes import Augmentation, recipe_for
    from desnow.view.curves import write_curves

    check_writable(output, overwrite=overwrite)
    training = import_optional("desnow.nn.segmentation.training")
    model = str(context.info_name)
    if rows not in (None, "beams", "thesis"):
        raise unknown("kind of rows", rows, ("beams", "thesis"))
    shape = _given(
        depth=depth,
        width=width,
        dropout=dropout,
        channels=tuple(channels.split(",")) if channels else None,
    )
    if start and (shape or rows):
        raise DesnowError("with --from, the network keeps the shape and the input of those weights")
    design = replace(PUBLISHED[model], **shape)
    changes = _given(epochs=epochs, batch=batch, rate=rate, sector=sector, rows=rows)
    changes |= _given(augmentation=None if augment else Augmentation())
    recipe = replace(recipe_for(model, preset), **changes)
    run = training.Run(
        recipe.epochs,
        seed,
        minutes,
        validate_every,
        device or "auto",
        devices,
        nodes,
        mixed_precision,
        checkpoints_for(output),
    )

    reading: dict[str, Any] = {
        "snow_classes": snow_labels or (),
        "columns": columns,
        "origin": options.parse_origin(origin),
    }
    samples = find_samples(dataset, split=split, drives=drives or (), **reading)
    if validation:
        held_out = find_samples(validation, **reading)
    elif split and split.endswith("-train"):
        held_out = find_samples(dataset, split=split.replace("-train", "-val"), **reading)
    else:
        samples, held_out = hold_out(samples)
    notes = read_notes(card) if card else {}
    if trained := training.train_network(
        design, recipe, run, samples, held_out, start=start, notes=notes
    ):
        weights, history = trained
        write_trained(output, weights, overwrite=overwrite)
        note(f"The loss curves are in {write_curves(output, history)}.")
        say(
            f"Wrote {output}. Use it with --method {model} --weights {output}, and score it "
            "on other scans."
        )


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
