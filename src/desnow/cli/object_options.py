"""What the commands that train or score object classifiers share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import print_table, say
from desnow.errors import DesnowError, import_optional, unknown

if TYPE_CHECKING:
    from desnow.evaluation.classifiers import Trainer

MODELS = ("classifier", "voxnet", "voxnet-dmp", "voxnet-conv", "pointnet")

Objects = Annotated[
    Path, Argument(help="Sydney Urban Objects, or a folder of files for each class.")
]
Epochs = Annotated[int | None, Option(min=1, help="8 for a network; 16 for the classifier.")]
Voxel = Annotated[
    float | None, Option(min=0, help="A VoxNet's voxel, in metres: 0.2. With 0, objects fit.")
]
Jitter = Annotated[float | None, Option(min=0, help="Noise on a network's copies, in metres.")]
Scaling = Annotated[float | None, Option(min=0, max=0.9, help="How far its copies change size.")]
L2 = Annotated[float | None, Option("--l2", min=0, help="λ on a VoxNet's kernels.")]
RemoveOutliers = Annotated[
    bool, Option("--remove-outliers", help="Run SOR before a network sees an object.")
]


def trainer(
    model: str,
    epochs: int | None,
    voxel: float | None,
    remove_outliers: bool,
    notes: dict[str, Any] | None = None,
    **changes: float | None,
) -> "tuple[Trainer, int]":
    """What trains a model, and its epochs."""
    if model not in MODELS:
        raise unknown("model", model, MODELS)
    changes = options.given(**changes)
    if model == "classifier":
        if changes or voxel is not None or remove_outliers:
            raise DesnowError(
                "the default classifier has its own input and views; only --epochs applies"
            )
        ensembles = import_optional("desnow.objects.training.ensemble")
        return partial(ensembles.train_ensemble, notes=notes), epochs or ensembles.EPOCHS
    networks = import_optional("desnow.papers.voxnet.training")
    size = {} if voxel is None else {"voxel": voxel or None}
    design = networks.ObjectDesign(model, remove_outliers=remove_outliers, **size)
    recipe = networks.ObjectRecipe(anneal=model == "pointnet", **changes)
    train = partial(networks.train_object_network, design=design, recipe=recipe, notes=notes)
    return train, epochs or recipe.epochs


def print_confusion(title: str, classes: tuple[str, ...], counts: Any) -> None:
    print()
    say(f"{title}: a row for each true class, and a column for each answer")
    print_table(
        ["", *map(str, range(1, len(classes) + 1))],
        (
            [f"{i} {name}", *row]
            for i, (name, row) in enumerate(zip(classes, counts, strict=True), 1)
        ),
    )
