"""The tracker: against the publishers' tracks, in real snow, at a corner, and against DBSCAN.

python -m benchmarks.tracking [WEIGHTS]
"""

import json
import sys
from collections import Counter, defaultdict
from functools import partial
from itertools import chain, pairwise

import numpy as np

import desnow
from benchmarks.common import DATA, distinct, few, medians, print_header, print_row, sized
from desnow.datasets.boxes import KINDS, find_boxed
from desnow.evaluation.detection import Tally
from desnow.geometry.ground import heights_above_ground
from desnow.io.poses import read_poses
from desnow.objects.classes import kind_of
from desnow.simulation.figures import Thing, expanse
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.solids import block
from desnow.simulation.street import scan_from
from desnow.simulation.town import lorries, people, vehicles

PERIODS = {"lyft": 0.2, "pandaset": 0.1}
SETTLED = 3  # A thing counts from its third sighting on.
MOVING = 1.0  # Metres a second.
REACH = 40  # Metres.
SENSOR = Sensor(spinning(np.linspace(-16, 8, 32), 0.4))


def both_ways(cleanings, weights):
    """Each scan's objects, by `find_objects` and by a `Tracker`."""
    alone = [desnow.find_objects(each, weights=weights) for each in cleanings]
    return {"find_objects": alone, "Tracker": list(map(desnow.Tracker(weights=weights), cleanings))}


def sequence(name):
    """Each scan, its result from a cleaner, and for each of its boxes the track and the place."""
    files, cleaner = find_boxed(DATA / "sequences/train" / name), desnow.Cleaner(threads=1)
    poses = read_poses(files[0].path.with_name("poses.txt"), len(files))
    for number, (file, pose) in enumerate(zip(few(files, 3), poses, strict=False)):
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


def score(name, scans, places, lists):
    counts, errors, tally, past = Counter(), defaultdict(list), Tally(), defaultdict(list)
    for number, (scan, objects) in enumerate(zip(scans, lists, strict=True)):
        if number >= SETTLED - 1:
            tally.add(scan, objects)
        for box, found in on_boxes(scan, objects):
            past[track := places[number][box][0]].append(found)
            if len(past[track]) < SETTLED:
                continue
            counts["sightings"] += 1
            counts["label"] += found.label != past[track][-2].label
            if not hasattr(found, "track"):
                continue
            counts["number"] += found.track != past[track][-2].track
            around = [dict(each).get(track) for each in places[number - 1 : number + 2]]
            around = [each for each in around if each is not None]
            if scan.kinds[box] == "vehicle" and len(around) > 1:
                true = np.hypot(*(around[-1] - around[0])[:2]) / (len(around) - 1) / PERIODS[name]
                error = abs(np.linalg.norm(found.velocity) - true) if found.velocity else np.inf
                errors["moving" if true > MOVING else "standing"].append(error)
    return sum((Counter(tally.counts(kind)) for kind in KINDS), counts), errors


def against_boxes(weights):
    print_header(
        *("Sequence", "By", "Sightings", "Changes of number", "Of label", "Found", "False"),
        *("Speed error, moving", "Standing"),
    )
    totals = defaultdict(lambda: (Counter(), defaultdict(list)))

    def show(name, by, counts, errors):
        changes = (counts[key] for key in ("sightings", "number", "label"))
        found = f"{counts['found']} of {counts['boxes']}"
        false = f"{counts['objects'] - counts['right']} of {counts['objects']}"
        speeds = (errors[key] for key in ("moving", "standing"))
        speeds = (f"{np.median(each):.2f} of {len(each)}" if each else "" for each in speeds)
        print_row(name, by, *changes, found, false, *speeds)

    for name in few(PERIODS):
        scans, cleanings, places = zip(*sequence(name), strict=True)
        for by, lists in both_ways(cleanings, weights).items():
            counts, errors = score(name, scans, places, lists)
            show(name, by, counts, errors)
            totals[by][0].update(counts)
            for key, some in errors.items():
                totals[by][1][key] += some
    for by, total in totals.items():
        show("Both", by, *total)


def in_snow(weights):
    """WADS has no boxes, but a vehicle keeps about 33 m ahead, and the own one is within 2.5 m."""
    paths, cleaner = sorted(DATA.glob("wads/train/*/*/velodyne/*.bin")), desnow.Cleaner()
    cleanings = [cleaner(desnow.read(each), time=n / 10) for n, each in enumerate(few(paths, 2))]
    print_header(
        *("WADS", "Sightings of road users", "Changes of label", "Numbers of the vehicle ahead"),
        *("Scans that list the own vehicle", "As a road user"),
    )

    def near(objects, place, metres):
        return [e for e in objects if np.hypot(*np.subtract(e.box.centre[:2], place)) < metres]

    lists = both_ways(cleanings, weights)
    for by, own_lists in lists.items():
        labels = defaultdict(list)  # Without boxes, the tracker says which things are the same.
        for objects, tracked in zip(own_lists, lists["Tracker"], strict=True):
            label_of = {each.rows[0]: each.label for each in objects}
            for each in near(tracked, (0, 0), REACH):
                labels[each.track].append(label_of[each.rows[0]])
        steps = [pair for each in labels.values() for pair in pairwise(each[SETTLED - 2 :])]
        changes = [a != b for a, b in steps if kind_of(a) or kind_of(b)]
        ahead = [max(near(each, (33, 0), 3), key=lambda e: len(e.rows)) for each in own_lists]
        numbers = len({each.track for each in ahead}) if by == "Tracker" else ""
        own = [[kind_of(e.label) for e in near(each, (0, 0), 2.5)] for each in own_lists]
        print_row(by, len(changes), sum(changes), numbers, sum(map(bool, own)), sum(map(any, own)))


