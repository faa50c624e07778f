"""The share that raynet removes from clear scans under each thinning. The bound is 0.3%."""

from functools import partial

import numpy as np

import desnow
from benchmarks.common import DATA, few, print_header, print_row
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.training import thinning

ABOVE_THE_GROUND = partial(thinning.box_crop, low=(-20, -20, -0.8), high=(20, 20, 3))
THINNINGS = {
    "None": [],
    **{
        f"Voxels of {size} m, {'centroids' if centroid else 'first points'}": [
            partial(thinning.voxel_grid, size=size, centroid=centroid)
        ]
        for centroid, sizes in ((True, (0.05, 0.1, 0.2, 0.5, 1)), (False, (0.05, 0.2, 1)))
        for size in sizes
    },
    **{
        f"A random {share:.0%}": [partial(thinning.random_share, share=share)]
        for share in (0.5, 0.25, 0.1, 0.03)
    },
    **{f"One row in {step}": [partial(thinning.every_nth, step=step)] for step in (3, 10, 33)},
    **{f"Rounded to {step} m": [partial(thinning.rounded, step=step)] for step in (0.05, 0.1)},
    "Second returns alone": [thinning.second_returns],
    "A sector of 30°": [partial(thinning.sector_crop, middle=0, width=30)],
    "A box above the ground": [ABOVE_THE_GROUND],
    "That box, a random half, voxels of 0.2 m": [
        ABOVE_THE_GROUND,
        partial(thinning.random_share, share=0.5),
        partial(thinning.voxel_grid, size=0.2),
    ],
}


def measured_rows(path):
    xyz = desnow.read(path).xyz
    return xyz[np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)]


def shares(method, xyz):
    """As it runs, and as the model alone would have it."""
    scan = Scan(desnow.PointCloud.from_array(xyz), centred=True)
    verdicts = method.detect_points(scan), method.model.probabilities(scan) > method.threshold
    return [scan.to_rows(each).sum() / max(len(xyz), 1) for each in verdicts]


def main():
    method = desnow.load_method()
    paths = find_scans(DATA / "clear/test") + find_scans(DATA / "clear/vehicle-frame")[:1]
    scans = {path.name.partition(".")[0]: measured_rows(path) for path in few(paths)}
    print_header("Removed, %", *scans, "Worst without the guard")
    for name, steps in few(THINNINGS.items(), 2):
        guarded, alone = 100 * np.transpose(
            [shares(method, thinning.in_turn(xyz, steps)[0]) for xyz in scans.values()]
        )
        print_row(name, *(f"{share:.2f}" for share in (*guarded, alone.max())))


if __name__ == "__main__":
    main()
