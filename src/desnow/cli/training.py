"""What the training commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from desnow.cli import options
from desnow.cli.commands import option_group
from desnow.cli.console import note, say

if TYPE_CHECKING:
    from desnow.io.weights import Weights
    from desnow.training.run import Epoch, Run

Start = Annotated[
    str | None, Option("--from", metavar="NAME|FILE", help="Fine-tune these weights.")
]
MostScans = Annotated[int | None, Option(min=1, help="The most of each kind, evenly spread; 500.")]


@option_group
class RunOptions:
    """The run and its result."""

    output: Annotated[Path, options.output_file("The .safetensors file to write.")]
    card: Annotated[
        Path | None, Option(help="A JSON object for the card: credit, terms, limits.")
    ] = None
    overwrite: options.Overwrite = False
    seed: options.Seed = 0
    device: options.Device = None

    def begin(self, epochs: int | None, **settings: Any) -> "Run":
        """Fails before the long work if the result has no place."""
        from desnow.io.atomic import check_writable
        from desnow.io.weights import checkpoints_for, read_notes
        from desnow.training.run import Run

        check_writable(self.output, overwrite=self.overwrite)
        notes = read_notes(self.card) if self.card else {}
        given = options.given(epochs=epochs, device=self.device, **settings)
        return Run(seed=self.seed, checkpoints=checkpoints_for(self.output), notes=notes, **given)

    def finish(self, weights: "Weights", history: "Sequence[Epoch]" = (), *, use: str) -> None:
        from desnow.io.weights import write_trained

        write_trained(self.output, weights, overwrite=self.overwrite)
        if history:
            from desnow.view.pictures.curves import write_curves

            note(f"The loss curves are in {write_curves(self.output, history)}.")
        say(f"Wrote {self.output}. Use it with {use} {self.output}, and score it on other data.")


@option_group
class RecipeOptions:
    """The recipe."""

    batch: Annotated[
        int | None, Option(min=1, help="Scans in a step, for each process and kind of scan.")
    ] = None
    rate: Annotated[float | None, Option(min=0, help="The learning rate.")] = None
    sector: Annotated[
        float | None, Option(min=1, max=360, help="Train on so many degrees at a time.")
    ] = None


@option_group
class HardwareOptions:
    """Time and hardware."""

    minutes: Annotated[float | None, Option(min=0.01, help="Stop after so long at most.")] = None
    devices: Annotated[int, Option(min=1, help="GPUs, or CPU processes, on each machine.")] = 1
    nodes: Annotated[
        int, Option(min=1, help="Machines; each needs MASTER_ADDR, MASTER_PORT and NODE_RANK.")
    ] = 1
    mixed_precision: Annotated[bool, Option(help="Use 16 bits where that is fast.")] = True
