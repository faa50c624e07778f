"""A training's loss curves, as a picture and as a table."""

import csv
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from desnow.io.atomic import atomic

if TYPE_CHECKING:
    from desnow.training.run import Epoch


def write_curves(weights: Path, history: "Sequence[Epoch]") -> Path:
    """Write NAME.curves.csv and NAME.curves.png beside the weights. Gives the picture's path."""
    with (
        atomic(weights.with_suffix(".curves.csv")) as partial,
        partial.open("w", newline="") as file,
    ):
        table = csv.DictWriter(file, list(asdict(history[0])))
        table.writeheader()
        table.writerows(map(asdict, history))

    validated = [epoch for epoch in history if epoch.validation_f1 is not None]
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    losses.plot(
        [each.number for each in history], [each.loss for each in history], label="training"
    )
    numbers = [each.number for each in validated]
    losses.plot(numbers, [each.validation_loss for each in validated], ".-", label="validation")
    losses.set(xlabel="Epoch", ylabel="Loss", yscale="log")
    losses.legend()
    scores.plot(numbers, [each.validation_f1 for each in validated], ".-", color="C1")
    scores.set(xlabel="Epoch", ylabel="Validation F1")
    with atomic(picture := weights.with_suffix(".curves.png")) as partial:
        figure.savefig(partial, format="png")
    return picture
