from pathlib import Path
from typing import Annotated

from typer import Argument

from desnow.cli import options
from desnow.cli.console import say
from desnow.errors import needing_extras


def export(
    model: Annotated[str, Argument(help="salsanext, weathernet or polarnet.")],
    output: Annotated[Path, options.output_file("The .onnx file to write.")],
    weights: options.Weights = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a dense network as ONNX, checked in ONNX Runtime. Needs the nn extra."""
    with needing_extras():
        from desnow.papers.segmentation.export import export

    error = export(model, weights or "default", output, overwrite=overwrite)
    say(f"Wrote {output}. In ONNX Runtime, its probabilities are within {error:.1g} of PyTorch's.")
