from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from desnow.cli import options, training
from desnow.cli.reading import DatasetOptions, DatasetRoot
from desnow.errors import DesnowError, needing_extras


def train_network(
    context: Context,
    dataset: DatasetRoot,
    running: training.RunOptions,
    changes: training.RecipeOptions,
    hardware: training.HardwareOptions,
    reading: DatasetOptions,
    preset: Annotated[str, Option(help="quick, or the thesis's recipe: thesis.")] = "quick",
    val: Annotated[
        Path | None, Option(help="Validation scans; else the split's, or the last tenth.")
    ] = None,
    start: training.Start = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the scans.")] = None,
    augment: Annotated[bool, Option(help="Turn, flip and thin the scans.")] = True,
    depth: Annotated[int | None, Option(help="Encoder blocks.")] = None,
    width: Annotated[int | None, Option(help="The first block's channels; 32.")] = None,
    dropout: Annotated[float | None, Option(help="The share of units dropped.")] = None,
    channels: Annotated[str | None, Option(help="An image's, of range,x,y,z,intensity.")] = None,
    rows: Annotated[str | None, Option(help="An image's: the sensor's beams, or thesis.")] = None,
    validate_every: Annotated[int, Option(min=1, help="Epochs between validations.")] = 1,
) -> None:
    """Train one of the thesis's networks. A killed run resumes when it is started again."""
    with needing_extras():
        from desnow.datasets.semantic_kitti import hold_out
        from desnow.papers.segmentation.design import PUBLISHED
        from desnow.papers.segmentation.recipes import recipe_for
        from desnow.papers.segmentation.training import train_network

    run = running.begin(epochs, validate_every=validate_every, **vars(hardware))
    model, inputs = str(context.info_name), tuple(channels.split(",")) if channels else None
    recipe = recipe_for(model, preset, augment=augment, **options.given(rows=rows, **vars(changes)))
    shape = options.given(depth=depth, width=width, dropout=dropout, channels=inputs)
    if start and (shape or rows):
        raise DesnowError("with --from, the network keeps the shape and the input of those weights")
    design = replace(PUBLISHED[model], **shape)
    samples, held_out = hold_out(reading.dataset(dataset), val)
    if trained := train_network(design, recipe, run, samples, held_out, start=start):
        running.finish(*trained, use=f"--method {model} --weights")
