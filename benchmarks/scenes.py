"""What `find_objects` makes of labelled real scans: clear, in simulated snow, and de-snowed."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

import desnow
from benchmarks.common import DATA, few, print_header, print_row
from desnow.datasets.object_sets import VEHICLES

RATE = 2.0
LEAST_CAR_POINTS = 100


@dataclass(frozen=True)
class Source:
    scans: tuple
    origin: tuple
    cars: tuple
    vehicles: tuple
    people: tuple
    has_instances: bool


KITTI = Source(
    ("clear/train/kitti_e.bin", "clear/test/kitti_i.bin"),
    (0, 0, 0),
    (10, 252),
    (10, 13, 16, 18, 20, 252, 256, 257, 258, 259),
    (30, 254),
    has_instances=True,
)
PANDASET = Source(
    ("clear/vehicle-frame/pandaset_001.bin", "clear/vehicle-frame/pandaset_002.bin"),
    (0, 0, 1.8),
    (13,),
    (13, 14, 15, 16, 17, 19, 20, 22, 23),
    (30, 31),
    has_instances=False,
)


def cars_of(cloud, labels, source):
    """The rows of each car. Without instances, a car is car points within 0.5 m of each other."""
    rows = np.flatnonzero(np.isin(labels & 0xFFFF, source.cars))
    tree = cKDTree(cloud.xyz[rows])
    numbers = (
        labels[rows]
        if source.has_instances
        else connected_components(tree.sparse_distance_matrix(tree, 0.5), directed=False)[1]
    )
    cars = (rows[numbers == number] for number in np.unique(numbers))
    return [car for car in cars if len(car) >= LEAST_CAR_POINTS]


def tally(found, source_rows, classes, cars, source):
    """`source_rows` gives each row's place in the clear scan, or −1 for a flake."""
    counts = Counter(cars=len(cars))
    truth = np.where(source_rows >= 0, classes[source_rows], 0)
    counts["car points"] = np.isin(truth, source.cars).sum()
    counts["people points"] = np.isin(truth, source.people).sum()
    visible = [np.flatnonzero(np.isin(source_rows, car)) for car in cars]
    for each in found:
        if each.label in VEHICLES:
            counts["called vehicles"] += 1
            counts["true vehicles"] += np.isin(truth[each.rows], source.vehicles).mean() > 0.5
            counts["right car points"] += np.isin(truth[each.rows], source.cars).sum()
            counts["found cars"] += any(
                len(np.intersect1d(each.rows, car)) >= len(np.union1d(each.rows, car)) / 2
                for car in visible
            )
        elif each.label == "pedestrian":
            counts["called people"] += 1
            counts["true people"] += np.isin(truth[each.rows], source.people).mean() > 0.5
            counts["right people points"] += np.isin(truth[each.rows], source.people).sum()
        counts["snow objects"] += (source_rows[each.rows] < 0).mean() > 0.5
    return counts


def measure(source, names=None, **settings):
    totals = {"clear": Counter(), "in snow": Counter(), "de-snowed": Counter()}
    for name in few(names or source.scans):
        cloud = desnow.read(DATA / name, origin=source.origin)
        labels = desnow.read_labels((DATA / name).with_suffix(".label"))
        fall = desnow.simulate_snow(cloud, RATE, seed=0)
        cars = cars_of(cloud, labels, source)
        in_snow = np.where(fall.snow, -1, fall.source_rows)
        for weather, scan, source_rows, method in (
            ("clear", cloud, np.arange(len(cloud)), "raynet"),
            ("in snow", fall.cloud, in_snow, None),
            ("de-snowed", fall.cloud, in_snow, "raynet"),
        ):
            found = desnow.find_objects(scan, method, **settings)
            totals[weather] += tally(found, source_rows, labels & 0xFFFF, cars, source)
    return totals


def share(counts, part, whole):
    return f"{counts[part] / counts[whole]:.0%} of {counts[whole]:,}" if counts[whole] else "none"


def print_totals(title, totals):
    for weather, c in totals.items():
        print_row(
            f"{title}, {weather}",
            f"{c['found cars']} of {c['cars']}",
            f"{c['true vehicles']} of {c['called vehicles']}",
            share(c, "right car points", "car points"),
            share(c, "right people points", "people points"),
            f"{c['true people']} of {c['called people']}",
            c["snow objects"],
        )


if __name__ == "__main__":
    print_header(
        "Scans",
        "Cars found",
        "Called vehicles that are",
        "Car points right",
        "Pedestrian points right",
        "Called pedestrians that are",
        "Objects of snow",
    )
    print_totals("KITTI", measure(KITTI))
    print_totals("PandaSet", measure(PANDASET))
