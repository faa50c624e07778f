from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from desnow.cli import options, training
from desnow.cli.reading import ScanOptions
from desnow.errors import needing_extras


def train_gan(
    context: Context,
    snowy: Annotated[Path, Option(help="Scans in snowfall. No labels are read.")],
    clear: Annotated[
        Path, Option(help="Other frames, without snow. The same folder gives the identity test.")
    ],
    running: training.RunOptions,
    changes: training.RecipeOptions,
    hardware: training.HardwareOptions,
    reading: ScanOptions,
    epochs: Annotated[int | None, Option(min=1, help="Rounds of 100 steps; 40.")] = None,
    depth: Annotated[int | None, Option(help="Encoder blocks: 2; the thesis has 3.")] = None,
    width: Annotated[int | None, Option(help="First channels: 8; the thesis has 32.")] = None,
    image_width: Annotated[
        int | None, Option(min=64, max=8192, help="One a firing; the thesis has 1024.")
    ] = None,
    scans: training.MostScans = None,
    clear_origin: Annotated[
        str | None, Option(metavar="X,Y,Z", help="The clear scans' origin, if it differs.")
    ] = None,
) -> None:
    """Train one of the thesis's GANs, without labels. A killed run resumes.

    \b
      desnow train style-cyclegan --snowy winter/ --clear summer/ -o gan.safetensors
    """
    with needing_extras():
        from desnow.papers.gans.task import GanRecipe
        from desnow.papers.gans.training import gan_design, train_gan
        from desnow.stream.training_scans import scans_under

    run = running.begin(epochs, most_scans=scans, **vars(hardware))
    design = gan_design(str(context.info_name), **options.given(depth=depth, width=width))
    recipe = GanRecipe(**options.given(**vars(changes)))
    of_clear = replace(reading, origin=[clear_origin] if clear_origin else reading.origin)
    domains = (
        scans_under([snowy], reading.settings(), run.most_scans),
        scans_under([clear], of_clear.settings(), run.most_scans),
    )
    if trained := train_gan(design, recipe, run, *domains, image_width=image_width):
        running.finish(*trained, use=f"--method {design.model} --weights")
