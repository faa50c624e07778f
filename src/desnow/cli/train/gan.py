from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from desnow.cli import options, training
from desnow.errors import import_optional


def train_gan(
    context: Context,
    snowy: Annotated[Path, Option(help="Scans in snowfall. No labels are read.")],
    clear: Annotated[
        Path, Option(help="Other frames, without snow. The same folder gives the identity test.")
    ],
    output: training.Output,
    epochs: Annotated[int | None, Option(min=1, help="Rounds of 100 steps; 40.")] = None,
    minutes: training.Minutes = None,
    batch: Annotated[int | None, Option(min=1, help="Crops of each kind in a step; 2.")] = None,
    rate: training.Rate = None,
    sector: training.Sector = None,
    depth: Annotated[int, Option(help="Encoder blocks; the thesis has 3.")] = 2,
    width: Annotated[int, Option(help="Channels in the first block; the thesis has 32.")] = 8,
    image_width: Annotated[
        int | None, Option(min=64, max=8192, help="One a firing; the thesis has 1024.")
    ] = None,
    scans: training.Scans = 500,
    seed: options.Seed = 0,
    card: training.Card = None,
    device: options.Device = None,
    devices: training.Devices = 1,
    nodes: training.Nodes = 1,
    mixed_precision: training.MixedPrecision = True,
    origin: options.OriginText = None,
    clear_origin: Annotated[
        str | None, Option(metavar="X,Y,Z", help="The clear scans' origin, if it differs.")
    ] = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train one of the thesis's GANs, without labels. A killed run resumes.

    \b
      desnow train style-cyclegan --snowy winter/ --clear summer/ -o gan.safetensors
    """
    from desnow.papers.segmentation.design import PUBLISHED

    notes = training.begin(output, card, overwrite=overwrite)
    gans, model = import_optional("desnow.papers.gans.training"), str(context.info_name)
    design = replace(PUBLISHED["basic-segmenter"], model=model, depth=depth, width=width)
    recipe = gans.GanRecipe(**options.given(epochs=epochs, batch=batch, rate=rate, sector=sector))
    run = training.run(
        output,
        recipe.epochs,
        seed,
        device,
        minutes=minutes,
        devices=devices,
        nodes=nodes,
        mixed_precision=mixed_precision,
    )
    domains = (
        gans.Scans.under([root], scans, columns, options.parse_origin(place))
        for root, place in ((snowy, origin), (clear, clear_origin or origin))
    )
    if trained := gans.train_gan(
        design, recipe, run, *domains, image_width=image_width, notes=notes
    ):
        training.finish(output, *trained, overwrite=overwrite, use=f"--method {model} --weights")
