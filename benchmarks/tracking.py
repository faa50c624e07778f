"""The tracker against the publishers' tracks, in two real sequences from a standing car."""

import json
import time
from collections import Counter, defaultdict

import numpy as np

import desnow
from benchmarks.common import DATA, few, print_header, print_row
from desnow.datasets.boxes import KINDS, find_boxed
from desnow.evaluation.detection import Tally
from desnow.io.poses import read_poses
from desnow.objects.classifier import kind_of

PERIODS = {"lyft": 0.2, "pandaset": 0.1}
SETTLED = 3  # A thing counts from its third sighting on.
MOVING = 1.0  # Metres a second.
REACH = 40  # Metres.


def sequence(name):
    """Each scan, its result from a cleaner, and for each of its boxes the track and the place."""
    files, cleaner = find_boxed(DATA / "sequences/train" / name), desnow.Cleaner(threads=1)
    poses = read_poses(files[0].path.with_name("poses.txt"), len(files))
    for number, (file, pose) in enumerate(zip(few(files, 4), poses, strict=False)):
        scan, boxes = file.read(), json.loads(file.path.with_suffix(".json").read_text())["boxes"]
        places = [(each["track"], pose[:3] @ [*each["centre"], 1]) for each in boxes]
        yield scan, cleaner(scan.cloud, time=number * PERIODS[name]), places


def on_boxes(scan, objects):
    """For each road user's box, the object that has half of its points, if one has."""
    numbers = np.full(len(scan.cloud), len(objects))
    for number, each in enumerate(objects):
        numbers[each.rows] = number
    for box, (kind, rows) in enumerate(zip(scan.kinds, scan.rows_in_boxes(), strict=True)):
        shared = np.bincount(numbers[rows], minlength=len(objects) + 1)[:-1]
        is_near = np.hypot(*scan.boxes[box].centre[:2]) < REACH
        if kind in KINDS and is_near and 2 * shared.max(initial=0) > len(rows):
            yield box, objects[shared.argmax()]


def score(name, scans, find):
    counts, errors, tally, past = Counter(), defaultdict(list), Tally(), defaultdict(list)
    for number, (scan, cleaning, places) in enumerate(scans):
        start = time.process_time()
        objects = find(cleaning)
        errors["ms"].append(1000 * (time.process_time() - start))
        if number >= SETTLED - 1:
            tally.add(scan, objects)
        for box, found in on_boxes(scan, objects):
            past[track := places[box][0]].append(found)
            if len(past[track]) < SETTLED:
                continue
            counts["sightings"] += 1
            counts["label"] += found.label != past[track][-2].label
            counts["kind"] += kind_of(found.label) != kind_of(past[track][-2].label)
            if not hasattr(found, "track"):
                continue
            counts["number"] += found.track != past[track][-2].track
            around = [dict(each[2]).get(track) for each in scans[number - 1 : number + 2]]
            around = [each for each in around if each is not None]
            if scan.kinds[box] == "vehicle" and len(around) > 1:
                true = np.hypot(*(around[-1] - around[0])[:2]) / (len(around) - 1) / PERIODS[name]
                error = abs(np.linalg.norm(found.velocity) - true) if found.velocity else np.inf
                errors["moving" if true > MOVING else "standing"].append(error)
    totals = sum((Counter(tally.counts(kind)) for kind in KINDS), Counter())
    return counts + totals, errors


def main():
    print_header(
        *("Sequence", "By", "Sightings", "Number changes", "Label changes", "Kind changes"),
        *("Found", "False", "Speed error, moving", "standing", "ms"),
    )
    for name in few(PERIODS):
        scans = list(sequence(name))
        for by, find in (("find_objects", desnow.find_objects), ("Tracker", desnow.Tracker())):
            counts, errors = score(name, scans, find)
            medians = (
                f"{np.median(errors[key]):.2f} of {len(errors[key])}" if errors[key] else ""
                for key in ("moving", "standing")
            )
            print_row(
                *(
                    name,
                    by,
                    *(str(counts[key]) for key in ("sightings", "number", "label", "kind")),
                ),
                *(
                    f"{counts['found']} of {counts['boxes']}",
                    str(counts["objects"] - counts["right"]),
                ),
                *(*medians, float(np.median(errors["ms"]))),
            )


if __name__ == "__main__":
    main()
