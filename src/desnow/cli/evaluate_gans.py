from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import print_json, print_table, say
from desnow.cli.reading import ScanOptions, SnowLabels
from desnow.errors import needing_extras

_TESTS = {
    "identity": "Identity test: clear scans, against themselves",
    "corrected": "Corrected snowy scans, against the same scans less their labelled snow",
    "unchanged": "The same, with no correction",
}


def evaluate_gans(
    weights: Annotated[list[Path], Argument(help="Files from `desnow train`.")],
    clear: Annotated[Path, Option(help="Scans without snow, for the identity test.")],
    reading: ScanOptions,
    labelled: Annotated[
        Path | None, Option(help="A data set of snowy scans, for all the other scores.")
    ] = None,
    any_sensor: options.AnySensor = False,
    snow_labels: SnowLabels = None,
    as_json: options.AsJson = False,
) -> None:
    """Score GANs' corrected scans and masks. It also swaps their discriminators."""
    with needing_extras():
        from desnow.datasets.semantic_kitti import Dataset, find_samples
        from desnow.papers.gans.evaluation import TrainedGan, compare
        from desnow.stream.training_scans import scans_under

    gans = {str(path): TrainedGan(path, any_sensor=any_sensor) for path in weights}
    settings = reading.settings()
    dataset = labelled and Dataset(labelled, snow_classes=snow_labels or (), reading=settings)
    results = compare(
        gans, scans_under([clear], settings), find_samples(dataset) if dataset else ()
    )
    if as_json:
        print_json(results)
        return
    for test in _TESTS if labelled else ["identity"]:
        say(_TESTS[test])
        print_table(
            ["GAN", "Median error, m", "Mean error, m", "Chamfer, m", "PSNR", "SSIM"],
            ([name, *result[test].values()] for name, result in results.items()),
            decimals=3,
        )
        print()
    if labelled:
        say("Masks; and each GAN's loss for each discriminator, which is higher where it fools it")
        rows = []
        for name, result in results.items():
            mask = [result["mask"][score] for score in ("precision", "recall", "f1")]
            rows.append([name, *mask, *map(result["critic_losses"].get, results)])
        print_table(["GAN", "Precision", "Recall", "F1", *(f"D of {n}" for n in results)], rows)
