from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from desnow.cli import options
from desnow.cli.console import complain, counted, note, print_json, progress, say
from desnow.errors import DesnowError


def simulate(
    source: Annotated[Path, Argument(help="A clear scan, or a tree of folders of them.")],
    output: Annotated[
        str,
        Option(
            "--output", "-o", metavar="PATH", help="A file or a folder. Labels go beside the scans."
        ),
    ],
    rate: Annotated[float, Option(help="Millimetres of water an hour.")] = 2.0,
    kind: Annotated[str, Option(help="snow or rain.")] = "snow",
    gusts: Annotated[float, Option(help="How uneven the fall is; 0 is even.")] = 0.7,
    returns: Annotated[
        str, Option(help="Echoes: the single strongest, dual with the surface, or first.")
    ] = "single",
    seed: options.Seed = 0,
    hidden: Annotated[
        str | None, Option(metavar="PATH", help="Also write the hidden surface points here.")
    ] = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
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

    outputs = Outputs(
        options.destination(output, Path()), options.destination(hidden, Path()) if hidden else None
    )
    planned = plan_simulation(source, outputs)
    tasks = planned.tasks
    weather = {
        "rate": rate,
        "kind": kind,
        "gusts": gusts,
        "returns": returns,
        "origin": options.parse_origin(origin),
    }
    job = SimulationJob(weather, seed, bool(planned.tree), columns, overwrite)
    outcomes = [
        each
        for _, each in progress(
            run_each(job, tasks, workers=default_threads()), len(tasks), "Simulating"
        )
    ]

    done = [each for each in outcomes if not isinstance(each, DesnowError)]
    rows, flakes, lost = (
        sum(getattr(each, name) for each in done) for name in ("rows", "flakes", "hidden")
    )
    for text in {each.note for each in done if each.note}:
        note(f"note: {text}")
    if as_json:
        print_json({"scans": len(done), "rows": rows, "particles": flakes, "hidden": lost})
    elif done:
        say(
            f"Simulated {kind} on {counted(len(done), 'scan')}: {flakes:,} of {rows:,} rows "
            f"are particles, and {lost:,} are hidden."
        )
    for failure in sorted({str(each) for each in outcomes if isinstance(each, DesnowError)}):
        complain(failure)
    if len(done) < len(tasks):
        raise Exit(1)
