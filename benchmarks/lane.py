"""What a vehicle would brake for, and what it would not see.

    python -m benchmarks.lane [PART] [WEIGHTS ...]

PART is test unless named. With train, it uses only what may be used to choose settings.
"""

import math
import sys
from functools import cache

import numpy as np

import desnow
from benchmarks.common import few, print_header, print_row, sized
from benchmarks.memory import WADS, WARM, distinct, sequence
from benchmarks.rods import standing_in
from desnow.geometry.beams import beam_numbers
from desnow.methods.raynet.training.look_alikes import Moving
from desnow.simulation import obstacles
from desnow.simulation.figures import Figure
from desnow.simulation.solids import rods, solid

LANES = {
    "test": {
        WADS.format("test"): -20,
        "sequences/test/cadc-heavy": -6,
        "sequences/test/cadc-light": -6,
    },
    "train": {WADS.format("train"): -20},
}
"""Each snowy sequence, and the x at which its lane begins."""
CLEAR = {
    "test": ("sequences/test/radiate", (1, 2)),
    "train": ("sequences/train/kitti", (1, 2, 4)),
}
"""A clear sequence, and the steps between the beams that are kept of it."""
PERIOD = 0.1


def in_lane(xyz, start=-20):
    """Over the road, and outside the vehicle's own box."""
    x, y, z = xyz.T
    is_vehicle = (x > -0.7) & (x < 2.3) & (abs(y) < 0.8)
    return (x > start) & (x < 20) & (abs(y) < 2) & (z > -1.5) & (z < 0.6) & ~is_vehicle


def left_in_lane(method, folder, start=-20, scans=None):
    """Each scan's distinct points there: judged alone, and in a stream from the fourth scan on."""
    counts = []
    for memory in (0, WARM):
        results = map(desnow.Cleaner(method, memory=memory), sequence(folder)[1][:scans])
        counts.append([(in_lane(r.scan.xyz, start) & ~r.verdict.snow).sum() for r in results])
    return np.array(counts[0]), np.array(counts[1][WARM:])


@cache
def scans_of(folder, every=1):
    _, clouds, poses = sequence(folder)
    return [each[beam_numbers(each.xyz) % every == 0] for each in map(distinct, clouds)], poses


def ground_of(cloud):
    near = (np.hypot(cloud["x"], cloud["y"]) < 12) & (abs(cloud["y"]) < 2)
    return float(np.quantile(cloud["z"][near], 0.1))


def with_gust(rows, things, place, random):
    """A gust at 6 ± 1.2 m stops 40% of the rays within 8° of a place's azimuth."""
    ranges = np.linalg.norm(rows[:, :3], axis=1)
    towards = rows[:, :2] @ place > math.cos(math.radians(8)) * np.hypot(*place) * np.hypot(
        *rows.T[:2]
    )
    flakes = random.normal(6, 1.2, len(rows))
    stopped = towards & (random.random(len(rows)) < 0.4) & (flakes < ranges - 0.15) & (flakes > 1)
    rows[stopped, :3] *= (flakes / ranges)[stopped, None]
    rows[stopped, 3], things[stopped] = 0, -1


def passing(method, folder, make, draws, *, every=1, gusts=False, standing=False):
    """Cast moving things into runs of four scans, and judge the last alone and in the stream.

    `make` gives pairs of a thing, as it stands in the last scan, and its velocity.

    Yields:
        The last scan's two results, and each of its rows' thing or −1.
    """
    clouds, poses = scans_of(folder, every)
    for draw in range(draws):
        random = np.random.default_rng(draw)
        last = random.integers(WARM, len(clouds))
        things, cleaner = make(random, ground_of(clouds[last])), desnow.Cleaner(method)
        for index in range(last - WARM, last + 1):
            own = last if standing else index
            motion, seconds = np.linalg.solve(poses[own], poses[last]), PERIOD * (index - last)
            placed = [Moving(*each).after(seconds, motion) for each in things]
            rows, numbers = standing_in(clouds[own], placed, random)
            if standing:  # The one real scan would otherwise be the same scan again.
                rows[:, :3] *= 1 + random.normal(0, 0.01, (len(rows), 1)) / np.linalg.norm(
                    rows[:, :3], axis=1, keepdims=True
                )
            for thing in placed[::2] if gusts else ():
                with_gust(rows, numbers, np.array(thing.foot[:2]), random)
            result = cleaner(rows, pose=poses[own])
        yield (desnow.clean(rows, method), result), numbers


def in_a_ring(random, count, near, far):
    for number in range(count):
        azimuth = math.tau * (number + random.random() / 2) / count
        yield (
            *(random.uniform(near, far) * np.array([math.cos(azimuth), math.sin(azimuth)])),
            azimuth,
        )