def staged(things_at, scans, speed=0.0):
    """Simulated scans of a yard, from a sensor that goes along x; and their cleanings."""
    walls = [block(1, 60, 0, 5, x) for x in (-25, 25)] + [block(60, 1, 0, 5, 0, 20)]
    yard = [expanse(Thing.GROUND, block(99, 99, -1, 0)), expanse(Thing.BUILDING, *walls)]
    frames, cleanings, random = [], [], np.random.default_rng(0)
    cleaner = desnow.Cleaner(origin=(0, 0, 0))
    for time in 0.1 * np.arange(scans):
        pose = np.eye(4)
        pose[0, 3] = speed * time
        frames.append(scan_from([*things_at(time), *yard], SENSOR, pose, random))
        cleanings.append(cleaner(frames[-1].cloud, time=time, pose=pose))
    return frames, cleanings


def delay_at_a_corner(seed, weights):
    """Scans from the detector's first finding a person who steps out, to the tracker's."""
    random = np.random.default_rng(seed)
    person, cover = people.person(random), (vehicles.car(random), lorries.box_truck())[seed % 2]
    x, pace, speed = random.uniform((10, 0.8, 0), (20, 2, 5))
    cover = cover.at(x - 0.6 - cover.size[0] / 2, -1.5 - cover.size[1] / 2, 0)
    frames, cleanings = staged(
        lambda time: [person.at(x, -2.2 - 0.04 * x + pace * time, 0, np.pi / 2), cover],
        sized(14, 2),
        speed,
    )

    def has_person(frame, objects):
        walkers = (each for each in objects if each.label == "pedestrian")
        return any(np.mean(frame.objects[each.rows] == 0) > 0.5 for each in walkers)

    detected, reported = (
        [*map(has_person, frames, lists), True].index(True)
        for lists in both_ways(cleanings, weights).values()
    )
    return reported - detected if 0 < detected < len(frames) else None


def at_corners(weights):
    delays = [delay_at_a_corner(seed, weights) for seed in few(range(40))]
    delays = np.array([each for each in delays if each is not None])
    print_header("Simulated people who step out", "Reported at once", "A scan later", "Later still")
    print_row(len(delays), *map(np.count_nonzero, (delays <= 0, delays == 1, delays > 1)))


def against_dbscan(weights):
    """Open3D is given the points above the ground, and the tracker's stream the raw rows."""
    import open3d

    paths = few(sorted(DATA.glob("sequences/train/kitti/*.bin")), 2)
    clouds = [desnow.read(path) for path in paths]
    points = [distinct(each.xyz).astype(np.float64) for each in clouds]
    standing = [open3d.utility.Vector3dVector(e[heights_above_ground(e) > 0.2]) for e in points]
    theirs = list(map(open3d.geometry.PointCloud, standing))

    def cleaned():
        cleaner = desnow.Cleaner()
        return (cleaner(cloud, time=number / 10) for number, cloud in enumerate(clouds))

    def track(cleanings):
        return map(desnow.Tracker(weights=weights), cleanings)

    def endless(stream):
        """Each call takes the next scan. A race does not time the first of each round."""
        return partial(next, chain.from_iterable(iter(stream, None)))

    cleanings = list(cleaned())
    streams = {
        "cluster_dbscan": lambda: (each.cluster_dbscan(0.4, 10) for each in theirs),
        "find_objects": lambda: (desnow.find_objects(each, weights=weights) for each in clouds),
        "Cleaner and Tracker": lambda: track(cleaned()),
        "Tracker alone": lambda: track(cleanings),
    }
    times = medians({n: endless(each) for n, each in streams.items()}, repeats=len(clouds) - 1)
    print_header(f"KITTI, {len(clouds)} scans", "ms a scan", "Times cluster_dbscan's speed")
    for name, time in times.items():
        print_row(name, time, times["cluster_dbscan"] / time)


if __name__ == "__main__":
    (chosen,) = sized(sys.argv[1:], []) or ["default"]
    for table in (against_boxes, in_snow, at_corners, against_dbscan):
        table(chosen)
        print()
