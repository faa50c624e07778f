"""Recordings that are damaged, too large, or valid in an unusual way."""

import resource
import shutil
import sqlite3
import struct
import tracemalloc
from contextlib import closing, contextmanager

import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from ruamel.yaml import YAML

import desnow
from desnow.io.ros import compression
from tests.batch.bags import KINDS, POINT_CLOUD2, Ros, drive, padded_rows

ROOT = "rosbag2_bagfile_information"


@pytest.fixture(scope="module")
def rows(fall):
    return padded_rows(fall.cloud.xyz)


@pytest.fixture(scope="module")
def kept(fall):
    return int((~desnow.detect(fall.cloud.xyz)).sum())


def description(bag):
    return YAML(typ="safe").load(bag / "metadata.yaml")[ROOT]


def describe(bag, **changes):
    YAML().dump({ROOT: description(bag) | changes}, bag / "metadata.yaml")


def inner_description(file):
    if file.suffix == ".db3":
        with closing(sqlite3.connect(file)) as database:
            ((text,),) = database.execute("SELECT metadata FROM metadata")
    else:
        with file.open("rb") as stream:
            (record,) = make_reader(stream).iter_metadata()
        text = record.metadata["serialized_metadata"]
    return YAML(typ="safe").load(text)


def counts(described):
    by_topic = {
        entry["topic_metadata"]["name"]: entry["message_count"]
        for entry in described["topics_with_message_count"]
    }
    total = sum(by_topic.values())
    assert (described["message_count"], described["files"][0]["message_count"]) == (total, total)
    return by_topic


def storage_file(bag):
    (file,) = bag.glob(f"{bag.name}.*")
    return file


def write_mcap(path, clouds, **options):
    ros = Ros("mcap")
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start("ros2")
        if clouds:
            definition = ros.store.generate_msgdef(POINT_CLOUD2, ros_version=2)[0].encode()
            schema = writer.register_schema(POINT_CLOUD2, "ros2msg", definition)
            channel = writer.register_channel("/points", "cdr", schema)
        for time, rows in enumerate(clouds):
            data = bytes(ros.store.serialize_cdr(ros.cloud(rows), POINT_CLOUD2))
            writer.add_message(channel, time, data, time)
        writer.finish()
    return path


@pytest.mark.parametrize("kind", ["sqlite", "mcap", "sqlite by file"])
@pytest.mark.parametrize(
    ("version", "before", "after"),
    [(8, "/recordings/in/", ""), (4, "C:\\bags\\in\\", ""), (3, "in/", "out/"), (1, "", "")],
)
def test_a_bag_names_its_own_files(tmp_path, cli, rows, kind, version, before, after):
    ros = Ros(kind)
    source = ros.write(tmp_path / "in", drive(ros, rows, 1))
    name = storage_file(source).name
    files = [description(source)["files"][0] | {"path": before + name}]
    describe(source, version=version, relative_file_paths=[before + name], files=files)
    assert cli("clean", source, "-o", tmp_path / "out").status == 0
    described = description(tmp_path / "out")
    assert described["relative_file_paths"] == [described["files"][0]["path"]] == [after + name]
    assert (tmp_path / "out" / name).is_file()


@pytest.mark.parametrize("kind", ["sqlite", "mcap"])
def test_a_lone_file_names_itself(tmp_path, cli, rows, kind):
    ros = Ros(kind)
    source = storage_file(ros.write(tmp_path / "in", drive(ros, rows, 1)))
    output = tmp_path / f"out{source.suffix}"
    assert cli("clean", source, "-o", output, "--snow-topic", "/snow").status == 0
    assert inner_description(output)["relative_file_paths"] == [output.name]
    assert counts(inner_description(output)) == {"/chatter": 1, "/points": 1, "/snow": 1}


@pytest.mark.parametrize("kind", ["sqlite", "mcap", "mcap by file"])
def test_a_bag_that_does_not_name_its_storage(tmp_path, cli, rows, kind):
    ros = Ros(kind)
    source = ros.write(tmp_path / "in", drive(ros, rows, 1))
    describe(source, storage_identifier="")
    assert cli("clean", source, "-o", tmp_path / "out", "--json").json["scans"] == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lost", [1, 400, 4096])
def test_a_file_that_is_cut_short_is_refused(tmp_path, cli, rows, kind, lost):
    ros = Ros(kind)
    source = ros.write(tmp_path / f"in{ros.suffix}", drive(ros, rows[:2000], 1))
    file = source if ros.is_ros1 else storage_file(source)
    file.write_bytes(file.read_bytes()[:-lost])
    for each in {source} if file.suffix == ".zstd" else {source, file}:
        run = cli("clean", each, "-o", tmp_path / "out", "-m", "ror")
        assert run.status == 1
        assert "truncated" in run.err or "cut short" in run.err
        assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("kind", ["sqlite", "mcap", "sqlite by message", "mcap by file"])
