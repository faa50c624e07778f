"""What raynet takes from marker poles and guy wires that are cast into real snowy scans.

    python -m benchmarks.rods [FOLDER]

FOLDER is under the data's, and is wads/test unless named.
"""

import math
import sys

import numpy as np

import desnow
from benchmarks.accuracy import distinct_scans
from benchmarks.common import few, print_header, print_row
from desnow.geometry.beams import beam_numbers
from desnow.simulation.obstacles import rod
from desnow.simulation.scanning import cast_things

RODS = 24
FEWEST_POINTS = 5


def marker_rods(random):
    """Poles of 25 mm and leaning wires of 10 mm, in turn, 4 to 14 m from the sensor."""
    rods = []
    for number in range(RODS):
        away, azimuth = random.uniform(4, 14), math.tau * (number + random.random() / 2) / RODS
        diameter, lean = (
            (0.01, random.uniform(0.5, 0.9)) if number % 2 else (0.025, random.normal(0, 0.02))
        )
        heading, height = random.uniform(0, math.tau), random.uniform(2, 5)
        figure = rod(diameter, lean, height / math.cos(lean))
        rods.append(figure.at(away * math.cos(azimuth), away * math.sin(azimuth), -2, heading))
    return rods


def with_rods(cloud, every, random):
    """Rows of x, y, z and intensity for every so many beams, and each one's rod or −1."""
    return standing_in(cloud[beam_numbers(cloud.xyz) % every == 0], marker_rods(random), random)


def standing_in(cloud, things, random):
    """The cloud's rows with the things' echoes at intensity 0, and each row's thing or −1."""
    hidden, seen = cast_things(cloud.xyz, things, random, sky=False)
    kept = np.column_stack([cloud.xyz, cloud.intensity])[~hidden]
    rows = np.vstack([kept, np.pad(seen.xyz, ((0, 0), (0, 1)))], dtype=kept.dtype)
    return rows, np.append(np.full(len(kept), -1), seen.things)


def losses(method, scans, every, intensity, draws=2):
    """The share of all the rods' points that is removed, and the largest share of one rod's."""
    random, counts = np.random.default_rng(0), []
    for cloud in scans * draws:
        rows, numbers = with_rods(cloud, every, random)
        own = numbers >= 0
        rows[own, 3] = intensity
        lost = np.bincount(numbers[own], method.detect(rows)[own])
        counts += zip(lost, np.bincount(numbers[own]), strict=True)
    lost, points = np.transpose(counts)
    return lost.sum() / points.sum(), (lost / points.clip(1))[points >= FEWEST_POINTS].max()


def main(folder="wads/test"):
    scans = [cloud for cloud, _ in few(distinct_scans(folder))]
    methods = {name: desnow.load_method(weights=name) for name in few(("default", "simulated"))}
    print_header("Beams", "The rods' intensity", *methods)
    for every, beams in ((1, "all"), (4, "every fourth")):
        for intensity, name in few(((0, "0, as the flakes'"), (3, "3"), (20, "20"))):
            cells = (losses(method, scans, every, intensity) for method in methods.values())
            print_row(beams, name, *(f"{share:.2%} ({worst:.0%})" for share, worst in cells))


if __name__ == "__main__":
    main(*sys.argv[1:])
