"""From folders of scans to a weights file with its card."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from desnow.cloud import Mask, Origin, PointCloud
from desnow.datasets.semantic_kitti import Sample, check_has_snow
from desnow.errors import DesnowError, concerning
from desnow.geometry.centring import check_centred
from desnow.geometry.scan import Scan
from desnow.io.formats import read
from desnow.io.weights import Weights, card_for
from desnow.methods.raynet.method import Raynet
from desnow.nn.course import Run
from desnow.nn.raynet.curriculum import Curriculum
from desnow.nn.raynet.training import train
from desnow.weather.variants import Example


def train_weights(
    snowy: Sequence[Sample],
    clear: Sequence[Path],
    examples: int,
    run: Run,
    *,
    start: str | None = None,
    notes: Mapping[str, Any] | None = None,
    columns: str | None = None,
    origin: Origin | None = None,
) -> Weights:
    """Train on labelled and clear scans, if any, and on streets made in code."""
    parent = Raynet(weights=start) if start else None
    curriculum = Curriculum(
        [_example(sample.scan, *sample.read()) for sample in snowy],
        [_example(path, read(path, columns=columns, origin=origin), None) for path in clear],
    )
    if snowy:
        check_has_snow(example.snow for example in curriculum.snowy)
    model = train(curriculum, examples, run, parent.model if parent else None)

    card = card_for(notes, parent.stored if parent else None, [sample.drive for sample in snowy])
    card |= {
        "labelled_scans": len(snowy),
        "clear_scans": len(clear),
        "recipe": {"examples": examples, "epochs": run.epochs, "seed": run.seed},
    }
    return model.to_weights(card)


def _example(path: Path, cloud: PointCloud, snow: Mask | None) -> Example:
    with concerning(path):
        scan = Scan(cloud)
        if len(scan) < 1000:
            raise DesnowError("has too few points to learn from; leave it out")
        check_centred(scan)
    return Example.of(cloud, snow)
