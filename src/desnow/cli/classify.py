from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from desnow.cli import object_options, options
from desnow.cli.console import counted, exit_on, print_json, print_table, progress, say, show_notes
from desnow.cli.method_options import MethodsOrNone
from desnow.cli.reading import RecordingOptions
from desnow.errors import DesnowError, concerning

if TYPE_CHECKING:
    from desnow.objects.listing import Listing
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

    if not scene:
        if method or output or labels or topic:
            raise DesnowError("--method, --topic, --output and --labels need --scene")
        _classify_files(files, weights, confidence, reading, as_json)
        return
    if len(files) > 1:
        raise DesnowError("--scene takes one scan, folder or recording")

    from desnow.objects.listing import Lister

    (source,), reader = files, reading.reader(topic)
    lister = Lister(object_options.one_method(method), weights, confidence)
    with concerning(source):
        scans = reader.open(source)
        if source.is_dir() or scans.topic:
            show_notes(scans.notes)
            folders = [Path(each) if each else None for each in (output, labels)]
            listings = lister.of_source(scans, folders, overwrite=overwrite)
            _print_listings(progress(listings, scans.total, "Finding objects"), as_json)
            return
        listing = lister.of_scan(str(source), reader.read(source))
    targets = [options.parse_file(each) if each else None for each in (output, labels)]
    check_apart(files, filter(None, targets))
    listing.write(*targets, overwrite=overwrite)
    if as_json:
        print(listing.to_json())
    else:
        _print_objects(listing.objects)


def _print_listings(listings: "Iterable[Listing | DesnowError]", as_json: bool) -> None:
    from desnow.datasets.boxes import KINDS
    from desnow.objects.classifier import kind_of

    rows, failures = [], []
    for listing in listings:
        if isinstance(listing, DesnowError):
            failures.append(str(listing))
            continue
        if as_json:
            print(listing.to_json())
        counts = Counter(kind_of(each.label) for each in listing.objects)
        rows.append([listing.scan, *(counts[kind] for kind in (*KINDS, None))])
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