def test_missing_messages_get_a_note_and_true_counts(tmp_path, cli, rows, kind):
    ros = Ros(kind)
    source = ros.write(tmp_path / "in", drive(ros, rows, 5))
    shutil.copy(
        storage_file(ros.write(tmp_path / "few", drive(ros, rows, 2))), storage_file(source)
    )
    run = cli("clean", source, "-o", tmp_path / "out", "--snow-topic", "/snow")
    assert "lacks 3 of the 5 messages that it lists for /points" in run.err
    assert "lacks 3 of the 5 messages that it lists for /chatter" in run.err
    assert counts(description(tmp_path / "out")) == {"/chatter": 2, "/points": 2, "/snow": 2}
    unpacked = cli("clean", source, "-o", tmp_path / "scans", "--format", "pcd")
    assert ("for /points" in unpacked.err, "/chatter" in unpacked.err) == (True, False)


def test_messages_missing_from_a_lone_file(tmp_path, cli, rows):
    ros = Ros("sqlite")
    source = storage_file(ros.write(tmp_path / "in", drive(ros, rows, 5)))
    with closing(sqlite3.connect(source)) as database:
        database.executescript("DELETE FROM messages WHERE timestamp > 200")
    assert "lacks 3 of the 5" in cli("clean", source, "-o", tmp_path / "out.db3").err
    assert counts(inner_description(tmp_path / "out.db3")) == {"/chatter": 2, "/points": 2}


NO_SUMMARY = {
    "index_types": IndexType.NONE,
    "repeat_channels": False,
    "repeat_schemas": False,
    "use_statistics": False,
    "use_summary_offsets": False,
}


@pytest.mark.parametrize(
    "options", [NO_SUMMARY, *({key: value} for key, value in NO_SUMMARY.items())], ids=str
)
def test_mcap_without_some_or_all_of_its_summary(tmp_path, cli, rows, kept, options):
    source = write_mcap(
        tmp_path / "in.mcap", [rows] * 2, compression=CompressionType.LZ4, **options
    )
    assert cli("clean", source, "-o", tmp_path / "out.mcap", "--json").json["scans"] == 2
    with (tmp_path / "out.mcap").open("rb") as file:
        reader, store = make_reader(file, validate_crcs=True), Ros("mcap").store
        assert {each.compression for each in reader.get_summary().chunk_indexes} == {"lz4"}
        assert [
            store.deserialize_cdr(message.data, schema.name).width
            for schema, _, message in reader.iter_messages()
        ] == [kept] * 2


@pytest.mark.parametrize("options", [{}, NO_SUMMARY], ids=["summary", "none"])
def test_a_bag_with_an_empty_part(tmp_path, cli, rows, options):
    ros = Ros("mcap")
    source = ros.write(tmp_path / "in", drive(ros, rows, 1))
    write_mcap(source / "empty.mcap", [], **options)
    describe(source, relative_file_paths=["empty.mcap", "in.mcap"], files=[])
    assert cli("clean", source, "-o", tmp_path / "out", "--json").json["scans"] == 1
    with (tmp_path / "out/empty.mcap").open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == 0


@pytest.mark.parametrize("kind", ["ros1 lz4", "sqlite by message", "mcap", "mcap by file"])
def test_unreadable_messages_pass_through_with_a_note(tmp_path, cli, rows, kept, kind):
    ros = Ros(kind)
    short, overlong = ros.cloud(rows), ros.cloud(rows)
    short.data, overlong.fields[0].count = short.data[:-32], 2**32 - 1
    messages = [b"\0\1\0\0" + b"\xff" * 36, b"", overlong, ros.cloud(rows), short, ros.cloud(rows)]
    source = ros.write(
        tmp_path / f"in{ros.suffix}",
        [("/points", (1 + index) * 10**9, each) for index, each in enumerate(messages)],
    )
    output = tmp_path / f"out{ros.suffix}"
    run = cli("clean", source, "-o", output, "--snow-topic", "/snow", "--json")
    assert (run.json["scans"], run.json["removed"]) == (2, 2 * (len(rows) - kept))
    assert "4 of 6 messages were unreadable, and were copied unchanged" in run.err
    assert "The first is /points at 1.000 s" in run.err
    after = [each for each in ros.read(output) if each[0] == "/points"]
    same = [old == new for old, new in zip(ros.read(source), after, strict=True)]
    assert same == [True, True, True, False, True, False]
    if not ros.is_ros1:
        assert counts(description(output)) == {"/points": 6, "/snow": 2}

    assert "were left out" in cli("clean", source, "-o", tmp_path / "scans", "--format", "pcd").err
    assert sorted(each.name[:6] for each in tmp_path.glob("scans/*/*")) == ["000003", "000005"]


