from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from desnow.cli import options, training
from desnow.errors import DesnowError, import_optional, unknown


def train_network(
    context: Context,
    dataset: options.Dataset,
    output: training.Output,
    preset: Annotated[str, Option(help="quick, or the thesis's recipe: thesis.")] = "quick",
    validation: Annotated[
        Path | None,
        Option(
            "--val", help="Scans that choose the best weights; else the split's, or the last tenth."
        ),
    ] = None,
    start: training.Start = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the scans.")] = None,
    minutes: training.Minutes = None,
    batch: Annotated[int | None, Option(min=1, help="Scans in a step, for each process.")] = None,
    rate: training.Rate = None,
    sector: training.Sector = None,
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
    card: training.Card = None,
    device: options.Device = None,
    devices: training.Devices = 1,
    nodes: training.Nodes = 1,
    mixed_precision: training.MixedPrecision = True,
    split: options.Split = None,
    drives: options.Drives = None,
    snow_labels: options.SnowLabels = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train one of the thesis's networks. A killed run resumes when it is started again."""
    from desnow.datasets.semantic_kitti import find_samples, hold_out
    from desnow.papers.segmentation.design import PUBLISHED
    from desnow.papers.segmentation.recipes import Augmentation, recipe_for

    notes = training.begin(output, card, overwrite=overwrite)
    networks = import_optional("desnow.papers.segmentation.training")
    model = str(context.info_name)
    if rows not in (None, "beams", "thesis"):
        raise unknown("kind of rows", rows, ("beams", "thesis"))
    shape = options.given(
        depth=depth,
        width=width,
        dropout=dropout,
        channels=tuple(channels.split(",")) if channels else None,
    )
    if start and (shape or rows):
        raise DesnowError("with --from, the network keeps the shape and the input of those weights")
    design = replace(PUBLISHED[model], **shape)
    changes = options.given(epochs=epochs, batch=batch, rate=rate, sector=sector, rows=rows)
    changes |= options.given(augmentation=None if augment else Augmentation())
    recipe = replace(recipe_for(model, preset), **changes)
    run = training.run(
        output,
        recipe.epochs,
        seed,
        device,
        minutes=minutes,
        validate_every=validate_every,
        devices=devices,
        nodes=nodes,
        mixed_precision=mixed_precision,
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
    if trained := networks.train_network(
        design, recipe, run, samples, held_out, start=start, notes=notes
    ):
        training.finish(output, *trained, overwrite=overwrite, use=f"--method {model} --weights")
