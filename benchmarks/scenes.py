"""The road users that `find_objects` finds in real scans with boxes: clear, in snow, and de-snowed.

python -m benchmarks.scenes [PART [WEIGHTS]]    scores objects/test, or another part of the data
python -m benchmarks.scenes --leave-out FOLDER  scores each source of objects/train with weights
                                                that were tuned on the others, and keeps those
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import desnow
from benchmarks.common import DATA, few, print_header, print_row, sized
from desnow.datasets.boxes import KINDS, find_boxed
from desnow.evaluation.detection import Tally
from desnow.io.folders import find_scans
from desnow.io.weights import write_weights

RATE = 2.0
SOURCES = {name: f"objects/train/{name}" for name in ("kitti", "nuscenes", "pandaset")}
SOURCES["lyft"] = "sequences/train/lyft"
BOXED = [*SOURCES.values(), "sequences/train/pandaset"]
UNBOXED = ["wads/train", "clear/train", "sequences/train/kitti", "sequences/train/aimotive"]


def in_snow(scan, seed):
    """Each sensor of a merged cloud meets its own flakes."""
    indexed = desnow.clean(scan.cloud).scan
    sensors, parts = indexed.to_rows(indexed.sensors), []
    for sensor, origin in enumerate(indexed.origins_in_cloud):
        own = scan.cloud[sensors == sensor]
        parts.append(desnow.simulate_snow(own, RATE, seed=seed + sensor, origin=origin).cloud)
    fields = {name: np.concatenate([part[name] for part in parts]) for name in scan.cloud.fields}
    return replace(scan, cloud=desnow.PointCloud.from_fields(fields))


def score(files, tallies, weights="default", snow=True):
    """Into the tallies by weather, and by source. In snow, the same boxes must be found."""
    for seed, file in enumerate(files):
        scan = file.read()
        found = desnow.find_objects(scan.cloud, weights=weights)
        for name in ("Clear", f"Clear, {file.path.parent.name}"):
            tallies[name].add(scan, found)
        if snow:
            snowy = in_snow(scan, 8 * seed)
            for name, method in (("In snow", None), ("In snow, de-snowed", "raynet")):
                found = desnow.find_objects(snowy.cloud, method, weights=weights)
                tallies[name].add(snowy, found, clear=scan)
    return tallies


def without(source, folder, start):
    """Weights that are tuned as the shipped ones are, but on no scan of one source."""
    from desnow.objects.detector.training.command import Sources, train_detector
    from desnow.training.run import Run

    def is_other(path):
        return source not in path.relative_to(DATA).as_posix()

    if not (weights := Path(folder, f"without-{source}.safetensors")).exists():
        boxed = [each for part in BOXED for each in find_boxed(DATA / part) if is_other(each.path)]
        unboxed = [each for part in UNBOXED for each in find_scans(DATA / part) if is_other(each)]
        others = Sources(boxed, sydney=DATA / "sydney", unboxed=unboxed)
        write_weights(weights, train_detector(others, start, None, Run())[0])
    return weights


def leave_out(folder, start="towns"):
    tallies = defaultdict(Tally)
    for source, part in SOURCES.items():
        score(find_boxed(DATA / part), tallies, without(source, folder, start))
    return tallies


def print_tallies(tallies):
    def share(part, whole):
        return f"{part} of {whole} ({part / whole:.0%})" if whole else "none"

    print_header("Scans", "Kind", "Found", "Right", "Mean confidence", "Calibration error")
    for name, tally in sorted(tallies.items()):
        for kind in KINDS:
            found, boxes, right, objects = tally.counts(kind).values()
            shares = share(found, boxes), share(right, objects)
            print_row(name, kind, *shares, *tally.calibration(kind).values())


if __name__ == "__main__":
    arguments = sized(sys.argv[1:], ["objects/train/kitti"]) or ["objects/test"]
    if arguments[0] == "--leave-out":
        print_tallies(leave_out(*arguments[1:]))
    else:
        files = few(find_boxed(DATA / arguments[0]))
        print_tallies(score(files, defaultdict(Tally), *arguments[1:]))
