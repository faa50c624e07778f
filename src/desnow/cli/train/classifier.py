from typer import Context

from desnow.cli import object_options, options, training


def train_classifier(
    context: Context,
    objects: object_options.Objects,
    output: training.Output,
    epochs: object_options.Epochs = None,
    voxel: object_options.Voxel = None,
    jitter: object_options.Jitter = None,
    scaling: object_options.Scaling = None,
    l2: object_options.L2 = None,
    remove_outliers: object_options.RemoveOutliers = False,
    seed: options.Seed = 0,
    card: training.Card = None,
    device: options.Device = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train an object classifier on every fold. `classifier` is the default, and the best."""
    from desnow.datasets.object_sets import read_objects

    notes = training.begin(output, card, overwrite=overwrite)
    train, epochs = object_options.trainer(
        str(context.info_name),
        epochs,
        voxel,
        remove_outliers,
        notes,
        jitter=jitter,
        scaling=scaling,
        l2=l2,
    )
    trained = train(read_objects(objects, columns), training.run(output, epochs, seed, device))
    training.finish(output, *trained, overwrite=overwrite, use="`desnow classify` and --weights")
