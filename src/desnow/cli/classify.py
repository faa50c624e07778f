from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from desnow.cli import object_options, options
from desnow.cli.console import counted, exit_on, print_json, print_table, progress, say, show_notes
from desnow.cli.method_options import MethodsOrNone
from desnow.cli.reading import RecordingOptions
from desnow.errors import DesnowError, concerning

if TYPE_CHECKING:
    from desnow.batch.sequences import Entries
    from desnow.objects.listing import Lister
    from desnow.objects.scene import FoundObject


def classify(
    files: Annotated[
        list[Path],
        Argument(
            help="Objects, or folders of them; with --scene, a scan, a folder or a recording."
        ),
    ],
    reading: RecordingOptions,
    scene: Annotated[
        bool, Option("--scene", help="Find the objects in whole scans, snowy or not.")
    ] = False,
    weights: object_options.Weights = "default",
    confidence: object_options.Confidence = 0.5,
    method: MethodsOrNone = None,
    topic: Annotated[str | None, Option(help="A recording's topic; else its first LiDAR.")] = None,
    output: Annotated[
        str | None, options.output_path("The objects as JSON; for many scans, a folder.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="PATH", help="A label for each row; for many scans, a folder.")
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Name segmented objects, or find and name those in scans. z must be up.

    \b
      desnow classify car.pcd objects/
      desnow classify --scene scan.bin -o objects.json --labels objects.label
      desnow classify --scene drive.bag -o objects/
    """
    from desnow.io.atomic import check_apart
    from desnow.io.ros.recording import is_recording

    if not scene:
        if method or output or labels or topic:
            raise DesnowError("--method, --topic, --output and --labels need --scene")
        _classify_files(files, weights, confidence, reading, as_json)
        return
    if len(files) > 1:
        raise DesnowError("--scene takes one scan, folder or recording")

    from desnow.batch.sequences import SequenceReader
    from desnow.objects.listing import Lister

    (source,) = files
    lister = Lister(object_options.one_method(method), weights, confidence)
    choice, settings = reading.choice([topic] if topic else None), reading.settings()
    if source.is_dir() or is_recording(source):
        with concerning(source):
            entries = SequenceReader(choice, settings.columns, settings.units).of_path(source)
        folders = [Path(each) if each else None for each in (output, labels)]
        _list_many(source, entries, lister, folders, overwrite, as_json)
        return
    if choice.topics or choice.sensor_frames:
        raise DesnowError(f"{source}: is no recording, so --topic and --sensor-frame do not apply")
    targets = [options.parse_file(each) if each else None for each in (output, labels)]
    check_apart(files, filter(None, targets))
    with concerning(source):
        listing = lister.of_scan(str(source), replace(settings, origin=choice.origin).read(source))
    listing.write(*targets, overwrite=overwrite)
    if as_json:
        print(listing.to_json())
    else:
        _print_objects(listing.objects)


def _list_many(
    source: Path,
    entries: "Entries",
    lister: "Lister",
    folders: list[Path | None],
    overwrite: bool,
    as_json: bool,
) -> None:
    """It goes on past a scan that fails."""
    from desnow.datasets.boxes import KINDS
    from desnow.io.atomic import check_apart
    from desnow.io.ros.recording import is_recording
    from desnow.objects.classifier import kind_of

    def targets(stem: Path) -> list[Path | None]:
        suffixes = zip(folders, (".json", ".label"), strict=True)
        return [folder and folder / f"{stem}{suffix}" for folder, suffix in suffixes]

    if is_recording(source):
        stems = [Path(f"{number:06}") for number in range(entries.total)]
    else:
        stems = [Path(each.name).with_suffix("") for each in entries.each]
    check_apart([source], (path for stem in stems for path in targets(stem) if path))
    show_notes(entries.notes)
    rows, failures = [], []
    with concerning(source):
        shown = progress(entries.each, entries.total, "Finding objects")
        for stem, entry in zip(stems, shown, strict=False):
            try:
                with concerning(entry.path or entry.name):
                    listing = lister.of_next(entry.name, entry.read(), entry.time, entry.pose)
                listing.write(*targets(stem), overwrite=overwrite)
            except DesnowError as error:
                failures.append(str(error))
                continue
            if as_json:
                print(listing.to_json())
            counts = Counter(kind_of(each.label) for each in listing.objects)
            rows.append([entry.name, *(counts[kind] for kind in (*KINDS, None))])
    if rows and not as_json:
        print_table(["Scan", "Pedestrians", "Vehicles", "Cycles", "Other objects"], rows)
    exit_on(failures)


def _print_objects(found: "Sequence[FoundObject]") -> None:
    named = [(n, each) for n, each in enumerate(found, start=1) if each.label != "unknown"]
    print_table(
        ["Object", "Class", "Confidence", "x", "y", "z", "Length", "Width", "Height", "Rows"],
        ([n, e.label, e.confidence, *e.box.centre, *e.box.size, len(e.rows)] for n, e in named),
    )
    unknown = len(found) - len(named)
    say(f"{counted(len(named), 'object')} named. The JSON also lists {unknown:,} unknown.")


def _classify_files(
    roots: list[Path], weights: str, confidence: float, reading: RecordingOptions, as_json: bool
) -> None:
    from desnow.io.folders import find_scans
    from desnow.objects.classifier import load_classifier

    classifier, paths = load_classifier(weights), [p for root in roots for p in find_scans(root)]
    results: list[dict[str, Any]] = []
    settings, failures = reading.settings(), []
    for path in progress(paths, len(paths), "Classifying"):
        try:
            with concerning(path):
                named = classifier.classify(settings.read(path), confidence)
            results.append({"file": str(path), **asdict(named)})
        except DesnowError as error:
            failures.append(str(error))
    if as_json:
        print_json(results)
    elif results:
        print_table(["File", "Class", "Confidence", "Likeliest"], map(_row, results))
    exit_on(failures)


def _row(result: dict[str, Any]) -> list[object]:
    likeliest = [f"{name} {p:.0%}" for name, p in result["probabilities"].items() if p >= 0.05]
    return [result["file"], result["label"], result["confidence"], ", ".join(likeliest[:3])]
