from typer import Context

from desnow.cli import object_options, training
from desnow.cli.reading import FileOptions
from desnow.errors import needing_extras


def train_classifier(
    context: Context,
    objects: object_options.Objects,
    running: training.RunOptions,
    network: object_options.NetworkOptions,
    reading: FileOptions,
    epochs: object_options.Epochs = None,
) -> None:
    """Train an object classifier on every fold. `classifier` is the default, and the best."""
    with needing_extras():
        from desnow.datasets.object_sets import read_objects
        from desnow.objects.training.settings import ClassifierSettings

    run = running.begin(epochs)
    settings = ClassifierSettings(str(context.info_name), **vars(network))
    trained = settings.train(read_objects(objects, reading.settings()), run)
    running.finish(*trained, use="`desnow classify` and --weights")
