"""How time and memory grow with a cloud's size, and what awkward shapes cost."""

import subprocess
import sys
from functools import partial

import numpy as np

import desnow
from benchmarks.common import few, medians, print_header, print_row, sized
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.street import scan_street


def _room(count, random):
    """A dense indoor scan: the walls of a small room."""
    rays = random.normal(size=(count, 3))
    return (rays / abs(rays / (3, 2, 1.3)).max(axis=1, keepdims=True)).astype(np.float32)


SHAPES = {
    "equal points": lambda count, _: np.full((count, 3), 1.5, np.float32),
    "one ray": lambda count, random: (random.uniform(1, 100, (count, 1)) * (0.6, 0.7, 0.1)).astype(
        np.float32
    ),
    "dense room": _room,
    "one point at 1e30": lambda count, random: np.vstack(
        [_room(count - 1, random), np.float32([1e30, 0, 0])]
    ),
    "far from the origin": lambda count, random: _room(count, random) + np.array([5e5, 5e6, 200]),
}
METHODS = ("raynet", "dsor", "dror", "lior", "sor", "ror")


def snowy_scan(count):
    """The same street in the same snow, by a sensor with more or fewer rays."""
    beams = round((count / 22) ** 0.5)
    sensor = Sensor(spinning(np.linspace(-25, 3, beams), 360 * beams / count / 1.15))
    rows = desnow.simulate_snow(scan_street(0, sensor).cloud, 1).cloud.rows
    assert len(rows) >= count
    return rows[:count].view(np.float32).reshape(count, 4)


def peak_megabytes(rows, name):
    """Of a whole process that does nothing else."""
    program = (
        "import sys, numpy, desnow; "
        f"desnow.detect(numpy.frombuffer(sys.stdin.buffer.read(), 'f4').reshape(-1, 4), {name!r}); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return (
        int(subprocess.check_output([sys.executable, "-c", program], input=rows.tobytes())) // 1000
    )


def main():
    from pykdtree.kdtree import KDTree

    small, large = snowy_scan(sized(200_000, 10_000)), snowy_scan(sized(2_000_000, 20_000))
    print_header("Method", "200,000 points, ms", "2 million, ms", "Ratio", "Peak memory, MB")
    for name in few(METHODS):
        detect = desnow.load_method(name).detect
        times = medians(
            {"small": partial(detect, small), "large": partial(detect, large)}, repeats=2
        )
        print_row(
            name, *times.values(), times["large"] / times["small"], peak_megabytes(large, name)
        )

    print()
    print_header(
        "A million points", "dsor, ms", "dror, ms", "raynet, ms", "pykdtree's 5 nearest, ms"
    )
    for shape, make in SHAPES.items():
        xyz = make(sized(1_000_000, 5000), np.random.default_rng(0))
        origin = xyz[1].round(-1) * (xyz[1, 0] > 1000)
        points = np.unique(xyz, axis=0)  # On repeats, pykdtree is quadratic.
        ours = {
            name: partial(desnow.load_method(name).detect, xyz, origin=origin)
            for name in ("dsor", "dror", "raynet")
        }
        times = medians(
            ours | {"peer": lambda points=points: KDTree(points).query(points, 5)}, rounds=1
        )
        print_row(shape, *times.values())


if __name__ == "__main__":
    main()
