import time
from pathlib import Path
from typing import Annotated

from typer import Option

from desnow.cli.console import print_table, say

_RATE = 1.5  # Millimetres of water an hour: a snowfall that shows in the picture.


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the scans and the picture.")
    ] = Path("demo"),
    seed: Annotated[int, Option(min=0, help="Another number gives another street.")] = 0,
) -> None:
    """Let it snow on a street made in code, and clean the scan."""
    from desnow.cleaning.registry import DEFAULT, load_method
    from desnow.datasets.metrics import Confusion
    from desnow.io.formats import write
    from desnow.simulation.snowfall import simulate_snow
    from desnow.simulation.street import scan_street
    from desnow.view.before_after import draw_before_after
    from desnow.view.frames import Source, make_frame
    from desnow.view.viewer import write_viewer

    fall = simulate_snow(scan_street(seed).cloud, _RATE, seed=seed)
    say(
        f"A synthetic street in simulated snow: {len(fall.cloud):,} points, "
        f"{fall.snow.sum():,} of them flakes."
    )
    rows, masks = [], {}
    methods = {name: load_method(name) for name in (DEFAULT, "dror", "dsor")}
    for name, method in methods.items():
        start = time.perf_counter()
        masks[name] = method.detect(fall.cloud)
        milliseconds = 1000 * (time.perf_counter() - start)
        counts = Confusion.of(masks[name], fall.snow)
        rows.append(
            [name, counts.precision, counts.recall, counts.f1, counts.false_positives, milliseconds]
        )
    print()
    print_table(["Method", "Precision", "Recall", "F1", "Scene points lost", "ms"], rows)
    print()

    write(output / "demo-snowy.pcd", fall.cloud)
    write(output / "demo-cleaned.pcd", fall.cloud[~masks[DEFAULT]])
    caption = f"A synthetic street in simulated snow, cleaned by {DEFAULT}. Flakes are white."
    draw_before_after(
        output / "demo-before-after.png", fall.cloud, fall.snow, masks[DEFAULT], caption
    )
    source = Source("The demo street", fall.cloud, fall.snow.astype("u4"), fall.snow)
    write_viewer(
        output / "demo.html", source.name, [make_frame(source, methods)], None, overwrite=True
    )
    say(f"Wrote two scans, a picture and a 3-D page in {output}. Open {output / 'demo.html'}.")
    say("The scene is synthetic, so these scores say little about real snow.")
