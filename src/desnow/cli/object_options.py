"""What the commands that train or score object classifiers share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from desnow.cli.commands import option_group
from desnow.cli.console import print_table, say
from desnow.cli.method_options import MethodOptions
from desnow.errors import DesnowError

if TYPE_CHECKING:
    from desnow.methods.base import Method

MODELS = ("classifier", "voxnet", "voxnet-dmp", "voxnet-conv", "pointnet")

Objects = Annotated[Path, Argument(help="Sydney Urban Objects, or a folder for each class.")]
Boxed = Annotated[
    list[Path], Argument(help="Folders of scans with boxes: NAME.json beside each, or as in KITTI.")
]
Weights = Annotated[
    str,
    Option(metavar="NAME|FILE", help="A classifier from `desnow train`, or for scans a detector."),
]
Confidence = Annotated[
    float, Option(min=0, max=1, help="The probability below which an object is unknown.")
]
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


def one_method(texts: list[str] | None) -> "Method":
    """What removes the snow before objects are looked for."""
    if len(texts or ()) > 1:
        raise DesnowError("objects are found after one method; name only one")
    (method,) = MethodOptions().build_or_none(texts).values()
    return method


def print_confusion(title: str, classes: tuple[str, ...], counts: Any) -> None:
    print()
    say(f"{title}: a row for each true class, and a column for each answer")
    rows = [[f"{i + 1} {name}", *counts[i]] for i, name in enumerate(classes)]
    print_table(["", *map(str, range(1, len(classes) + 1))], rows)
