from desnow.cli import object_options, options
from desnow.cli.console import print_json, print_table
from desnow.cli.reading import FileOptions
from desnow.errors import needing_extras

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
    inputs: object_options.InputOptions,
    reading: FileOptions,
    epochs: object_options.Epochs = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Rerun the VoxNet report's table 3. It trains on three folds, and tests on the last."""
    with needing_extras():
        from desnow.datasets.object_sets import read_objects
        from desnow.evaluation.classifiers import table_3
        from desnow.objects.training.settings import ClassifierSettings
        from desnow.training.run import Run

    found = read_objects(objects, reading.settings())
    run = Run(seed=seed, **options.given(epochs=epochs, device=device))
    rows = table_3(found, ClassifierSettings("voxnet", **vars(inputs)), run)
    if as_json:
        print_json({"classes": found.classes, "models": rows})
        return
    print_table(
        ["Model", *_COLUMNS],
        ([name, *map(row.get, _COLUMNS.values())] for name, row in rows.items()),
    )
    best = max(rows, key=lambda name: rows[name]["f1"])
    object_options.print_confusion(best, found.classes, rows[best]["confusion"])
