"""One stream, with every kind of odd scan, gives the same bytes whichever way it is cleaned."""

import copy
import gc
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import desnow
from desnow.cleaning.weather.tracker import in_hindsight
from tests.batch.bags import Ros
from tests.drives import STRICT, drive
from tests.live.graph import running_node

MOUNT = np.float32([1.3, 0, 1.9, 0])
ROW = np.dtype([(name, "f4") for name in ("x", "y", "z", "intensity")])
ODD = ["thinned", "sector", "repeat", "gap", "unreadable", "back", "forward"]


def odd_stream(seed):
    """Each scan's time and rows, or None for the rows of an unreadable one."""
    random, time = np.random.default_rng(seed), 100.0
    scans = [each.rows + MOUNT * (seed % 2) for each in drive(scans=16, speed=4)]
    kinds = ["", *random.permutation([*ODD, *[""] * 8])]
    for rows, kind in zip(scans, kinds, strict=True):
        time += {"back": -3, "forward": 3}.get(kind, 0.125)
        odd = {"thinned": rows[::10], "sector": rows[rows[:, 0] > 3], "unreadable": None}
        if kind != "gap":
            yield time, odd.get(kind, rows)
        if kind == "repeat":
            yield time, rows


def message_of(ros, time, rows):
    message = ros.cloud((np.ones((9, 4), "f4") if rows is None else rows).view(ROW).ravel())
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(int(time * 1e9), 10**9)
    return replace(message, data=message.data[:-5]) if rows is None else message


@pytest.mark.parametrize(("seed", "method"), [(0, STRICT), (1, "raynet"), (2, "raynet")])
def test_every_path_gives_the_same_bytes(tmp_path, cli, seed, method):
    stream, restores = list(odd_stream(seed)), seed == 2
    sound = [(number, *scan) for number, scan in enumerate(stream) if scan[1] is not None]
    settings = {"memory": 3, "restore": restores}
    options = ["-m", method, "--memory", 3, *["--restore"] * restores]

    cleaner = desnow.Cleaner(method, **settings)
    results = [cleaner(rows, time=time) for _, time, rows in sound]
    expected = [each.cloud.xyz.tobytes() for each in results]
    remembered = [each.motion is not None for each in results]
    assert 5 < sum(remembered) < len(results) - 3

    folder = tmp_path / "in"
    folder.mkdir()
    np.savetxt(folder / "times.txt", [time for time, _ in stream])
    for number, (_, rows) in enumerate(stream):
        (folder / f"{number}.bin").write_bytes(b"cut" if rows is None else rows.tobytes())

    def through_folder(workers):
        run = cli("clean", folder, "-o", tmp_path / "out", *options, "--workers", workers, "--json")
        written = [desnow.read(tmp_path / f"out/{number}.bin") for number, *_ in sound]
        assert [cloud.xyz.tobytes() for cloud in written] == expected
        told = json.loads(run.out)
        dated = in_hindsight((r.measurement, r.time, r.motion is not None) for r in results)
        assert [row["level"] for row in told["weather"]] == [each.level for each in dated]
        return told["resumed"]

    assert through_folder(1 + 2 * seed) == 0
    for index in np.random.default_rng(seed).choice(len(sound), 4, replace=False):
        (tmp_path / f"out/{sound[index][0]}.bin").unlink()
    assert through_folder(3 - seed) == len(sound) - 4

    def xyz_of(message):
        rows = np.frombuffer(message.data, "f4").reshape(-1, message.point_step // 4)
        return rows[:, :3].tobytes()

    ros = Ros("mcap")
    messages = [message_of(ros, *scan) for scan in stream]
    bag = ros.write(tmp_path / "bag", [("/points", n, each) for n, each in enumerate(messages)])
    assert cli("clean", bag, "-o", tmp_path / "o", *options, "--workers", 3 - seed).status == 0
    written = ros.decoded(tmp_path / "o", "/points")
    assert [xyz_of(written[number]) for number, *_ in sound] == expected

    with running_node(cleaner=desnow.Cleaner(method, **settings).settings) as graph:
        published = [graph.clean(each) and graph.latest("/points/clean") for each in messages]
    gc.unfreeze()
    assert [xyz_of(published[number]) for number, *_ in sound] == expected


@pytest.mark.parametrize("duplicate", [copy.copy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_used_cleaner_can_be_duplicated_and_both_go_on(duplicate):
    *first, last = (each.rows + MOUNT for each in drive())
    cleaner = desnow.Cleaner(restore=True)
    for rows in first:
        cleaner(rows)
    one, other = duplicate(cleaner)(last), cleaner(last)
    assert one.motion is not None
    assert (one.cloud.rows.tobytes(), one.weather) == (other.cloud.rows.tobytes(), other.weather)


def test_a_cleaners_methods_are_those_of_the_manual():
    assert [name for name in vars(desnow.Cleaner) if name[0] != "_"] == [
        "together",
        "baseline",
        "warm_up",
    ]
