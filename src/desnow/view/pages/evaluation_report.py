"""An evaluation as a page."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from desnow.datasets.semantic_kitti import Sample
from desnow.evaluation.evaluate import Result, ScoringJob
from desnow.io.labels import read_labels
from desnow.methods.base import Method
from desnow.view.assembly import frame_of
from desnow.view.frames import Frame
from desnow.view.judgements import Judgement
from desnow.view.labels import Labels
from desnow.view.pages.html import render, write_page
from desnow.view.pictures import charts
from desnow.view.pictures.tiles import tiles_of
from desnow.view.settings import method_settings

_PANELS = 6  # Methods that are pictured: two rows on a wide screen.


def write_evaluation_report(
    path: Path, title: str, job: ScoringJob, results: Mapping[str, Result], notes: Sequence[str]
) -> None:
    """The job must have run `for_report`."""
    first = next(iter(results.values()))
    page = render(
        "evaluation.html",
        title=title,
        results=results,
        settings={
            name: method_settings(each, job.memory_of(each))
            for name, each in job.predictors.items()
            if isinstance(each, Method)
        },
        scans=len(first.by_scan),
        notes=notes,
        charts={
            "Precision and recall": charts.precision_recall(results),
            "F1 by range": charts.f1_by_range(results),
            "Speed against F1": charts.speed_against_f1(results),
        },
        pictures={sample: tiles_of(_frame(sample, results)) for sample in first.worst},
    )
    write_page(path, page)


def _frame(sample: Sample, results: Mapping[str, Result]) -> Frame:
    """Of the very verdicts that were scored."""
    cloud = sample.reading.read(sample.scan)
    labels = Labels(read_labels(sample.labels), sample.snow_classes, sample.unjudged_class)
    judged = {
        name: Judgement(np.unpackbits(result.worst[sample], count=len(cloud)).view(np.bool_))
        for name, result in islice(results.items(), _PANELS)
    }
    return frame_of(sample.name, cloud, judged, labels)
