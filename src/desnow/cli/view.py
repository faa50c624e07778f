from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import exit_on, note, progress, say, show_notes
from desnow.cli.method_options import MethodOptions, MethodsOrNone, PredictionOptions
from desnow.cli.reading import RecordingOptions, SnowLabels
from desnow.errors import DesnowError

_COLOURS = "verdict, errors, probability, intensity, range or class."


def view(
    source: Annotated[Path, Argument(help="A scan, a folder of scans, or a recording.")],
    choosing: MethodOptions,
    reading: RecordingOptions,
    others: PredictionOptions,
    output: Annotated[
        Path | None, options.output_file("A .html, .png or .gif. Without it, the browser opens.")
    ] = None,
    method: MethodsOrNone = None,
    colour: Annotated[str | None, Option("--colour", "--color", help=_COLOURS)] = None,
    labels: Annotated[
        Path | None, Option(help="The scan's labels, unless they lie where a data set has them.")
    ] = None,
    audit: Annotated[
        bool, Option("--audit", help="Label by an audit, and show the scans that lost most.")
    ] = False,
    restore: Annotated[bool, Option("--restore", help="Show the restored points.")] = False,
    objects: Annotated[
        bool, Option("--objects", help="Show the objects' boxes and names.")
    ] = False,
    memory: options.Memory = None,
    frames: Annotated[
        int, Option(min=1, help="At most so many scans, up to 100, evenly spread.")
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
      desnow view drive.bag --audit
    """
    from desnow.io.ros.recording import is_recording
    from desnow.view.labels import Labelling
    from desnow.view.outputs import Output
    from desnow.view.selection import Selection

    target = Output(output, colour, radius, overwrite)
    if labels and (source.is_dir() or is_recording(source)):
        raise DesnowError("--labels is for one scan; a folder's are found beside its scans")
    methods = {} if others.stand_alone(method, choosing) else choosing.build_or_none(method)
    methods |= others.build(snow_labels)
    selection = Selection(
        methods=methods,
        reader=reading.reader(topic),
        start=start,
        stop=stop,
        most=1 if target.kind == ".png" else frames,
        labelling=Labelling(labels, snow_labels or ()),
        audit=audit,
        memory=memory,
        restore=restore,
        objects=objects,
        for_page=target.kind == ".html",
    )
    shown = selection.of(source, partial(progress, description="Auditing"))
    show_notes(shown.all_notes)
    if not target.present(shown, source.resolve().name):
        note("note: no browser took the page; write it with -o FILE.html, or -o FILE.png")
    elif output:
        say(f"Wrote {output}.")
    else:
        say("The page is in your browser. To keep one, give -o FILE.html.")
    exit_on(shown.failures)
