"""Every public function and every command, on a small and a large synthetic input.

python -m benchmarks.interfaces [functions] [commands] [training]
"""

import shlex
import shutil
import sys
import time
from contextlib import chdir
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import desnow
from benchmarks.common import medians, print_header, print_row, sized
from benchmarks.files import command
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import Thing, scan_street
from tests.batch.bags import Ros
from tests.objects.towns import write_boxed

SENSORS = {
    "small": Sensor(spinning(np.linspace(-15, 15, 16), 0.2)),
    "large": Sensor(spinning(np.linspace(-25, 10, sized(128, 16)), sized(0.033, 0.3))),
}
SEED = 777
COMMANDS = (
    "demo",
    "methods",
    "info a/0.bin",
    "clean a/0.bin -o b.pcd --overwrite",
    "clean a/0.bin -o b.pcd --overwrite --restore",
    "clean a -o b --overwrite --report b.html",
    "clean a/0.bin -o b.las --overwrite --mark",
    "info drive.bag",
    "baseline drive.bag -o b.json --overwrite",
    "clean drive -o b --overwrite",
    "clean drive.bag -o b.bag --overwrite",
    "clean drive.bag -o b.bag --overwrite --restore",
    "audit drive",
    "audit drive --report b.html --overwrite",
    "view drive --audit -o b.html --overwrite",
    "view drive --objects -o b.html --overwrite",
    "view a/0.bin -o b.html --overwrite",
    "view a/0.bin -o b.png --overwrite",
    "view a -o b.gif --overwrite",
    "classify objects/car/0.npy",
    "classify --scene a/0.bin -o b.json --overwrite",
    "classify --scene drive.bag -o found --overwrite",
    "evaluate-objects boxed",
    "simulate clear/c.bin -o b.bin --overwrite",
    "prepare a -o prepared --overwrite",
    "evaluate a",
    "evaluate a --report b.html --overwrite",
    "tune a -m dror -o b.json --trials 20 --overwrite",
)
TRAINING = (
    "train raynet --unlabelled a --from default --examples 8 --epochs 1 -o r.safetensors",
    "train restorer a --examples 8 --epochs 1 -o s.safetensors",
    "train salsanext a --epochs 1 --sector 45 -o n.safetensors",
    "export salsanext --weights n.safetensors -o n.onnx",
    "train masked-gan --snowy a --clear clear --epochs 1 -o g.safetensors",
    "evaluate-gans g.safetensors --clear clear --labelled a",
    "train classifier objects --epochs 1 -o c.safetensors",
    "train detector boxed --from default --examples 20 --epochs 1 -o d.safetensors",
    "cross-validate objects --model voxnet-dmp --epochs 1",
    "voxnet-table objects --epochs 1",
    "thesis-tables a --val a --test a --table 8 --seeds 1 --share 0.01 -o tables",
)


def write_inputs(street):
    """Two labelled scans in snow, a clear one, and four views each of a car and a person."""
    desnow.write("clear/c.bin", street.cloud)
    for seed in range(2):
        fall = desnow.simulate_snow(street.cloud, 1.0, seed=seed)
        desnow.write(f"a/{seed}.bin", fall.cloud)
        desnow.write_labels(f"a/{seed}.label", 110 * fall.snow)
    for name, thing in (("car", Thing.VEHICLE), ("person", Thing.PERSON)):
        largest = np.bincount(street.objects[street.things == thing]).argmax()
        for index in range(4):
            desnow.write(f"objects/{name}/{index}.npy", street.cloud[street.objects == largest])


def write_drive(sensor):
    """Five consecutive scans in snow, as a bag, and as a folder with poses, which 16 beams need."""
    ros, messages, frames = Ros("ros1"), [], scan_sequence(SEED, sensor, scans=5, traffic=False)
    for index, frame in enumerate(frames):
        cloud = desnow.simulate_snow(frame.cloud, 1.0, seed=index).cloud
        desnow.write(f"drive/{index}.bin", cloud)
        messages.append(("/points", (index + 1) * 10**8, ros.cloud(cloud.rows)))
    np.savetxt("drive/poses.txt", [frame.pose[:3].ravel() for frame in frames])
    ros.write(Path("drive.bag"), messages)


