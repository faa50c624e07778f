from typing import TYPE_CHECKING

from desnow.cli import object_options, options
from desnow.cli.console import counted, print_json, print_table, progress, say
from desnow.cli.method_options import MethodsOrNone
from desnow.cli.reading import ScanOptions
from desnow.errors import concerning

if TYPE_CHECKING:
    from desnow.evaluation.detection import Tally


def evaluate_objects(
    folders: object_options.Boxed,
    reading: ScanOptions,
    weights: object_options.Weights = "default",
    confidence: object_options.Confidence = 0.5,
    method: MethodsOrNone = None,
    as_json: options.AsJson = False,
) -> None:
    """Score the pedestrians, vehicles and cycles that are found in scans with boxes.

    \b
      desnow evaluate-objects boxed/
      desnow evaluate-objects kitti/training --weights mine.safetensors
    """
    from desnow.datasets.boxes import find_boxed
    from desnow.evaluation.detection import Tally
    from desnow.objects.listing import Lister

    lister = Lister(object_options.one_method(method), weights, confidence)
    files, tally = [file for folder in folders for file in find_boxed(folder)], Tally()
    for file in progress(files, len(files), "Scoring"):
        with concerning(file.path):
            scan = file.read(reading.settings())
            tally.add(scan, lister.of_scan(scan.name, scan.cloud).objects)
    if as_json:
        print_json(tally.to_json())
    else:
        _print_table(tally)


def _print_table(tally: "Tally") -> None:
    from desnow.datasets.boxes import KINDS
    from desnow.evaluation.detection import RANGES

    def row(kind: str, span: str, band: int | None) -> list[object]:
        found, boxes, right, objects = tally.counts(kind, band).values()
        shares = (100 * a / b if b else None for a, b in ((found, boxes), (right, objects)))
        return [kind, span, found, boxes, next(shares), right, objects, next(shares)]

    spans = [f"{near:.0f}-{far:.0f}" for near, far in zip((0, *RANGES), RANGES, strict=False)]
    rows = []
    for kind in KINDS:
        rows.append([*row(kind, "all", None), *tally.calibration(kind).values()])
        rows += [[*row(kind, span, band), None, None] for band, span in enumerate(spans)]
    say(f"{counted(tally.scans, 'scan')}. Shares, confidences and their errors are in percent.")
    header = ["Kind", "Metres", "Found", "Boxes", "%", "Right", "Objects", "%"]
    print_table([*header, "Confidence", "Calibration error"], rows, decimals=1)
