"""The ways to learn without labels, side by side on wads/test.

    python -m benchmarks.unlabelled FOLDER [PICTURES]
    OMP_NUM_THREADS=2 python -m benchmarks.unlabelled OTHER_FOLDER --thesis-size --jobs 7

Whatever weights FOLDER lacks are trained there first, which takes about half an hour. The thesis's
size needs a GPU.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import desnow
from benchmarks import _training as training
from benchmarks.common import DATA, few, print_header, print_row, sized
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.papers.gans.evaluation import TrainedGan, compare
from desnow.papers.gans.models import GANS
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.street import scan_street
from desnow.training.unlabelled import Scans
from desnow.view.assembly import frame_of
from desnow.view.colours import BACKGROUND, TEXT
from desnow.view.judgements import Judgement
from desnow.view.labels import Labels
from desnow.view.pictures.files import write_picture

TEST = few(find_samples(DATA / "wads/test"))
# The options of the GANs, and of the basic segmenter.
DEFAULT_SIZE = "", "--width 16 --sector 12 --epochs 300 --validate-every 50"
THESIS_SIZE = (  # Whole images, with the batch and the rate of CycleGAN's inventors.
    "--image-width 1024 --width 32 --depth 3 --sector 360 --batch 1 --rate 2e-4",
    "--width 32 --depth 3 --epochs 100 --validate-every 10",
)
TINY_SIZE = "--image-width 64 --width 2 --depth 1 --minutes 0.01", "--width 2 --sector 6 --epochs 1"


def prepare(folder):
    """Every second training frame is snowy. The others, cleaned by LiOR, are the clear domain."""
    frames = few(find_scans(DATA / "wads/train"), 2)
    for name, paths in (("winter", frames), ("snowy", frames[::2])):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copyfile(path, folder / name / path.name)
    for name, paths in (("clear", frames[1::2]), ("clear-test", [each.scan for each in TEST])):
        for cloud, path in zip(map(desnow.read, paths), paths, strict=True):
            desnow.write(folder / name / path.name, cloud[~desnow.detect(cloud, "lior")])


def raynet_commands(folder):
    unlabelled = [
        "raynet",
        "--unlabelled",
        folder / "winter",
        *sized([], ["--examples", 4, "--epochs", 1]),
    ]
    return {"raynet-unlabelled": unlabelled, "raynet-adapted": [*unlabelled, "--from", "simulated"]}


def network_commands(folder, size, minutes):
    of_gans, of_segmenter = (options.split() + training.limit(minutes) for options in size)
    snowy, clear = folder / "snowy", folder / "clear"
    commands = {gan: [gan, "--snowy", snowy, "--clear", clear, *of_gans] for gan in GANS}
    for gan in GANS:
        domains = "--snowy", clear, "--clear", clear
        commands[f"{gan}-identity"] = [gan, *domains, "--epochs", 10, *of_gans]
    return commands | {"basic-segmenter": ["basic-segmenter", *training.WADS, *of_segmenter]}


def methods_in(folder, *, with_raynet):
    def load(name, weights):
        lenient = {"any_sensor": True} if name in GANS else {}
        file = training.weights_in(folder, weights)
        return desnow.load_method(name, weights=str(file), **lenient)

    networks = {name: load(name, name) for name in (*reversed(GANS), "basic-segmenter")}
    if not with_raynet:
        return networks
    return {
        "raynet, from nothing": load("raynet", "raynet-unlabelled"),
        "raynet, from simulated": load("raynet", "raynet-adapted"),
        **networks,
        "raynet, simulated": desnow.load_method("raynet", weights="simulated"),
        "lior": desnow.load_method("lior"),
    }


def print_masks(methods):
    print_header("Method", "Precision", "Recall", "F1")
    scans = [(Scan(cloud), snow) for cloud, snow in (sample.read() for sample in TEST)]
    for name, method in methods.items():
        counts = (Confusion.of(method.detect_points(s), s.to_points(snow)) for s, snow in scans)
        total = sum(counts, Confusion())
        print_row(
            name, *(f"{score or 0:.2f}" for score in (total.precision, total.recall, total.f1))
        )


def print_fidelity(name, scores):
    errors = (f"{100 * scores[key]:.2f}" for key in ("median_error", "mean_error", "chamfer"))
    print_row(name, *errors, scores["psnr"], f"{scores['ssim']:.3f}")


def print_corrections(folder):
    clear = Scans(find_scans(folder / "clear-test"))
    trained, on_clear = (
        compare({gan: TrainedGan(folder / f"{gan}{kind}.safetensors") for gan in GANS}, clear, test)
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
    judged = {name: Judgement(method.detect(cloud)) for name, method in shown.items()}
    frame = frame_of(f"A {kind} scan", cloud, judged, Labels.of_mask(snow))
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
        axes.set_title(name, color=TEXT)
        axes.set_axis_off()
    figure.savefig(pictures / f"{kind}-corrected.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    training.add_options(parser)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("pictures", type=Path, nargs="?")
    either.add_argument("--thesis-size", action="store_true", help="the thesis's networks alone")
    arguments = parser.parse_args()
    large = arguments.thesis_size
    size = sized(THESIS_SIZE if large else DEFAULT_SIZE, TINY_SIZE)
    with training.folder_or_temporary(arguments.folder) as folder:
        prepare(folder)
        commands = network_commands(folder, size, arguments.minutes)
        commands |= {} if large else raynet_commands(folder)
        training.train_what_is_missing(folder, commands, arguments.jobs, arguments.seed)
        methods = methods_in(folder, with_raynet=not large)
        print_masks(methods)
        print_corrections(folder)
        if arguments.pictures:
            beams = methods["cyclegan"].runner.design.layout.rows
            draw(arguments.pictures, "real", *TEST[len(TEST) // 2].read(), methods)
            draw(arguments.pictures, "synthetic", *synthetic_scan(beams), methods)


if __name__ == "__main__":
    main()
