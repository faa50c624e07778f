"""What the training commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from desnow.cli.console import note, say
from desnow.cli.options import output_file
from desnow.errors import import_optional

if TYPE_CHECKING:
    from desnow.io.weights import Weights
    from desnow.training.course import Epoch, Run

Output = Annotated[Path, output_file("--output", "-o", help="The .safetensors file to write.")]
Start = Annotated[
    str | None, Option("--from", metavar="NAME|FILE", help="Fine-tune these weights.")
]
Card = Annotated[Path | None, Option(help="A JSON object for the card: credit, terms, limits.")]
Scans = Annotated[int, Option(min=1, help="Use at most this many of each kind, evenly spread.")]
Minutes = Annotated[float | None, Option(min=0.01, help="Stop after so long at the latest.")]
Rate = Annotated[float | None, Option(min=0, help="The learning rate.")]
Sector = Annotated[float | None, Option(min=1, max=360, help="Train on so many degrees at a time.")]
Devices = Annotated[int, Option(min=1, help="GPUs, or CPU processes, on each machine.")]
Nodes = Annotated[
    int, Option(min=1, help="Machines; each needs MASTER_ADDR, MASTER_PORT and NODE_RANK.")
]
MixedPrecision = Annotated[bool, Option(help="Use 16 bits where that is fast.")]


def begin(output: Path, card: Path | None, *, overwrite: bool) -> dict[str, Any]:
    """Fail before the long work if the result has no place. Gives the notes for its card."""
    from desnow.io.atomic import check_writable
    from desnow.io.weights import read_notes

    check_writable(output, overwrite=overwrite)
    return read_notes(card) if card else {}


def run(output: Path | None, epochs: int, seed: int, device: str | None, **more: Any) -> "Run":
    from desnow.io.weights import checkpoints_for

    checkpoints = output and checkpoints_for(output)
    made: Run = import_optional("desnow.training.course").Run(
        epochs, seed, device=device or "auto", checkpoints=checkpoints, **more
    )
    return made


def finish(
    output: Path, weights: "Weights", history: "Sequence[Epoch]" = (), *, overwrite: bool, use: str
) -> None:
    from desnow.io.weights import write_trained

    write_trained(output, weights, overwrite=overwrite)
    if history:
        from desnow.view.curves import write_curves

        note(f"The loss curves are in {write_curves(output, history)}.")
    say(f"Wrote {output}. Use it with {use} {output}, and score it on other data.")
