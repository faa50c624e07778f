"""The one place where Lightning is set up and run."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import lightning

_log = logging.getLogger(__name__)


class _EpochReport(lightning.Callback):
    def __init__(self, title: str) -> None:
        self.title = title

    def on_train_epoch_end(self, trainer: lightning.Trainer, _: lightning.LightningModule) -> None:
        figures = ", ".join(
            f"{name} {float(v):.4f}" for name, v in trainer.callback_metrics.items()
        )
        _log.info(
            "%s, epoch %d of %s: %s",
            self.title,
            trainer.current_epoch + 1,
            trainer.max_epochs,
            figures,
        )


@contextmanager
def _quietly() -> Iterator[None]:
    """Lightning's tips and banners concern its own users, not ours."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        yield


def fit(
    module: lightning.LightningModule,
    batches: Iterable[Any],
    *,
    title: str,
    epochs: int,
    device: str,
) -> None:
    with _quietly():
        lightning.Trainer(
            accelerator=device,
            devices=1,
            max_epochs=epochs,
            callbacks=[_EpochReport(title)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(module, batches)
