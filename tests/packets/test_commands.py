"""The commands on captures and on bags of packets. rosbags and mcap read what they write."""

import json
from contextlib import suppress

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import get_types_from_msg

import desnow
from tests.batch.bags import POINT_CLOUD2, Ros, padded_rows
from tests.batch.test_real_ros import read_with_ros  # noqa: F401
from tests.packets import captures
from tests.packets.captures import frames, ouster_metadata, scans_in, with_packets, write

METHOD = ["-m", "dror"]
OUSTER = captures.ouster(2)


def velodyne_messages(ros, size=captures.VELODYNE_PACKETS):
    packets = [
        ros.make(
            "velodyne_msgs/VelodynePacket",
            ros.make("builtin_interfaces/Time", *divmod(round(1e9 * time), 10**9)),
            np.frombuffer(data, np.uint8),
        )
        for time, data in captures.velodyne(2)
    ]
    for start in range(0, len(packets), size):
        scan = ros.header("roof"), packets[start : start + size]
        yield "/velodyne_packets", 1000 + start, ros.make("velodyne_msgs/VelodyneScan", *scan)


def ouster_messages(ros, packets=OUSTER, *, with_metadata=True):
    if with_metadata:
        yield "/os/metadata", 1, ros.make("std_msgs/String", json.dumps(ouster_metadata()))
    for number, (_, data) in enumerate(packets):
        message = ros.make("ouster_ros/PacketMsg", np.frombuffer(data, np.uint8))
        yield "/os/lidar_packets", 2000 + number, message


def stored_in(path):
    with AnyReader([path]) as bag:
        return [
            (own.topic, time, bag.deserialize(raw, own.msgtype), bytes(raw))
            for own, time, raw in bag.messages()
        ]


def cleaned(found):
    """The bytes of each topic's clouds, as a cleaner gives them."""
    expected = {}
    for name in (name for name in found if not name.endswith("2")):
        names = [each for each in (name, f"{name}2") if each in found]
        scans = zip(*map(found.get, names), strict=True)
        results = zip(*map(desnow.Cleaner("dror").together, scans), strict=True)
        for each, own in zip(names, results, strict=True):
            assert each != name or all(result.snow.sum() > 50 for result in own)
            expected[each] = [result.cloud.rows.tobytes() for result in own]
    return expected


@pytest.mark.parametrize("kind", ["ros1", "sqlite", "mcap", "sqlite by message"])
def test_a_bag_comes_back_with_clean_clouds_beside_its_packets(tmp_path, cli, kind):
    ros = with_packets(kind)
    source = ros.write(
        tmp_path / f"in{ros.suffix}", [*ouster_messages(ros), *velodyne_messages(ros)]
    )
    output = tmp_path / f"out{ros.suffix}"
    run = cli("clean", source, "-o", output, *METHOD, "--snow-topic", "{topic}/snow", "--json")
    assert run.json["scans"] == 6
    assert "lacks" not in run.err
    before, after, expected = stored_in(source), stored_in(output), cleaned(scans_in(source)[0])
    untouched = [(t, time, raw) for t, time, m, raw in after if m.__msgtype__ != POINT_CLOUD2]
    assert untouched == [(topic, time, raw) for topic, time, _, raw in before]
    assert expected.keys() == {"/os/points", "/os/points2", "/velodyne_points"}
    for name, rows in expected.items():
        assert [m.data.tobytes() for topic, _, m, _ in after if topic == name] == rows
        assert sum(topic == f"{name}/snow" for topic, *_ in after) == 2
    assert {m.header.frame_id for t, _, m, _ in after if t == "/velodyne_points"} == {"roof"}
    # Its packets now have their clouds, so they get no more.
    assert {name for name in scans_in(output)[0] if "snow" not in name} == expected.keys()


@pytest.mark.parametrize("topic", ["/front/points", "/os/points"])
def test_a_bag_gains_no_topic_that_is_not_cleaned(tmp_path, cli, fall, topic):
    ros = with_packets("ros1")
    recorded = "/front/points", 5, ros.cloud(padded_rows(fall.cloud.xyz))
    source = ros.write(tmp_path / "in.bag", [recorded, *ouster_messages(ros)])
    assert cli("clean", source, "-o", tmp_path / "out.bag", "--topic", topic, *METHOD).status == 0
    before, after = ({name for name, *_ in stored_in(e)} for e in (source, tmp_path / "out.bag"))
    assert after == before | {topic}


def test_ros_reads_the_new_topic(tmp_path, cli, read_with_ros):  # noqa: F811
    ros = with_packets("ros1")
    ros.store.types.pop("ouster_ros/msg/PacketMsg")
    ros.store.fielddefs.pop("ouster_ros/msg/PacketMsg")
    ros.store.register(get_types_from_msg("uint8[] data", "ouster_ros/msg/PacketMsg"))
    source = ros.write(tmp_path / "in.bag", ouster_messages(ros))
    assert cli("clean", source, "-o", tmp_path / "out.bag", *METHOD).status == 0
    assert [topic for topic, *_ in read_with_ros(tmp_path / "out.bag")[1]].count("/os/points") == 2


def test_single_packets_of_a_velodynes_make_turns(tmp_path):
    ros = with_packets("ros1")
    single, whole = (
        scans_in(ros.write(tmp_path / f"{size}.bag", velodyne_messages(ros, size)))[0]
        for size in (1, captures.VELODYNE_PACKETS)
    )
    xyz = ([each.xyz for each in own["/velodyne_points"]] for own in (single, whole))
    assert np.array_equal(*map(np.vstack, xyz))
    assert len(single["/velodyne_points"]) == 2


