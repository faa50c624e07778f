"""`desnow train`: a command for each model."""

from collections.abc import Callable, Sequence
from typing import Any

import typer
from typer.core import TyperGroup

from desnow.cli import object_options
from desnow.cli.commands import add_command
from desnow.cli.train import classifier, detector, gan, network, raynet, restorer

_MODELS: dict[Callable[..., None], Sequence[str]] = {
    raynet.train_raynet: ["raynet"],
    restorer.train_restorer: ["restorer"],
    network.train_network: ["salsanext", "weathernet", "cylinder3d", "polarnet", "basic-segmenter"],
    gan.train_gan: ["cyclegan", "masked-gan", "style-cyclegan"],
    detector.train_detector: ["detector"],
    classifier.train_classifier: object_options.MODELS,
}


class _Models(TyperGroup):
    """Models that share a function share its command: building one each would slow every run."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        built = self.commands
        self.commands = {name: built[names[0]] for names in _MODELS.values() for name in names}


app = typer.Typer(
    cls=_Models,
    rich_markup_mode=None,
    no_args_is_help=True,
    help="Train a model. Needs the nn extra.",
)
for command, models in _MODELS.items():
    add_command(app, models[0], command, no_args_is_help=True)
