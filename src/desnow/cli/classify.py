from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from desnow.cli import options
from desnow.cli.console import complain, counted, print_json, print_table, progress, say
from desnow.errors import DesnowError, concerning

if TYPE_CHECKING:
    from desnow.objects.scene import FoundObject


def classify(
    files: Annotated[
        list[Path], Argument(help="Objects, one a file, or folders of them; with --scene, a scan.")
    ],
    scene: Annotated[
        bool, Option("--scene", help="Find the objects in a whole scan, snowy or not.")
    ] = False,
    weights: Annotated[
        str, Option(metavar="FILE", help="A classifier from `desnow train`.")
    ] = "default",
    confidence: Annotated[
        float, Option(min=0, max=1, help="The probability below which an object is unknown.")
    ] = 0.5,
    method: options.MethodsOrNone = None,
    output: Annotated[
        Path | None,
        options.output_file("--output", "-o", help="Write a scene's objects here, as JSON."),
    ] = None,
    labels: Annotated[
        Path | None, options.output_file(help="Write a scene's class and object for each row here.")
    ] = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Name segmented objects, or find and name those in a scan. z must be up.

    \b
      desnow classify car.pcd objects/
      desnow classify --scene scan.bin -o objects.json --labels objects.label
    """
    from desnow.io.atomic import check_apart
    from desnow.io.formats import read
    from desnow.objects.classifier import load_classifier
    from desnow.objects.listing import Listing
    from desnow.objects.scene import find_objects

    if not scene:
        if method or output or labels:
            raise DesnowError("--method, --output and --labels need --scene")
        _classify_files(files, weights, confidence, columns, as_json)
        return
    if len(files) > 1 or len(method or ()) > 1:
        raise DesnowError("--scene takes one scan, and one method")
    check_apart(files, filter(None, (output, labels)))
    (cleaner,) = options.build_methods_or_none(method, {}).values()
    cloud = read(files[0], columns=columns, origin=options.parse_origin(origin))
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
    roots: list[Path], weights: str, confidence: float, columns: str | None, as_json: bool
) -> None:
    from desnow.io.folders import find_scans
    from desnow.io.formats import read
    from desnow.objects.classifier import load_classifier

    classifier, paths = load_classifier(weights), [p for root in roots for p in find_scans(root)]
    results: list[dict[str, Any]] = []
    for path in progress(paths, len(paths), "Classifying"):
        try:
            with concerning(path):
                named = classifier.classify(read(path, columns=columns), confidence)
            results.append({"file": str(path), **asdict(named)})
        except DesnowError as error:
            complain(str(error))
    if as_json:
        print_json(results)
    elif results:
        print_table(["File", "Class", "Confidence", "Likeliest"], map(_row, results))
    if len(results) < len(paths):
        raise Exit(1)


def _row(result: dict[str, Any]) -> list[object]:
    likeliest = [f"{name} {p:.0%}" for name, p in result["probabilities"].items() if p >= 0.05]
    return [result["file"], result["label"], result["confidence"], ", ".join(likeliest[:3])]
