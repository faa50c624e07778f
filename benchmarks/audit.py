"""The audit against WADS's labels, its speed, and its figures for unlabelled sequences.

python -m benchmarks.audit [train|test]
"""

import sys
import time
from itertools import combinations

import desnow
from benchmarks.common import DATA, few, print_header, print_row, sized
from desnow.datasets.semantic_kitti import find_samples
from desnow.evaluation.evaluate import ScoringJob, pool

METHODS = ("raynet", "dsor", "dror", "lior", "lior-dsor", "lior-dror")
UNLABELLED = {"train": ["kitti", "pandaset"], "test": ["cadc-heavy", "cadc-light", "radiate"]}
PERIOD = 100  # Milliseconds between WADS's scans.
CLEAR_GAP = 2  # Of F1 by the labels, from which two methods must keep their order.


def agreement(part, methods):
    samples, folder = find_samples(DATA / "wads" / part), DATA / "wads" / part
    samples = few(samples, 5)
    job = ScoringJob(methods, memory=0)
    labelled = {name: each.counts for name, each in pool(job.run(samples)).items()}
    audit = desnow.audit(folder, methods, stop=len(samples))
    estimated = {name: each.counts for name, each in audit.methods.items()}
    print(f"\nwads/{part}: {audit.judged_scans} scans, {audit.unjudged:.1f}% not judged\n")
    print_header(
        "Method", "F1 by labels", "F1 by audit", "Precision", "by audit", "Recall", "by audit"
    )
    for name in methods:
        pair = labelled[name], estimated[name]
        print_row(
            name, *(getattr(c, score) for score in ("f1", "precision", "recall") for c in pair)
        )
    gaps = [
        (labelled[a].f1 - labelled[b].f1, estimated[a].f1 - estimated[b].f1)
        for a, b in combinations(methods, 2)
    ]
    kept = [true * found > 0 for true, found in gaps if abs(true) >= CLEAR_GAP]
    print(f"\n{sum(kept)} of the {len(kept)} pairs that differ by {CLEAR_GAP} keep their order.")


def speed(methods):
    print(f"\nwads/train, from its files; it plays at {PERIOD} ms a scan\n")
    print_header("Methods", "ms a scan", "ms of processor time")
    for names in few([METHODS[:1], METHODS]):
        wall, processor = time.perf_counter(), time.process_time()
        audit = desnow.audit(
            DATA / "wads/train", {n: methods[n] for n in names}, stop=sized(None, 5)
        )
        seconds = time.perf_counter() - wall, time.process_time() - processor
        print_row(", ".join(names), *(1000 * each / audit.scans for each in seconds))


def unlabelled(part, methods):
    for name in few(UNLABELLED[part], 0):
        audit = desnow.audit(DATA / "sequences" / part / name, methods)
        print(
            f"\n{name}: {audit.judged_scans} of {audit.scans} scans, {audit.points:,} points, "
            f"{audit.snow:,} snow, {audit.unjudged:.1f}% not judged\n"
        )
        print_header(
            "Method",
            "Precision",
            "Recall",
            "F1",
            "Scene removed",
            "Removals not judged",
            "Left in open air",
        )
        for method, own in audit.methods.items():
            scores = own.counts.precision, own.counts.recall, own.counts.f1
            print_row(method, *scores, f"{own.scene_removed:.2f}", own.unjudged, own.mean_left)


def main(part=sized("test", "train")):  # noqa: B008
    methods = {name: desnow.load_method(name) for name in few(METHODS, 2)}
    agreement(part, methods)
    speed(methods)
    unlabelled(part, methods)


if __name__ == "__main__":
    main(*sys.argv[1:])
