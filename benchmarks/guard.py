"""Counts the guard's mistakes on fresh cases from the training scans and from synthetic streets.

python -m benchmarks.guard [WEIGHTS]
"""

import sys

import desnow
from benchmarks.common import DATA, few, print_header, print_row, sized
from desnow.datasets.semantic_kitti import find_samples
from desnow.methods.raynet.training.curriculum import Curriculum
from desnow.methods.raynet.training.drives import drives_of
from desnow.methods.raynet.training.guard_rules import gather
from desnow.training.augmentation import Example
from desnow.training.unlabelled import Scans

SEED = (1, 0)  # No training draws its cases with this one.


def main(weights="default"):
    model = desnow.load_method(weights=weights).model
    snowy = [Example.of(*each.read()) for each in few(find_samples(DATA / "wads/train")[::3])]
    clear = Scans.under([DATA / "clear/train"]).at_most(sized(100, 1)).examples()
    cases = gather(Curriculum(drives_of(snowy), drives_of(clear)), model, sized(150, 1), SEED)
    print_header("Cases with over 0.25% removed", "Count", "Let through", "Largest share of those")
    for kind, rows in cases.items():
        passed = (rows[:, :-1] @ model.guard[:, :-1].T + model.guard[:, -1] > 0).all(axis=1)
        print_row(kind.value, len(rows), passed.sum(), f"{rows[passed, -1].max(initial=0):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
