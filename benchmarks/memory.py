"""What memory gains and costs: standing rods, F1, clear sequences, the motion and the time.

    python -m benchmarks.memory [PART]

PART is test unless named. With train, it uses only what may be used to choose settings.
"""

import math
import sys
import time
from functools import cache

import numpy as np

import desnow
from benchmarks.common import DATA, few, print_header, print_row, sized
from benchmarks.rods import marker_rods, standing_in
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import WADS_SNOW, has_class, labels_path
from desnow.geometry.beams import beam_numbers
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.io.poses import POSES, find_beside, read_poses

WARM = 3  # Scans before the first that has a full memory.
WADS = "wads/{}/sequences/36/velodyne"
CLEAR = {"train": ("kitti", "pandaset", "aimotive"), "test": ("radiate",)}
SNOWY = {"train": (), "test": ("cadc-light", "cadc-heavy")}


@cache
def sequence(folder):
    """Its files, its clouds, and their 4×4 poses if it has any."""
    paths = find_scans(DATA / folder)
    file, poses = find_beside(DATA / folder, POSES), None
    if file:
        poses = [np.vstack([each, (0, 0, 0, 1)]) for each in read_poses(file, len(paths))]
    paths = few(paths, WARM + 1)
    return paths, [desnow.read(path) for path in paths], poses


def distinct(cloud):
    return cloud[np.sort(Scan(cloud).first_rows())]


def rod_losses(part, draws, scans=None):
    """The share of the standing rods' points that goes, without memory and with it."""
    _, clouds, poses = sequence(WADS.format(part))
    clouds = [cloud[beam_numbers(cloud.xyz) % 4 == 0] for cloud in map(distinct, clouds[:scans])]
    random, lost, points = np.random.default_rng(0), np.zeros(2), 0
    for _ in range(draws):
        length = min(len(clouds), WARM + 2)
        first = random.integers(len(clouds) - length + 1)
        rods, cleaner = marker_rods(random), desnow.Cleaner()
        for index in range(first, first + length):
            motion = np.linalg.solve(poses[index], poses[first + length // 2])
            rows, numbers = standing_in(clouds[index], [rod.moved(motion) for rod in rods], random)
            is_rod = numbers >= 0
            snow = cleaner(rows).snow
            if index >= first + WARM:
                lost += desnow.detect(rows)[is_rod].sum(), snow[is_rod].sum()
                points += is_rod.sum()
    return lost / points


def f1(part, memory):
    paths, clouds, _ = sequence(WADS.format(part))
    cleaner, counts = desnow.Cleaner(memory=memory), Confusion()
    for path, cloud in zip(paths, clouds, strict=True):
        labelled = has_class(desnow.read_labels(labels_path(path)), [WADS_SNOW])
        result = cleaner(cloud)
        counts += Confusion.of(result.verdict.snow, result.scan.to_points(labelled))
    return counts.f1


def share_removed(folder, memory):
    cleaner = desnow.Cleaner(memory=memory)
    return np.concatenate([cleaner(cloud).verdict.snow for cloud in sequence(folder)[1]]).mean()


def motion_errors(folder):
    """Each step's, in centimetres and degrees; NaN where it is unsure."""
    (_, clouds, poses), cleaner, errors = sequence(folder), desnow.Cleaner(), []
    motions = [cleaner(cloud).motion for cloud in clouds][1:]
    for motion, before, after in zip(motions, poses, poses[1:], strict=False):
        if motion is None:
            errors.append((math.nan, math.nan))
            continue
        gap = np.linalg.solve(after, before) @ motion
        sine = np.linalg.norm(gap[:3, :3] - gap[:3, :3].T) / math.sqrt(8)
        errors.append((100 * np.linalg.norm(gap[:3, 3]), math.degrees(math.asin(sine))))
    return np.array(errors)


def times(folder, threads):
    """Milliseconds for `detect` and for a `Cleaner` with a full memory, taking turns."""
    clouds, cleaner, pairs = sequence(folder)[1], desnow.Cleaner(threads=threads).warm_up(), []
    clock = time.thread_time if threads == 1 else time.perf_counter
    there_and_back = clouds + clouds[-2:0:-1]
    for index in range(sized(200, 1) + WARM):
        # Whichever comes second finds the rows in the processor's cache.
        cloud, pair = there_and_back[index % len(there_and_back)], [0, 0]
        for turn in (index % 2, 1 - index % 2):
            start = clock()
            cleaner(cloud) if turn else desnow.detect(cloud, threads=threads)
            pair[turn] = 1000 * (clock() - start)
        pairs.append(pair)
    return np.transpose(pairs[WARM:])


def main(part="test"):
    clear, snowy = ([f"sequences/{part}/{name}" for name in each[part]] for each in (CLEAR, SNOWY))
    wads = WADS.format(part)
    print_header("Test", "Alone", "With memory")
    print_row("Standing rods lost", *(f"{each:.2%}" for each in rod_losses(part, sized(24, 1))))
    print_row(f"F1 on wads/{part}", *(f"{f1(part, memory):.3f}" for memory in (0, 3)))
    for folder in few(clear, 0):
        print_row(f"Removed from {folder}", *(f"{share_removed(folder, m):.4%}" for m in (0, 3)))

    print()
    print_header("Motion", "Steps", "Unsure", "Within 5 cm and 0.1°", "Median", "Largest")
    for folder in few(each for each in [wads, *clear, *snowy] if sequence(each)[2]):
        errors = motion_errors(folder)
        summaries = np.nanmedian(errors, axis=0), np.nanmax(errors, axis=0)
        counts = np.isnan(errors[:, 0]).sum(), (errors <= (5, 0.1)).all(axis=1).sum()
        print_row(folder, len(errors), *counts, *(f"{a:.1f} cm, {b:.2f}°" for a, b in summaries))

    print()
    print_header("Time", "Threads", "detect, ms", "Cleaner, ms", "Ratio", "Its 99th percentile")
    for folder in few([wads, *(snowy or clear)[:1]]):
        for threads in few((1, 2)):
            alone, whole = times(folder, threads)
            ratios = (each / np.median(alone) for each in np.percentile(whole, (50, 99)))
            medians = float(np.median(alone)), float(np.median(whole))
            print_row(folder, threads, *medians, *(f"{each:.2f}" for each in ratios))


if __name__ == "__main__":
    main(*sys.argv[1:])
