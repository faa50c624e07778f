from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import exit_on, note, progress, say, show_notes
from desnow.cli.method_options import MethodOptions, MethodsOrNone
from desnow.cli.reading import RecordingOptions, SnowLabels
from desnow.errors import DesnowError, as_options, concerning, unknown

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
    from desnow.cleaning.cleaner import Cleaner
    from desnow.cloud import AUTO
    from desnow.evaluation.auditing.reading import SequenceReader
    from desnow.io.atomic import check_writable
    from desnow.io.ros.recording import is_recording
    from desnow.restoring.restorer import Restorer, weights_beside
    from desnow.view.audited import audited
    from desnow.view.html import write_page
    from desnow.view.judging import Judge
    from desnow.view.serving import show_in_browser
    from desnow.view.sources import Labelling, Selection
    from desnow.view.streams import Framer
    from desnow.view.viewer import fitted, viewer_page

    kind = output.suffix.lower() if output else ".html"
    if kind not in _SUFFIXES:
        raise DesnowError(f"{output}: {unknown('kind of picture', kind, _SUFFIXES)}")
    if output:
        check_writable(output, overwrite=overwrite)
    if labels and (audit or source.is_dir() or is_recording(source)):
        raise DesnowError("--labels is for one scan; a folder's are found beside its scans")
    methods = choosing.build_or_none(method)
    if len(methods) > _MOST_PANELS:
        raise DesnowError(f"at most {_MOST_PANELS} methods fit side by side")
    restorer = restore and Restorer(weights=weights_beside(methods.values()))
    origin = None
    if audit:  # It judges each scan alone, and finds the sensor for every method.
        memory, origin = memory or 0, None if reading.origin or reading.sensor_frame else AUTO
    cleaner = partial(Cleaner, origin=origin, restore=restorer, memory=memory)
    judges = {
        name: Judge(cleaner(each).settings, for_page=kind == ".html")
        for name, each in methods.items()
    }

    choice, span = reading.choice([topic] if topic else None), slice(start, stop)
    reader = SequenceReader(choice, reading.columns, reading.settings().units)
    with concerning(source):
        entries = reader.of_path(source)
        numbers = Selection(1 if kind == ".png" else frames, span).among(entries.total)
        labelling, notes = Labelling(labels, snow_labels or ()), list(entries.notes)
        if audit:
            whole = replace(reader, span=span).of_path(source)
            whole = whole._replace(each=progress(whole.each, whole.total, "Auditing"))
            result, witnessed = audited(whole, methods, numbers)
            labelling, numbers, notes = Labelling(given=witnessed), list(witnessed), result.notes
        framer, shown = Framer(judges, labelling, objects), []
        for frame in framer.frames(entries, numbers):
            own = dict.fromkeys(text for panel in frame.panels for text in panel.notes)
            show_notes(f"{frame.name}: {text}" for text in own)
            shown.append(frame if kind == ".png" else fitted(frame, len(numbers)))
    if not shown:
        others = "; choose other scans with --start" * (entries.total > len(numbers))
        exit_on(failure + others for failure in framer.failures)
        raise DesnowError(f"{source}: holds fewer scans than it says; choose others with --start")
    if len(shown) < entries.total:
        choose = "; see --frames, --start and --stop" * (len(numbers) < entries.total)
        notes.append(f"this shows {len(shown)} of {entries.total:,} scans{choose}")
    left_out = [f"left out: {failure}" for failure in framer.failures]
    show_notes(notes + left_out * bool(entries.topic))

    if output and kind != ".html":
        from desnow.view.pictures import write_picture

        write_picture(output, shown, colour, radius, overwrite=overwrite)
    else:
        page = viewer_page(source.resolve().name, shown, colour, left_out + notes, as_options)
        if output:
            write_page(output, page, overwrite=overwrite)
        elif not show_in_browser(page):
            note("note: no browser took the page; write it with -o FILE.html, or a picture with -o")
            return
    say(f"Wrote {output}." if output else "The page is in your browser. To keep one, give -o.")
    if not entries.topic:  # As in `clean`, a damaged file is a failure, and a message is a note.
        exit_on(framer.failures)
