"""The classifier against VoxNet-DMP with 12 votes, and `find_objects` against DBSCAN and itself."""

from functools import partial

import numpy as np
import open3d

import desnow
from benchmarks.common import (
    DATA,
    distinct,
    few,
    medians,
    print_header,
    print_row,
    raw_array,
    sized,
)
from benchmarks.growth import snowy_scan
from desnow.datasets.object_sets import SYDNEY_CLASSES, read_objects
from desnow.geometry.ground import heights_above_ground
from desnow.objects.classifier import Classifier
from desnow.papers.voxnet.classifier import ObjectDesign, ObjectNetwork

SCANS = ("clear/test/kitti_h.bin", "clear/test/kitti_i.bin", "clear/test/ouster_os2_128.bin")


def classifiers():
    """A network's speed does not depend on what it has learnt, so this one is untrained."""
    objects = sorted((each.xyz for each in read_objects(DATA / "sydney").items), key=len)
    design = ObjectDesign("voxnet-dmp")
    network = design.build(len(SYDNEY_CLASSES)).eval()
    voxnet = Classifier(ObjectNetwork(SYDNEY_CLASSES, design, network))
    print_header("Sydney objects", "classify, ms", "VoxNet-DMP, ms", "Ratio")
    for name, some in (
        ("every tenth", few(objects[::10])),
        ("the five largest", few(objects[-5:])),
    ):
        times = medians(
            {
                "ours": lambda some=some: [desnow.classify(xyz) for xyz in some],
                "theirs": lambda some=some: [voxnet.classify(xyz) for xyz in some],
            },
            rounds=3,
        )
        ours, theirs = (each / len(some) for each in times.values())
        print_row(name, f"{ours:.2f}", f"{theirs:.2f}", theirs / ours)


def scenes():
    print_header(
        "Scan", "Rows", "Above the ground", "find_objects, ms", "cluster_dbscan, ms", "Ratio"
    )
    for name in few(SCANS):
        rows = raw_array(name)
        xyz = distinct(rows)[:, :3].astype(np.float64)
        standing = xyz[heights_above_ground(xyz) > 0.2]
        theirs = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(standing))
        times = medians(
            {
                "ours": partial(desnow.find_objects, rows),
                "theirs": partial(theirs.cluster_dbscan, eps=0.4, min_points=10),
            },
            rounds=3,
        )
        counts = (f"{len(each):,}" for each in (rows, standing))
        print_row(name.split("/")[-1], *counts, *times.values(), times["theirs"] / times["ours"])


def growth():
    """The same street in the same snow, by ever denser sensors."""
    counts = sized((100_000, 300_000, 1_000_000), (10_000,))
    times = medians({n: partial(desnow.find_objects, snowy_scan(n)) for n in counts}, rounds=2)
    print_header("Points", "find_objects, ms", "For 100,000 points, ms")
    for count, time in times.items():
        print_row(f"{count:,}", time, time * 100_000 / count)


if __name__ == "__main__":
    classifiers()
    print()
    scenes()
    print()
    growth()
