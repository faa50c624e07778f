from desnow.cli import object_options, options, training
from desnow.cli.console import print_json, print_table
from desnow.errors import import_optional

_COLUMNS = {
    "Train acc.": "train_accuracy",
    "Test acc.": "accuracy",
    "Precision": "precision",
    "Recall": "recall",
    "F1": "f1",
    "Loss": "loss",
    "Report's F1": "reported_f1",
    "F1 by vote": "f1_by_vote",
}


def voxnet_table(
    objects: object_options.Objects,
    epochs: object_options.Epochs = None,
    voxel: object_options.Voxel = 0.2,
    jitter: object_options.Jitter = None,
    scaling: object_options.Scaling = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Rerun the VoxNet report's table 3. It trains on three folds, and tests on the last."""
    from desnow.datasets.object_sets import read_objects

    experiments, found = import_optional("desnow.evaluation.classifiers"), read_objects(objects)
    recipe = experiments.ObjectRecipe(
        **options.given(epochs=epochs, jitter=jitter, scaling=scaling)
    )
    run = training.run(None, recipe.epochs, seed, device)
    rows = dict(experiments.table_3(found, recipe, voxel or None, run))
    if as_json:
        print_json({"classes": found.classes, "models": rows})
        return
    print_table(
        ["Model", *_COLUMNS],
        ([name, *map(row.get, _COLUMNS.values())] for name, row in rows.items()),
    )
    best = max(rows, key=lambda name: rows[name]["f1"])
    object_options.print_confusion(best, found.classes, rows[best]["confusion"])
