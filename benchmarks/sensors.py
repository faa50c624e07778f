"""Finding the sensor, and merged clouds: F1 in real snow, the errors of the origins, and times.

`python -m benchmarks.sensors train` runs on the training data instead of the test data.
"""

import sys
from dataclasses import replace

import numpy as np

import desnow
from benchmarks.common import DATA, few, medians, print_header, print_row, raw_array, sized
from desnow.cleaning.steps import observe
from desnow.datasets.semantic_kitti import WADS_SNOW
from desnow.geometry.merged_clouds import merge
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.io.labels import read_labels
from desnow.sensors.placement import locate, located

MOUNTS = [(0, 0, 0), (1.3, 0, 1.9), (3.4, -0.9, 2.3), (0, 0, 5.5)]
FRAMES_APART = 3
FARTHEST_SHIFT = 15.0  # Metres.
PUBLISHED = {"aimotive": (1.16, 0, 1.68), "argoverse": (1.35, 0, 1.585), "pandaset": None}
"""The sensors of the scans in a vehicle's frame; Argoverse's two are 0.11 m apart."""
TIMED = {
    "WADS": "wads/val/sequences/36/velodyne/042254.bin",
    "KITTI": "clear/train/kitti_a.bin",
    "nuScenes": "clear/train/nuscenes_a.pcd.bin",
    "VLP-16": "clear/train/vlp16_a.pcd",
    "Livox": "clear/train/livox_a.pcd",
}


def wads(part):
    """The first five scans' coordinates, snow and poses."""
    drive = DATA / "wads" / part / "sequences/36"
    poses = np.loadtxt(drive / "poses.txt").reshape(-1, 3, 4)
    for path, pose in list(zip(find_scans(drive / "velodyne"), poses, strict=True))[:5]:
        snow = read_labels(drive / "labels" / f"{path.stem}.label") == WADS_SNOW
        xyz = desnow.read(path).xyz
        rows = np.sort(np.unique(xyz, axis=0, return_index=True)[1])[: sized(None, 20_000)]
        yield xyz[rows], snow[rows], np.vstack([pose, (0, 0, 0, 1)])


def f1(pairs):
    found, truth = map(np.concatenate, zip(*pairs, strict=True))
    return f"{200 * (found & truth).sum() / max(found.sum() + truth.sum(), 1):.2f}"


def shifted_sensors(method, scans):
    print_header("Sensor at", "F1 with no origin given", "F1 taking it to be at 0, 0, 0")
    for mount in few(MOUNTS, 2):
        moved = [(xyz + np.float32(mount), snow) for xyz, snow, _ in few(scans)]
        scores = [
            f1((method.detect(xyz, origin=origin), snow) for xyz, snow in moved)
            for origin in (None, (0, 0, 0))
        ]
        print_row(mount, *scores)


def merged_pair(first, second):
    """Two scans as two sensors of one vehicle, and their snow."""
    mount, pose = np.array(MOUNTS[1]), np.linalg.solve(first[2], second[2])
    parts = (first[0] + mount, second[0] @ pose[:3, :3].T + pose[:3, 3] + mount)
    clouds = [
        replace(desnow.PointCloud.from_array(xyz.astype(np.float32)), origin=origin)
        for xyz, origin in zip(parts, (mount, mount + pose[:3, 3]), strict=True)
    ]
    return merge(clouds), np.append(first[1], second[1])


