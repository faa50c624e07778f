"""Writes this folder's files with the second release, from synthetic data alone.

They stand for what users have stored, so never make them again with later code. With commit
fddc245 unpacked in RELEASE, run this file with PYTHONPATH=RELEASE/src:RELEASE.
"""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import desnow
from desnow.cli import main
from desnow.objects.training import ensemble
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import Thing, scan_street
from desnow.training.checkpoint import Checkpoint
from tests.objects.towns import write_boxed

HERE = Path(__file__).resolve().parent
RELEASE = Path(desnow.__file__).parents[2]
SCAN = HERE.parent / "prepared/sequences/11/velodyne/0.bin"
SNOW = desnow.read_labels(SCAN.parents[1] / "labels/0.label") == 1
SENSOR = Sensor(spinning(np.linspace(-16, 4, 16), 0.7))


def run(command):
    try:
        main(command.split())
    except SystemExit as ended:
        if ended.code:
            raise


def make_inputs():
    street = scan_street(1, SENSOR)
    for thing in (Thing.VEHICLE, Thing.BUILDING):
        sizes = np.bincount(street.objects[street.things == thing])
        for place, number in enumerate(np.argsort(-sizes)[:3]):
            points = street.cloud[street.objects == number]
            desnow.write(f"objects/{thing.name.lower()}/{place}.bin", points)
    frames = scan_sequence(3, Sensor(spinning(np.linspace(-18, 10, 32), 0.4)), traffic=False)
    for seed, frame in enumerate(frames):
        desnow.write(f"drive/{seed}.bin", desnow.simulate_snow(frame.cloud, 1, seed=seed).cloud)
    write_boxed(HERE / "boxed/0.pcd", sensor=SENSOR)
    desnow.write("in/0.bin", desnow.read(SCAN))


def train():
    Path("card.json").write_text(json.dumps({"terms": "Treat as CC BY-NC-SA 4.0, for a test."}))
    run("train raynet --examples 48 --epochs 12 --card card.json -o raynet.safetensors")
    run("train restorer --examples 16 --epochs 4 -o restorer.safetensors")
    run(f"train detector {HERE}/boxed --examples 60 --epochs 8 -o detector.safetensors")
    with patch.multiple(ensemble, _MEMBERS=2, _HIDDEN=(4,)):  # For a small file.
        run("train classifier objects --epochs 1 -o classifier.safetensors")
    for path in Path().glob("*.safetensors"):
        shutil.copy(path, HERE)


def interrupt_raynet():
    write = Checkpoint.write

    def write_and_stop(checkpoint, path):
        write(checkpoint, path)
        if path.stem == "ray-network":
            shutil.copytree(path.parent, HERE / "raynet-checkpoints")
            raise SystemExit

    with patch.object(Checkpoint, "write", write_and_stop), suppress(SystemExit):
        run("train raynet --examples 8 --epochs 2 -o interrupted.safetensors")


def store_files():
    run(f"tune {HERE.parent}/prepared --method dror --trials 5 -o parameters.json")
    model = "--method none --weights detector.safetensors"
    run(f"classify --scene {HERE}/boxed/0.pcd {model} -o objects.json")
    listed = json.loads(Path("objects.json").read_text()) | {"scan": "0.pcd"}
    (HERE / "objects.json").write_text(json.dumps(listed))
    run("clean in -o out --method parameters.json")
    shutil.copy("parameters.json", HERE)
    shutil.copy("out/.desnow-journal.jsonl", HERE / "journal.jsonl")
    run("audit drive --method dsor --labels audited")
    for path in Path("audited").rglob("*.*"):
        if path.stem in ("dataset", "000000"):
            (HERE / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, HERE / path)


def store_results():
    cloud, vehicle = desnow.read(SCAN), desnow.read(HERE.parent / "vehicle.bin")
    found = desnow.classify(vehicle, weights="classifier.safetensors").probabilities
    dense = desnow.read(HERE / "audited/sequences/audited/velodyne/000000.pcd")  # Not too thin.
    np.savez_compressed(
        HERE / "results.npz",
        raynet=desnow.score(dense, weights="raynet.safetensors"),
        raynet_without_intensity=desnow.score(dense.xyz, weights="raynet.safetensors"),
        parameters=desnow.detect(cloud, "parameters.json"),
        restorer=desnow.restore(cloud, SNOW, weights="restorer.safetensors").xyz,
        classifier=[found[label] for label in sorted(found)],
    )
    (HERE / "examples").mkdir(exist_ok=True)
    for page in [RELEASE / "README.md", *RELEASE.glob("docs/*.md")]:
        for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            (HERE / "examples" / f"{page.stem.lower()}.txt").write_text(example)


if __name__ == "__main__":
    for made in ("audited", "raynet-checkpoints"):
        shutil.rmtree(HERE / made, ignore_errors=True)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        make_inputs()
        train()
        interrupt_raynet()
        store_files()
        store_results()
