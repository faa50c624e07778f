"""What transfers: raynet trained without any Ouster scan, on Ouster scans. Takes a few minutes."""

import numpy as np

import desnow
from benchmarks.common import DATA, few, print_header, print_row, sized
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.methods.raynet.model import Model
from desnow.methods.raynet.training.command import train_weights
from desnow.training.run import Run
from desnow.training.unlabelled import Scans


def main():
    others = [path for path in find_scans(DATA / "clear/train") if "ouster" not in path.name]
    snowy, clear = few(find_samples(DATA / "wads/train")), Scans(few(others))
    weights = train_weights(snowy, clear, Scans(), sized(1000, 4), Run(sized(12, 1)))
    model = Model.from_weights(weights)
    print_header("Scan", "Removed when clear", "F1 in simulated snow")
    for path in few(sorted(DATA.glob("clear/*/ouster*"))):
        cloud, counts = desnow.read(path), Confusion()
        for seed, rate in enumerate(few((0.5, 1, 2))):
            fall = desnow.simulate_snow(cloud, rate, seed=seed)
            scan = Scan(fall.cloud)
            counts += Confusion.of(model.probabilities(scan) > 0.5, scan.to_points(fall.snow))
        print_row(path.stem, f"{np.mean(model.probabilities(Scan(cloud)) > 0.5):.3%}", counts.f1)


if __name__ == "__main__":
    main()
