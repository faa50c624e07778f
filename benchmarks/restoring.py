"""How true restored points are, and how long they take.

python -m benchmarks.restoring [PICTURE]
"""

import sys
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import cKDTree

import desnow
from benchmarks.common import DATA, few, medians, print_header, print_row, sized
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.registration.motion import Landmarks, Registered, register
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.restoring.restorer import CONFIDENCE, Restorer
from desnow.simulation.sensors import random_sensor
from desnow.simulation.street import scan_street
from desnow.training.augmentation import Example

CONFIDENCES = np.linspace(0.05, 0.95, 19)
STRICTER = 0.7  # A confidence for those who want fewer wrong points.
COLUMNS = "Rays", "With a point, %", "Within 0.2 m, %", "Over 1 m off, %"
SKIES = sized(12, 2)


@dataclass(frozen=True)
class Case:
    xyz: np.ndarray
    snow: np.ndarray
    truth: np.ndarray
    """The range behind each flake: infinite for the sky, and NaN where it is not known."""
    earlier: tuple = ()

    def indexed(self):
        scan = Scan(desnow.PointCloud.from_array(self.xyz))
        return scan, scan.to_points(self.snow)


def directions(xyz):
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


def hidden_echoes(sample):
    """A real scan, less the surface echoes that lie behind flakes on the same ray."""
    example = Example.of(*sample.read())
    xyz, snow = example.xyz.astype(np.float64), example.snow
    ranges, surface = np.linalg.norm(xyz, axis=1), np.flatnonzero(~snow)
    angles, nearest = cKDTree(directions(xyz[surface])).query(directions(xyz))
    behind = snow & (angles < 3e-4) & (ranges[surface[nearest]] > ranges)
    kept = np.ones(len(xyz), np.bool_)
    kept[surface[nearest[behind]]] = False
    truth = np.where(behind, ranges[surface[nearest]], np.nan)
    return Case(example.xyz[kept], snow[kept], truth[kept])


def as_recorded(sample):
    example = Example.of(*sample.read())
    return Case(example.xyz, example.snow, None)


def with_earlier(samples, count, earlier_case=hidden_echoes):
    """From the fourth scan on, each with so many before it, and the motions that we measure."""
    scans = [earlier_case(sample).indexed() for sample in samples]
    marks = [Landmarks.of(scan, ~snow) for scan, snow in scans]
    steps = [register(*pair) for pair in pairwise(marks)]
    cases = []
    for last in range(3, len(samples)):
        earlier, motion = [], np.eye(4)
        for index in range(last - 1, last - 1 - count, -1):
            motion = steps[index] @ motion
            earlier.append(Registered(*scans[index], motion))
        cases.append(replace(hidden_echoes(samples[last]), earlier=tuple(earlier)))
    return cases


def in_a_stream():
    samples = few(find_samples(DATA / "wads/test"), 4)
    three, recorded = with_earlier(samples, 3), with_earlier(samples, 3, as_recorded)
    print_header("Earlier scans", "Weights", "Confidence", *COLUMNS)
    for name, cases, weights, confidence in few(
        [
            ("3", three, "default", CONFIDENCE),
            ("3", three, "default", STRICTER),
            ("3, with their second echoes", recorded, "default", CONFIDENCE),
            ("1", [replace(c, earlier=c.earlier[:1]) for c in three], "default", CONFIDENCE),
            ("0", [replace(c, earlier=()) for c in three], "default", CONFIDENCE),
            ("3", three, "simulated", CONFIDENCE),
            ("0", [replace(c, earlier=()) for c in three], "simulated", CONFIDENCE),
        ]
    ):
        print_row(name, weights, f"{confidence:.2f}", *score(cases, confidence, weights))
    restorer, (scan, snow) = Restorer(), three[0].indexed()
    times = medians(
        {
            "alone": lambda: restorer.restore_points(scan, snow),
            "in a stream": lambda: restorer.restore_points(scan, snow, three[0].earlier),
        }
    )
    print_header(*(f"Restoring {name}, ms" for name in times))
    print_row(*times.values())


def simulated(path):
    """Rays that the simulator only infers to be empty are left out: many face a wall."""
    clear = desnow.read(path)
    fall = desnow.simulate_snow(clear, 2.0, seed=0)
    ranges = np.linalg.norm(clear.xyz, axis=1)[fall.source_rows]
    return Case(
        fall.cloud.xyz, fall.snow, np.where(fall.snow & (fall.source_rows >= 0), ranges, np.nan)
    )