def test_a_message_that_does_not_decompress_passes_through(tmp_path, cli, rows):
    ros, query = Ros("sqlite by message"), "SELECT data FROM messages WHERE id <= 2"
    source = ros.write(tmp_path / "in", drive(ros, rows, 2))
    with closing(sqlite3.connect(source / "in.db3")) as database:
        database.executescript("UPDATE messages SET data = substr(data, 1, 20) WHERE id <= 2")
        damaged = database.execute(query).fetchall()
    assert "1 of 2 messages were unreadable" in cli("clean", source, "-o", tmp_path / "out").err
    with closing(sqlite3.connect(tmp_path / "out/in.db3")) as database:
        assert database.execute(query).fetchall() == damaged


def test_a_recording_with_no_readable_cloud_is_an_error(tmp_path, cli):
    source = Ros("ros1").write(tmp_path / "in.bag", [("/points", 1, b"junk")])
    run = cli("clean", source, "-o", tmp_path / "out.bag", "--topic", "/points")
    assert (run.status, "none of its clouds can be read" in run.err) == (1, True)
    assert list(tmp_path.iterdir()) == [source]


def zstd_zeros(mebibytes, *, stated):
    """One frame of blocks that each repeat a zero 128 Ki times (RFC 8878, section 3.1.1)."""
    size = struct.pack("<Q", mebibytes << 20) * stated
    header = b"\x28\xb5\x2f\xfd" + bytes([0xC0 * stated, 0x38]) + size
    return header + b"\x02\x00\x10\x00" * (8 * mebibytes - 1) + b"\x03\x00\x10\x00"


def refusal_and_peak(cli, source, output):
    tracemalloc.start()
    try:
        run = cli("clean", source, "-o", output, "-m", "ror")
        assert run.status == 1
        return run.err, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["sqlite by message", "sqlite by file", "mcap by file"])
@pytest.mark.parametrize("stated", [True, False])
def test_messages_and_files_that_expand_past_the_limit(tmp_path, cli, rows, kind, stated):
    assert zstandard.decompress(zstd_zeros(1, stated=stated), 1 << 20) == bytes(1 << 20)
    ros, packed = Ros(kind), zstd_zeros(1024, stated=stated)
    source = ros.write(tmp_path / "in", drive(ros, rows, 1))
    if kind.endswith("file"):
        storage_file(source).write_bytes(packed)
    else:
        with closing(sqlite3.connect(source / "in.db3")) as database, database:
            database.execute("UPDATE messages SET data = ?", (packed,))
    error, peak = refusal_and_peak(cli, source, tmp_path / "out")
    assert "past the limit of 1 GB" in error
    assert peak < 20e6


def test_a_large_file_that_grows_moderately_is_no_fault(tmp_path, cli, rows, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BYTES", 1000)
    ros = Ros("sqlite by file")
    source = ros.write(tmp_path / "in", drive(ros, rows, 1))
    assert cli("clean", source, "-o", tmp_path / "out").status == 0


@pytest.mark.parametrize("kind", ["ros1 lz4", "ros1 bz2", "LZ4", "ZSTD"])
@pytest.mark.parametrize(("stated", "cause"), [(2**30, "limit of 1 GB"), (1000, "is damaged")])
def test_a_chunk_is_held_to_the_limit_and_to_its_stated_size(
    tmp_path, cli, rows, kind, stated, cause
):
    large = rows[:1].repeat(400_000)
    if kind in KINDS:
        source = Ros(kind).write(tmp_path / "in.bag", [("/points", 1, Ros(kind).cloud(large))])
        content = bytearray(source.read_bytes())
        struct.pack_into("<I", content, content.index(b"size=") + 5, stated)
    else:
        source = tmp_path / "in.mcap"
        write_mcap(source, [large], compression=CompressionType[kind])
        content = bytearray(source.read_bytes())
        struct.pack_into("<Q", content, content.index(kind.lower().encode()) - 16, stated)
    source.write_bytes(content)
    error, peak = refusal_and_peak(cli, source, tmp_path / "out")
    assert cause in error
    assert peak < large.nbytes / 2


@contextmanager
def files_of_at_most(size):
    """Writing then fails as on a full disk, which only root could arrange."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("kind", KINDS)
def test_a_failure_to_write_names_where(tmp_path, cli, rows, kind):
    ros = Ros(kind)
    source = ros.write(tmp_path / f"in{ros.suffix}", drive(ros, rows, 1))
    assert cli("clean", source, "-o", tmp_path / f"warm{ros.suffix}").status == 0
    output = tmp_path / f"out{ros.suffix}"
    with files_of_at_most(50_000):
        run = cli("clean", source, "-o", output)
    if kind.endswith("file"):
        assert "set TMPDIR" in run.err
    else:
        assert f"{output}: cannot be written" in run.err
        assert f"{source}:" not in run.err
    assert (run.status, len(list(tmp_path.iterdir()))) == (1, 2)
