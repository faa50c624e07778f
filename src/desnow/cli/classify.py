from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import counted, exit_on, print_json, print_table, progress, say
from desnow.cli.method_options import MethodOptions, MethodsOrNone
from desnow.cli.reading import ScanOptions
from desnow.errors import DesnowError, concerning

if TYPE_CHECKING:
    from desnow.objects.scene import FoundObject


def classify(
    files: Annotated[
        list[Path], Argument(help="Objects, one a file, or folders of them; with --scene, a scan.")
    ],
    reading: ScanOptions,
    scene: Annotated[
        bool, Option("--scene", help="Find the objects in a whole scan, snowy or not.")
    ] = False,
    weights: Annotated[
        str, Option(metavar="FILE", help="A classifier from `desnow train`.")
    ] = "default",
    confidence: Annotated[
        float, Option(min=0, max=1, help="The probability below which an object is unknown.")
    ] = 0.5,
    method: MethodsOrNone = None,
    output: Annotated[Path | None, options.output_file("A scene's objects, as JSON.")] = None,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", parser=options.parse_file, help="A scene's labels, one a row."),
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Name segmented objects, or find and name those in a scan. z must be up.

    \b
      desnow classify car.pcd objects/
      desnow classify --scene scan.bin -o objects.json --labels objects.label
    """
    from desnow.io.atomic import check_apart
    from desnow.objects.classifier import load_classifier
    from desnow.objects.listing import Listing
    from desnow.objects.scene import find_objects

    if not scene:
        if method or output or labels:
            raise DesnowError("--method, --output and --labels need --scene")
        _classify_files(files, weights, confidence, reading, as_json)
        return
    if len(files) > 1 or len(method or ()) > 1:
        raise DesnowError("--scene takes one scan, and one method")
    check_apart(files, filter(None, (output, labels)))
    (cleaner,) = MethodOptions().build_or_none(method).values()
    cloud = reading.settings().read(files[0])
    classes = load_classifier(weights).labels
    with concerning(files[0]):
        found = find_objects(cloud, cleaner, weights=weights, confidence=confidence)
    listing = Listing(str(files[0]), len(cloud), classes, found)
    listing.write(output, labels, overwrite=overwrite)
    if as_json:
        print(listing.to_json())
    else:
        _print_objects(found)


def _print_objects(found: "list[FoundObject]") -> None:
    named = [(n, each) for n, each in enumerate(found, start=1) if each.label != "unknown"]
    print_table(
        ["Object", "Class", "Confidence", "x", "y", "z", "Length", "Width", "Height", "Rows"],
        ([n, e.label, e.confidence, *e.box.centre, *e.box.size, len(e.rows)] for n, e in named),
    )
    unknown = len(found) - len(named)
    say(f"{counted(len(named), 'object')} named. The JSON also lists {unknown:,} unknown.")


def _classify_files(
    roots: list[Path], weights: str, confidence: float, reading: ScanOptions, as_json: bool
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
