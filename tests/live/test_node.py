from dataclasses import dataclass

import numpy as np
import pytest

import desnow
from benchmarks._drives import with_flakes
from benchmarks._ros import wait_until
from desnow.io.ros.decoding import ros1_definition
from desnow.io.ros.point_cloud2 import to_cloud
from desnow.live.node import run_node
from desnow.live.outputs import OutputNames
from desnow.live.stamps import Stamps
from tests.batch.bags import padded_rows, selected
from tests.drives import STRICT, drive
from tests.live.graph import Graph, node_settings, odd_messages, running_node

UPRIGHT = (0, 0, 0, 1)
MOUNT = (1.25, 0, 1.875)


def test_it_publishes_the_clean_cloud_its_severity_and_the_snow_if_heard(fall):
    rows, expected = padded_rows(fall.cloud.xyz), desnow.clean(fall.cloud.xyz)
    with running_node() as graph:
        message = graph.ros.cloud(rows)
        graph.clean(message)
        assert graph.latest("/points/severity").data == pytest.approx(expected.weather.severity)
        assert not graph.sent["/points/snow"]
        graph.heard.add("/points/snow")
        graph.clean(message)
        for topic, mask in (("clean", ~expected.snow), ("snow", expected.snow)):
            cloud = graph.latest(f"/points/{topic}")
            assert bytes(cloud.data) == selected(rows, mask)
            assert (cloud.header, cloud.fields) == (message.header, message.fields)
        status = graph.status("scans", "cleaning", cleaned="2")
        assert (status.level, status.hardware_id) == (0, "lidar")
        assert float(status.values["median latency (ms)"]) > 0
        assert graph.latest("/diagnostics").header.stamp.sec == 7


def test_odd_messages_and_a_looping_bag_change_nothing_for_the_rest():
    scans = [each.rows[:, :3] for each in drive()]
    cleaner = desnow.Cleaner(STRICT, memory=3)
    expected = [cleaner(xyz, time=1 + index / 10) for index, xyz in enumerate(scans)]
    assert expected[-1].motion is not None
    with running_node(STRICT, memory=3) as graph:
        for index in [*range(len(scans))] * 2:
            rows, stamp = padded_rows(scans[index]), 1 + index / 10
            graph.clean(graph.ros.cloud(rows), stamp=stamp)
            assert bytes(graph.latest("/points/clean").data) == selected(
                rows, ~expected[index].snow
            )
            for odd in odd_messages(graph.ros, scans[index]):
                graph.clean(odd, stamp=stamp + 0.05)


def test_what_cannot_be_judged_is_passed_on_with_a_diagnostic(fall):
    with running_node() as graph:
        empty, _, _, cut, foreign = odd_messages(graph.ros, fall.cloud.xyz)
        thin = graph.ros.cloud(padded_rows(fall.cloud.xyz[::11]))
        causes = {"empty": empty, "bytes do not": cut, "x, y and z": foreign, "too thin": thin}
        for cause, message in (causes | {"damaged": b"\0\1\0\0" + 40 * b"\xff"}).items():
            sent, received = graph.clean(message)
            assert sent == received
            assert graph.status("scans", cause).level == 1
        assert graph.clean(b"")[1] == b""
        assert graph.status("weather", "unknown").level == 3
        assert not graph.sent["/points/severity"]


def test_a_fault_of_our_own_passes_the_scan_on(fall):
    @dataclass(frozen=True, kw_only=True)
    class Failing(desnow.Method):
        name = "failing"

        def detect_points(self, scan):
            if len(scan.cloud) == len(fall.cloud):
                raise MemoryError
            return np.zeros(len(scan), bool)

    with running_node(Failing()) as graph:
        sent, received = graph.clean(graph.ros.cloud(padded_rows(fall.cloud.xyz)))
        assert sent == received
        assert graph.status("scans", "MemoryError").values["passed on unchanged"] == "1"


def test_when_it_falls_behind_it_drops_the_oldest_and_counts_them(fall):
    with running_node(queue=2) as graph:
        message, cleaned = graph.ros.cloud(padded_rows(fall.cloud.xyz)), graph.sent["/points/clean"]
        graph.gate.clear()
        for stamp in range(1, 10):
            graph.send(message, stamp=stamp)
        graph.gate.set()
        wait_until(lambda: cleaned and graph.latest("/points/clean").header.stamp.sec == 9)
        assert len(cleaned) <= 3
        assert graph.status("scans", "fallen behind", dropped=str(9 - len(cleaned))).level == 1


