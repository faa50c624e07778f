"""An evaluation as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from desnow.datasets.semantic_kitti import Sample
from desnow.evaluation.evaluate import Predictions, Result
from desnow.io.labels import read_labels
from desnow.methods.base import Method
from desnow.view import charts
from desnow.view.frames import Source, make_frame
from desnow.view.html import encoded, write_page
from desnow.view.pictures import png_of

_WORST_SCANS = 3  # That are pictured, since each picture takes time and room.
_PANELS = 4  # Methods that fit side by side in a picture.


def write_evaluation_report(
    path: Path,
    title: str,
    methods: Mapping[str, Method | Predictions],
    results: Mapping[str, Result],
    notes: Sequence[str],
) -> None:
    """The worst scans are those on which the first method errs most."""
    first = next(iter(results.values()))
    worst = sorted(first.by_scan, key=lambda sample: (-first.by_scan[sample].errors, str(sample)))
    shown = dict(list(methods.items())[:_PANELS])
    write_page(
        path,
        "evaluation.html",
        overwrite=True,
        title=title,
        results=results,
        scans=len(worst),
        notes=notes,
        charts={
            "Precision and recall": encoded(charts.precision_recall(results)),
            "F1 by range": encoded(charts.f1_by_range(results)),
            "Speed against F1": encoded(charts.speed_against_f1(results)),
        },
        pictures={str(each): encoded(_picture(each, shown)) for each in worst[:_WORST_SCANS]},
    )


def _picture(sample: Sample, methods: Mapping[str, Method | Predictions]) -> bytes:
    cloud, snow = sample.read()
    detectors = {
        name: each.read(sample, len(cloud)) if isinstance(each, Predictions) else each
        for name, each in methods.items()
    }
    source = Source(f"{sample.drive}/{sample.scan.name}", cloud, read_labels(sample.labels), snow)
    return png_of(make_frame(source, detectors))
