from pathlib import Path
from typing import Annotated

from typer import Option

from desnow.cli.console import print_table, say


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the scans, the picture and the pages.")
    ] = Path("demo"),
    seed: Annotated[int, Option(min=0, help="Another number gives another street.")] = 0,
) -> None:
    """Clean and audit a short snowy drive that is made in code."""
    from desnow.geometry.summary import as_text
    from desnow.view.demo import run_demo

    cleanings, audit, truth, left = run_demo(output, seed)
    origins = as_text(next(iter(cleanings.values())).origins)
    say(f"A synthetic drive of {len(cleanings)} scans in simulated snow, in the vehicle's frame.")
    say(f"With no settings, desnow finds the sensor at {origins} and cleans each scan:")
    print()
    print_table(
        ["Scan", "Rows", "Removed", "Weather", "Severity", "Visibility"],
        (
            [name, len(own.snow), len(own.removed), *own.weather[:2], own.weather.visibility]
            for name, own in cleanings.items()
        ),
        decimals=3,
    )
    print()
    say("The audit scores methods without labels. Here the simulator knows the truth as well:")
    print()
    print_table(
        ["Method", "F1 by the audit", "True F1", "Scene points lost", "Flakes left in open air"],
        (
            [name, audit.methods[name].counts.f1, own.f1, own.false_positives, left[name]]
            for name, own in truth.items()
        ),
    )
    print()
    say("The first is desnow's own method, and the second a published filter.")
    say("The scene is synthetic, so these scores say little about real snow.")
    say(f"Wrote the scans, a picture and two pages in {output}.")
    say(f"Open {output / 'demo.html'} and {output / 'demo-audit.html'}.")
