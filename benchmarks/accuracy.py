"""raynet's accuracy and safety on the test scans, for each set of weights that is named.

    python -m benchmarks.accuracy default simulated

With `--into-card`, the figures are also stored in each weights file's card.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

import desnow
from benchmarks.common import DATA, TINY, few, print_header, print_row
from benchmarks.thinning import THINNINGS
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.beams import beam_numbers
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.io.weights import find_weights, write_weights
from desnow.training import thinning
from desnow.training.augmentation import Example, echo_order, rotation

SHIFT = (25.0, -10.0, 1.8)
PANDASET_SENSOR = (0, 0, 1.8)
SNOWY_THINNINGS = {
    "in voxels of 0.1 m": [partial(thinning.voxel_grid, size=0.1)],
    "in voxels of 0.2 m": [partial(thinning.voxel_grid, size=0.2)],
    "a random quarter": [partial(thinning.random_share, share=0.25)],
    "a crop that leaves out the sensor": [
        partial(thinning.box_crop, low=(4, -10, -3), high=(30, 10, 5))
    ],
}
CLEAR = ("clear/test", "clear/vehicle-frame", "sequences/test/radiate", "objects/test")
LIVOX = {"livox_a": "clear/train/livox_a.pcd", "livox_b": "clear/test/livox_b.pcd"}
# Each scan's sensor, and its classes of people and of vehicles.
_KITTI = ([30, 31, 32, 253, 254, 255], [10, 11, 13, 15, 16, 18, 20, 252, 256, 257, 258, 259])
_PANDASET = ([30, 31], list(range(13, 30)))
LABELLED = {
    "clear/test/kitti_i.bin": ((0, 0, 0), _KITTI),
    "clear/vehicle-frame/pandaset_001.bin": (PANDASET_SENSOR, _PANDASET),
    "clear/vehicle-frame/pandaset_002.bin": (PANDASET_SENSOR, _PANDASET),
}


def f1(method, scans, origin=None):
    """Pooled over (cloud, snow) pairs of distinct points."""
    counts = (Confusion.of(method.detect(cloud, origin=origin), snow) for cloud, snow in scans)
    return sum(counts, Confusion()).f1


def distinct_scans(folder):
    for sample in few(find_samples(DATA / folder)):
        cloud, snow = sample.read()
        rows = Scan(cloud).first_rows()
        yield cloud[rows], snow[rows]


def snow_scores(method):
    recorded = list(distinct_scans("wads/test"))
    wads = [Example.of(*scan) for scan in recorded]

    def subset(keep):
        return [(part.xyz, part.snow) for each in wads for part in [each[keep(each.xyz)]]]

    def moved(move):
        return [(move(each.xyz).astype(np.float32), each.snow) for each in wads]

    return {
        "F1 on wads/test": f1(method, recorded),
        "given x, y and z alone": f1(method, moved(lambda xyz: xyz)),
        "with each ray's nearest echo alone": f1(method, subset(lambda xyz: echo_order(xyz) <= 0)),
        "with every second beam dropped": f1(
            method, subset(lambda xyz: beam_numbers(xyz) % 2 == 0)
        ),
        "turned, tilted by 10° and shifted, origin given": f1(
            method, moved(lambda xyz: xyz @ rotation(57, 10).T + SHIFT), SHIFT
        ),
        **{name: f1(method, thinned(wads, steps)) for name, steps in SNOWY_THINNINGS.items()},
        "in sectors of 10°": f1(
            method,
            (
                scan
                for middle in few(range(0, 360, 10))
                for scan in thinned(wads, [partial(thinning.sector_crop, middle=middle, width=10)])
            ),
        ),
        "F1 on snowykitti, from x, y and z": f1(
            method, ((cloud.xyz, snow) for cloud, snow in distinct_scans("snowykitti"))
        ),
        **{
            f"least F1 on {name}, in simulated snow of 1 to 4 mm/h": min(
                f1(method, [(fall.cloud, fall.snow)])
                for rate in few((1, 2, 4))
                for fall in [desnow.simulate_snow(desnow.read(DATA / path), rate)]
            )
            for name, path in LIVOX.items()
        },
    }


def thinned(examples, steps):
    for each in examples:
        xyz, rows = thinning.in_turn(each.xyz, steps)
        yield xyz, each.snow[rows]


def scene_lost_when_thinned(method):
    """The largest share of the points not labelled snow that goes: without a crop, and with."""
    wads = [Example.of(*scan) for scan in distinct_scans("wads/test")]
    lost = {}
    for name, steps in few(THINNINGS.items()):
        counts = (Confusion.of(method.detect(xyz), snow) for xyz, snow in thinned(wads, steps))
        total = sum(counts, Confusion())
        lost[name] = total.false_positives / (total.points - total.snow)
    cropped = [name for name in lost if "box" in name or "sector" in name]
    whole = [name for name in lost if name not in cropped]
    return ", ".join(f"{max(map(lost.get, names), default=0):.2%}" for names in (whole, cropped))


def clear_shares(method, folder):
    scans = (Scan(desnow.read(path)) for path in few(find_scans(DATA / folder)))
    return [100 * method.detect_points(scan).mean() for scan in scans]


def objects_of(xyz, labels):
    """KITTI's instances. PandaSet has none: there, points within 0.5 m of each other form a piece,
    and a piece of under 10 points belongs to the nearest larger one, if that is within 2 m."""
    if (labels >> 16).any() or not len(xyz):
        return np.unique(labels, return_inverse=True)[1]
    tree = cKDTree(xyz)
    pieces = connected_components(tree.sparse_distance_matrix(tree, 0.5), directed=False)[1]
    large = np.bincount(pieces)[pieces] >= 10
    gap, nearest = cKDTree(xyz[large]).query(xyz, distance_upper_bound=2)
    pieces[gap <= 2] = pieces[large][nearest[gap <= 2]]
    return pieces


def obstacle_losses(method):
    """For people and vehicles in each weather: every object's points lost, and its points."""
    losses = defaultdict(list)
    for name, (sensor, classes) in few(LABELLED.items(), 2):
        cloud = desnow.read(DATA / name)
        labels = desnow.read_labels((DATA / name).with_suffix(".label"), len(cloud))
        for weather, rate, seeds in (("clear", 0, 1), ("in simulated snow", 2, 3)):
            for seed in few(range(seeds)):
                fall = desnow.simulate_snow(cloud, rate, seed=seed, origin=sensor)
                seen, removed = np.zeros((2, len(cloud)), bool)
                seen[fall.source_rows[~fall.snow]] = True
                removed[fall.source_rows[~fall.snow]] = method.detect(fall.cloud, origin=(0, 0, 0))[
                    ~fall.snow
                ]
                for kind, members in zip(("people", "vehicles"), classes, strict=True):
                    own = np.isin(labels & 0xFFFF, members)
                    objects = objects_of(cloud.xyz[own], labels[own])
                    counts = np.bincount(objects, removed[own]), np.bincount(objects, seen[own])
                    losses[f"{kind}, {weather}"] += zip(*counts, strict=True)
    return {name: np.array(counts).T for name, counts in losses.items()}


