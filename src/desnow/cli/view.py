import tempfile
import webbrowser
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import note, say, show_notes
from desnow.cli.method_options import MethodOptions, MethodsOrNone
from desnow.cli.reading import RecordingOptions, SnowLabels
from desnow.errors import DesnowError, unknown

_SUFFIXES = (".html", ".png", ".gif")
_MOST_FRAMES = 100  # Scans in one page, which holds all their points.
_MOST_PANELS = 9  # Methods side by side, three by three.
_COLOURS = "verdict, errors, probability, intensity, range or class."


def view(
    source: Annotated[Path, Argument(help="A scan, a folder of scans, or a recording.")],
    choosing: MethodOptions,
    reading: RecordingOptions,
    output: Annotated[
        Path | None, options.output_file("A .html, .png or .gif. Without it, the browser opens.")
    ] = None,
    method: MethodsOrNone = None,
    colour: Annotated[str | None, Option("--colour", "--color", help=_COLOURS)] = None,
    labels: Annotated[
        Path | None, Option(help="The scan's labels, unless they lie where a data set has them.")
    ] = None,
    restore: Annotated[bool, Option("--restore", help="Show the restored points.")] = False,
    objects: Annotated[
        bool, Option("--objects", help="Show the objects' boxes and names.")
    ] = False,
    frames: Annotated[
        int, Option(min=1, max=_MOST_FRAMES, help="At most so many scans, evenly spread.")
    ] = 20,
    start: Annotated[int, Option(min=0, help="The first scan to consider, from 0.")] = 0,
    stop: Annotated[int | None, Option(min=1, help="The scan before which to stop.")] = None,
    radius: Annotated[
        float | None, Option(min=0.1, max=10_000, help="Metres that a picture shows from above.")
    ] = None,
    topic: Annotated[str | None, Option(help="A recording's topic; else its first LiDAR.")] = None,
    snow_labels: SnowLabels = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Look at a scan, and at what methods remove from it.

    \b
      desnow view scan.pcd
      desnow view scan.bin -m raynet -m dsor --labels scan.label -o errors.png
      desnow view drive.bag --objects --restore -o drive.html
    """
    from desnow.cloud import as_cloud
    from desnow.io.atomic import check_writable
    from desnow.restoring.restorer import Restorer, weights_beside
    from desnow.view.frames import make_frame
    from desnow.view.sources import Reading, Selection
    from desnow.view.viewer import points_that_fit, write_viewer

    kind = output.suffix.lower() if output else ".html"
    if kind not in _SUFFIXES:
        raise DesnowError(f"{output}: {unknown('kind of picture', kind, _SUFFIXES)}")
    if output:
        check_writable(output, overwrite=overwrite)
    methods = choosing.build_or_none(method)
    if len(methods) > _MOST_PANELS:
        raise DesnowError(f"at most {_MOST_PANELS} methods fit side by side")
    selection = Selection(1 if kind == ".png" else frames, start, stop)
    choice = reading.choice([topic] if topic else None)
    sources = Reading(choice, reading.columns, labels, snow_labels or ()).sources(source, selection)
    restorer = Restorer(weights=weights_beside(methods.values())) if restore else None
    shown = []
    for each in sources:
        in_units = replace(each, cloud=as_cloud(each.cloud, units=reading.units))
        frame = make_frame(in_units, methods, restorer, objects=objects)
        show_notes(f"{frame.name}: {text}" for text in frame.notes)
        most = points_that_fit(len(selection.places()), len(methods))
        shown.append(frame if kind == ".png" else frame.thinned(most))
    if len(shown) < (total := selection.available):
        note(f"note: this shows {len(shown)} of {total:,} scans; see --frames, --start and --stop")

    target = output or Path(tempfile.mkdtemp(prefix="desnow-"), "view.html")
    if kind == ".html":
        write_viewer(target, source.resolve().name, shown, colour, overwrite=overwrite)
    else:
        from desnow.view.pictures import write_picture

        write_picture(target, shown, colour, radius, overwrite=overwrite)
    say(f"Wrote {target}.")
    if not output and not webbrowser.open(target.as_uri()):
        note("note: no browser was found; open that file in one, or write a .png with -o")