def test_gaps_in_the_stamps_count_as_lost_scans(street):
    with running_node("ror") as graph:
        message = graph.ros.cloud(padded_rows(street.cloud.xyz[:50]))
        for step in [*range(1, 13), 16, 17, 20, 1, 2]:
            graph.clean(message, stamp=step / 10)
        assert graph.status("scans", "lost before", received="17").values["lost on the way"] == "5"


@pytest.mark.parametrize("offsets", [(0, 0.004), (0, 0.03), (0, 0.001, 0.002, 0.02)])
def test_sensors_that_take_turns_on_a_topic_lose_nothing(offsets):
    stamps, jitter = Stamps(), np.random.default_rng(0).uniform
    turns = [turn for turn in range(1, 40) if turn not in (30, 31)]
    times = [turn / 10 + offset + jitter(0, 5e-4) for turn in turns for offset in offsets]
    assert sum(map(stamps.lost_before, times)) == 2 * len(offsets)


def played(graph, clouds, frame="lidar"):
    for xyz in clouds:
        message = graph.ros.cloud(padded_rows(np.float32(xyz)), frame)
        graph.clean(message, stamp=1 + len(graph.sent["/points/clean"]) / 10)


@pytest.mark.parametrize("place", [(0, 0, 0), MOUNT])
def test_a_wholly_blind_sensor_is_an_error_until_it_sees_again(street, place):
    xyz = street.cloud.xyz
    window = 0.15 * xyz[::6] / np.linalg.norm(xyz[::6], axis=1, keepdims=True)
    with running_node() as graph:
        for blind in (xyz * np.nan, xyz[:0], window):
            played(graph, [xyz + place] * 2)
            assert graph.status("view", "no sector", visibility="1.00").level == 0
            played(graph, [blind + place] * 7)
            assert graph.status("view", "blind from 0 to 360", visibility="0.00").level == 2
            assert graph.latest("/points/visibility").data == 0
        assert "--origin" not in graph.status("scans", "its own window").message
        played(graph, [xyz + place] * 7)
        assert graph.status("view", "no sector", visibility="1.00").level == 0


def test_a_whiteout_is_heavy_and_an_error(street):
    xyz, _ = with_flakes(street.cloud.xyz, 0.9, np.random.default_rng(0))
    with running_node() as graph:
        sent, received = graph.clean(graph.ros.cloud(padded_rows(xyz)))
        assert sent == received
        assert graph.latest("/points/severity").data > 0.8
        assert graph.status("weather", "heavy").level == 1
        assert graph.status("view", "of its rays").level == 2
        assert "thinning" not in graph.status("scans", "whiteout").message


def test_the_threshold_and_the_limits_can_change(fall):
    xyz = fall.cloud.xyz
    with running_node(memory=0) as graph:
        graph.heard.add("/points/probability")
        played(graph, [xyz])
        assert graph.status("view", "no sector").level == 0
        weighed = to_cloud(graph.latest("/points/probability"))
        np.testing.assert_array_equal(weighed.xyz, xyz)
        np.testing.assert_array_equal(weighed["snow_probability"], desnow.clean(xyz).probability)

        graph.change({"threshold": 0.99, "visibility_warn": 1})
        refusals = {"memory": 2, "threshold": 7, "visibility_error": "low", "visibility_warn": 0.1}
        for name, value in refusals.items():
            with pytest.raises(desnow.DesnowError, match=name):
                graph.change({"threshold": 0.2, name: value})
        played(graph, [xyz])
        kept = np.count_nonzero(~desnow.detect(xyz, threshold=0.99))
        assert graph.latest("/points/clean").width == kept > np.count_nonzero(~desnow.detect(xyz))
        assert graph.status("view", "of its rays").level == 1


@pytest.mark.parametrize("driver", ["livox_ros_driver", "livox_ros_driver2"])
def test_livox_messages_have_their_drivers_checksum(driver):
    assert ros1_definition(f"{driver}/msg/CustomMsg")[1] == "e4d6829bdfe657cb6c21a746c86b21a6"


def test_livox_messages_keep_their_type(fall):
    xyz, kind = fall.cloud.xyz, "livox_ros_driver2/msg/CustomMsg"
    with running_node() as graph:
        graph.types["/points"] = kind
        wait_until(lambda: graph.subscribed["/points"] == kind)
        graph.heard.add("/points/probability")
        graph.clean(graph.ros.livox(xyz, "livox_frame"))
        cleaned, weighed = graph.latest("/points/clean"), graph.latest("/points/probability")
        snow = to_cloud(weighed)["snow_probability"] > 0.5
        assert snow.sum() > 0.8 * fall.snow.sum()
        assert [each.offset_time for each in cleaned.points] == np.flatnonzero(~snow).tolist()
        assert weighed.header == cleaned.header


