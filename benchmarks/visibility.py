"""How soon a sensor's faults are reported, how true the visibility is, and whether it cries wolf.

python -m benchmarks.visibility [train]

With `train`, no test folder is read, and the drives are those on which the rules were chosen.
"""

import time
from functools import cache

import numpy as np

import desnow
from benchmarks._drives import MOUNTS, PERIOD, elevations, long_drive, with_flakes, within
from benchmarks.common import DATA, few, print_header, print_row, sized
from benchmarks.weather import PARTS, sequences
from desnow.cleaning.weather.measurement import measure
from desnow.cleaning.weather.report import POOR
from desnow.cleaning.weather.tracker import WeatherTracker
from desnow.io.folders import find_scans
from desnow.methods.base import KeepAll
from desnow.simulation.empty_rays import empty_rays

WIDTH = 20  # Degrees that go blind.
STARTS = few(range(-8, 350, 47))  # Degrees at which they begin.
SHARES = sized((0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95), (0.1, 0.9))
SENSORS = {
    "HDL-64E": "clear/train/kitti_b.bin",
    "HDL-32E": "clear/train/nuscenes_b.pcd.bin",
    "VLP-16": "clear/train/vlp16_a.pcd",
    "OS1-128": "clear/train/ouster_os1_128.bin",
    "Livox": "clear/train/livox_a.pcd",
}


def there_and_back(count, length):
    """The numbers of so many scans, played forwards and backwards."""
    turn = [*range(count), *range(count - 2, 0, -1)]
    return [turn[index % len(turn)] for index in range(length)]


def tracked(measurements, *, timed=True):
    tracker = WeatherTracker()
    return [tracker(each, n * PERIOD if timed else None) for n, each in enumerate(measurements)]


def alarms(weather):
    """As the node gives them: by a blind sector, or by the median visibility of half a second."""
    visibility = [each.visibility for each in weather]
    recent = (np.median(visibility[max(n - 4, 0) : n + 1]) for n in range(len(weather)))
    return [bool(each.blocked or own < POOR) for each, own in zip(weather, recent, strict=True)]


def without(result, hidden):
    """Measure a cleaned scan that lacks some points. Its flakes stay as they were found."""
    scan = result.scan.of_rows(result.scan.first_rows()[~hidden])
    return measure(scan, scan.to_points(result.verdict.snow[~hidden]))


def blind_sectors(results):
    """For each fault: after 1 s of health it lasts for 2 s. Outcomes are counted by the beams."""
    rays = [each.scan.xyz - each.scan.origins[each.scan.sensors] for each in results]
    heights, order = list(map(elevations, rays)), there_and_back(len(results), 40)
    fullest = max((within(rays[0], start, 5) for start in range(0, 360, 5)), key=np.sum)
    low, high = np.quantile(heights[0][fullest], (1 / 3, 2 / 3))
    whole = [without(each, np.zeros(len(each.scan), bool)) for each in results]
    parts = {"all": (-90, 90), "low": (-90, low), "middle": (low, high), "high": (high, 90)}
    for name, (bottom, top) in parts.items():
        for start in STARTS:
            hidden = [
                within(xyz, start, WIDTH) & (bottom <= own) & (own < top)
                for xyz, own in zip(rays, heights, strict=True)
            ]
            solid = (rays[n][hidden[n] & ~results[n].verdict.snow] for n in set(order[:10]))
            if min(within(xyz, start + at, 5).sum() for xyz in solid for at in (0, 5, 10, 15)) < 10:
                continue  # It does not usually have echoes there.
            caked = cache(lambda n, hidden=hidden: without(results[n], hidden[n]))
            played = [caked(n) if 10 <= at < 30 else whole[n] for at, n in enumerate(order)]
            for timed in (True, False):
                blind = [bool(each.blocked) for each in tracked(played, timed=timed)]
                yield name, (1, blind[19], all(blind[19:30]), not blind[39])


