"""Folders and recordings whose sensors are elsewhere, several, or on two topics."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import desnow
from desnow.io.ros.decoding import POINT_CLOUD2, decode_cloud
from desnow.io.ros.recording import Message, Topic
from desnow.sensors import placement
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.street import scan_street
from desnow.stream.opening import SourceReader
from desnow.stream.second_returns import are_second_returns, with_partners
from tests.batch.bags import PADDED, Ros, padded_rows
from tests.batch.test_folders import contents

MOUNT = np.float32([1.3, 0, 1.9])


def rows_of(message):
    return np.frombuffer(message.data, PADDED)


def test_a_folder_issearch_once_and_alike_however_it_is_run(tmp_path, cli, fall, monkeypatch):
    for index in range(5):
        desnow.write(tmp_path / f"in/{index}.pcd", fall.cloud.xyz[400 * index :] + MOUNT)
    calls, search = [], placement.search
    monkeypatch.setattr(placement, "search", lambda *given: calls.append(1) or search(*given))
    assert cli("clean", tmp_path / "in", "-o", tmp_path / "one", "--workers", 1).status == 0
    assert len(calls) == 1
    assert b"VIEWPOINT 0 0 0 1" in (tmp_path / "one/3.pcd").read_bytes().replace(b".0 ", b" ")
    arguments = "clean", tmp_path / "in", "-o", tmp_path / "three", "--workers", 3, "--json"
    assert cli(*arguments).json["removed"] > 4 * fall.snow.sum()
    for index in (2, 3):
        (tmp_path / f"three/{index}.pcd").unlink()
    assert cli(*arguments).json["resumed"] == 3
    assert contents(tmp_path / "one") == contents(tmp_path / "three")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        cli(
            "clean",
            tmp_path / "in",
            "-o",
            tmp_path / "far",
            "--scheduler",
            cluster.scheduler_address,
        )
    assert contents(tmp_path / "one") == contents(tmp_path / "far")


def test_unrelated_scans_in_a_folder_keep_their_own_sensors(tmp_path, cli, fall):
    places = [MOUNT, MOUNT, 0 * MOUNT, 5 * MOUNT]
    for index, place in enumerate(places):
        desnow.write(tmp_path / f"in/{index}.npy", fall.cloud.xyz + place)
    assert cli("clean", tmp_path / "in", "-o", tmp_path / "out").status == 0
    for index, place in enumerate(places):
        alone = desnow.clean(fall.cloud.xyz + place).cloud.xyz
        np.testing.assert_array_equal(desnow.read(tmp_path / f"out/{index}.npy").xyz, alone)


def test_a_topic_whose_sensor_moves(tmp_path, cli, fall):
    ros, places = Ros("ros1"), [np.float32([400 + 1.3 * step, 70, 2]) for step in range(6)]
    scans = [ros.cloud(padded_rows(fall.cloud.xyz + place), "site") for place in places]
    source = ros.write(tmp_path / "in.bag", [("/points", n, each) for n, each in enumerate(scans)])
    for workers in (1, 3):
        run = cli("clean", source, "-o", tmp_path / f"{workers}.bag", "--workers", workers)
        assert "the first scans of /points were taken from 40" in run.err
    assert (tmp_path / "1.bag").read_bytes() == (tmp_path / "3.bag").read_bytes()
    widths = [each.width for each in ros.decoded(tmp_path / "1.bag", "/points")]
    np.testing.assert_allclose(widths, len(desnow.clean(fall.cloud).cloud), atol=10)
    assert "looks like a map" in cli("clean", source, "-o", tmp_path / "no.bag", "-m", "dror").err
    (topic,) = cli("info", source, "--json").json["topics"]
    np.testing.assert_allclose(topic["origins"], places[:1], atol=0.05)


@pytest.mark.parametrize(
    "options",
    [
        ("--origin", "1.3,0,1.9", "--origin", "4.2,-1,0.8"),
        ("--origin", "/points=1.3,0,1.9", "--origin", "points=4.2,-1,0.8"),
        ("--sensor-frame", "roof", "--sensor-frame", "bumper"),
    ],
)
def test_a_topic_may_have_several_sensors(tmp_path, cli, pair, options):
    ros = Ros("ros1")
    links = [
        ("base_link", name, place, (0, 0, 0, 1))
        for name, place in zip(("roof", "bumper"), pair.origins, strict=True)
    ]
    scan = ros.cloud(padded_rows(pair.xyz), "base_link")
    messages = [("/tf_static", 1, ros.transforms(*links)), ("/points", 2, scan)]
    source = ros.write(tmp_path / "in.bag", messages)
    run = cli("clean", source, "-o", tmp_path / "out.bag", "-m", "dror", "--json", *options)
    assert run.json["removed"] == desnow.detect(pair.xyz, "dror", origin=pair.origins).sum()


def test_info_and_auto(tmp_path, cli, pair, fall):
    desnow.write(tmp_path / "pair.pcd", pair)
    summary = cli("info", tmp_path / "pair.pcd", "--json").json
    np.testing.assert_allclose(summary["origins"], pair.origins, atol=0.05)
    assert "as found from the points" in cli("info", tmp_path / "pair.pcd").out
    arguments = "clean", tmp_path / "pair.pcd", "-o", tmp_path / "out.pcd", "-m", "dror", "--json"
    found = cli(*arguments, "--origin", "auto").json["removed"]
    assert abs(found - desnow.detect(pair, "dror").sum()) < 10


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_second_returns_are_judged_with_their_first(tmp_path, cli, street, kind):
    ros, fall = Ros(kind), desnow.simulate_snow(street.cloud, 1.5, seed=1, returns="dual")
    xyz = fall.cloud.xyz
    rays = KDTree(xyz / np.linalg.norm(xyz, axis=1)[:, None])
    pairs = rays.query_pairs(1e-5, output_type="ndarray")
    # Of a ray's two echoes, the weaker is the second: mostly the flake, and at times the surface.
    is_weaker = fall.snow[pairs] != (np.arange(len(pairs)) % 5 == 0)[:, None]
    is_second = np.isin(np.arange(len(xyz)), pairs[is_weaker])
    parts = {"/os/points": padded_rows(xyz[~is_second]), "/os/points2": padded_rows(xyz[is_second])}

    def message(topic, stamp):
        made = ros.cloud(parts[topic])
        made.header.stamp.sec = stamp
        return made

    # The third scan lacks its second returns, and the last has them first.
    order = [("", 0), ("2", 0), ("", 1), ("", 2), ("2", 1), ("2", 3), ("", 3)]
    messages = [
        (f"/os/points{tail}", time, message(f"/os/points{tail}", stamp))
        for time, (tail, stamp) in enumerate(order)
    ]
    source = ros.write(tmp_path / f"in{ros.suffix}", messages)
    assert not SourceReader().open(source).notes
    output = tmp_path / f"out{ros.suffix}"
    assert "as its second returns" in cli("clean", source, "-o", output, "--workers", 2).err
    assert [each[:2] for each in ros.read(output)] == [each[:2] for each in messages]
    whole = desnow.detect(np.concatenate([xyz[~is_second], xyz[is_second]]))
    expected = xyz[is_second][~whole[-is_second.sum() :]]
    assert len(expected) < 0.5 * is_second.sum()
    for each in ros.decoded(output, "/os/points2"):
        np.testing.assert_array_equal(rows_of(each)["x"], expected[:, 0])
    live = desnow.MessageCleaner().together(*(message(topic, 0) for topic in parts))
    np.testing.assert_array_equal(rows_of(live[1])["x"], expected[:, 0])
    unpacked = cli("clean", source, "-o", tmp_path / "scans", "--format", "npy", "--json")
    assert unpacked.json["scans"] == len(order)


@pytest.mark.parametrize("is_smaller", [False, True])
def test_another_sensor_with_such_a_name_is_no_second_return(tmp_path, cli, fall, is_smaller):
    ros, clouds = Ros("ros1"), {"/lidar": fall.cloud, "/lidar2": fall.cloud}
    if is_smaller:
        clouds["/lidar2"] = scan_street(2, Sensor(spinning(np.linspace(-15, 5, 8), 0.5))).cloud
    scans = [(name, 1, ros.cloud(padded_rows(cloud.xyz))) for name, cloud in clouds.items()]
    run = cli("clean", ros.write(tmp_path / "in.bag", scans), "-o", tmp_path / "out.bag")
    assert (run.status, "second returns" in run.err) == (0, False)


@pytest.mark.parametrize(("height", "offset"), [(1, 0.006), (8, 0.04)])
def test_second_returns_are_known_on_rays_that_miss_the_origin(street, height, offset):
    xyz = street.cloud.xyz[: len(street.cloud) // 8 * 8]
    is_flake = np.arange(len(xyz)) % 9 == 0
    nearer = np.where(is_flake[:, None], 2 * xyz / np.linalg.norm(xyz, axis=1)[:, None], np.nan)
    ros, topic = Ros("ros1"), Topic("/points", POINT_CLOUD2, "ros1", 1)

    def message(points):
        made = ros.cloud(padded_rows(points + np.float32([0, 0, offset])), height=height)
        return decode_cloud(topic, ros.store.serialize_ros1(made, POINT_CLOUD2))

    assert are_second_returns(message(nearer), [message(xyz)], (0, 0, 0))
    assert not are_second_returns(message(nearer[:, [2, 0, 1]]), [message(xyz)], (0, 0, 0))


def test_a_message_waits_for_its_partner_for_a_second_at_most():
    read = []

    def messages():
        for number in range(100):
            read.append(number)
            yield Message("/points", number * 10**8, number.to_bytes(12, "big")), number

    for (_, number), scan in with_partners(messages(), {"/points2": "/points"}):
        assert (len(scan), read[-1] - number <= 10) == (1, True)
