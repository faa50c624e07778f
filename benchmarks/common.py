"""What the benchmarks share: the data, the clock, the table and the tiny form.

With DESNOW_TINY=1, a benchmark goes through all its steps in a few seconds, and its figures mean
nothing. tests/test_benchmarks.py runs every module of this folder in that way, without arguments,
and expects a table from `print_row`. To give a benchmark its tiny form:

- write each size as `sized(full, tiny)`, as in `epochs=sized(12, 1)`;
- pass each long list of scans or cases through `few`;
- time with `race` or `medians`, which then call each contender once.
"""

import os
import time
from itertools import islice
from pathlib import Path

import numpy as np

import desnow

DATA = Path(os.environ.get("DESNOW_DATA", Path(__file__).parents[2] / "shared" / "data"))
TINY = os.environ.get("DESNOW_TINY") == "1"
SCANS = {
    "WADS": "wads/test/sequences/36/velodyne/042260.bin",
    "KITTI": "clear/test/kitti_h.bin",
    "nuScenes": "clear/test/nuscenes_d.pcd.bin",
    "Ouster OS1-64": "clear/train/ouster_os1_64.bin",
    "Ouster OS2-128": "clear/test/ouster_os2_128.bin",
}


def sized(full, tiny):
    return tiny if TINY else full


PAUSE = sized(0.05, 0)  # Seconds before a paced call.


def few(items, count=1):
    """A list of all the items, or in the tiny form of the first `count`."""
    return list(islice(items, sized(None, count)))


def raw_array(name):
    """A scan's rows as an (N, 4) array, repeats and empty rows included."""
    cloud = desnow.read(DATA / name)
    return np.column_stack([cloud.xyz, cloud.intensity]).astype(np.float32)


def distinct(rows):
    """The rows as a peer needs them: measurements only, each once, in the file's order."""
    rows = rows[np.isfinite(rows[:, :3]).all(axis=1) & rows[:, :3].any(axis=1)]
    return rows[np.sort(np.unique(rows[:, :3], axis=0, return_index=True)[1])]


def race(contenders, rounds=5, repeats=3):
    """Each contender's times in milliseconds. They take turns, so that noise hits all alike."""
    times = {name: [] for name in contenders}
    for _ in few(range(rounds)):
        for name, contender in contenders.items():
            if not TINY:
                time.sleep(0.02)  # The last contender's OpenMP threads spin for a while.
                contender()
            for _ in few(range(repeats)):
                start = time.perf_counter()
                contender()
                times[name].append(1000 * (time.perf_counter() - start))
    return times


def paced(contenders, rounds=60):
    """As `race`, but every call follows a pause of 50 ms, as it would at a sensor's rate."""
    times = {name: [] for name in contenders}
    for _ in few(range(rounds)):
        for name, contender in contenders.items():
            time.sleep(PAUSE)
            start = time.perf_counter()
            contender()
            times[name].append(1000 * (time.perf_counter() - start))
    return times


def medians(contenders, **counts):
    return {name: float(np.median(times)) for name, times in race(contenders, **counts).items()}


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)
