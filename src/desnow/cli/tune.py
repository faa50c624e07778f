from pathlib import Path
from typing import Annotated

from typer import Option

from desnow.cli import options
from desnow.cli.console import print_json, progress, say
from desnow.cli.method_options import MethodOptions, Preset, Threads, parse_method
from desnow.cli.reading import DatasetOptions, DatasetRoot
from desnow.errors import DesnowError


def tune(
    dataset: DatasetRoot,
    reading: DatasetOptions,
    method: Annotated[str, Option("--method", "-m", help="The method to start from.")],
    output: Annotated[Path | None, options.output_file("By default, METHOD.json.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Hold a parameter at a value.")
    ] = None,
    preset: Preset = None,
    trials: Annotated[int, Option(min=1, help="Sets of parameters to try.")] = 200,
    scans: Annotated[int, Option(min=1, help="Use at most this many scans, evenly spread.")] = 20,
    seed: options.Seed = 0,
    threads: Threads = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Fit a filter's parameters to labelled scans.

    \b
      desnow tune wads/ --split thesis-train --method dror -o dror.json
      desnow clean winter/ -o out/ --method dror.json
    """
    from desnow.datasets.semantic_kitti import find_samples, spread_over
    from desnow.evaluation import tuning
    from desnow.io.atomic import check_writable
    from desnow.methods.functions import FunctionMethod
    from desnow.methods.parameter_file import write_parameters

    choosing = MethodOptions(pairs=settings, preset=preset, threads=threads)
    (start,) = choosing.build([method]).values()
    is_function = isinstance(start, FunctionMethod)  # A parameter file must never run code.
    if is_function and output:
        raise DesnowError("a function has no parameter file; its threshold is printed instead")
    output = output or Path(f"{start.name}.json")
    if output.suffix.lower() != ".json":
        raise DesnowError(f"{output}: a parameter file's name must end in .json")
    check_writable(output, overwrite=overwrite or is_function)
    samples = spread_over(find_samples(reading.dataset(dataset)), scans)
    fixed = {*choosing.parameters(), *parse_method(method)[1]}
    fits = tuning.tune(start, samples, trials=trials, fixed=fixed, seed=seed)
    first, *_, best = progress(fits, trials + 1, "Tuning")

    fitted = {"scans": len(samples), "f1_before": first.f1, "f1": best.f1}
    if not is_function:
        write_parameters(output, best.method, fitted, overwrite=overwrite)
    if as_json:
        print_json({"method": start.name, "parameters": best.method.settings(), **fitted})
        return
    say(f"F1 on the {len(samples)} scans used: {first.f1:.2f} before, {best.f1:.2f} after.")
    for name, value in best.method.settings().items():
        if value != start.settings()[name]:
            say(f"  {name}: {getattr(start, name):g} -> {value:g}")
    use = (
        "Give it as --threshold" if is_function else f"Wrote {output}. Use it as --method {output}"
    )
    say(f"{use}, and score it on other scans.")
