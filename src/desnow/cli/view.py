from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import exit_on, note, progress, say, show_notes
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
    audit: Annotated[
        bool, Option("--audit", help="Label by an audit, and show the scans that lost most.")
    ] = False,
    restore: Annotated[bool, Option("--restore", help="Show the restored points.")] = False,
    objects: Annotated[
        bool, Option("--objects", help="Show the objects' boxes and names.")
    ] = False,
    memory: options.Memory = None,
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
      desnow view drive.bag --audit
    """
    from desnow.io.atomic import check_writable
    from desnow.io.ros.recording import is_recording
    from desnow.view.labels import Labelling
    from desnow.view.pages.html import write_page
    from desnow.view.pages.server import show_in_browser
    from desnow.view.pages.viewer import viewer_page
    from desnow.view.selection import Selection, left_out

    kind = output.suffix.lower() if output else ".html"
    if kind not in _SUFFIXES:
        raise DesnowError(f"{output}: {unknown('kind of picture', kind, _SUFFIXES)}")
    if output:
        check_writable(output, overwrite=overwrite)
    if labels and (source.is_dir() or is_recording(source)):
        raise DesnowError("--labels is for one scan; a folder's are found beside its scans")
    methods = choosing.build_or_none(method)
    if len(methods) > _MOST_PANELS:
        raise DesnowError(f"at most {_MOST_PANELS} methods fit side by side")
    selection = Selection(
        methods=methods,
        reader=reading.reader(topic),
        start=start,
        stop=stop,
        most=1 if kind == ".png" else frames,
        labelling=Labelling(labels, snow_labels or ()),
        audit=audit,
        memory=memory,
        restore=restore,
        objects=objects,
        for_page=kind == ".html",
    )
    shown, notes, failures = selection.of(source, partial(progress, description="Auditing"))
    of_scans = (f"{f.name}: {text}" for f in shown for panel in f.panels for text in panel.notes)
    show_notes([*dict.fromkeys(of_scans), *notes])

    if output and kind != ".html":
        from desnow.view.pictures.files import write_picture

        write_picture(output, shown, colour, radius, overwrite=overwrite)
        say(f"Wrote {output}.")
    else:
        page = viewer_page(source.resolve().name, shown, colour, left_out(failures) + notes)
        if output:
            write_page(output, page, overwrite=overwrite)
            say(f"Wrote {output}.")
        elif show_in_browser(page):
            say("The page is in your browser. To keep one, give -o FILE.html.")
        else:
            note("note: no browser took the page; write it with -o FILE.html, or -o FILE.png")
    exit_on(failures)