def test_metadata_may_be_in_the_first_part_or_beside_the_bag(tmp_path, cli):
    ros = with_packets("ros1")
    later = ros.write(tmp_path / "drive_1.bag", ouster_messages(ros, with_metadata=False))
    assert "put the sensor's metadata there" in cli("clean", later, "-o", tmp_path / "a.bag").err
    (tmp_path / "os.json").write_text(json.dumps(ouster_metadata()))
    assert len(scans_in(later)[0]["/os/points"]) == 2
    (tmp_path / "os.json").unlink()
    ros.write(tmp_path / "drive_0.bag", ouster_messages(ros))
    assert len(scans_in(later)[0]["/os/points"]) == 2


def test_other_makers_packets_are_named(tmp_path, cli, fall, data):
    run = cli("clean", data / "packets/unsupported/hesai_qt64", "-o", tmp_path / "out")
    assert (run.status, "cannot decode Hesai's packets" in run.err) == (1, True)
    ros = with_packets("ros1")
    packet = ros.make("rslidar_msg/RslidarPacket", np.zeros(9, np.uint8))
    messages = [
        ("/rear/packets", 1, packet),
        ("/points", 2, ros.cloud(padded_rows(fall.cloud.xyz))),
    ]
    run = cli("clean", ros.write(tmp_path / "in.bag", messages), "-o", tmp_path / "out.bag")
    assert (run.status, "cannot decode RoboSense's packets" in run.err) == (0, True)


@pytest.mark.parametrize("kind", ["ros1", "sqlite"])
def test_seeded_mutations_of_messages(tmp_path, kind):
    ros, random = with_packets(kind), np.random.default_rng(0)
    messages = [*ouster_messages(ros, OUSTER[:3]), *list(velodyne_messages(ros, 3))[:2]]
    sound = ros.write(tmp_path / f"in{ros.suffix}", messages)
    stored = [raw for *_, raw in stored_in(sound)]
    file = sound if sound.is_file() else next(sound.glob("*.db3"))
    original = file.read_bytes()
    starts = [place for raw in stored if (place := original.find(raw[:40])) >= 0]
    for _ in range(60):
        content = np.frombuffer(original, np.uint8).copy()
        content[random.choice(starts) + random.integers(48, size=3)] = random.choice([0, 7, 255])
        file.write_bytes(content.tobytes())
        with suppress(desnow.DesnowError):
            found, notes = scans_in(sound)
            assert found or notes


@pytest.fixture
def capture(tmp_path):
    traffic = frames(captures.velodyne(2)), frames(OUSTER[:40] + OUSTER[41:], "10.0.0.2", mtu=1480)
    return write(tmp_path / "in/drive.pcap", *traffic, metadata=ouster_metadata())


def test_a_capture_becomes_an_mcap_file(tmp_path, cli, capture):
    run = cli("clean", capture, "-o", tmp_path / "out.mcap", *METHOD)
    assert (run.status, "1 packet was lost" in run.err) == (0, True)
    found, ros = {}, Ros("mcap")
    with (tmp_path / "out.mcap").open("rb") as file:
        for schema, channel, record in make_reader(file).iter_messages():
            assert POINT_CLOUD2 in get_types_from_msg(schema.data.decode(), schema.name)
            message = ros.store.deserialize_cdr(record.data, schema.name)
            assert message.header.stamp.sec == captures.START
            found.setdefault(channel.topic, []).append(message.data.tobytes())
    assert found == cleaned(scans_in(capture)[0])


@pytest.mark.parametrize("in_tree", [False, True])
def test_a_capture_becomes_a_folder_of_scans(tmp_path, cli, capture, in_tree):
    source, output = capture.parent if in_tree else capture, tmp_path / "out"
    assert cli("clean", source, "-o", output, *METHOD, "--json").json["scans"] == 6
    root = output / capture.name if in_tree else output
    assert sorted(path.name for path in root.iterdir()) == [
        *("ouster_points", "ouster_points2", "velodyne_points")
    ]
    cloud = desnow.read(min(root.glob("ouster_points/*.pcd")))
    assert cloud.grid == (captures.BEAMS, captures.COLUMNS)
    assert {"ring", "t", "range"} < set(cloud.fields)


@pytest.mark.parametrize("name", ["out.pcap", "out.bag", "out.pcd"])
def test_a_capture_becomes_nothing_else(tmp_path, cli, capture, name):
    assert "a folder or a .mcap file" in cli("clean", capture, "-o", tmp_path / name).err


def test_the_other_commands_take_a_capture(tmp_path, cli, capture):
    described = cli("info", capture, "--json").json
    assert [each["cleaning"] for each in described["topics"]] == ["yes"] * 3
    assert "1 packet was lost" in described["notes"][0]
    run = cli("view", capture, "--topic", "/ouster/points", "-o", tmp_path / "a.html")
    assert (run.status, "1 packet was lost" in run.err) == (0, True)
    run = cli("classify", "--scene", capture, "--json")
    assert (run.status, len(run.out.splitlines())) == (0, 2)
    assert "needs 5 consecutive scans, not 2" in cli("audit", capture).err


def test_a_damaged_osf(tmp_path, cli, data, sdk):
    content = next(data.glob("packets/ouster/*.osf")).read_bytes()
    for damaged in (b"", content[:20], content[:500_000], content[:9000] + b"x" + content[9001:]):
        (tmp_path / "a.osf").write_bytes(damaged)
        run = cli("clean", tmp_path / "a.osf", "-o", tmp_path / "a.mcap", "--overwrite", *METHOD)
        assert "damaged" in run.err
