"""A map in UTM against the scans that it was gathered from: F1, time and memory.

python -m benchmarks.maps [MILLIONS OF ROWS]
"""

import json
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import laspy
import numpy as np

import desnow
from benchmarks.common import DATA, TINY, print_header, print_row, sized
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.io.poses import read_poses

UTM = np.array([381_000, 5_217_000, 190])
# Linux's own count of the memory, since `getrusage` would include the parent's.
MEASURED = """import sys, time
from desnow.cli import main
try:
    main(sys.argv[1:])
finally:
    status = open("/proc/self/status").read().split()
    print([time.process_time(), int(status[status.index("VmHWM:") + 1])], file=sys.stderr)
"""


def drive(part):
    """Each scan's distinct rows, their labels, and its pose."""
    samples = find_samples(DATA / "wads" / part)
    poses = read_poses(samples[0].scan.parents[1] / "poses.txt", len(samples))
    for sample, pose in zip(samples, poses, strict=True):
        cloud, snow = sample.read()
        rows = np.sort(np.unique(cloud.xyz, axis=0, return_index=True)[1])
        yield cloud[rows], snow[rows], pose


def as_records(cloud, number, pose=None, shift=0):
    """To the millimetre. WADS has no times, so a scan's rows are spread over its 0.1 s."""
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = [0.001] * 3, UTM * (pose is not None)
    las = laspy.LasData(header)
    xyz = cloud.xyz if pose is None else cloud.xyz @ pose[:, :3].T + pose[:, 3] + UTM + shift
    las.x, las.y, las.z = xyz.T
    las.intensity = cloud.intensity.astype(np.uint16)
    las.gps_time = 3e8 + (number + np.arange(len(cloud)) / len(cloud)) / 10
    return las


def accuracy(folder):
    scans, cleaner = list(drive(sized("test", "train")))[:5], desnow.Cleaner()
    snow = np.concatenate([own for _, own, _ in scans])
    found = np.concatenate([cleaner(cloud).snow for cloud, *_ in scans])
    print_header("wads/test", "F1")
    print_row("As scans", f"{Confusion.of(found, snow).f1:.2f}")
    parts = [as_records(cloud, n, pose) for n, (cloud, _, pose) in enumerate(scans)]
    whole, header = np.concatenate([each.points.array for each in parts]), parts[0].header
    orders = {"shuffled": np.random.default_rng(0).permutation(len(snow)), "in order": slice(None)}
    for name in list(orders)[sized(0, 1) :]:
        points = laspy.PackedPointRecord(whole[orders[name]], header.point_format)
        laspy.LasData(header, points).write(folder / "small.las")
        found = desnow.detect(desnow.read(folder / "small.las"))
        print_row(f"As a map, {name}", f"{Confusion.of(found, snow[orders[name]]).f1:.2f}")


def size(folder, rows):
    """The training drive, over and over along a straight road."""
    scans, written = list(drive("train")), 0
    lap = scans[-1][2][:, 3] * len(scans) / (len(scans) - 1)
    (folder / "scans").mkdir()
    header = as_records(scans[0][0], 0, np.eye(4)[:3]).header
    with laspy.open(folder / "map.las", "w", header=header) as file:
        for number in count():
            cloud, _, pose = scans[number % len(scans)]
            file.write_points(as_records(cloud, number, pose, number // len(scans) * lap).points)
            as_records(cloud, number).write(folder / f"scans/{number}.las")
            if (written := written + len(cloud)) >= rows:
                break
    print()
    print_header(f"{written:,} rows in LAS", "Processor's seconds", "Memory, MB")
    for name in ("scans/0.las", "scans", "map.las"):  # The first loads or compiles the kernels.
        command = "clean", folder / name, "-o", folder / "out" / name, "--overwrite"
        run = subprocess.run(
            [sys.executable, "-c", MEASURED, *command], capture_output=True, text=True, check=True
        )
        seconds, kilobytes = json.loads(run.stderr.splitlines()[-1])
        print_row(name, seconds, kilobytes // 1024)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        accuracy(Path(scratch))
        if not TINY:
            size(Path(scratch), 1e6 * float(sys.argv[1] if sys.argv[1:] else 20))
