"""Fits the guard's two rules on training scans, and counts the shipped rules' mistakes.

    python -m benchmarks.guard [SEED]

The shipped rules were fitted with seed 0 to the verdicts of the first release's weights, which
err far more often in thinned clouds, as a user's own may. Another seed gives fresh cases.
"""

import sys
from collections import defaultdict
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

import desnow
from benchmarks.common import DATA, few, print_header, print_row, sized
from benchmarks.thinning import measured_rows
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.beams import beam_numbers
from desnow.geometry.index.neighbours import are_isolated
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.methods import guard
from desnow.simulation.draws import log_uniform
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.street import scan_random_street, scan_street
from desnow.training import thinning
from desnow.training.augmentation import Example, snowed_on

RAW, THINNED, EAGER, BLUNT = (
    "raw scans in snow",
    "thinned clear scans",
    "the same, at a threshold of 0.13",
    "the same, with every lone point removed",
)


def in_file_order(path):
    xyz = measured_rows(path).astype(np.float32)
    return Example(xyz, np.zeros(len(xyz), bool), np.ones(len(xyz), np.float32))


def clear_scans(random):
    paths = find_scans(DATA / "clear/train") + [
        find_scans(DATA / folder)[0]
        for folder in ("sequences/train/aimotive", "sequences/train/pandaset", "objects/train")
    ]
    real = [in_file_order(path) for path in few(paths)]
    sparse = [each[beam_numbers(each.xyz) % 2 == 0] for each in real if len(each.xyz) < 50_000]
    streets = [Example.of(scan_random_street(random).cloud) for _ in range(sized(12, 0))]
    return real + sparse + streets


def thinned(clear, random):
    """Mild thinning is the hardest to notice, so it is drawn more often."""
    for _ in range(sized(30, 8)):
        yield thinning.in_turn(clear.xyz, thinning.random_thinnings(random))[0]
    for _ in range(sized(5, 1)):
        for mild in (
            partial(thinning.every_nth, step=random.integers(2, 8)),
            partial(thinning.random_share, share=random.uniform(0.15, 0.7)),
            partial(thinning.voxel_grid, size=random.uniform(0.05, 0.12)),
            partial(thinning.rounded, step=random.uniform(0.03, 0.1)),
        ):
            yield mild(clear.xyz)[0]


def snowy(clear_scans, random):
    def in_snow(cloud):
        rate, seed = log_uniform(random, 0.03, 6), int(random.integers(999))
        return desnow.simulate_snow(cloud, rate, seed=seed).cloud.xyz

    for clear in clear_scans:
        for _ in range(sized(5, 1)):
            yield in_snow(clear.xyz)
            yield snowed_on(clear, random).xyz
        sensor = Sensor(
            spinning(np.linspace(-15, 15, random.choice([8, 16, 24])), random.uniform(0.2, 0.6))
        )
        yield in_snow(scan_street(int(random.integers(1 << 16, 1 << 31)), sensor).cloud)
    for sample in few(find_samples(DATA / "wads/train")[::3]):
        xyz = Example.of(sample.read()[0]).xyz
        yield from (xyz, xyz[beam_numbers(xyz) % 4 == 0], xyz + random.uniform(0, (1.3, 0, 1.9)))
        yield thinning.sector_crop(xyz, random.uniform(0, 360), log_uniform(random, 10, 90))[0]


def gather(seed):
    """For each kind of case, the evidence and the share removed."""
    random, cases = np.random.default_rng(seed), defaultdict(list)
    models = [desnow.load_method(weights=name).model for name in ("default", "simulated")]

    def add(kind, scan, removed):
        if guard.share_of(scan, removed) > guard.NOTED_SHARE:
            cases[kind].append((*guard.weigh(scan, removed), removed.mean()))

    clear = clear_scans(random)
    for xyz in snowy(clear, random):
        scan = Scan(desnow.PointCloud.from_array(xyz), threads=1)
        for model in models:
            add(RAW, scan, model.probabilities(scan) > 0.5)
    for xyz in (xyz for each in clear for xyz in thinned(each, random) if len(xyz) > 50):
        scan = Scan(desnow.PointCloud.from_array(xyz), threads=1)
        for model in models:
            add(THINNED, scan, (probabilities := model.probabilities(scan)) > 0.5)
        add(EAGER, scan, probabilities > 0.13)
        radii = np.maximum(0.02 * scan.ranges, 0.04)
        add(BLUNT, scan, are_isolated(scan.tree, scan.ranges < 25, radii, 2, "l2"))
    return {kind: np.array(rows) for kind, rows in cases.items()}


def fit(cases, weights, without):
    """A rule that leaves one measure out. `weights` gives the cost of a mistake in each kind."""
    used = [name != without for name in guard.Evidence._fields]
    rows = np.vstack([cases[kind] for kind in weights])
    kinds = np.repeat(list(weights), [len(cases[kind]) for kind in weights])
    # Removing a few lone leaves is no reason to refuse a cloud.
    harm = np.where(kinds == BLUNT, np.minimum(rows[:, -1] / 0.05, 1), 1)
    costs = harm * [weights[kind] for kind in kinds]
    fitted = LogisticRegression(C=3, max_iter=1000).fit(rows[:, :-1] * used, kinds == RAW, costs)
    return [*fitted.coef_[0], *fitted.intercept_]


def main(seed=1):
    cases = gather(seed)
    rules = (
        fit(cases, {RAW: 1, THINNED: 2, EAGER: 1}, without="contrast"),
        fit(cases, {RAW: 8, THINNED: 1, EAGER: 1, BLUNT: 1}, without="dense_scene"),
    )
    print(f"Fitted rules: {np.round(rules, 1).tolist()}")
    print_header("Cases with over 0.25% removed", "Count", "Let through", "Largest share of those")
    for kind, rows in cases.items():
        passed = (rows[:, :-1] @ guard.RULES[:, :-1].T + guard.RULES[:, -1] > 0).all(axis=1)
        print_row(kind, len(rows), passed.sum(), f"{rows[passed, -1].max(initial=0):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
