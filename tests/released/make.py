"""Writes this folder's files with the first release, from synthetic data alone.

They stand for what users have stored, so never make them again with later code. With commit
5150706 unpacked in RELEASE, run: PYTHONPATH=RELEASE/src python tests/released/make.py

`results-avx2.npz` holds that release's scores for the stored GAN, on a processor without AVX-512.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from desnow.nn.checkpoint import Checkpoint
from desnow.nn.objects import ensemble_training
from desnow.weather.sensors import Sensor, spinning
from desnow.weather.street import Thing, scan_street

import desnow
from desnow.cli import main

HERE = Path(__file__).resolve().parent
RELEASE = Path(desnow.__file__).parents[2]
NETWORK = (
    "train salsanext prepared --val prepared --epochs 3 --width 4 --depth 1 --sector 45 "
    "--device cpu --no-mixed-precision"
)


def run(command):
    try:
        main(command.split())
    except SystemExit as ended:
        if ended.code:
            raise


def make_inputs():
    street = scan_street(1, Sensor(spinning(np.linspace(-16, 4, 16), 0.7)))
    fall = desnow.simulate_snow(street.cloud, 3.0, seed=1)
    desnow.write("raw/11/velodyne/0.bin", fall.cloud)
    desnow.write_labels("raw/11/labels/0.label", 110 * fall.snow)
    desnow.write("clear.bin", street.cloud)
    for thing in (Thing.VEHICLE, Thing.BUILDING):
        sizes = np.bincount(street.objects[street.things == thing])
        for place, number in enumerate(np.argsort(-sizes)[:3]):
            points = street.cloud[street.objects == number]
            desnow.write(f"objects/{thing.name.lower()}/{place}.bin", points)
    run("prepare raw -o prepared")
    shutil.copytree("prepared", HERE / "prepared")
    shutil.copy("objects/vehicle/0.bin", HERE / "vehicle.bin")
    shutil.copytree("prepared/sequences/11/velodyne", "in")


def train():
    run("train raynet --examples 24 --epochs 12 -o raynet.safetensors")
    run("train restorer --examples 16 --epochs 4 -o restorer.safetensors")
    run(f"{NETWORK} -o salsanext.safetensors")
    run(
        "train style-cyclegan --snowy in --clear clear.bin --epochs 1 --width 4 --depth 1 "
        "--sector 20 -o gan.safetensors"
    )
    with patch.multiple(ensemble_training, _MEMBERS=2, _HIDDEN=(4,)):  # For a small file.
        run("train classifier objects --epochs 1 -o classifier.safetensors")
    run("train voxnet-dmp objects --epochs 1 -o voxnet.safetensors")
    for path in Path().glob("*.safetensors"):
        shutil.copy(path, HERE)


def interrupt_a_training():
    write = Checkpoint.write

    def write_and_stop(checkpoint, path):
        write(checkpoint, path)
        shutil.copy(path, HERE / "checkpoint.safetensors")
        raise SystemExit

    with patch.object(Checkpoint, "write", write_and_stop), suppress(SystemExit):
        run(f"{NETWORK} -o stopped.safetensors")


def interrupt_raynet():
    write = Checkpoint.write

    def write_and_stop(checkpoint, path):
        write(checkpoint, path)
        if path.stem == "ray-network":
            shutil.copytree(path.parent, HERE / "raynet-checkpoints")
            raise SystemExit

    with patch.object(Checkpoint, "write", write_and_stop), suppress(SystemExit):
        run("train raynet --examples 8 --epochs 2 -o interrupted.safetensors")


def store_results():
    run("tune prepared --method dsor --trials 5 -o parameters.json")
    run("classify --scene in/0.bin --method dsor --weights classifier.safetensors -o objects.json")
    run("clean in -o out --method parameters.json")
    for path in ("parameters.json", "objects.json"):
        shutil.copy(path, HERE)
    shutil.copy("out/.desnow-journal.jsonl", HERE / "journal.jsonl")

    cloud, vehicle = desnow.read("in/0.bin"), desnow.read("objects/vehicle/0.bin")
    snow = desnow.read_labels("prepared/sequences/11/labels/0.label") == 1
    results = {
        "raynet": desnow.score(cloud, weights="raynet.safetensors"),
        "salsanext": desnow.score(cloud, "salsanext", weights="salsanext.safetensors"),
        "gan": desnow.score(cloud, "style-cyclegan", weights="gan.safetensors"),
        "parameters": desnow.detect(cloud, "parameters.json"),
        "restorer": desnow.restore(cloud, snow, weights="restorer.safetensors").xyz,
    }
    for model in ("classifier", "voxnet"):
        found = desnow.classify(vehicle, weights=f"{model}.safetensors").probabilities
        results[model] = [found[label] for label in sorted(found)]
    np.savez_compressed(HERE / "results.npz", **results)

    for page, name in (("README.md", "readme"), ("docs/python.md", "manual")):
        (example,) = re.findall(r"```python\n(.*?)```", (RELEASE / page).read_text(), re.DOTALL)
        (HERE / f"{name}-example.txt").write_text(example)


if __name__ == "__main__":
    for made in ("prepared", "raynet-checkpoints"):
        shutil.rmtree(HERE / made, ignore_errors=True)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        make_inputs()
        train()
        interrupt_a_training()
        interrupt_raynet()
        store_results()
