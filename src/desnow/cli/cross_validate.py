from dataclasses import asdict
from typing import Annotated

from typer import Option

from desnow.cli import object_options, options, training
from desnow.cli.console import print_json, print_table, say
from desnow.errors import import_optional


def cross_validate(
    objects: object_options.Objects,
    model: Annotated[
        str, Option(help=f"One of {', '.join(object_options.MODELS)}.")
    ] = "classifier",
    seeds: Annotated[int, Option(min=1, help="Repeat with so many seeds.")] = 1,
    inner: Annotated[
        bool,
        Option("--inner", help="For choosing settings: score inside each fold's training folds."),
    ] = False,
    epochs: object_options.Epochs = None,
    voxel: object_options.Voxel = None,
    jitter: object_options.Jitter = None,
    scaling: object_options.Scaling = None,
    l2: object_options.L2 = None,
    remove_outliers: object_options.RemoveOutliers = False,
    device: options.Device = None,
    columns: options.Columns = None,
    as_json: options.AsJson = False,
) -> None:
    """Train and score an object classifier on four folds."""
    import numpy as np

    from desnow.datasets.object_sets import read_objects

    train, epochs = object_options.trainer(
        model, epochs, voxel, remove_outliers, jitter=jitter, scaling=scaling, l2=l2
    )
    experiments, found = (
        import_optional("desnow.evaluation.classifiers"),
        read_objects(objects, columns),
    )
    validate = experiments.validate_inside if inner else experiments.cross_validate
    results = [
        validate(found, train, training.run(None, epochs, seed, device)) for seed in range(seeds)
    ]
    f1s = np.array([[scores.f1 for scores in folds] for folds, _ in results])
    if as_json:
        runs = [
            {"folds": [*map(asdict, folds)], "pooled": asdict(pooled)} for folds, pooled in results
        ]
        print_json({"model": model, "classes": found.classes, "f1": f1s.mean(), "seeds": runs})
        return
    print_table(
        [
            "Seed",
            *(f"F1, fold {fold}" for fold in found.folds),
            "Mean",
            "Accuracy",
            "Calibration error",
        ],
        (
            [seed, *f1s[seed], f1s[seed].mean(), pooled.accuracy, pooled.calibration_error]
            for seed, (_, pooled) in enumerate(results)
        ),
    )
    say(f"Weighted F1 of {model}, the mean over folds and seeds: {f1s.mean():.2f}")
    counts = np.sum([pooled.confusion for _, pooled in results], axis=0).tolist()
    object_options.print_confusion("All folds and seeds", found.classes, counts)
