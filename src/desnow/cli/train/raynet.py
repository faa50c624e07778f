from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import training
from desnow.cli.reading import DatasetOptions
from desnow.errors import needing_extras

_EXAMPLES = "Variants to learn from: 12000; 3000 with --unlabelled; 600 with --from."
_MISSED = "The labels miss some flakes: take lone echoes in open air for snow too."
_CAUTION = "More keeps more of dark things, and leaves more flakes in a lone scan."


def train_raynet(
    running: training.RunOptions,
    reading: DatasetOptions,
    dataset: Annotated[Path | None, Argument(help="Labelled scans of real snow.")] = None,
    clear: Annotated[
        list[Path] | None, Option(help="Scans without snow: a file or a folder. May be repeated.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, Option(help="Scans in snowfall, without labels. May be repeated.")
    ] = None,
    missed_flakes: Annotated[bool, Option("--missed-flakes", help=_MISSED)] = False,
    caution: Annotated[float, Option(min=0, max=10, help=_CAUTION)] = 1.0,
    start: training.Start = None,
    examples: Annotated[int | None, Option(min=1, max=20_000, help=_EXAMPLES)] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes: 10, or 6 with --from.")] = None,
    scans: training.MostScans = None,
) -> None:
    """Train or fine-tune the default method. With no scans, it learns from simulation alone.

    \b
      desnow train raynet my-labelled-scans/ --from default -o mine.safetensors
      desnow train raynet --unlabelled winter/ --from default -o mine.safetensors
      desnow train raynet wads/ --clear clear-scans/ -o new.safetensors
    """
    with needing_extras():
        from desnow.datasets.semantic_kitti import find_samples
        from desnow.methods.raynet.training.command import train_weights
        from desnow.stream.training_scans import scans_under

    run, settings = running.begin(epochs, most_scans=scans), reading.settings()
    labelled = find_samples(reading.dataset(dataset)) if dataset else []
    plain, snowy = (scans_under(each, settings, run.most_scans) for each in (clear, unlabelled))
    weights = train_weights(
        labelled,
        plain,
        snowy,
        examples,
        run,
        start=start,
        missed_flakes=missed_flakes,
        caution=caution,
    )
    running.finish(weights, use="--weights")
