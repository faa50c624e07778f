"""Finding a sensor's frame on /tf, and in the other parts of a split recording."""

import numpy as np
import pytest

import desnow
from tests.batch.bags import Ros, padded_rows

PLACE, UNTURNED = (3, 2, 1.5), (0, 0, 0, 1)
OPTIONS = "-m", "dror", "--sensor-frame", "lidar", "--json"


@pytest.fixture(scope="module")
def xyz(fall):
    return fall.cloud.xyz + np.float32(PLACE)


@pytest.fixture(scope="module")
def flakes(xyz):
    found = desnow.detect(xyz, "dror", origin=PLACE).sum()
    assert found != desnow.detect(xyz, "dror").sum()
    return found


def scan(ros, xyz):
    return "/points", 9, ros.cloud(padded_rows(xyz), "base_link")


def link(ros, topic, place=PLACE, parent="base_link", child="lidar", time=1):
    return topic, time, ros.transforms((parent, child, place, UNTURNED))


def write_part(ros, path, messages):
    """A file of its own, whatever the kind."""
    path.parent.mkdir(exist_ok=True)
    if ros.is_ros1:
        return ros.write(path.with_suffix(".bag"), messages)
    (file,) = ros.write(path.parent.parent / path.name, messages).glob(f"{path.name}.*")
    return file.rename(path.with_suffix(file.suffix))


@pytest.mark.parametrize("kind", ["ros1", "sqlite", "mcap"])
def test_a_fixed_link_on_tf_is_used(tmp_path, cli, xyz, flakes, kind):
    ros = Ros(kind)
    messages = [link(ros, "/tf_static", (3, 0, 0), child="roof")]
    for time in (2, 3):
        messages += [
            link(ros, "/tf", (0, 2, 1.5), parent="roof", time=time),
            link(ros, "/tf", (time, 0, 0), "odom", "base_link", time),
        ]
    source = ros.write(
        tmp_path / f"in{ros.suffix}", [*messages, ("/tf", 4, b"junk"), scan(ros, xyz)]
    )
    assert cli("clean", source, "-o", tmp_path / "out", *OPTIONS).json["removed"] == flakes


def test_a_link_that_moves_is_not_used(tmp_path, cli, xyz):
    ros = Ros("ros1")
    moves = [link(ros, "/tf"), scan(ros, xyz), link(ros, "/tf", (3, 2, 2), time=10)]
    run = cli("clean", ros.write(tmp_path / "in.bag", moves), "-o", tmp_path / "out", *OPTIONS)
    assert (run.status, "these move: lidar" in run.err) == (1, True)


@pytest.mark.parametrize("kind", ["ros1", "sqlite", "mcap"])
def test_later_parts_take_the_link_from_the_first(tmp_path, cli, xyz, flakes, kind):
    ros, source, output = Ros(kind), tmp_path / "in", tmp_path / "out"
    first = write_part(ros, source / "drive_0", [link(ros, "/tf_static"), scan(ros, xyz)])
    second = write_part(ros, source / "drive_1", [scan(ros, xyz)])
    if kind == "sqlite":  # A folder with such a first part is a bag that lacks its metadata.
        assert cli("clean", second, "-o", output, *OPTIONS).json["removed"] == flakes
        return
    run = cli("clean", source, "-o", output, *OPTIONS)
    assert (run.json["removed"], f"took it from {first}" in run.err) == (2 * flakes, True)
    (output / second.name).unlink()
    resumed = cli("clean", source, "-o", output, *OPTIONS).json
    assert (resumed["removed"], resumed["resumed"]) == (2 * flakes, 1)


def test_parts_on_a_cluster(tmp_path, cli, xyz, flakes):
    distributed, ros = pytest.importorskip("distributed"), Ros("ros1")
    write_part(ros, tmp_path / "in/drive_0", [link(ros, "/tf_static"), scan(ros, xyz)])
    write_part(ros, tmp_path / "in/drive_1", [scan(ros, xyz)])
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        address = "--scheduler", cluster.scheduler_address
        run = cli("clean", tmp_path / "in", "-o", tmp_path / "out", *OPTIONS, *address)
    assert run.json["removed"] == 2 * flakes


def test_a_link_never_comes_from_another_recording(tmp_path, cli, xyz, flakes):
    ros, folder = Ros("ros1"), tmp_path / "in"
    wrong, right = link(ros, "/tf_static", (0, 0, 0)), link(ros, "/tf_static")
    write_part(ros, folder / "car_2024-01-01-10-00-00_0", [wrong, scan(ros, xyz)])
    write_part(ros, folder / "car_2024-01-01-10-01-00_1", [scan(ros, xyz)])
    write_part(ros, folder / "car_2024-01-02-10-00-00_0", [right, scan(ros, xyz)])
    part = write_part(ros, folder / "car_2024-01-02-10-01-00_1", [scan(ros, xyz)])
    stranger = write_part(ros, folder / "van_1", [scan(ros, xyz)])
    assert cli("clean", part, "-o", tmp_path / "out", *OPTIONS).json["removed"] == flakes
    assert "no fixed link" in cli("clean", stranger, "-o", tmp_path / "out", *OPTIONS).err


@pytest.mark.parametrize("words", [0, 1])
def test_a_part_without_scans_is_copied(tmp_path, cli, xyz, flakes, words):
    ros, source = Ros("ros1"), tmp_path / "in"
    write_part(ros, source / "drive_0", [link(ros, "/tf_static"), scan(ros, xyz)])
    chatter = [("/chatter", 10, ros.make("std_msgs/String", "bye"))] * words
    last = write_part(ros, source / "drive_1", chatter)
    run = cli("clean", source, "-o", tmp_path / "out", *OPTIONS, "--topic", "/points")
    assert (run.json["removed"], "a part with no scans" in run.err) == (flakes, True)
    assert ros.read(tmp_path / "out" / last.name) == ros.read(last)
    assert cli("clean", source, "-o", tmp_path / "scans", "--format", "pcd").status == 0
