"""The speed of a stream against another version's, of `detect` against pykdtree, and in a whiteout.

    python -m benchmarks.speed [CHECKOUT]

CHECKOUT is the root of the other version, and by default this one. Contenders take turns, and every
call follows a pause of 50 ms. It takes under three minutes, once both have compiled their kernels.
"""

import os
import pickle
import subprocess
import sys
import warnings
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import desnow
from benchmarks._drives import with_flakes
from benchmarks.common import (
    DATA,
    PAUSE,
    SCANS,
    distinct,
    few,
    paced,
    print_header,
    print_row,
    raw_array,
    sized,
)
from benchmarks.filters import peer_filter, pykdtree_search
from benchmarks.raynet import MORE_SCANS, search

HERE = Path(__file__).parents[1]
STREAMS = {
    "WADS, heavy snow": "wads/test/sequences/36/velodyne",
    "CADC, heavy snow": "sequences/test/cadc-heavy",
    "KITTI, clear": "sequences/train/kitti",
    "HDL-32E, clear": "sequences/test/radiate",
    **{
        f"{sensor}, clear": (SCANS | MORE_SCANS)[sensor]
        for sensor in ("nuScenes", "Ouster OS1-64", "Ouster OS2-128", "VLP-16", "Livox")
    },
}
"""A lone scan stands for a sensor at rest."""
WARM, ROUNDS = sized(4, 0), sized(20, 1)


def there_and_back(name):
    """A folder's scans in an order that can be repeated, so that memory holds."""
    path = DATA / name
    paths = sorted([*path.glob("*.bin"), *path.glob("*.pcd")]) if path.is_dir() else [path]
    scans = [raw_array(each) for each in few(paths, 2)]
    return scans + scans[-2:0:-1]


@contextmanager
def streamer(checkout):
    if not (checkout / "src" / "desnow").is_dir():
        sys.exit(f"{checkout} is no checkout of desnow")
    with subprocess.Popen(
        [sys.executable, HERE / "benchmarks" / "_streamer.py"],
        env=os.environ | {"PYTHONPATH": str(checkout / "src")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        yield process


def send(process, order):
    pickle.dump(order, process.stdin)
    process.stdin.flush()


def next_time(process):
    send(process, PAUSE)
    return float(process.stdout.readline())


def against_version(checkout):
    print_header("A `Cleaner`", "Threads", "Median, ms", "Slowest", "The other's median", "Ratio")
    with streamer(HERE) as ours, streamer(checkout) as other:
        for stream, name in few(STREAMS.items()):
            scans = there_and_back(name)
            for threads in few((1, 2)):
                for process in (ours, other):
                    send(process, (scans, threads))
                pairs = [(next_time(ours), next_time(other)) for _ in range(WARM + ROUNDS)][WARM:]
                own, others = np.median(pairs, axis=0)
                print_row(stream, threads, own, max(pairs)[0], others, f"{others / own:.2f}")


def print_ratio(names, first, second):
    for contender in [first, second] * WARM:
        contender()
    one, other = map(np.median, paced({"first": first, "second": second}, ROUNDS).values())
    print_row(*names, one, other, f"{other / one:.2f}")


def against_pykdtree():
    """raynet against the search for 9 neighbours, and each LiOR against itself on that tree."""
    print_header("`detect`, on all cores", "Method", "Median, ms", "pykdtree, ms", "Ratio")
    raynet = desnow.load_method()
    for sensor, path in few((SCANS | MORE_SCANS).items()):
        rows = raw_array(path)
        peer = partial(search, distinct(rows)[:, :3].copy())
        print_ratio((sensor, raynet.name), partial(raynet.detect, rows), peer)
    points = distinct(rows := raw_array(SCANS["nuScenes"]))
    for method in few(map(desnow.load_method, ("lior", "lior-dror"))):
        peer = partial(peer_filter, pykdtree_search, method, points[:, :3].copy(), points[:, 3])
        print_ratio(("nuScenes", method.name), partial(method.detect, rows), peer)


def in_whiteout():
    """Simulated flakes stop half the rays of real scans, which keep no intensity."""
    print_header("On one thread", "Call", "Clear, ms", "Half the rays on flakes, ms", "Ratio")
    random, detect = np.random.default_rng(0), desnow.load_method(threads=1).detect

    def stream(scans):
        cleaner, coming = desnow.Cleaner(threads=1), cycle(scans)
        return lambda: cleaner(next(coming))

    for name in few(("KITTI, clear", "HDL-32E, clear", "Ouster OS2-128, clear")):
        clear = [distinct(rows)[:, :3].copy() for rows in there_and_back(STREAMS[name])]
        snowy = [with_flakes(xyz, 0.5, random)[0] for xyz in clear]
        sensor = name.removesuffix(", clear")
        print_ratio((sensor, "`detect`"), partial(detect, clear[0]), partial(detect, snowy[0]))
        if len(clear) > 1:
            print_ratio((sensor, "`Cleaner`"), stream(clear), stream(snowy))


if __name__ == "__main__":
    warnings.simplefilter("ignore", desnow.DesnowWarning)
    against_version(Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE)
    print()
    against_pykdtree()
    print()
    in_whiteout()
