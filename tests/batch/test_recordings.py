import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from rosbags import rosbag1
from ruamel.yaml import YAML

import desnow
from tests.batch.bags import KINDS, PADDED, Ros, blanked_with, drive, padded_rows, selected
from tests.clouds import as_map


@pytest.fixture(scope="module")
def rows(fall):
    return padded_rows(fall.cloud.xyz)


@pytest.fixture(scope="module")
def snow(fall):
    return desnow.detect(fall.cloud.xyz)


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_snow_leaves_a_recording(tmp_path, cli, rows, snow, kind):
    ros = Ros(kind)
    source, output = (
        ros.write(tmp_path / f"in{ros.suffix}", drive(ros, rows)),
        tmp_path / f"out{ros.suffix}",
    )
    report = cli("clean", source, "-o", output, "--snow-topic", "{topic}/snow", "--json").json
    assert (report["scans"], report["removed"]) == (3, 3 * snow.sum())

    before, after = (
        ros.read(source),
        [each for each in ros.read(output) if each[0] != "/points/snow"],
    )
    assert [(topic, time, qos) for topic, time, _, qos in after] == [
        (topic, time, qos) for topic, time, _, qos in before
    ]
    assert after[::2] == before[::2]
    for topic, mask in (("/points", ~snow), ("/points/snow", snow)):
        messages = ros.decoded(output, topic)
        assert [each.data.tobytes() for each in messages] == [selected(rows, mask)] * 3
        assert (messages[0].width, messages[0].row_step, messages[0].is_dense) == (
            mask.sum(),
            32 * mask.sum(),
            True,
        )

    def size(path):
        return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))

    assert (size(output) < 3 * rows.nbytes * 0.8) == ("compression" in KINDS[kind])


