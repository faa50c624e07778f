"""`desnow train`: a command for each model."""

from collections.abc import Callable, Sequence

import typer

from desnow.cli import object_options
from desnow.cli.commands import add_command
from desnow.cli.train import classifier, gan, network, raynet, restorer

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Train a model. Needs the nn extra."
)
_MODELS: dict[Callable[..., None], Sequence[str]] = {
    raynet.train_raynet: ["raynet"],
    restorer.train_restorer: ["restorer"],
    network.train_network: ["salsanext", "weathernet", "cylinder3d", "polarnet", "basic-segmenter"],
    gan.train_gan: ["cyclegan", "masked-gan", "style-cyclegan"],
    classifier.train_classifier: object_options.MODELS,
}
for command, models in _MODELS.items():
    for model in models:
        add_command(app, model, command, no_args_is_help=True)