@pytest.mark.parametrize("is_another_sensor", [False, True])
def test_second_returns_are_cleaned_with_their_first(street, is_another_sensor):
    random, first = np.random.default_rng(0), street.cloud.xyz
    dual, is_flake = with_flakes(first, 0.05, random)
    second = dual[is_flake][:, [1, 2, 0] if is_another_sensor else [0, 1, 2]]
    together = desnow.Cleaner(memory=0).together([first, second])[1].snow
    expected = desnow.detect(second) if is_another_sensor else together
    assert is_another_sensor or together.mean() > 0.5
    with running_node(memory=0, topics=["/points", "/points2"]) as graph:
        for number in range(1, 7):
            for topic, xyz in [("/points", first), ("/points2", second)][:: (-1) ** number]:
                graph.send(graph.ros.cloud(padded_rows(xyz)), topic, number / 10)
            wait_until(lambda n=number: len(graph.sent["/points2/clean"]) == n)
            wait_until(lambda n=number: len(graph.sent["/points/clean"]) == n)
        assert graph.latest("/points2/clean").width == np.count_nonzero(~expected)
        played(graph, [first])  # Its partner never comes.


def test_silence_is_explained():
    with running_node() as graph:
        assert graph.status("scans", "nothing arrives. The remedy").level == 2
        assert any("The remedy" in line for line in graph.logged)
        graph.types["/points"] = "sensor_msgs/msg/LaserScan"
        assert graph.status("scans", "LaserScan; have the driver").level == 2
        graph.types["/points"] = "livox_interfaces/msg/CustomMsg"
        assert graph.status("scans", "CustomMsg; source the driver").level == 2
        graph.types.clear()
        assert graph.status("scans", "nothing publishes").level == 1


def test_named_frames_are_looked_up_once_tf_has_them(fall):
    rows = padded_rows(fall.cloud.xyz + np.float32(MOUNT))
    with running_node("dsor", sensor_frames={"": ("roof",)}) as graph:
        message = graph.ros.cloud(rows, "base_link")
        graph.clean(message)
        assert graph.status("scans", "TF does not join roof to base_link").level == 1
        links = [
            ("base_link", "rack", (1.25, 0, 1), UPRIGHT),
            ("rack", "roof", (0, 0, 0.875), UPRIGHT),
        ]
        graph.send(graph.ros.transforms(*links), "/tf_static")
        graph.send(graph.ros.transforms(("rack", "roof", (np.nan, 0, 0), UPRIGHT)), "/tf_static")
        graph.send(b"no transforms", "/tf")
        graph.clean(message)
        snow = desnow.detect(rows, "dsor", origin=MOUNT)
        assert bytes(graph.latest("/points/clean").data) == selected(rows, ~snow)


@pytest.mark.parametrize(
    ("stated", "shown"), [((1.37, 0, 1.875), "1.37,0.00,1.88"), ((-3, 2, 1), "1.25,0.00,1.8")]
)
def test_a_lidar_in_tf_is_taken_unasked_if_the_scan_agrees(fall, stated, shown):
    with running_node(topics=["/top/points"]) as graph:
        links = {"lidar_top": stated, "lidar_rear": (-1, 0, 1), "camera_top": (2, 0, 1)}
        transforms = [("base_link", name, place, UPRIGHT) for name, place in links.items()]
        graph.send(graph.ros.transforms(*transforms), "/tf_static")
        rows = padded_rows(fall.cloud.xyz + np.float32(MOUNT))
        graph.clean(graph.ros.cloud(rows, "base_link"), "/top/points")
        sensors = graph.status("view", "no sector", "/top/points").values["sensors"]
        assert sensors.replace("-0.00", "0.00").startswith(shown)


def test_each_topic_has_its_own_origin(fall):
    topics = {"/a": (0, 0, 0), "/b": MOUNT}
    with running_node("dsor", topics=list(topics), origins={"/b": MOUNT}) as graph:
        for topic, origin in topics.items():
            rows = padded_rows(fall.cloud.xyz + np.float32(origin))
            graph.clean(graph.ros.cloud(rows), topic)
            snow = desnow.detect(rows, "dsor", origin=origin)
            assert bytes(graph.latest(f"{topic}/clean").data) == selected(rows, ~snow)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": OutputNames("{topic}", *"abcd")}, "/points is used twice"),
        (
            {"topics": ["/a", "/b"], "outputs": OutputNames("clean", *"wxyz")},
            "/clean is used twice",
        ),
        ({"origins": {"/point": MOUNT}}, "Did you mean '/points'"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(desnow.DesnowError, match=message):
        run_node(Graph(), node_settings(**changes), lambda: True)