@pytest.mark.parametrize("order", ["<", ">"])
def test_an_organised_cloud_with_row_padding_keeps_its_grid(tmp_path, cli, fall, order):
    ros, xyz = Ros("sqlite"), fall.cloud.xyz[: len(fall.cloud) // 8 * 8]
    rows, snow = padded_rows(xyz, PADDED.newbyteorder(order)), desnow.detect(xyz)
    source = ros.write(tmp_path / "in", [("/points", 1, ros.cloud(rows, height=8, row_padding=5))])
    assert cli("clean", source, "-o", tmp_path / "grid").status == 0
    (grid,) = ros.decoded(tmp_path / "grid", "/points")
    assert (grid.height, grid.row_step * 8, grid.is_dense, grid.is_bigendian) == (
        8,
        len(grid.data),
        False,
        order == ">",
    )
    cleaned = grid.data.view(rows.dtype)
    np.testing.assert_array_equal(np.isnan(cleaned["y"]), snow)
    assert selected(cleaned, ~snow) == selected(rows, ~snow)

    assert cli("clean", source, "-o", tmp_path / "flat", "--flatten").status == 0
    (flat,) = ros.decoded(tmp_path / "flat", "/points")
    assert (flat.height, flat.data.tobytes()) == (1, selected(rows, ~snow))


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
@pytest.mark.parametrize("marker", [0, np.nan])
@pytest.mark.parametrize("showing", [0, 2])
def test_a_topics_marker_holds_for_all_its_scans(tmp_path, cli, fall, kind, marker, showing):
    ros = Ros(kind)
    scans = [
        (("/points", time, ros.organised(fall.cloud.xyz, marker if time == showing else None)))
        for time in range(5)
    ]
    source, output = ros.write(tmp_path / f"in{ros.suffix}", scans), tmp_path / f"out{ros.suffix}"
    assert cli("clean", source, "-o", output).status == 0
    for (_, _, before), after in zip(scans, ros.decoded(output, "/points"), strict=True):
        np.testing.assert_array_equal(blanked_with(before, after), [marker])
        assert after.is_dense == (marker == 0)


def test_clouds_that_are_empty_before_or_after_cleaning(tmp_path, cli):
    ros, lone = Ros("ros1"), padded_rows(np.array([[5, 0, 0], [np.nan, 0, 0]]))
    bare = ros.cloud(lone[:0])
    bare.fields, bare.point_step = [], 0
    messages = [bare, ros.cloud(lone[:0]), ros.cloud(lone[:1]), ros.cloud(lone)]
    source = ros.write(
        tmp_path / "in.bag", [("/points", time, each) for time, each in enumerate(messages)]
    )
    arguments = ["--topic", "points", "-m", "ror", "--snow-topic", "/snow"]
    assert cli("clean", source, "-o", tmp_path / "out.bag", *arguments).status == 0
    assert [each.width for each in ros.decoded(tmp_path / "out.bag", "/points")] == [0, 0, 0, 1]
    assert [each.width for each in ros.decoded(tmp_path / "out.bag", "/snow")] == [0, 0, 1, 1]


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
@pytest.mark.parametrize("frame", ["livox", "livox_frame"])
def test_livox_messages(tmp_path, cli, fall, kind, frame):
    ros, xyz = Ros(kind), fall.cloud.xyz[:1500]
    source = ros.write(
        tmp_path / f"in{ros.suffix}",
        [("/livox", 1, ros.livox(xyz, frame)), ("/livox", 2, ros.livox(xyz[:0], frame))],
    )
    assert cli("clean", source, "-o", tmp_path / f"out{ros.suffix}", "-m", "dror").status == 0
    cleaned, empty = ros.decoded(tmp_path / f"out{ros.suffix}", "/livox")
    kept = np.flatnonzero(~desnow.detect(xyz, "dror"))
    assert 0 < len(kept) < len(xyz)
    assert [(point.offset_time, point.x, point.line) for point in cleaned.points] == [
        (row, xyz[row, 0], 3) for row in kept
    ]
    assert (cleaned.point_num, cleaned.timebase, cleaned.header.frame_id, empty.points) == (
        len(kept),
        77,
        frame,
        [],
    )


def test_other_sensors_clouds_pass_through_with_a_note(tmp_path, cli, fall, rows):
    ros, xyz = Ros("mcap"), fall.cloud.xyz

    def plain(points, *extra):
        return padded_rows(points, np.dtype([(name, "f4") for name in ("x", "y", "z", *extra)]))

    clouds = {
        "/front": ros.cloud(plain(xyz[::20], "doppler")),
        "/cam": ros.cloud(plain(abs(xyz[:, [0, 1, 0]]) * (0.3, 0.01, 1) + (0, 0, 1))),
        "/registered": ros.cloud(rows, frame="map"),
        "/survey": ros.cloud(plain(as_map(xyz) + 5000)),
        "/points": ros.cloud(rows),
    }
    source = ros.write(
        tmp_path / "in",
        [(topic, time, cloud) for time, (topic, cloud) in enumerate(clouds.items())],
    )
    run = cli("clean", source, "-o", tmp_path / "out")
    for topic, reason in {
        "/front": "radar",
        "/cam": "depth camera",
        "/registered": "map",
        "/survey": "map",
    }.items():
        assert f"{topic} was not cleaned, since it looks like a {reason}" in run.err
    before, after = ros.read(source), ros.read(tmp_path / "out")
    assert [old == new for old, new in zip(before, after, strict=True)] == [True] * 4 + [False]
    assert [each["cleaning"] == "yes" for each in cli("info", source, "--json").json["topics"]] == [
        False
    ] * 4 + [True]
    assert "--origin" in cli("clean", source, "-o", tmp_path / "forced", "--topic", "/survey").err


def test_a_topic_is_judged_once(tmp_path, cli, fall, rows):
    ros = Ros("ros1")
    odd = [rows] * 3 + [rows[:40], padded_rows(fall.cloud.xyz + 5000)]
    source = ros.write(
        tmp_path / "in.bag", [("/points", time, ros.cloud(each)) for time, each in enumerate(odd)]
    )
    assert cli("clean", source, "-o", tmp_path / "out.bag", "--json").json["scans"] == 5


@pytest.mark.parametrize("kind", ["ros1", "sqlite"])
def test_the_origin_comes_from_the_user_or_from_tf_static(tmp_path, cli, fall, kind):
    ros, half = Ros(kind), 0.5**0.5
    xyz = fall.cloud.xyz + np.float32([3, 2, 1.5])
    links = (
        ("base_link", "roof", (3, 0, 1), (0, 0, half, half)),
        ("roof", "lidar", (2, 0, 0.5), (0, 0, 0, 1)),
    )
    messages = [
        ("/tf_static", 0, ros.transforms(*links)),
        ("/points", 1, ros.cloud(padded_rows(xyz), "base_link")),
    ]
    source = ros.write(tmp_path / f"in{ros.suffix}", messages)

    def clean(name, *arguments):
        return cli(
            "clean",
            source,
            "-o",
            tmp_path / f"{name}{ros.suffix}",
            "-m",
            "dror",
            "--json",
            *arguments,
        )

    expected = desnow.detect(xyz, "dror", origin=(3, 2, 1.5)).sum()
    assert clean("a", "--sensor-frame", "lidar").json["removed"] == expected
    assert clean("b", "--origin", "/points=3,2,1.5").json["removed"] == expected
    without = clean("c")
    assert without.json["removed"] != expected
    assert "--sensor-frame" in without.err
    assert "its frames are: base_link, lidar, roof" in clean("d", "--sensor-frame", "laser").err


def test_a_split_bag_without_type_definitions(tmp_path, cli, rows, snow):
    ros, yaml = Ros("sqlite"), YAML()
    source = ros.write(tmp_path / "old", drive(ros, rows))
    with closing(sqlite3.connect(source / "old.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; DROP TABLE metadata; DROP TABLE schema;"
            "ALTER TABLE topics DROP COLUMN type_description_hash"
        )
    for part, dropped in (("old_0.db3", "> 100"), ("old_1.db3", "< 100")):
        with closing(sqlite3.connect(shutil.copy(source / "old.db3", source / part))) as database:
            database.executescript(f"DELETE FROM messages WHERE timestamp {dropped}")
    (source / "old.db3").unlink()
    description = yaml.load(source / "metadata.yaml")
    description["rosbag2_bagfile_information"] |= {
        "relative_file_paths": ["old_0.db3", "old_1.db3"],
        "files": [],
    }
    yaml.dump(description, source / "metadata.yaml")

    assert cli("clean", source, "-o", tmp_path / "out").status == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "metadata.yaml",
        "old_0.db3",
        "old_1.db3",
    ]
    assert (tmp_path / "out/metadata.yaml").read_bytes() == (source / "metadata.yaml").read_bytes()
    assert [each.width for each in ros.decoded(tmp_path / "out", "/points")] == [(~snow).sum()] * 3


def test_a_single_mcap_keeps_everything_else(tmp_path, cli, rows, snow):
    ros, kind = Ros("mcap"), "sensor_msgs/msg/PointCloud2"
    with (tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file, compression=CompressionType.LZ4)
        writer.start("ros2")
        schema = writer.register_schema(
            kind, "ros2msg", ros.store.generate_msgdef(kind, ros_version=2)[0].encode()
        )
        points, log = (
            writer.register_channel("/points", "cdr", schema, {"a": "b"}),
            writer.register_channel("log", "json", 0),
        )
        writer.add_message(
            points,
            9,
            bytes(ros.store.serialize_cdr(ros.cloud(rows), kind, little_endian=False)),
            8,
            41,
        )
        writer.add_message(log, 3, b"{}", 2, 42)
        writer.add_attachment(1, 2, "calibration", "text/plain", b"numbers")
        writer.add_metadata("vehicle", {"id": "7"})
        writer.finish()
    assert cli("clean", tmp_path / "in.mcap", "-o", tmp_path / "out.mcap").status == 0

    with (tmp_path / "out.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        (_, channel, cloud), (_, _, line) = reader.iter_messages(log_time_order=False)
        assert (cloud.log_time, cloud.publish_time, cloud.sequence, channel.metadata) == (
            9,
            8,
            41,
            {"a": "b"},
        )
        assert (line.log_time, line.publish_time, line.sequence, line.data) == (3, 2, 42, b"{}")
        assert ros.store.deserialize_cdr(cloud.data, kind).data.tobytes() == selected(rows, ~snow)
        assert [each.data for each in reader.iter_attachments()] == [b"numbers"]
        assert [each.metadata for each in reader.iter_metadata()] == [{"id": "7"}]
        assert {each.compression for each in reader.get_summary().chunk_indexes} == {"lz4"}


def test_messages_of_one_instant_keep_their_stored_order(tmp_path, cli, rows):
    ros = Ros("ros1")
    words = [
        (topic, 5, ros.make("std_msgs/String", f"word {index}"))
        for index, topic in enumerate(["/a", "/b", "/b", "/a"])
    ]
    source = ros.write(tmp_path / "in.bag", [*words, ("/points", 1, ros.cloud(rows))])
    assert cli("clean", source, "-o", tmp_path / "out.bag").status == 0
    places = [(tmp_path / "out.bag").read_bytes().index(b"word %d" % index) for index in range(4)]
    assert places == sorted(places)


def test_unpacking_into_scans(tmp_path, cli, rows, snow):
    ros = Ros("ros1")
    source = ros.write(tmp_path / "in.bag", drive(ros, rows))
    assert (
        cli(
            "clean",
            source,
            "-o",
            tmp_path / "scans",
            "--format",
            "pcd",
            "--labels",
            tmp_path / "scans",
        ).status
        == 0
    )
    scans = sorted((tmp_path / "scans/points").glob("*.pcd"))
    assert [path.name for path in scans] == ["000000_2.pcd", "000001_102.pcd", "000002_202.pcd"]
    assert desnow.read(scans[0]).rows.tolist() == rows[~snow].tolist()
    np.testing.assert_array_equal(desnow.read_labels(scans[0].with_suffix(".label")), 110 * snow)


@pytest.mark.parametrize("suffix", ["pcd", "ply", "npy", "csv", "las"])
def test_a_bool_field_is_unpacked_with_the_rest(tmp_path, cli, fall, snow, suffix):
    ros = Ros("sqlite")
    rows = padded_rows(fall.cloud.xyz, np.dtype([*((axis, "f4") for axis in "xyz"), ("ok", "?")]))
    rows["ok"] = np.arange(len(rows)) % 3 == 0
    source = ros.write(tmp_path / "in", drive(ros, rows, 1))
    assert cli("clean", source, "-o", tmp_path / "scans", "--format", suffix).status == 0
    (scan,) = tmp_path.glob("scans/points/*")
    np.testing.assert_array_equal(desnow.read(scan)["ok"], rows["ok"][~snow])


def test_raw_packets_alone_are_an_error_with_the_remedy(tmp_path, cli):
    ros = Ros("ros1")
    source = ros.write(
        tmp_path / "in.bag", [("/velodyne_packets", 1, ros.make("std_msgs/String", "raw"))]
    )
    run = cli("clean", source, "-o", tmp_path / "out.bag")
    assert run.status == 1
    assert "/velodyne_packets (std_msgs/String)" in run.err
    assert "through the driver" in run.err
    assert not (tmp_path / "out.bag").exists()


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [("ros1", "rosbag reindex"), ("sqlite", "ros2 bag reindex"), ("mcap", "mcap recover")],
)
def test_a_bag_without_its_index(tmp_path, cli, rows, kind, remedy):
    ros = Ros(kind)
    source = ros.write(tmp_path / f"in{ros.suffix}", drive(ros, rows))
    if kind == "sqlite":
        (source / "metadata.yaml").unlink()
        (source / "in.db3").rename(source / "in_0.db3")
    else:
        file = source if ros.is_ros1 else source / "in.mcap"
        file.write_bytes(file.read_bytes()[: rows.nbytes * 2])
    run = cli("clean", source, "-o", tmp_path / f"out{ros.suffix}")
    assert (run.status, remedy in run.err) == (1, True)
    assert list(tmp_path.iterdir()) == [source]


def test_replacing_a_bag_needs_overwrite_and_spares_other_files(tmp_path, cli, rows):
    ros = Ros("sqlite")
    command = ["clean", ros.write(tmp_path / "in", drive(ros, rows, 1)), "-o", tmp_path / "out"]
    assert [cli(*command).status, cli(*command).status, cli(*command, "--overwrite").status] == [
        0,
        1,
        0,
    ]
    (tmp_path / "out/notes.md").write_text("mine")
    assert "would delete its notes.md" in cli(*command, "--overwrite").err
    assert (tmp_path / "out/notes.md").read_text() == "mine"


@pytest.mark.parametrize("kind", ["ros1", "sqlite", "mcap"])
def test_memory_does_not_grow_with_a_recordings_length(tmp_path, cli, rows, kind):
    ros, peaks = Ros(kind), []
    for run, scans in enumerate((1, 12, 120)):  # The first run loads the libraries.
        source = ros.write(tmp_path / f"in{run}{ros.suffix}", drive(ros, rows, scans))
        tracemalloc.start()
        assert (
            cli(
                "clean",
                source,
                "-o",
                tmp_path / f"out{run}{ros.suffix}",
                "-m",
                "ror",
                "--workers",
                1,
            ).status
            == 0
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 20 * rows.nbytes


def test_real_recordings(tmp_path, cli, data):
    source = data / "formats/ros1_bag/embag_luminar_lz4.bag"
    assert cli("clean", source, "-o", tmp_path, "--json").json["rows"] == 180_822
    with rosbag1.Reader(source) as before, rosbag1.Reader(tmp_path / source.name) as after:
        for (old, time, old_data), (new, new_time, new_data) in zip(
            before.messages(), after.messages(), strict=True
        ):
            assert (old.topic, old.ext, old.digest, time) == (
                new.topic,
                new.ext,
                new.digest,
                new_time,
            )
            assert old_data == new_data or old.topic == "/luminar_pointcloud"

    source = data / "formats/mcap/pointcloudset_ros1_profile.mcap"
    assert cli("clean", source, "-o", tmp_path, "--json").json["rows"] == 262_144
    with (tmp_path / source.name).open("rb") as file:
        clouds = [
            Ros("ros1").store.deserialize_ros1(each.data, "sensor_msgs/msg/PointCloud2")
            for _, _, each in make_reader(file).iter_messages("/os1_cloud_node/points")
        ]
    assert [(each.height, each.width) for each in clouds] == [(64, 2048)] * 2

    for source in (data / "formats/mcap/test_bag_mcap", data / "formats/ros2_db3/test_bag_sqlite3"):
        topic = "/test/sensor_msgs/point_cloud2"
        assert (
            cli("clean", source, "-o", tmp_path / source.name, "--topic", topic, "--json").json[
                "rows"
            ]
            == 6
        )
        assert Ros("sqlite").read(tmp_path / source.name) == Ros("sqlite").read(source)
        (part,) = source.glob("test_bag*")
        assert {each["messages"] for each in cli("info", part, "--json").json["topics"]} == {2}
