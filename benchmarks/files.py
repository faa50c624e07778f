"""File formats: a folder, bags, and reading and writing."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import open3d

import desnow
from benchmarks.common import DATA, SCANS, TINY, few, medians, print_header, print_row, sized
from tests.batch.bags import Ros

_SCANS = sized(200, 2)


def command(*arguments):
    """The output and the peak megabytes of a whole process."""
    program = (
        "import atexit, sys; from desnow.cli import start; "
        "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); start()"
    )
    run = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return run.stdout, int(run.stderr.split("VmHWM:")[1].split()[0]) // 1000


def flush():
    """Earlier writes must not slow what is timed next."""
    if not TINY:
        os.sync()


def seconds(action):
    flush()
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def archives(folder):
    clouds = [desnow.read(path) for path in few(sorted((DATA / "wads").rglob("*.bin")))]
    clouds = [clouds[index % len(clouds)] for index in range(_SCANS)]

    def make(kind, count):
        path = folder / f"{count}{'.bag' * (kind == 'ros1')}"
        if kind == "folder":
            for index, cloud in enumerate(clouds[:count]):
                desnow.write(path / f"{index}.bin", cloud)
            return path
        ros = Ros(kind)
        return ros.write(
            path,
            (
                ("/points", index, ros.cloud(cloud.rows))
                for index, cloud in enumerate(clouds[:count])
            ),
        )

    def remove(path):
        (shutil.rmtree if path.is_dir() else os.remove)(path)

    def clean(source):
        flush()
        report, megabytes = command(
            "clean", source, "-o", output := folder / f"out{source.suffix}", "--json"
        )
        remove(output)
        return json.loads(report)["seconds"], megabytes

    method = desnow.load_method()
    print_header(
        f"{_SCANS} WADS scans",
        "Cleaning, s",
        "Detection alone, s",
        "Plain copy, s",
        "Ratio",
        "Peak memory, MB",
    )
    for kind in few(("folder", "ros1", "sqlite", "mcap"), 2):
        one, source = make(kind, 1), make(kind, _SCANS)
        rounds = []
        for _ in few(range(3)):
            # Start-up is what a run on one scan takes.
            (loading, _), (cleaning, megabytes) = clean(one), clean(source)
            detecting = seconds(lambda: [method.detect(cloud).any() for cloud in clouds])
            copying = seconds(
                partial(
                    shutil.copytree if source.is_dir() else shutil.copy, source, folder / "copy"
                )
            )
            remove(folder / "copy")
            rounds.append((cleaning - loading, detecting, copying))
        cleaning, detecting, copying = map(median, zip(*rounds, strict=True))
        print_row(
            kind,
            cleaning,
            detecting,
            copying,
            f"{cleaning / max(detecting, copying):.2f}",
            megabytes,
        )
        remove(one)
        remove(source)


def formats(folder):
    cloud = desnow.read(DATA / SCANS["WADS"])
    print_header("A WADS scan as", "Read, ms", "Open3D", "Write, ms", "Open3D")
    for suffix in ("pcd", "ply"):
        path = folder / f"a.{suffix}"
        desnow.write(path, cloud)
        theirs = open3d.t.io.read_point_cloud(str(path))
        contenders = {
            "read": partial(desnow.read, path),
            "their read": partial(open3d.t.io.read_point_cloud, str(path)),
            "write": partial(desnow.write, folder / f"b.{suffix}", cloud),
            "their write": partial(
                open3d.t.io.write_point_cloud, str(folder / f"c.{suffix}"), theirs
            ),
        }
        print_row(f"binary {suffix.upper()}", *medians(contenders).values())


def main():
    with TemporaryDirectory() as folder:
        for table in (formats, archives):
            table(Path(folder))
            print()


if __name__ == "__main__":
    main()