def functions(street):
    cloud, labels, car = (
        desnow.read("a/0.bin"),
        desnow.read_labels("a/0.label"),
        desnow.read("objects/car/0.npy"),
    )
    snow, jury = desnow.detect(cloud), desnow.vote(["raynet", "dror", "dsor"])
    drive = [desnow.read(path) for path in sorted(Path("drive").glob("*.bin"))]
    there_and_back = [*drive, *drive[-2:0:-1]]
    clouds = cycle(there_and_back)
    messages = cycle([Ros("sqlite").cloud(each.rows) for each in there_and_back])
    cleaner, restoring, live = (
        desnow.Cleaner(),
        desnow.Cleaner(restore=True),
        desnow.MessageCleaner(),
    )
    restored, tracker = cycle(there_and_back), desnow.Tracker()
    cleanings = cycle([cleaner(each) for each in there_and_back])
    calls = {
        "read": lambda: desnow.read("a/0.bin"),
        "write": lambda: desnow.write("b.pcd", cloud),
        "read_labels": lambda: desnow.read_labels("a/0.label"),
        "write_labels": lambda: desnow.write_labels("b.label", labels),
        "cloud[mask]": lambda: cloud[~snow],
        "load_method": desnow.load_method,
        "detect": lambda: desnow.detect(cloud),
        "score": lambda: desnow.score(cloud),
        "vote of three": lambda: jury.detect(cloud),
        "clean": lambda: desnow.clean(cloud),
        "Cleaner": lambda: cleaner(next(clouds)),
        "Cleaner(restore=True)": lambda: restoring(next(restored)),
        "MessageCleaner": lambda: live(next(messages)),
        "audit of five scans": lambda: desnow.audit("drive"),
        "restore": lambda: desnow.restore(cloud, snow),
        "simulate_snow": lambda: desnow.simulate_snow(street.cloud, 1.0),
        "classify": lambda: desnow.classify(car),
        "find_objects": lambda: desnow.find_objects(cloud),
        "Tracker": lambda: tracker(next(cleanings)),
        "Cleaner.baseline": cleaner.baseline,
        "evaluate of two scans": lambda: desnow.evaluate("a"),
        "show, to a page": lambda: desnow.show(cloud, output="b.html"),
    }
    print(f"{len(cloud):,} rows, and a car of {len(car):,}", file=sys.stderr)
    return {name: [median] for name, median in medians(calls, rounds=1).items()}


def whole_processes(lines, repeats):
    def measure(line):
        shutil.rmtree("b", ignore_errors=True)  # Or a folder's second run would only resume.
        start = time.perf_counter()
        _, megabytes = command(*shlex.split(line))
        return time.perf_counter() - start, megabytes

    return {line: min(measure(line) for _ in range(repeats)) for line in lines}


# Whole processes are slow, so of most lines the tests check only that the command takes them.
TABLES = {
    "functions": (functions, ["ms"]),
    "commands": (lambda _: whole_processes(sized(COMMANDS, ["methods"]), sized(2, 1)), ["s", "MB"]),
    "training": (lambda _: whole_processes(sized(TRAINING, []), 1), ["s", "MB"]),
}

if __name__ == "__main__":
    results = {table: [] for table in sys.argv[1:] or TABLES}
    for sensor in SENSORS.values():
        with TemporaryDirectory() as folder, chdir(folder):
            write_inputs(street := scan_street(SEED, sensor))
            write_drive(sensor)
            write_boxed(Path("boxed/0.pcd"), SEED, sensor)
            for table, sizes in results.items():
                sizes.append(TABLES[table][0](street))
    for table, (small, large) in results.items():
        print_header(
            table.title(), *(f"{s.title()}, {u}" for s in SENSORS for u in TABLES[table][1])
        )
        for name in small:
            print_row(f"`{name.replace(' --overwrite', '')}`", *small[name], *large[name])
        print()
