"""What the commands that train or score object classifiers share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from desnow.cli.commands import option_group
from desnow.cli.console import print_table, say

MODELS = ("classifier", "voxnet", "voxnet-dmp", "voxnet-conv", "pointnet")

Objects = Annotated[Path, Argument(help="Sydney Urban Objects, or a folder for each class.")]
Epochs = Annotated[int | None, Option(min=1, help="8 for a network; 16 for the classifier.")]


@option_group
class InputOptions:
    """For the VoxNets and PointNet."""

    voxel: Annotated[
        float | None, Option(min=0, help="A VoxNet's voxel, in metres: 0.2. With 0, objects fit.")
    ] = None
    jitter: Annotated[float | None, Option(min=0, help="Noise on the copies, in metres.")] = None
    scaling: Annotated[float | None, Option(min=0, max=0.9, help="How far copies resize.")] = None


@option_group
class NetworkOptions(InputOptions):
    """For the VoxNets and PointNet."""

    l2: Annotated[float | None, Option("--l2", min=0, help="λ on a VoxNet's kernels.")] = None
    remove_outliers: Annotated[
        bool, Option("--remove-outliers", help="Run SOR before a network sees an object.")
    ] = False


def print_confusion(title: str, classes: tuple[str, ...], counts: Any) -> None:
    print()
    say(f"{title}: a row for each true class, and a column for each answer")
    rows = [[f"{i + 1} {name}", *counts[i]] for i, name in enumerate(classes)]
    print_table(["", *map(str, range(1, len(classes) + 1))], rows)
