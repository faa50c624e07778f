"""The thesis's tables 8 to 13: its networks and their variants, trained by its recipes.

    OMP_NUM_THREADS=1 python -m benchmarks.thesis_tables FOLDER --jobs 9

Whatever weights FOLDER lacks are trained there first on wads/train, which needs a GPU. Each keeps
its best epoch on wads/val, and is scored on wads/test.
"""

import argparse
import math

import desnow
from benchmarks import _training as training
from benchmarks.common import DATA, few, print_header, print_row, sized
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.scan import Scan
from desnow.papers.segmentation.recipes import recipe_for
from desnow.papers.segmentation.runner import load_network

# The tables that a training appears in, its network, and how it differs from the published one.
VARIANTS = (
    ("8, 9, 10", "salsanext", ""),
    ("8", "salsanext", "--no-augment"),
    ("9", "salsanext", "--depth 3"),
    ("10", "salsanext", "--channels range,intensity --dropout 0"),
    ("11, 12", "cylinder3d", ""),
    ("11", "cylinder3d", "--no-augment"),
    ("12", "cylinder3d", "--depth 3"),
    ("13", "polarnet", ""),
    ("13", "polarnet", "--depth 2"),
)
RECIPE = "--preset thesis --validate-every 5" + sized("", " --width 2 --sector 6")


def name_of(model, change):
    return "-".join([model, *change.replace("--", "").replace(",", " ").split()])


def command(model, change, share, minutes):
    epochs = math.ceil(share * recipe_for(model, "thesis").epochs)
    options = f"{RECIPE} --epochs {epochs} {change}".split()
    return [model, *training.WADS, *options, *training.limit(minutes)]


def scores(model, weights, labelled):
    method = desnow.load_method(model, weights=str(weights))
    card, network = method.stored.card, load_network(method.stored)[2]
    counts = (Confusion.of(method.detect_points(s), s.to_points(snow)) for s, snow in labelled)
    total = sum(counts, Confusion())
    percentages = card["best_validation_f1"], total.precision, total.recall, total.f1
    return (
        f"{sum(each.numel() for each in network.parameters()):,}",
        card["recipe"]["epochs"],
        *(f"{score or 0:.2f}" for score in percentages),
    )


def print_tables(folder):
    samples = few(find_samples(DATA / "wads/test"))
    labelled = [(Scan(cloud), snow) for cloud, snow in (sample.read() for sample in samples)]
    print_header(
        "Tables", "Network", "Parameters", "Epochs", "Validation F1", "Precision", "Recall", "F1"
    )
    for tables, model, change in VARIANTS:
        weights = training.weights_in(folder, name_of(model, change))
        title = f"{model} `{change}`" if change else model
        print_row(tables, title, *scores(model, weights, labelled))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    training.add_options(parser)
    parser.add_argument(
        "--share", type=float, default=sized(1, 0.001), help="of the thesis's epochs to run"
    )
    arguments = parser.parse_args()
    commands = {
        name_of(model, change): command(model, change, arguments.share, arguments.minutes)
        for _, model, change in VARIANTS
    }
    with training.folder_or_temporary(arguments.folder) as folder:
        training.train_what_is_missing(folder, commands, arguments.jobs)
        print_tables(folder)


if __name__ == "__main__":
    main()
