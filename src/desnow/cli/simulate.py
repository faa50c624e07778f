from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import counted, exit_on, print_json, progress, say, show_notes
from desnow.cli.reading import ScanOptions
from desnow.errors import DesnowError


def simulate(
    source: Annotated[Path, Argument(help="A clear scan, or a tree of folders of them.")],
    output: Annotated[str, options.output_path("A file or a folder. Labels go beside the scans.")],
    reading: ScanOptions,
    rate: Annotated[float, Option(help="Millimetres of water an hour.")] = 2.0,
    kind: Annotated[str, Option(help="snow or rain.")] = "snow",
    gusts: Annotated[float, Option(help="How uneven the fall is; 0 is even.")] = 0.7,
    cores: Annotated[int, Option(help="How many gusts have a dense core.")] = 0,
    plumes: Annotated[int, Option(help="Into how many thin sheets snow gathers.")] = 0,
    flake_size: Annotated[float, Option(help="The mean width of clumped flakes, in metres.")] = 0.0,
    returns: Annotated[
        str, Option(help="Echoes: the single strongest, dual with the surface, or first.")
    ] = "single",
    seed: options.Seed = 0,
    hidden: Annotated[
        str | None, Option(metavar="PATH", help="Also write the hidden surface points here.")
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Let it snow or rain on clear scans. It labels the particles 110.

    \b
      desnow simulate clear.bin -o snowy.bin --rate 3 --hidden hidden.bin
      desnow simulate clear/ -o snowy/ && desnow evaluate snowy/
    """
    from desnow.batch.plan import Outputs
    from desnow.batch.simulating import SimulationJob, plan_simulation
    from desnow.compute.threads import default_threads
    from desnow.compute.workers import run_each

    outputs = Outputs(options.destination(output), options.destination(hidden) if hidden else None)
    planned = plan_simulation(source, outputs, reading.columns)
    failures = list(planned.copy(overwrite=overwrite))
    weather = {"rate": rate, "kind": kind, "gusts": gusts, "returns": returns}
    weather |= {"cores": cores, "plumes": plumes, "flake_size": flake_size}
    job = SimulationJob(weather, seed, bool(planned.tree), reading.settings(), overwrite)
    running = run_each(job, planned.tasks, workers=default_threads())
    outcomes = [each for _, each in progress(running, len(planned.tasks), "Simulating")]

    done = [each for each in outcomes if not isinstance(each, DesnowError)]
    rows, flakes, lost = (
        sum(getattr(each, name) for each in done) for name in ("rows", "flakes", "hidden")
    )
    show_notes([*planned.notes, *{each.note for each in done if each.note}])
    if as_json:
        print_json({"scans": len(done), "rows": rows, "particles": flakes, "hidden": lost})
    elif done:
        say(
            f"Simulated {kind} on {counted(len(done), 'scan')}: {flakes:,} of {rows:,} rows "
            f"are particles, and {lost:,} are hidden."
        )
    exit_on({*failures, *(str(each) for each in outcomes if isinstance(each, DesnowError))})
