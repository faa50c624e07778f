"""What a detector takes for a road user in real scans, though it is none."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from desnow.datasets.reading import ReadSettings
from desnow.datasets.semantic_kitti import WADS_SNOW, has_class, labels_path
from desnow.geometry.ground import heights_above_ground
from desnow.geometry.index.neighbours import PointIndices
from desnow.io.labels import read_labels
from desnow.objects.detector.grid import Links
from desnow.objects.detector.model import Detector
from desnow.objects.detector.network import CLASSES
from desnow.objects.detector.pillars import Pillars
from desnow.objects.detector.training.scenes import (
    NONE,
    NONE_OR_PARKED,
    PARKED_HEIGHT,
    UNBOXED,
    UNLABELLED,
    Scene,
    centred,
)
from desnow.objects.ensemble import softmax

# SemanticKITTI's ground, structures, plants, poles and signs, and WADS's snow on the ground.
_NO_ROAD_USER = (40, 44, 48, 49, 50, 51, 52, 60, 70, 71, 72, 80, 81, 111)
_SURELY_NONE = 0.97  # The chance at which a pillar without a label is taken for no road user.
_BERTH = 0.5  # Metres. Cells of this width around any other pillar are left unlabelled too.


def _false_alarms(scene: Scene, detector: Detector) -> Iterator[PointIndices]:
    heights, kinds = heights_above_ground(scene.xyz), scene.kinds[scene.owners]
    for points in detector.detect(scene.xyz, heights).groups:
        could_be_parked = heights[points].max() < PARKED_HEIGHT
        if np.isin(kinds[points], NONE if could_be_parked else (NONE, NONE_OR_PARKED)).mean() > 0.5:
            yield points


def with_false_alarms(scene: Scene, detector: Detector) -> Scene:
    """Each becomes a thing of the kind `NONE`, on which training dwells as on a road user."""
    alarms = list(_false_alarms(scene, detector))
    owners, is_boxed = scene.owners.copy(), scene.kinds[scene.owners] < NONE
    for number, points in enumerate(alarms, start=len(scene.kinds)):
        owners[points[~is_boxed[points]]] = number
    return Scene(
        scene.xyz,
        owners,
        np.append(scene.kinds, np.full(len(alarms), NONE, np.int32)),
        np.vstack([scene.centres, *(scene.xyz[points].mean(axis=0) for points in alarms)]),
        np.append(scene.lengths, np.ones(len(alarms))),
    )


def without_boxes(path: Path, reading: ReadSettings, detector: Detector) -> Scene:
    """What is no road user, by the scan's `.label` file. Without one, by the detector.

    Where the detector has no doubt of a whole scan, it may still err once that has been thinned,
    or once a figure hides a part of it.
    """
    scan, xyz = centred(reading.read(path))
    if (stored := labels_path(path)).is_file():
        labels = read_labels(stored, len(scan.cloud))[scan.first_rows()]
        kept = ~has_class(labels, [WADS_SNOW])
        xyz, is_none = xyz[kept], has_class(labels[kept], _NO_ROAD_USER)
    else:
        pillars = Pillars.of(xyz, heights_above_ground(xyz))
        outputs = detector.network(pillars.features, Links.of(pillars.cells))
        doubtful = pillars.places[softmax(outputs[:, :CLASSES])[:, -1] < _SURELY_NONE]
        cells, own = (np.floor(each[:, :2] / _BERTH) @ (1, 1j) for each in (doubtful, xyz))
        around = np.add.outer((-1, 0, 1), (-1j, 0, 1j))
        is_none = ~np.isin(own, np.add.outer(cells, around))
    owners = np.where(is_none, UNBOXED.index(NONE), UNBOXED.index(UNLABELLED)).astype(np.int32)
    things = len(UNBOXED)
    return Scene(xyz, owners, np.array(UNBOXED, np.int32), np.zeros((things, 3)), np.ones(things))
