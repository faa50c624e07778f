from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import counted, exit_on, print_json, progress, say, show_notes
from desnow.cli.reading import RecordingOptions
from desnow.errors import DesnowError


def simulate(
    source: Annotated[Path, Argument(help="A clear scan, map or recording, or a tree of them.")],
    output: Annotated[str, options.output_path("A file or a folder. Labels go beside the scans.")],
    reading: RecordingOptions,
    rate: Annotated[float, Option(help="Millimetres of water an hour.")] = 2.0,
    kind: Annotated[str, Option(help="snow or rain.")] = "snow",
    gusts: Annotated[float, Option(help="How uneven the fall is; 0 is even.")] = 0.7,
    cores: Annotated[int, Option(help="How many gusts have a dense core.")] = 0,
    plumes: Annotated[int, Option(help="Into how many thin sheets snow gathers.")] = 0,
    flake_size: Annotated[float, Option(help="The mean width of clumped flakes, in metres.")] = 0.0,
    returns: Annotated[
        str, Option(help="Echoes: the single strongest, dual with the surface, or first.")
    ] = "single",
    topic: Annotated[str | None, Option(help="A recording's topic; else its first LiDAR.")] = None,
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
    from desnow.batch.simulating import Simulated, SimulationJob, plan_simulation
    from desnow.compute.threads import default_threads
    from desnow.compute.workers import run_each

    outputs = Outputs(options.destination(output), options.destination(hidden) if hidden else None)
    planned = plan_simulation(source, outputs, reading.columns)
    done = Simulated(notes={*planned.notes}, failures={*planned.copy(overwrite=overwrite)})
    weather = {"rate": rate, "kind": kind, "gusts": gusts, "returns": returns}
    weather |= {"cores": cores, "plumes": plumes, "flake_size": flake_size}
    job = SimulationJob(weather, seed, bool(planned.tree), reading.reader(topic), overwrite)
    running = run_each(job, planned.tasks, workers=default_threads())
    for _, each in progress(running, len(planned.tasks), "Simulating"):
        done.add(Simulated(failures={str(each)}) if isinstance(each, DesnowError) else each)

    show_notes(sorted(done.notes))
    scans, rows, flakes, lost = done.scans, done.rows, done.flakes, done.hidden
    if as_json:
        print_json({"scans": scans, "rows": rows, "particles": flakes, "hidden": lost})
    elif scans:
        say(
            f"Simulated {kind} on {counted(scans, 'scan')}: {flakes:,} of {rows:,} rows "
            f"are particles, and {lost:,} are hidden."
        )
    exit_on(done.failures)
