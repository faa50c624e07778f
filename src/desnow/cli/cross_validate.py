from dataclasses import asdict
from typing import Annotated

from typer import Option

from desnow.cli import object_options, options
from desnow.cli.console import print_json, print_table, say
from desnow.cli.reading import FileOptions
from desnow.errors import needing_extras


def cross_validate(
    objects: object_options.Objects,
    network: object_options.NetworkOptions,
    reading: FileOptions,
    model: Annotated[
        str, Option(help=f"One of {', '.join(object_options.MODELS)}.")
    ] = "classifier",
    seeds: Annotated[int, Option(min=1, help="Repeat with so many seeds.")] = 1,
    inner: Annotated[
        bool, Option("--inner", help="To choose settings: score inside each fold's training folds.")
    ] = False,
    epochs: object_options.Epochs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Train and score an object classifier on four folds."""
    import numpy as np

    with needing_extras():
        from desnow.datasets.object_sets import read_objects
        from desnow.evaluation.classifiers import cross_validate, validate_inside
        from desnow.objects.training.settings import ClassifierSettings
        from desnow.training.run import Run

    train = ClassifierSettings(model, **vars(network)).train
    found = read_objects(objects, reading.settings())
    given = options.given(epochs=epochs, device=device)
    validate = validate_inside if inner else cross_validate
    results = [validate(found, train, Run(seed=seed, **given)) for seed in range(seeds)]
    f1s = np.array([[scores.f1 for scores in folds] for folds, _ in results])
    if as_json:
        runs = [
            {"folds": [*map(asdict, folds)], "pooled": asdict(pooled)} for folds, pooled in results
        ]
        print_json({"model": model, "classes": found.classes, "f1": f1s.mean(), "seeds": runs})
        return
    by_fold = [f"F1, fold {fold}" for fold in found.folds]
    rows = [
        [seed, *f1s[seed], f1s[seed].mean(), pooled.accuracy, pooled.calibration_error]
        for seed, (_, pooled) in enumerate(results)
    ]
    print_table(["Seed", *by_fold, "Mean", "Accuracy", "Calibration error"], rows)
    say(f"Weighted F1 of {model}, the mean over folds and seeds: {f1s.mean():.2f}")
    counts = np.sum([pooled.confusion for _, pooled in results], axis=0).tolist()
    object_options.print_confusion("All folds and seeds", found.classes, counts)
