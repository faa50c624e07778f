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
from desnow.io.weights import write_weights

RATE = 2.0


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


def leave_out(folder, tallies):
    from desnow.objects.detector.training.command import Sources, train_detector
    from desnow.training.run import Run

    files = find_boxed(DATA / "objects/train")
    for source in sorted({file.path.parent for file in files}):
        own = [each for each in files if each.path.parent == source]
        others = Sources([each for each in files if each not in own], sydney=DATA / "sydney")
        if not (weights := Path(folder, f"without-{source.name}.safetensors")).exists():
            write_weights(weights, train_detector(others, "towns", None, Run())[0])
        score(own, tallies, weights)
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
        print_tallies(leave_out(arguments[1], defaultdict(Tally)))
    else:
        files = few(find_boxed(DATA / arguments[0]))
        print_tallies(score(files, defaultdict(Tally), *arguments[1:]))