def merged_clouds(method, scans):
    pairs = few(zip(scans, scans[FRAMES_APART:], strict=False))
    merged = [merged_pair(*pair) for pair in pairs]
    order = [np.random.default_rng(0).permutation(len(snow)) for _, snow in merged]
    cases = {
        "A `sensor` field and the origins": lambda cloud, _: (cloud, None),
        "A `sensor` field alone": lambda cloud, _: (desnow.PointCloud(cloud.rows), None),
        "Origins alone": lambda cloud, _: (cloud.xyz.copy(), cloud.origins),
        "Neither": lambda cloud, _: (cloud.xyz.copy(), None),
        "Neither, and the rows shuffled": lambda cloud, rows: (cloud.xyz[rows], None),
    }
    print_header("Two scans merged", "F1", "Time of a stream's scan, of its parts'")
    alone = [(method.detect(xyz), snow) for pair in pairs for xyz, snow, _ in pair]
    print_row("Each by itself", f1(alone), "1.00")
    for name, case in cases.items():
        results = []
        for (cloud, snow), rows in zip(merged, order, strict=True):
            given, origin = case(cloud, rows)
            cleaner = desnow.Cleaner(method, origin=origin)
            results.append((cleaner(given).snow, snow[rows] if "shuffled" in name else snow))
        times = medians(
            {
                "merged": lambda cleaner=cleaner, given=given: observe(cleaner.settings, [given]),
                "parts": lambda: [
                    method.judge(located(desnow.PointCloud.from_array(xyz)))
                    for xyz, _, _ in pairs[-1]
                ],
            }
        )
        print_row(name, f1(results), f"{times['merged'] / times['parts']:.2f}")


def real_scans(part):
    folders = [DATA / name / part for name in ("clear", "sequences", "objects", "wads")]
    if part == "test":
        folders = [DATA / name for name in ("clear", "sequences", "objects", "wads")]
        folders += [DATA / "snowykitti", DATA / "snow-unlabelled"]
    paths = [path for folder in folders for path in find_scans(folder)]
    return [path for path in paths if path.name != "poses.txt"]


def origin_errors(part):
    """PandaSet publishes no place, so its scans are held to the one found before the shift."""
    random, errors, moved = np.random.default_rng(0), {}, 0
    for path in few(real_scans(part), 2):
        xyz = desnow.read(path).xyz
        names = (*PUBLISHED, "kitti", "nuscenes", "wads", "cadc", "livox")
        kind = next((name for name in names if name in str(path.relative_to(DATA))), "others")
        unshifted = located(desnow.PointCloud.from_array(xyz)).origin
        moved += kind not in PUBLISHED and any(unshifted)
        truth = PUBLISHED.get(kind, (0, 0, 0)) or unshifted
        direction = random.normal(size=3)
        shift = direction / np.linalg.norm(direction) * random.uniform(1, FARTHEST_SHIFT)
        scan = located(desnow.PointCloud.from_array((xyz + shift).astype(np.float32)))
        errors.setdefault(kind, []).append(np.linalg.norm(scan.origins[0] - shift - truth))
    errors["All"] = [error for each in errors.values() for error in each]
    print_header("Scans shifted at random", "Count", "Within 0.2 m", "Median, m", "Worst, m")
    for kind, each in errors.items():
        within = f"{np.mean(np.less(each, 0.2)):.1%}"
        print_row(kind, len(each), within, f"{np.median(each):.2f}", f"{max(each):.2f}")
    print(f"\nScans in their sensor's frame whose origin was changed: {moved}")


def times(method):
    print_header("Times, ms", "raynet", "The check", "Of raynet's", "A search")
    for name, path in few(TIMED.items()):
        rows = raw_array(path)
        raw, shifted = (
            desnow.PointCloud.from_array(rows + np.float32([*mount, 0])) for mount in MOUNTS[:2]
        )
        taken = medians(
            {
                "raynet": lambda raw=raw: method.detect(raw, origin=(0, 0, 0)),
                "check": relocating(Scan(raw)),
                "search": relocating(Scan(shifted)),
            }
        )
        share = f"{taken['check'] / taken['raynet']:.1%}"
        print_row(name, taken["raynet"], f"{taken['check']:.2f}", share, taken["search"])


def relocating(scan):
    state = dict(vars(scan))

    def run():
        vars(scan).update(state)
        locate(scan)

    return run


def main():
    part = sys.argv[1] if sys.argv[1:] else sized("test", "train")
    method, scans = desnow.load_method(), list(wads(part))
    shifted_sensors(method, scans)
    print()
    merged_clouds(method, scans)
    print()
    origin_errors(part)
    print()
    times(method)


if __name__ == "__main__":
    main()
