"""Whether the severity means the same on every sensor.

python -m benchmarks.weather [train]

With `train`, no test folder is read.
"""

import sys

import numpy as np
from scipy.stats import spearmanr

import desnow
from benchmarks.common import DATA, few, print_header, print_row, sized
from desnow.io.folders import find_scans

PARTS = ["train"] if sys.argv[1:] == ["train"] else ["train", "test"]
RATES = sized((0.1, 0.25, 0.5, 1, 2, 4, 8), (0.25, 4))  # Millimetres of water an hour.


def clear_scans():
    return [path for part in PARTS for path in find_scans(DATA / "clear" / part)]


def sequences():
    folders = [each for part in PARTS for each in sorted((DATA / "sequences" / part).iterdir())]
    folders += [DATA / "wads" / part for part in (*PARTS, "val")]
    return {str(each.relative_to(DATA)): find_scans(each) for each in folders}


def against_the_rate():
    """Each scan has its own gusts at each rate."""
    print_header("Scan", "Clear", *(f"Rate {rate}" for rate in RATES))
    severities, shares, judged = [], [], []
    for number, path in enumerate(few(clear_scans())):
        cloud = desnow.read(path)
        seeds = enumerate(RATES, number * len(RATES))
        results = [desnow.clean(desnow.simulate_snow(cloud, r, seed=s).cloud) for s, r in seeds]
        severities.append([each.weather.severity for each in results])
        judged += [each.weather.is_known for each in results]
        shares.append([each.verdict.snow.mean() for each in results])
        print_row(
            path.name, desnow.clean(cloud).weather.level, *map("{:.3f}".format, severities[-1])
        )
    print_header(
        "Measure", "Rank correlation with the rate", f"Without the {judged.count(False)} left alone"
    )
    for name, values in (("severity", severities), ("share removed", shares)):
        rates, values = np.tile(RATES, len(values)), np.nan_to_num(np.ravel(values))
        each = (spearmanr(rates[some], values[some])[0] for some in (slice(None), judged))
        print_row(name, *map("{:.3f}".format, each))


def of_real_scans():
    clear = [*clear_scans(), *find_scans(DATA / "clear/vehicle-frame")]
    clear += [path for part in PARTS for path in find_scans(DATA / "objects" / part)]
    print_header("Method", "Clear scans", "Reported clear", "Highest severity")
    for method, paths in few((("raynet", clear), ("dsor", clear_scans()), ("dror", clear_scans()))):
        found = [desnow.clean(desnow.read(path), method).weather for path in few(paths)]
        right = sum(each.level == "clear" for each in found)
        print_row(method, len(found), right, f"{max(each.severity for each in found):.4f}")
    print_header("Scan", "Level", "Severity")
    for path in few(find_scans(DATA / "snow-unlabelled")):
        weather = desnow.clean(desnow.read(path)).weather
        print_row(path.name, weather.level, f"{weather.severity:.4f}")


def of_sequences():
    print_header("Sequence", "Levels", "Median severity")
    for name, paths in few(sequences().items()):
        cleaner = desnow.Cleaner()
        weather = [cleaner(desnow.read(path)).weather for path in few(paths)]
        levels = ", ".join(dict.fromkeys(each.level for each in weather))
        print_row(name, levels, f"{np.median([each.severity for each in weather]):.4f}")


if __name__ == "__main__":
    against_the_rate()
    of_real_scans()
    of_sequences()
