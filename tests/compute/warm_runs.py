"""Checks that nothing compiles after a warm-up. Each needs a process that has loaded no kernel.

python -m tests.compute.warm_runs NAME ARGUMENT...
"""

import gc
import importlib
import sys
import warnings
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

import desnow
from desnow.cleaning.cleaner import new_cleaner


def compiled_functions():
    """Those of the modules that are loaded."""
    found = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return [each for each in found if each.__module__.startswith("desnow.")]


def kernels():
    return {f"{f.__module__}.{f.__name__}": set(f.signatures) for f in compiled_functions()}


@contextmanager
def nothing_compiling():
    before = kernels()
    yield
    new = {name: types - before.get(name, set()) for name, types in kernels().items()}
    assert not any(new.values()), {name: types for name, types in new.items() if types}


def _table(xyz, axes, intensity, *, gap=0, lead=0):
    fields = [("lead", f"V{lead}"), ("x", axes), ("gap", f"V{gap}"), ("y", axes), ("z", axes)]
    fields += [("intensity", intensity)] * bool(intensity)
    rows = np.zeros(len(xyz), [each for each in fields if each[1] != "V0"])
    rows["x"], rows["y"], rows["z"] = xyz.T
    if intensity:
        rows["intensity"] = np.arange(len(rows)) % 100
    return desnow.PointCloud(rows)


def layouts(xyz):
    for axes in ("<f4", ">f4", "<f8", ">f8", "<f2", "<i4"):
        yield _table(xyz, axes, None)
    for intensity in ("u1", "<u2", ">u2", "<i4", "<f4", ">f4", "<f8", "?"):
        yield _table(xyz, "<f4", intensity)
    for axes in ("<f4", "<f8"):
        yield _table(xyz, axes, "<f4", gap=4)
        unaligned = _table(xyz, axes, "<f4", lead=1).rows
        yield desnow.PointCloud(np.frombuffer(unaligned.tobytes(), unaligned.dtype))
        yield np.asfortranarray(xyz, axes)
        yield replace(_table(1000 * xyz, axes, "<f4"), units="mm")


def contents(merged):
    """Clouds that take each way through the steps."""
    random = np.random.default_rng(0)
    moved = merged.xyz[merged["sensor"] == 0]
    xyz = moved - np.float32([1.3, 0, 1.9])
    azimuth = np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0]))
    with_empty_rows = np.where(np.arange(len(xyz))[:, None] % 9, moved, np.float32([1.3, 0, 1.9]))
    yield from (merged, replace(merged, origins=(), origin_is_given=False), merged.xyz.copy())
    yield from (random.permutation(merged.xyz), moved, with_empty_rows, xyz[::7], xyz.round(1))
    yield from (xyz[abs(azimuth) < 5], xyz[abs(azimuth) < 60], np.full((9, 3), np.nan), 0 * xyz)
    yield from (xyz[:: len(xyz) // count][:count] for count in (1, 2, 3, 9, 13, 20, 101, 700))
    yield from (xyz[:0], np.vstack([xyz, [1e30, 0, 0]]), random.normal(0, 9, (7000, 3)))
    yield replace(_table(xyz[:8000], "<f4", "u1"), grid=(20, 400))
    yield replace(_table(xyz, "<f4", "u1"), origin=(30, 4, 0))
    yield replace(_table(moved, "<f4", "u1"), seeks_origin=True)
    yield from layouts(xyz)


def tracking(path):
    cloud, cleaner = np.load(path), desnow.Cleaner().warm_up()
    tracker = desnow.Tracker().warm_up()
    with nothing_compiling():
        lists = [tracker(cleaner(cloud[:: 1 + 99 * (n == 3)], time=n / 10)) for n in range(5)]
    assert min(each.track for each in lists[0]) == 1


def stream(path, method):
    cloud = replace(desnow.PointCloud(np.load(path)), origins=((1.3, 0, 1.9), (4.2, -1, 0.8)))
    options = {"restore": True} if method == "raynet" else {"iterations": 2}
    settings = desnow.Cleaner(method, **options).warm_up().settings
    cleaned = 0
    with nothing_compiling():
        for each in contents(cloud):
            cleaner = new_cleaner(settings)
            with suppress(desnow.DesnowError):
                first = cleaner(each, time=0.0, pose=np.eye(4))
                # A scan that merely repeats the last is no witness, so the flakes must move.
                snow, later = first.snow, first.scan.cloud.copy()
                later["z"][snow] = later["z"][snow] * 0.9
                second = cleaner(later, time=0.1, pose=np.eye(4))
                cleaner.together([later[::2], later[1::2]], time=0.2)
                cleaned += len(second.probability) == len(snow)
    assert cleaned >= (20 if "lior" in method else 45), cleaned  # LiOR needs an intensity.


def commands(*lines):
    from desnow.cli import main
    from desnow.cli.every_kernel import run_every_kernel

    run_every_kernel()
    with nothing_compiling():
        for line in lines:
            with pytest.raises(SystemExit, match="0"):
                main(line.split())
    site = Path(desnow.__file__).parents[1]
    for path in site.glob("desnow/**/*.py"):
        parts = path.relative_to(site).with_suffix("").parts
        if b"@kernel" in path.read_bytes() and not {"papers", "training"} & set(parts):
            importlib.import_module(".".join(parts))
    called = {name for each in compiled_functions() for name in each.py_func.__code__.co_names}
    unused = [f for f in compiled_functions() if not f.signatures and f.__name__ not in called]
    assert not unused or not find_spec("torch"), unused  # Some serve only the networks.


if __name__ == "__main__":
    warnings.simplefilter("ignore", desnow.DesnowWarning)
    globals()[sys.argv[1]](*sys.argv[2:])