def under_the_sky(seed):
    """A synthetic street, whose empty rays are known, with a flake on a tenth of them."""
    random = np.random.default_rng(seed)
    sensor = replace(random_sensor(random), dropout=0)  # A lost echo is no sky.
    xyz = scan_street(seed, sensor).cloud.xyz
    empty = sensor.directions[cKDTree(directions(xyz)).query(sensor.directions)[0] > 1e-4]
    flakes = empty[(random.random(len(empty)) < 0.1) & (empty[:, 2] > 0)] * 2
    snow = np.arange(len(xyz) + len(flakes)) >= len(xyz)
    return Case(np.vstack([xyz, flakes]).astype(np.float32), snow, np.where(snow, np.inf, np.nan))


def score(cases, confidence=CONFIDENCE, weights="default"):
    """The rays; the share with a point; and of those, the shares within 0.2 m and over 1 m off."""
    errors = []
    for case in cases:
        made = Restorer(confidence, weights).restore_points(*case.indexed(), case.earlier)
        errors.append(abs(np.linalg.norm(made.cloud.xyz, axis=1) - case.truth[made.rows]))
    errors = np.concatenate(errors)
    errors, rays = errors[~np.isnan(errors)], sum((~np.isnan(case.truth)).sum() for case in cases)
    shares = [100 * np.sum(hit) / max(len(errors), 1) for hit in (errors <= 0.2, errors > 1)]
    return int(rays), 100 * len(errors) / rays, *shares


def real_cases():
    return [hidden_echoes(sample) for sample in few(find_samples(DATA / "wads/test"), 3)]


def draw(path, sets):
    figure = Figure(figsize=(9, 3.4), dpi=100, layout="constrained")
    near, far = figure.subplots(1, 2, sharex=True)
    for name, cases in sets.items():
        curve, chosen = np.array([score(cases, each) for each in CONFIDENCES]), score(cases)
        for axes, column in ((near, 2), (far, 3)):
            (line,) = axes.plot(curve[:, 1], curve[:, column], label=name)
            axes.plot(chosen[1], chosen[column], "o", color=line.get_color())
            axes.grid(alpha=0.3)
    near.set(xlabel="Rays that get a point, %", ylabel="Points within 0.2 m, %")
    far.set(xlabel="Rays that get a point, %", ylabel="Points over 1 m off, %")
    near.legend(title="The dot is the default")
    figure.savefig(path)


if __name__ == "__main__":
    every = {path.name: simulated(path) for path in few(find_scans(DATA / "clear/test"))}
    clear = {name: [case] for name, case in every.items() if np.isfinite(case.truth).any()}
    sets = {
        "wads/test, real snow": real_cases(),
        "clear/test, simulated snow": [case for cases in clear.values() for case in cases],
    }
    skies = [under_the_sky(seed) for seed in range(SKIES)]
    print_header("Scans", "Weights", *COLUMNS)
    for weights in ("default", "simulated"):
        for name, cases in (sets | clear if weights == "default" else sets).items():
            print_row(name, weights, *score(cases, weights=weights))
        sky = score(skies, weights=weights)
        print_row("sky in synthetic streets", weights, sky[0], f"{sky[1]:.2f}", "", "")

    gaps = [cKDTree(c.xyz[~c.snow]).query(desnow.restore(c.xyz, c.snow).xyz)[0] for c in skies]
    print(
        f"Of the points in the sky, 90% are within {np.percentile(np.hstack(gaps), 90):.2f} m "
        "of a real one"
    )

    case, raw = sets["wads/test, real snow"][2], find_samples(DATA / "wads/test")[2].read()[0]
    print_header("Scan", "detect, ms", "restore, ms")
    for name, cloud in (("as recorded", raw), ("echoes hidden", case.xyz)):
        snow = desnow.detect(cloud)
        times = medians(
            {
                "detect": lambda cloud=cloud: desnow.detect(cloud),
                "restore": lambda cloud=cloud, snow=snow: desnow.restore(cloud, snow),
            }
        )
        print_row(name, *times.values())
    in_a_stream()
    if sys.argv[1:]:
        draw(sys.argv[1], sets)
