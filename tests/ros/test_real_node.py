"""`desnow node` as a process, among nodes that use ROS's own client library and types."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float32, String

import desnow
from benchmarks import _ros as ros
from benchmarks._drives import elevations, with_flakes, within
from benchmarks.common import distinct
from desnow.io.ros.point_cloud2 import to_cloud
from desnow.training.thinning import sector_crop, voxel_grid
from tests.batch.bags import Ros
from tests.drives import drive

EXAMPLES = ros.ROOT / "examples"
NOETIC_DETECTIONS = "05c51d9aea1fb4cfdc8effb94f197b6f"  # vision_msgs/Detection3DArray's checksum.
only_ros1 = pytest.mark.skipif(ros.VERSION != 1, reason="concerns ROS 1")
only_ros2 = pytest.mark.skipif(ros.VERSION != 2, reason="concerns ROS 2")


def listen(peer, topic, kind=PointCloud2, **quality):
    received = []
    subscription = peer.subscribe(topic, kind, received.append, **quality)
    ros.wait_until(lambda: peer.is_connected(subscription))
    return received


def talk(peer, topic, kind=PointCloud2, **quality):
    publisher = peer.publisher(topic, kind, **quality)
    ros.wait_until(lambda: peer.is_connected(publisher))
    time.sleep(0.5)  # Each end learns of a match by itself.
    return publisher


def exchange(publisher, message, *outputs):
    counts = list(map(len, outputs))
    publisher.publish(message)
    ros.wait_until(lambda: all(map(int.__gt__, map(len, outputs), counts)))
    return [each[-1] for each in outputs]


def status(diagnostics, name, saying):
    """Waits for it, and gives its level and its values."""

    def found():
        recent = (each for array in diagnostics[-5:] for each in array.status)
        return [each for each in recent if each.name.endswith(name) and saying in each.message]

    each = ros.wait_until(found)[-1]
    level = ord(each.level) if ros.VERSION == 2 else each.level
    return level, {pair.key: pair.value for pair in each.values}


def odd_messages(rows, stamp):
    xyz = rows[:, :3]
    parts = [rows[:0], rows[sector_crop(xyz, 0, 10)[1]], voxel_grid(xyz, 0.4)[0], rows[:99]]
    messages = [ros.point_cloud2(part, stamp) for part in parts]
    messages[-1].width = 1000
    return messages


@pytest.fixture(scope="module")
def shared(node):
    """One node for several topics."""
    name = ["--ros-args", "-r", "__node:=shared"] if ros.VERSION == 2 else ["__name:=shared"]
    topics = "/reliable", "/best_effort", "/weather", "/silent", "/health", "/livox/lidar"
    with node(*topics, "/os/points", "/os/points2", *name, ending=signal.SIGTERM) as log:
        yield log


@pytest.fixture(scope="module")
def diagnostics(peer, shared):
    return listen(peer, "/diagnostics", DiagnosticArray)


@pytest.fixture
def driver(peer, request, tmp_path):
    """A topic, and how to publish on it. By best effort, a driver needs the large profile."""
    if request.param == "/reliable":
        yield request.param, talk(peer, request.param)
        return
    profile = tmp_path / "large.xml"
    profile.write_bytes(subprocess.check_output([*ros.DESNOW, "node", "--fastdds-profile"]))
    relay = *ros.RELAY, "/relayed", request.param, "best-effort"
    with ros.running(*relay, FASTDDS_DEFAULT_PROFILES_FILE=profile):
        yield request.param, talk(peer, "/relayed")


@pytest.mark.parametrize(
    "driver", ["/reliable", pytest.param("/best_effort", marks=only_ros2)], indirect=True
)
def test_real_scans_come_out_as_a_cleaner_gives_them(peer, shared, driver, scans):
    topic, publisher = driver
    outputs = [listen(peer, f"{topic}/clean", reliable=each) for each in (True, False)]
    snow, severities = listen(peer, f"{topic}/snow"), listen(peer, f"{topic}/severity", Float32)
    time.sleep(0.5)
    cleaner = desnow.Cleaner()
    for index, rows in enumerate(scans):
        stamp = 100 + index / 10
        message, expected = ros.point_cloud2(rows, stamp), cleaner(rows, time=stamp)
        *clouds, flakes, severity = exchange(publisher, message, *outputs, snow, severities)
        for cloud in clouds:
            np.testing.assert_array_equal(ros.rows_of(cloud), rows[~expected.snow])
            assert (cloud.header, cloud.fields) == (message.header, message.fields)
        np.testing.assert_array_equal(ros.rows_of(flakes), rows[expected.snow])
        assert severity.data == pytest.approx(expected.weather.severity)

        for odd in odd_messages(rows, stamp + 0.05):
            passed = exchange(publisher, odd, *outputs)[0]
        assert (passed.width, bytes(passed.data)) == (odd.width, bytes(odd.data))
        time.sleep(0.2)  # The odd ones' snow and severity may still be on their way.
    assert expected.motion is not None


def test_tracks_come_out_as_a_tracker_gives_them(peer, node, scans):
    from visualization_msgs.msg import Marker, MarkerArray

    with node("/tracked", "--track") as log:
        outputs = [listen(peer, "/tracked/markers", MarkerArray)]
        if ros.VERSION == 1:
            import rospy

            outputs.append(listen(peer, "/tracked/detections", rospy.AnyMsg))
        else:  # This rclpy lacks the package.
            assert "Install ROS's vision_msgs" in log.read_text()
        publisher, cleaner, tracker = talk(peer, "/tracked"), desnow.Cleaner(), desnow.Tracker()
        for index, rows in enumerate(scans[:3]):
            message = ros.point_cloud2(rows, stamp := 100 + index / 10)
            objects = tracker(cleaner(rows, time=stamp))
            array, *detections = exchange(publisher, message, *outputs)

    assert array.markers[0].action == Marker.DELETEALL
    boxes = [each for each in array.markers[1:] if each.type == Marker.CUBE]
    assert [each.id for each in boxes] == [each.track for each in objects]
    assert (boxes[0].header.stamp, boxes[0].header.frame_id) == (message.header.stamp, "lidar")
    arrows = {each.id: each.points for each in array.markers if each.type == Marker.ARROW}
    speeds = {each.track: each.velocity[0] for each in objects if any(each.velocity or ())}
    assert len(speeds) > 2
    assert {n: end.x - start.x for n, (start, end) in arrows.items()} == pytest.approx(speeds)
    for raw in detections:  # ROS makes the type from the definition that the node sends.
        from genpy.dynamic import generate_dynamic

        name, text = (raw._connection_header[key] for key in ("type", "message_definition"))
        kind = generate_dynamic(name, text)[name]
        assert kind._md5sum == raw._connection_header["md5sum"] == NOETIC_DETECTIONS
        found = kind().deserialize(raw._buff).detections
        assert [(e.header.seq, e.results[0].score, e.bbox.size.x) for e in found] == [
            pytest.approx((each.track, each.confidence, each.box.size[0])) for each in objects
        ]


def test_bytes_that_are_no_message_do_not_stop_it(peer, node, fall):
    rows = np.column_stack([fall.cloud.xyz, fall.cloud.intensity])
    with node("/bytes") as log:
        publisher = talk(peer, "/bytes")
        for data in (b"\0\1\0\0" + b"\xff" * 60, b"\0\1\0\0\0\0\0\0"):
            peer.publish_bytes(publisher, data)
        ros.wait_until(lambda: "damaged" in log.read_text())
        cleaned = listen(peer, "/bytes/clean")
        time.sleep(0.5)
        (cloud,) = exchange(publisher, ros.point_cloud2(rows, 1), cleaned)
        assert cloud.width == np.count_nonzero(~desnow.detect(rows))


def test_diagnostics_follow_the_snow_and_a_blind_sector(peer, diagnostics, street):
    publisher, cleaned = talk(peer, "/weather"), listen(peer, "/weather/clean")
    time.sleep(0.5)
    clear = np.column_stack([street.cloud.xyz, street.cloud.intensity])
    snowy = desnow.simulate_snow(street.cloud, 3, seed=1).cloud
    snowy = np.column_stack([snowy.xyz, snowy.intensity])
    blind = snowy[abs(np.degrees(np.arctan2(snowy[:, 1], snowy[:, 0])) - 90) > 20]

    def play(rows, count):
        for _ in range(count):
            exchange(publisher, ros.point_cloud2(rows, 1 + len(cleaned) / 10), cleaned)

    play(clear, 10)
    assert status(diagnostics, "/weather weather", "clear")[0] == 0
    play(snowy, 25)
    level, values = status(diagnostics, "/weather weather", "snow")
    assert level == (values["level"] != "light")
    assert status(diagnostics, "/weather view", "no sector")[0] == 0
    play(blind, 10)
    level, values = status(diagnostics, "/weather view", "blind from")
    assert (level, values["blind sectors"]) == (2, "70 to 110 degrees")


def test_faults_over_real_scans_are_reported_in_time(peer, diagnostics, scans):
    rows, random = distinct(scans[0])[::2], np.random.default_rng(0)
    xyz = rows[:, :3]
    faults = {
        "100 to 120 degrees in the lower": xyz[~within(xyz, 100, 20) | (elevations(xyz) > -2)],
        "0 to 360 degrees": 0.15 * xyz[::6] / np.linalg.norm(xyz[::6], axis=1, keepdims=True),
        "of its rays": with_flakes(xyz, 0.9, random)[0],
    }
    visibilities = listen(peer, "/health/visibility", Float32)
    publisher = talk(peer, "/health")

    def play(points, count):
        for _ in range(count):
            stamp = 1 + len(visibilities) / 10
            exchange(publisher, ros.point_cloud2(points, stamp), visibilities)
        diagnostics.clear()
        return visibilities[-1].data

    for saying, points in faults.items():
        healthy = play(xyz, 3)
        assert status(diagnostics, "/health view", "no sector")[0] == 0
        assert play(points, 6) < healthy
        assert status(diagnostics, "/health view", saying)[0] == 2
    assert visibilities[-1].data == pytest.approx(0.1, abs=0.1)
    assert status(diagnostics, "/health weather", "heavy")[0] == 1
    play(xyz[random.random(len(xyz)) < 0.5], 3)
    assert status(diagnostics, "/health view", "of its rays")[0] == 1


def set_parameter(peer, log, name, value):
    """The reason, if the node refuses."""
    if ros.VERSION == 2:
        from rclpy.parameter import Parameter
        from rclpy.parameter_client import AsyncParameterClient

        client = AsyncParameterClient(peer.node, "desnow")
        ros.wait_until(client.services_are_ready)
        answer = client.set_parameters([Parameter(name, value=value)])
        return ros.wait_until(answer.result).results[0].reason
    import rospy

    told = len(log.read_text())
    rospy.set_param(f"/desnow/{name}", value)
    line = ros.wait_until(lambda: re.search("(Refused a change:|Set) .*", log.read_text()[told:]))
    is_refused = line[1] != "Set"
    ros.wait_until(lambda: (rospy.get_param(f"/desnow/{name}", None) != value) == is_refused)
    return line[0] * is_refused


def test_parameters_change_while_it_runs_and_it_gives_probabilities(peer, node, fall):
    xyz = fall.cloud.xyz
    with node("/tuned", "--memory", "0") as log:
        outputs = [listen(peer, f"/tuned/{name}") for name in ("clean", "probability")]
        diagnostics, publisher = listen(peer, "/diagnostics", DiagnosticArray), talk(peer, "/tuned")
        assert not set_parameter(peer, log, "threshold", 0.99)
        assert not set_parameter(peer, log, "visibility_warn", 1)
        assert "restart it" in set_parameter(peer, log, "memory", 2)
        assert "threshold" in set_parameter(peer, log, "threshold", 7.0)
        cleaned, weighed = exchange(publisher, ros.point_cloud2(xyz, 1), *outputs)
        expected = desnow.clean(xyz, threshold=0.99)
        np.testing.assert_array_equal(ros.rows_of(cleaned), xyz[~expected.snow])
        assert weighed.fields[-1].name == "snow_probability"
        np.testing.assert_allclose(ros.rows_of(weighed).T, [*xyz.T, expected.probability])
        assert status(diagnostics, "/tuned view", "of its rays")[0] == 1
    if ros.VERSION == 1:
        import rospy

        rospy.delete_param("/desnow")


def test_second_returns_are_cleaned_with_their_first(peer, shared, street):
    first = street.cloud.xyz
    dual, is_flake = with_flakes(first, 0.05, np.random.default_rng(0))
    topics = {"/os/points": first, "/os/points2": dual[is_flake]}
    outputs = [listen(peer, f"{topic}/clean") for topic in topics]
    publishers = [talk(peer, topic) for topic in topics]
    for number in range(1, 6):
        for publisher, xyz in zip(publishers, topics.values(), strict=True):
            publisher.publish(ros.point_cloud2(xyz, number / 10))
        ros.wait_until(lambda n=number: [*map(len, outputs)] == [n, n])
    cleaner = desnow.Cleaner()
    for number in range(1, 6):
        expected = cleaner.together(list(topics.values()), time=number / 10)
    assert expected[1].snow.any()
    for received, result in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(ros.rows_of(received[-1]), result.cloud.xyz)


@only_ros1
def test_a_livox_driver_that_starts_later_keeps_its_type(peer, shared, fall):
    from genpy.dynamic import generate_dynamic

    bags, kind = Ros("ros1"), "livox_ros_driver2/CustomMsg"
    text, _ = bags.store.generate_msgdef(kind.replace("/", "/msg/"))
    custom = generate_dynamic(kind, text)[kind]
    made = bags.livox(fall.cloud.xyz, "livox_frame")
    message = custom().deserialize(bytes(bags.store.serialize_ros1(made, made.__msgtype__)))
    publisher = talk(peer, "/livox/lidar", custom)
    outputs = (
        listen(peer, "/livox/lidar/clean", custom),
        listen(peer, "/livox/lidar/probability"),
    )
    time.sleep(0.5)
    cleaned, weighed = exchange(publisher, message, *outputs)
    kept = np.flatnonzero(to_cloud(weighed)["snow_probability"] <= 0.5)
    assert [each.offset_time for each in cleaned.points] == kept.tolist()
    assert cleaned.point_num == len(kept) < message.point_num


def test_a_silent_publisher_is_reported_with_the_remedy(peer, shared, diagnostics):
    assert status(diagnostics, "/silent scans", "nothing publishes")[0] == 1
    talk(peer, "/silent", reliable=False)
    assert status(diagnostics, "/silent scans", "nothing arrives")[0] == 2
    remedy = "--fastdds-profile" if ros.VERSION == 2 else "ROS_IP"
    ros.wait_until(lambda: remedy in shared.read_text())


def test_remapping_parameters_and_simulated_time(peer, node):
    if ros.VERSION == 2:
        parameters = "-p method:=dsor -p set.k:=7 -p use_sim_time:=true -p origin:=[1.0,0.0,2.0]"
        file = EXAMPLES / "ros2" / "parameters.yaml"
        arguments = f"--ros-args -r points:=/raw -r __ns:=/car --params-file {file} {parameters}"
        arguments += " -p threshold:=''"
    else:
        import rospy

        rospy.set_param("/use_sim_time", True)
        arguments = "points:=/raw __ns:=/car _method:=dsor _set/k:=7 _origin:=[1,0,2]"
    rows = drive()[0].rows + np.float32([1, 0, 2, 0])
    with node(*arguments.split()):
        cleaned, diagnostics = (
            listen(peer, "/raw/clean"),
            listen(peer, "/diagnostics", DiagnosticArray),
        )
        # The clock has not started, as with a paused bag.
        (cloud,) = exchange(talk(peer, "/raw"), ros.point_cloud2(rows, 5), cleaned)
        snow = desnow.detect(rows, "dsor", k=7, origin=(1, 0, 2))
        np.testing.assert_array_equal(ros.rows_of(cloud), rows[~snow])
        clock = Clock()
        ros.set_stamp(clock.clock, 5)
        talk(peer, "/clock", Clock).publish(clock)
        stamped = lambda: [each for each in diagnostics if each.header.stamp == clock.clock]  # noqa: E731
        assert ros.wait_until(stamped)[0].status[0].name == "car/desnow: /raw scans"
    if ros.VERSION == 1:
        rospy.delete_param("/use_sim_time")


@only_ros2
def test_it_follows_what_the_publishers_offer(peer, node, street):
    message = ros.point_cloud2(street.cloud.xyz[:500], 1)

    def asked():
        infos = peer.node.get_subscriptions_info_by_topic("/offers")
        return [
            (each.qos_profile.reliability.name, each.qos_profile.durability.name) for each in infos
        ]

    with node("/offers", "-m", "ror"):
        cleaned = listen(peer, "/offers/clean")
        time.sleep(0.5)
        exchange(peer.publisher("/offers", PointCloud2, latched=True), message, cleaned)
        # The cloud may have come by the first subscription, before the node matched the offer.
        assert ros.wait_until(lambda: asked() == [("RELIABLE", "TRANSIENT_LOCAL")])
        exchange(talk(peer, "/offers", reliable=False), message, cleaned)
        assert ros.wait_until(lambda: asked() == [("BEST_EFFORT", "VOLATILE")])


@pytest.fixture
def foreign_types(tmp_path, monkeypatch):
    """This rclpy lacks them. DDS does not look at the bytes, so another type can carry them."""
    (package := tmp_path / "tf2_msgs").mkdir()
    (package / "msg.py").write_text("from std_msgs.msg import String as TFMessage")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


@only_ros2
def test_it_subscribes_before_any_publisher_and_a_busy_tf_starves_nothing(
    peer, node, street, foreign_types
):
    bags = Ros("sqlite")
    moved = bags.transforms(("odom", "lidar", (1, 0, 0), (0, 0, 0, 1)))
    moved = bytes(bags.store.serialize_cdr(moved, moved.__msgtype__))
    with node("/on_demand", "-m", "ror", "--queue", "50"):
        ros.wait_until(lambda: peer.node.count_subscribers("/on_demand"))
        tf, cleaned = talk(peer, "/tf", String), listen(peer, "/on_demand/clean")
        publisher = talk(peer, "/on_demand")
        for number in range(20):
            publisher.publish(ros.point_cloud2(street.cloud.xyz[:500], 1 + number / 10))
            for _ in range(100):
                tf.publish(moved)
                time.sleep(0.0002)
        ros.wait_until(lambda: len(cleaned) == 20, 10)


@only_ros2
def test_a_transform_that_was_latched_before_it_started_places_the_sensor(
    peer, node, fall, foreign_types
):
    bags = Ros("sqlite")
    mount = bags.transforms(("base_link", "roof", (1.25, 0, 2.125), (0, 0, 0, 1)))
    latched = peer.publisher("/tf_static", String, latched=True)
    latched.publish(bytes(bags.store.serialize_cdr(mount, mount.__msgtype__)))
    with node("/mounted", "--sensor-frame", "roof"):
        cleaned = listen(peer, "/mounted/clean")
        diagnostics = listen(peer, "/diagnostics", DiagnosticArray)
        message = ros.point_cloud2(fall.cloud.xyz + np.float32([1.25, 0, 2]), 1, "base_link")
        exchange(talk(peer, "/mounted"), message, cleaned)
        assert status(diagnostics, "/mounted view", "no sector")[1]["sensors"] == "1.25,0.00,2.12"


@only_ros1
def test_the_launch_file_starts_it_and_tf_places_the_sensor(peer, fall, tmp_path):
    from geometry_msgs.msg import TransformStamped
    from tf2_msgs.msg import TFMessage

    mount = TransformStamped(child_frame_id="roof")
    mount.header.frame_id, mount.transform.rotation.w = "base_link", 1
    mount.transform.translation.x, mount.transform.translation.z = 1.25, 2.125
    peer.publisher("/tf_static", TFMessage, latched=True).publish([mount])
    command = "roslaunch", "desnow_node", "desnow.launch", "points:=/launched", "sensor_frame:=roof"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with ros.running(*command, ROS_PACKAGE_PATH=EXAMPLES / "ros1", PATH=path):
        cleaned, diagnostics = (
            listen(peer, "/launched/clean"),
            listen(peer, "/diagnostics", DiagnosticArray),
        )
        message = ros.point_cloud2(fall.cloud.xyz + np.float32([1.25, 0, 2]), 1, "base_link")
        assert exchange(talk(peer, "/launched"), message, cleaned)[0].width < message.width
        assert status(diagnostics, "/launched view", "no sector")[1]["sensors"] == "1.25,0.00,2.12"


def test_a_message_cleaner_takes_and_gives_the_librarys_own_messages(peer, scans):
    received = []
    peer.subscribe("/own", PointCloud2, received.append)
    cleaned = desnow.MessageCleaner()(ros.point_cloud2(scans[0], 1))
    (cloud,) = exchange(talk(peer, "/own"), cleaned, received)
    np.testing.assert_array_equal(ros.rows_of(cloud), scans[0][~desnow.detect(scans[0])])


def test_the_benchmark_prints_its_table(data):
    # In a namespace of its own again, since it starts its own graph.
    script = f'ip link set lo up && exec "{sys.executable}" -m benchmarks.node'
    run = subprocess.run(
        ["unshare", "--net", "sh", "-c", script],
        cwd=ros.ROOT,
        env=os.environ | {"DESNOW_TINY": "1", "ROS_DOMAIN_ID": "1"},
        capture_output=True,
        text=True,
    )
    assert "---|\n| " in run.stdout, run.stderr