def measure(method):
    figures = {name: f"{score:.2f}" for name, score in snow_scores(method).items()}
    figures["most scene lost from thinned wads/test: whole, cropped"] = scene_lost_when_thinned(
        method
    )
    for folder in few(CLEAR):
        shares = clear_shares(method, folder)
        figures[f"removed from {folder}: worst scan, mean"] = (
            f"{max(shares):.3f}%, {np.mean(shares):.3f}%"
        )
    for name, (lost, points) in obstacle_losses(method).items():
        worst = np.argmax(lost / np.maximum(points, 1))
        detail = f", {lost[worst]:.0f} of {points[worst]:.0f}" if lost.any() else ""
        figures[f"lost from {name}: in all, worst object"] = (
            f"{100 * lost.sum() / points.sum():.3f}%{detail}"
        )
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="*", default=few(["default", "simulated"]))
    parser.add_argument("--into-card", action="store_true")
    arguments = parser.parse_args()
    if arguments.into_card and TINY:
        parser.error("the tiny form's figures do not belong in a card")

    columns = []
    for name in arguments.weights:
        method = desnow.load_method(weights=name)
        columns.append(measure(method))
        if arguments.into_card:
            card = {**method.stored.card, "scores": columns[-1]}
            write_weights(find_weights("raynet", name), replace(method.stored, card=card))
    print_header("Test", *arguments.weights)
    for test in columns[0]:
        print_row(test, *(column[test] for column in columns))


if __name__ == "__main__":
    main()