def caking(results, seconds):
    """The share of its echoes that a window has taken when the first alarm comes."""
    count, random = round(seconds / PERIOD), np.random.default_rng(0)
    order = there_and_back(min(len(results), 2), count + 10)
    chances = [random.random(len(each.scan)) for each in results[:2]]
    caked = cache(lambda n, percent: without(results[n], chances[n] < percent / 100))
    lost = [2 * round(50 * max(at - 10, 0) / count) for at in range(10 + 3 * count // 5)]
    found = alarms(tracked(map(caked, order, lost)))
    return lost[found.index(True)] if any(found) else np.inf


def of_sequences():
    print_header("Sequence", "Alarms", "Least visibility", "Lost at the alarm, 15 s", "120 s")
    totals = {}
    for name, paths in few(sequences().items()):
        cleaner = desnow.Cleaner()
        results = [cleaner(desnow.read(path)) for path in few(paths, 2)]
        played = [results[n].measurement for n in there_and_back(len(results), 60)]
        weather = tracked(played) + tracked(played, timed=False)
        least = f"{min(each.visibility for each in weather):.2f}"
        lost = (f"{caking(results, sized(seconds, 1))}%" for seconds in (15, 120))
        print_row(name, sum(alarms(weather)), least, *lost)
        for beams, counts in blind_sectors(results[:12]):
            totals[beams] = np.add(totals.get(beams, 0), counts)
    print_header(
        "Blind beams", "Runs", "Reported within 1 s", "Until it clears", "Cleared within 1 s"
    )
    for beams, counts in totals.items():
        print_row(beams, *counts)


def against_the_truth():
    """A faulty scan comes for a second after the clear one. The truth is its share of echoes."""
    print_header("Sensor", "Monotonic", "Error with flakes", "Simulated snow", "Blockage")
    for name, path in few(SENSORS.items()):
        random, scan = np.random.default_rng(0), desnow.clean(desnow.read(DATA / path)).scan
        ranges = scan.ranges[scan.ranges > 1]
        xyz = scan.xyz[scan.ranges > 1].astype(np.float32)
        sky, clear = empty_rays(xyz / ranges[:, None], ranges)[0], desnow.clean(xyz).measurement

        def after_clear(cloud, clear=clear):
            return tracked([clear] + [desnow.clean(cloud).measurement] * 10)[-1]

        swept = [after_clear(with_flakes(xyz, share, random, sky)[0]) for share in SHARES]
        severities, found = np.transpose([(each.severity, each.visibility) for each in swept])
        is_monotonic = (np.diff(severities) > 0).all() and (np.diff(found) < 0).all()
        falls = [desnow.simulate_snow(xyz, rate, seed=1) for rate in few((1, 4, 16, 50))]
        in_snow = [after_clear(f.cloud).visibility - (~f.snow).sum() / len(xyz) for f in falls]
        front, is_low = within(xyz, -20, 120), elevations(xyz) < -2
        masks = [front, front & is_low, front & ~is_low, is_low, ~is_low]
        masks += [random.random(len(xyz)) < share for share in (0.25, 0.5, 0.75)]
        blockage = [after_clear(xyz[~each]).visibility - (~each).mean() for each in few(masks)]
        errors = found - np.subtract(1, SHARES), in_snow, blockage
        print_row(name, is_monotonic, *(f"{np.abs(each).max():.2f}" for each in errors))


def of_long_drives():
    print_header("Sensor", "Seconds", "Seconds with an alarm", "Median visibility")
    for seed, (name, mount) in few(enumerate(MOUNTS.items(), 200 if "test" in PARTS else 100)):
        cleaner = desnow.Cleaner(KeepAll(), origin=(0, 0, 0))
        scans = enumerate(long_drive(mount, sized(600, 3), seed))
        weather = [cleaner(xyz, time=PERIOD * number).weather for number, (xyz, _) in scans]
        median = np.median([each.visibility for each in weather])
        print_row(name, PERIOD * len(weather), PERIOD * sum(alarms(weather)), f"{median:.2f}")


def cost():
    """In processor time on one thread, since both parts take turns for each scan."""
    print_header("Sequence", "Cleaner, ms", "Of which the weather, ms", "Share")
    for name in few(("wads/train", "sequences/train/kitti", "sequences/train/lyft")):
        cleaner, tracker, times = desnow.Cleaner(threads=1).warm_up(), WeatherTracker(), []
        for number, path in enumerate(few(find_scans(DATA / name))):
            cloud, start = desnow.read(path), time.process_time()
            result, middle = cleaner(cloud, time=PERIOD * number), time.process_time()
            measurement = measure(result.scan, result.verdict.snow)
            tracker(measurement, PERIOD * number)
            times.append((middle - start, time.process_time() - middle))
        whole, part = 1000 * np.median(times, axis=0)
        print_row(name, float(whole), f"{part:.2f}", f"{part / whole:.1%}")


if __name__ == "__main__":
    of_sequences()
    against_the_truth()
    of_long_drives()
    cost()
