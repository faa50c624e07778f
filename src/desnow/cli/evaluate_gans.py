from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import print_json, print_table, say
from desnow.errors import import_optional

_TESTS = {
    "identity": "Identity test: clear scans, against themselves",
    "corrected": "Corrected snowy scans, against the same scans less their labelled snow",
    "unchanged": "The same, with no correction",
}


def evaluate_gans(
    weights: Annotated[list[Path], Argument(help="Files from `desnow train`.")],
    clear: Annotated[Path, Option(help="Scans without snow, for the identity test.")],
    labelled: Annotated[
        Path | None, Option(help="A data set of snowy scans, for all the other scores.")
    ] = None,
    any_sensor: options.AnySensor = False,
    snow_labels: options.SnowLabels = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    as_json: options.AsJson = False,
) -> None:
    """Score GANs' corrected scans and masks. It also swaps their discriminators."""
    from desnow.datasets.semantic_kitti import find_samples

    evaluation, place = (
        import_optional("desnow.papers.gans.evaluation"),
        options.parse_origin(origin),
    )
    reading: dict[str, Any] = {"columns": columns, "origin": place}
    results = evaluation.compare(
        {str(path): evaluation.Contestant(path, any_sensor=any_sensor) for path in weights},
        evaluation.Scans.under([clear], None, **reading),
        find_samples(labelled, snow_classes=snow_labels or (), **reading) if labelled else (),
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
        print_table(
            ["GAN", "Precision", "Recall", "F1", *(f"D of {name}" for name in results)],
            (
                [
                    name,
                    *(result["mask"][score] for score in ("precision", "recall", "f1")),
                    *map(result["critic_losses"].get, results),
                ]
                for name, result in results.items()
            ),
        )