def rod_person(tall, echo):
    """Black legs, trunk and head, of which a share of the rays echoes."""
    starts = [(0.12, 0.1, 0), (-0.12, -0.1, 0), (0, 0, 0.85), (0, 0, 1.52)]
    ends = [(0, 0.09, 0.85), (0, -0.09, 0.85), (0, 0, 1.5), (0, 0, 1.75)]
    solids = rods(
        *(np.multiply(each, tall / 1.75) for each in (starts, ends, [0.15, 0.15, 0.36, 0.2]))
    )
    return Figure(solids, (0.4, 0.4, tall), "pedestrian").painted(0, echo)


def black_car(echo=0.03):
    """A body and a cabin, of which a share of the rays echoes and none passes."""
    body = solid((0, 0, 0.55), (4.4, 1.8, 0.7), (0.6, 0.55, 0.1))
    cabin = solid((-0.2, 0, 1.175), (2.8, 1.7, 0.55), taper=(0.55, 0.45, 0.2))
    return Figure.of([body, cabin], (4.4, 1.8, 1.45), "vehicle").painted(0, echo)


def dark_people(random, ground):
    """Adults and children who walk across the rays, and of whose rays 15% to 30% echo."""
    return [
        (
            rod_person(random.choice([1.75, 1.14]), random.uniform(0.15, 0.3)).at(
                x, y, ground, azimuth + math.pi / 2
            ),
            (-1.2 * math.sin(azimuth), 1.2 * math.cos(azimuth)),
        )
        for x, y, azimuth in in_a_ring(random, 12, 6, 11)
    ]


def black_cars(random, ground):
    """Standing at any heading, or coming on at 10 m/s. The near end is 8 to 10 m away."""
    return [
        (
            black_car().at(x, y, ground, heading),
            speed * np.array([math.cos(heading), math.sin(heading)]),
        )
        for x, y, azimuth in in_a_ring(random, 4, 9.5, 11.5)
        for heading, speed in [
            (azimuth + math.pi, 10) if random.random() < 0.5 else (random.uniform(0, 7), 0)
        ]
    ]


def beds_of_stalks(random, ground):
    return [
        (obstacles.stalks(random).at(x, y, ground, 0), (0, 0))
        for x, y, _ in in_a_ring(random, 2, 7, 11)
    ]


def kept_of_each(cases, fewest):
    """Of the things that have so many points: those, and how many stay, alone and in the stream."""
    counts = []
    for results, numbers in cases:
        own = numbers >= 0
        kept = (np.bincount(numbers[own], ~each.snow[own]) for each in results)
        counts += zip(np.bincount(numbers[own]), *kept, strict=True)
    points, *kept = np.reshape(counts, (-1, 3)).T
    return points[points >= fewest], np.array(kept)[:, points >= fewest]


def figures(method, part):
    """Each is a pair: judged alone, and in a stream."""
    found, wads = {}, WADS.format(part)
    for folder, start in few(LANES[part].items()):
        name, counts = (
            folder.removesuffix("/sequences/36/velodyne"),
            left_in_lane(method, folder, start),
        )
        found[f"Echoes left in the lane of {name}"] = [f"{each.mean():.1f}" for each in counts]
        found[f"Scans of {name} with none"] = [
            f"{(each == 0).sum()} of {len(each)}" for each in counts
        ]
    for name, make, draws in (("Dark people", dark_people, 12), ("Black cars", black_cars, 12)):
        cases = passing(method, wads, make, sized(draws, 1), gusts=make is dark_people)
        points, kept = kept_of_each(cases, 10)
        found[f"{name} that lose half"] = [
            f"{(2 * each <= points).sum()} of {len(points)}" for each in kept
        ]
        found[f"{name} left with under three points"] = [(each < 3).sum() for each in kept]
    folder, steps = CLEAR[part]
    for every in few(steps):
        cases = [
            case
            for standing in few((False, True))
            for case in passing(
                method, folder, beds_of_stalks, sized(3, 1), every=every, standing=standing
            )
        ]
        points, kept = kept_of_each(cases, 1)
        levels = [
            sum(results[way].weather.level == "clear" for results, _ in cases) for way in (0, 1)
        ]
        found[f"Stalks lost, one beam in {every}"] = [
            f"{1 - each.sum() / points.sum():.1%}" for each in kept
        ]
        found[f"Scans of those that read clear, one beam in {every}"] = [
            f"{each} of {len(cases)}" for each in levels
        ]
    return found


def main(part="test", *weights):
    weights = weights or few(["default", "simulated"])
    columns = [figures(desnow.load_method(weights=name), part) for name in weights]
    print_header(
        "Test", *(f"{name}, {way}" for name in weights for way in ("alone", "in a stream"))
    )
    for test in columns[0]:
        print_row(test, *(cell for column in columns for cell in column[test]))


if __name__ == "__main__":
    main(*sys.argv[1:])
