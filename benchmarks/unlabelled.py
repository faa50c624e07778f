"""The ways to learn without labels, side by side on wads/test.

    python -m benchmarks.unlabelled FOLDER [PICTURES]

Whatever weights FOLDER lacks are trained there first, which takes about half an hour.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import desnow
from benchmarks.common import DATA, print_header, print_row
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.papers.gans.evaluation import TrainedGan as Contestant
from desnow.papers.gans.evaluation import compare
from desnow.papers.gans.models import GANS
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.street import scan_street
from desnow.training.unlabelled import Scans
from desnow.view.colours import BACKGROUND, INK
from desnow.view.frames import Source, make_frame
from desnow.view.pictures import write_picture

TEST = find_samples(DATA / "wads/test")


def prepare(folder):
    """Every second training frame is snowy. The others, cleaned by LiOR, are the clear domain."""
    frames = find_scans(DATA / "wads/train")
    for name, paths in (("winter", frames), ("snowy", frames[::2])):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copyfile(path, folder / name / path.name)
    for name, paths in (("clear", frames[1::2]), ("clear-test", [each.scan for each in TEST])):
        for cloud, path in zip(map(desnow.read, paths), paths, strict=True):
            desnow.write(folder / name / path.name, cloud[~desnow.detect(cloud, "lior")])


def train_what_is_missing(folder):
    wads = DATA.resolve() / "wads"
    commands = {
        "raynet-unlabelled": ["raynet", "--unlabelled", "winter"],
        "raynet-adapted": ["raynet", "--unlabelled", "winter", "--from", "simulated"],
        "basic-segmenter": [
            *("basic-segmenter", wads / "train", "--val", wads / "val"),
            *["--width", "16", "--sector", "12", "--epochs", "300", "--validate-every", "50"],
        ],
    }
    for gan in GANS:
        commands[gan] = f"{gan} --snowy snowy --clear clear".split()
        commands[f"{gan}-identity"] = f"{gan} --snowy clear --clear clear --epochs 10".split()
    for name, arguments in commands.items():
        if not (folder / f"{name}.safetensors").exists():
            command = [sys.executable, "-m", "desnow", "train", *arguments]
            subprocess.run([*command, "-o", f"{name}.safetensors"], cwd=folder, check=True)


def methods_in(folder):
    def load(name, weights):
        lenient = {"any_sensor": True} if name in GANS else {}
        return desnow.load_method(name, weights=str(folder / f"{weights}.safetensors"), **lenient)

    return {
        "raynet, from nothing": load("raynet", "raynet-unlabelled"),
        "raynet, from simulated": load("raynet", "raynet-adapted"),
        **{gan: load(gan, gan) for gan in reversed(GANS)},
        "basic-segmenter": load("basic-segmenter", "basic-segmenter"),
        "raynet, simulated": desnow.load_method("raynet", weights="simulated"),
        "lior": desnow.load_method("lior"),
    }


def print_masks(methods):
    print_header("Method", "Precision", "Recall", "F1")
    scans = [(Scan(cloud), snow) for cloud, snow in (sample.read() for sample in TEST)]
    for name, method in methods.items():
        counts = (Confusion.of(method.detect_points(s), s.to_points(snow)) for s, snow in scans)
        total = sum(counts, Confusion())
        print_row(name, *(f"{score:.2f}" for score in (total.precision, total.recall, total.f1)))


def print_fidelity(name, scores):
    errors = (f"{100 * scores[key]:.2f}" for key in ("median_error", "mean_error", "chamfer"))
    print_row(name, *errors, scores["psnr"], f"{scores['ssim']:.3f}")


def print_corrections(folder):
    clear = Scans(find_scans(folder / "clear-test"))
    trained, on_clear = (
        compare({gan: Contestant(folder / f"{gan}{kind}.safetensors") for gan in GANS}, clear, test)
        for kind, test in (("", TEST), ("-identity", ()))
    )
    print_header("Test", "Median error, cm", "Mean error, cm", "Chamfer, cm", "PSNR", "SSIM")
    for title, results, key in (
        ("identity, trained on clear scans alone", on_clear, "identity"),
        ("identity, trained for use", trained, "identity"),
        ("snowy scans", trained, "corrected"),
    ):
        for gan in reversed(GANS):
            print_fidelity(f"{gan}: {title}", results[gan][key])
    print_fidelity("no correction: snowy scans", trained["cyclegan"]["unchanged"])
    print_header("Generator", *(f"D of {gan}" for gan in GANS))
    for gan in GANS:
        print_row(gan, *(f"{loss:.2f}" for loss in trained[gan]["critic_losses"].values()))


def synthetic_scan(beams):
    """A street made in code, as the WADS sensor would see it in snow."""
    clear = scan_street(5, Sensor(spinning(np.array(beams), 0.2), dual_return=True)).cloud
    clear.intensity[:] = np.ceil(60 * clear.intensity)
    fall = desnow.simulate_snow(clear, 1.0, returns="dual")
    return fall.cloud, fall.snow


def draw(pictures, kind, cloud, snow, methods):
    shown = {name: methods[name] for name in ("raynet, from nothing", *reversed(GANS))}
    source = Source(f"A {kind} scan", cloud, 110 * snow.astype("u4"), snow)
    frame = make_frame(source, shown)
    write_picture(pictures / f"{kind}-masks.png", [frame], None, 20, overwrite=True)

    real, kept = cloud.xyz, ~methods["raynet, from nothing"].detect(cloud)
    clouds = {
        "As recorded": real,
        "raynet and restore": np.vstack([real[kept], desnow.restore(cloud, ~kept).xyz]),
        **{gan: methods[gan].correct(cloud).xyz for gan in reversed(GANS)},
    }
    figure = Figure((15, 3.5), dpi=100, facecolor=BACKGROUND, layout="constrained")
    for axes, (name, xyz) in zip(figure.subplots(1, len(clouds)), clouds.items(), strict=True):
        axes.scatter(xyz[:, 0], xyz[:, 1], 0.15, xyz[:, 2], linewidths=0, vmin=-4, vmax=1.5)
        axes.set(xlim=(-22, 22), ylim=(-22, 22), aspect="equal")
        axes.set_title(name, color=INK)
        axes.set_axis_off()
    figure.savefig(pictures / f"{kind}-corrected.png")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    prepare(folder)
    train_what_is_missing(folder)
    methods = methods_in(folder)
    print_masks(methods)
    print_corrections(folder)
    if sys.argv[2:]:
        beams = methods["cyclegan"].runner.design.layout.rows
        draw(Path(sys.argv[2]), "real", *TEST[2].read(), methods)
        draw(Path(sys.argv[2]), "synthetic", *synthetic_scan(beams), methods)
