"""The one trainer, on Lightning."""

import logging
import time
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import lightning
import torch
from torch import Tensor

from desnow.errors import DesnowError
from desnow.training.checkpoint import Checkpoint
from desnow.training.devices import fast_dtype, find_device
from desnow.training.run import Epoch, Run
from desnow.training.state import load_arrays, to_arrays
from desnow.training.task import TrainingTask

_log = logging.getLogger(__name__)

_SAVING_SHARE = 0.03  # Of the time, at most, goes to checkpoints.
_REPORT_SECONDS = 10  # Between lines of progress, so that a log stays short.
_PRECISIONS: dict[torch.dtype, Literal["32-true", "bf16-mixed", "16-mixed"]] = {
    torch.float32: "32-true",
    torch.bfloat16: "bf16-mixed",
    torch.float16: "16-mixed",
}


def fit(task: TrainingTask, run: Run) -> list[Epoch] | None:
    """Train, and leave the network at its best validation. Only DDP's rank 0 gets the history."""
    fingerprint = f"{task.fingerprint} {run.epochs} {run.seed} {run.minutes}"
    path = run.checkpoint_of(task.title)
    state = _resume(task, path, fingerprint) if path and path.exists() else Checkpoint(fingerprint)
    if not state.finished:
        # Lightning's tips and banners concern its own users, not ours.
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            trainer = _trainer(run, run.epochs - len(state.history))
            trainer.fit(_Module(task, run, state, path))
        if not trainer.is_global_zero:
            return None
    load_arrays(task.network, state.best or state.network)
    return state.history


def _resume(task: TrainingTask, path: Path, fingerprint: str) -> Checkpoint:
    state = Checkpoint.read(path)
    if state.fingerprint == fingerprint:
        load_arrays(task.network, state.network)
        _log.info("%s: resuming after epoch %d", task.title, len(state.history))
        return state
    if state.is_older and task.take_over(state.network):
        _log.info(
            "%s: training on from an earlier release's checkpoint, on new examples", task.title
        )
        return Checkpoint(fingerprint)
    raise DesnowError(
        f"{path}: comes from other data or settings; use those, or delete its folder to start "
        "afresh"
    )


def _trainer(run: Run, epochs: int) -> lightning.Trainer:
    device = find_device(run.device)
    if (
        device.type != "cpu"
        and (device.index or 0) + run.devices > torch.accelerator.device_count()
    ):
        raise DesnowError(f"`devices={run.devices}` asks for more than this machine has")
    first = device.index or 0
    return lightning.Trainer(
        accelerator=device.type,
        devices=list(range(first, first + run.devices)) if device.type == "cuda" else run.devices,
        num_nodes=run.nodes,
        strategy="ddp" if run.devices * run.nodes > 1 else "auto",
        precision=_PRECISIONS[fast_dtype(device) if run.mixed_precision else torch.float32],
        max_epochs=epochs,
        use_distributed_sampler=False,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


class _Epochs:
    """An endless stream, an epoch at a time. Its workers run ahead across the epochs' ends."""

    def __init__(self, stream: Iterator[Any], steps: int) -> None:
        self.stream, self.steps = stream, steps

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        return islice(self.stream, self.steps)


class _Module(lightning.LightningModule):
    def __init__(self, task: TrainingTask, run: Run, state: Checkpoint, path: Path | None) -> None:
        super().__init__()
        self.network = task.network.train()
        self.task, self.run, self.state, self.path = task, run, state, path
        self.losses: list[Tensor] = []
        self.started = self.next_save = self.next_report = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def train_dataloader(self) -> _Epochs:
        processes = self.trainer.world_size
        stream = self.task.batches(len(self.state.history), self.global_rank, processes)
        return _Epochs(stream, self.task.steps(processes))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimiser = self.task.optimiser()
        self.state.restore_moments(optimiser)
        return optimiser

    def on_train_start(self) -> None:
        self.started = time.monotonic() - (
            self.state.history[-1].seconds if self.state.history else 0
        )

    def on_train_epoch_start(self) -> None:
        # Seeded by the epoch, so that a resumed run drops out the same units.
        torch.manual_seed(hash((self.run.seed, len(self.state.history), self.global_rank)))

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        epoch = len(self.state.history)
        progress = (epoch + batch_idx / self.trainer.num_training_batches) / self.run.epochs
        if self.run.minutes:  # One clock for all processes, or their weights would drift apart.
            progress = max(
                progress, self.trainer.strategy.broadcast(self.seconds) / 60 / self.run.minutes
            )
            self.trainer.should_stop = progress >= 1
        self.task.progress = progress
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.task.rate(epoch)
        if self.seconds > self.next_report + 3 * _REPORT_SECONDS:
            self._report(f"batch {batch_idx + 1} of {self.trainer.num_training_batches}", epoch + 1)

    def training_step(self, batch: Any) -> Tensor:
        loss = self.task.loss(batch)
        self.losses.append(loss.detach())
        return loss

    def on_train_epoch_end(self) -> None:
        state, number = self.state, len(self.state.history) + 1
        loss = float(self.trainer.strategy.reduce(torch.stack(self.losses).mean()))
        self.losses.clear()
        if not loss < float("inf"):
            raise DesnowError(f"training diverged in epoch {number}; lower the learning rate")
        state.finished = number == self.run.epochs or self.trainer.should_stop
        due = state.finished or number % self.run.validate_every == 0
        validation = self._validate() if due and self.trainer.is_global_zero else None
        state.history.append(Epoch(number, self.seconds, loss, *validation or ()))
        if (
            state.finished
            or self.seconds > self.next_report
            or (validation and self.run.validate_every > 1)
        ):
            self._report(
                f"loss {loss:.4f}" + (f", validation F1 {validation[1]:.2f}" if validation else ""),
                number,
            )
        if state.finished or (self.path and self.seconds > self.next_save):
            self._save()

    def _validate(self) -> tuple[float, float] | None:
        self.network.eval()
        with torch.no_grad(), self.trainer.precision_plugin.forward_context():
            validation = self.task.validate(self.device)
        self.network.train()
        if validation and all(
            validation[1] >= (past.validation_f1 or 0) for past in self.state.history
        ):
            self.state.best = to_arrays(self.network.state_dict())
        return validation

    def _save(self) -> None:
        began = self.seconds
        self.state.network = to_arrays(self.network.state_dict())
        if self.path and self.trainer.is_global_zero:
            self.state.keep_moments(self.trainer.optimizers[0])
            self.state.write(self.path)
        self.next_save = began + (self.seconds - began) / _SAVING_SHARE

    def _report(self, news: str, epoch: int) -> None:
        self.next_report = self.seconds + _REPORT_SECONDS
        if self.trainer.is_global_zero:
            place = f"epoch {epoch} of {self.run.epochs}, {self.seconds:.0f} s"
            _log.info("%s, %s: %s", self.task.title, place, news)
