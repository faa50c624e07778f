from pathlib import Path
from typing import Annotated

from typer import Argument

from desnow.cli import options
from desnow.cli.console import say
from desnow.errors import import_optional, unknown


def export(
    model: Annotated[str, Argument(help="salsanext, weathernet or polarnet.")],
    output: Annotated[Path, options.output_file("--output", "-o", help="The .onnx file to write.")],
    weights: options.Weights = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a dense network as ONNX, checked in ONNX Runtime. Needs the nn extra."""
    from desnow.io.atomic import check_apart, check_writable
    from desnow.io.weights import find_weights

    exporting = import_optional("desnow.papers.segmentation.export")
    if model not in exporting.DENSE:
        raise unknown("dense network", model, exporting.DENSE)
    source = find_weights(model, weights or "default")
    check_apart([source], [output])
    check_writable(output, overwrite=overwrite)
    difference = exporting.export(source, model, output, overwrite=overwrite)
    say(
        f"Wrote {output}. In ONNX Runtime, its probabilities are within {difference:.1g} of "
        "PyTorch's."
    )
