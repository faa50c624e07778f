"""Simulated snow beside the real snow of WADS, on the same scans with their own snow taken out."""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree

import desnow
from benchmarks.accuracy import distinct_scans
from benchmarks.common import DATA, SCANS, few, medians, print_header, print_row


def describe(name, scans):
    flakes = [cloud.xyz[snow] for cloud, snow in scans]
    ranges = np.linalg.norm(np.concatenate(flakes), axis=1)
    gaps = np.concatenate([cKDTree(xyz).query(xyz, 2)[0][:, 1] for xyz in flakes])
    print_row(
        name,
        f"{100 * np.mean([snow.mean() for _, snow in scans]):.1f}%",
        ", ".join(f"{value:.1f}" for value in np.percentile(ranges, [5, 50, 95])),
        ", ".join(f"{value:.0f}" for value in np.percentile(100 * gaps, [5, 50, 95])),
    )


def main():
    real = list(distinct_scans("wads/test"))
    print_header("Snow", "Share of points", "Range, m", "To the nearest flake, cm")
    describe("Real", real)
    for rate in few((0.5, 1, 2, 5)):
        falls = [
            desnow.simulate_snow(cloud[~snow], rate, seed=seed, returns="dual")
            for seed, (cloud, snow) in enumerate(real)
        ]
        describe(f"Simulated, {rate} mm/h", [(fall.cloud, fall.snow) for fall in falls])

    print()
    print_header("Scan", "simulate_snow, ms", "detect on its result, ms", "Ratio")
    for name, path in few(SCANS.items()):
        cloud = desnow.read(DATA / path)
        simulate = partial(desnow.simulate_snow, cloud)
        times = medians({"simulate": simulate, "detect": partial(desnow.detect, simulate().cloud)})
        print_row(name, *times.values(), times["simulate"] / times["detect"])


if __name__ == "__main__":
    main()
