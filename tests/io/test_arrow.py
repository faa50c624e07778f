"""Feather and Parquet. pyarrow's own readers and writers, and polars, are the oracles."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import desnow

WRITE = {"feather": feather.write_feather, "parquet": parquet.write_table}
READ = {"feather": feather.read_table, "parquet": parquet.read_table}


@pytest.fixture(params=WRITE)
def kind(request):
    return request.param


def sweep(cloud):
    """Argoverse 2's columns, and then some of every other kind."""
    count = len(cloud)
    numbers = np.arange(count)
    columns = {axis: cloud[axis].astype(np.float16) for axis in "xyz"} | {
        "intensity": numbers.astype(np.uint8),
        "laser_number": (numbers % 64).astype(np.uint8),
        "offset_ns": numbers.astype(np.int32),
        "large": pa.array(numbers + 2**60, mask=numbers % 3 == 0),
        "some": pa.array(numbers / 2, mask=numbers % 5 == 0),
        "when": pa.array(numbers, pa.timestamp("ns", "UTC")),
        "class": pa.array(["car", None, "tree"] * count)[:count].dictionary_encode(),
        "normal": pa.FixedSizeListArray.from_arrays(np.arange(3.0 * count), 3),
        "echoes": [[1] * (each % 3) for each in range(count)],
    }
    return pa.table(columns, metadata={"log": "a"})


def test_cleaning_keeps_every_column_as_it_was(tmp_path, cli, fall, kind):
    table, source, output = sweep(fall.cloud), tmp_path / f"a.{kind}", tmp_path / f"b.{kind}"
    WRITE[kind](table, source)
    assert cli("clean", source, "-o", output, "-m", "dror").status == 0
    snow, cleaned = desnow.detect(table.select(["x", "y", "z"]), "dror"), READ[kind](output)
    assert snow.any()
    assert (cleaned.schema, cleaned.schema.metadata) == (READ[kind](source).schema, {b"log": b"a"})
    assert cleaned.drop(["when"]).to_pydict() == table.filter(~snow).drop(["when"]).to_pydict()
    assert cleaned["when"].equals(table["when"].filter(~snow))
    assert np.array_equal(desnow.read(output)["ring"], cleaned["laser_number"])


def test_to_and_from_another_format(tmp_path, fall, kind):
    polars = pytest.importorskip("polars")
    desnow.write(path := tmp_path / f"a.{kind}", fall.cloud)
    table = (polars.read_ipc if kind == "feather" else polars.read_parquet)(path)
    assert np.array_equal(table.to_numpy(), np.asarray(fall.cloud))
    WRITE[kind](sweep(fall.cloud[:9]), path)
    with pytest.warns(desnow.DesnowWarning, match="cannot hold large, when, class, echoes"):
        desnow.write(tmp_path / "a.pcd", desnow.read(path))
    assert desnow.read(tmp_path / "a.pcd")["normal"].shape == (9, 3)


def test_a_logs_other_tables_are_copied(tmp_path, cli, fall):
    desnow.write(tmp_path / "log/sensors/lidar/1.feather", fall.cloud)
    feather.write_feather(pa.table({"tx_m": [1.0]}), poses := tmp_path / "log/poses.feather")
    assert cli("clean", tmp_path / "log", "-o", tmp_path / "out", "--json").json["scans"] == 1
    assert (tmp_path / "out/poses.feather").read_bytes() == poses.read_bytes()


def test_too_many_rows_are_refused_before_they_are_unpacked(tmp_path, kind):
    WRITE[kind](pa.table({"x": pa.nulls(60_000_000)}), path := tmp_path / f"a.{kind}")
    with pytest.raises(desnow.DesnowError, match="over the limit"):
        desnow.read(path)


def test_seeded_mutations_give_a_cloud_or_an_error(tmp_path, fall, kind):
    WRITE[kind](sweep(fall.cloud[:20]), path := tmp_path / f"a.{kind}")
    original, random, read = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for trial in range(200):
        content = original[
            : len(original) if trial % 10 else random.integers(1, len(original))
        ].copy()
        content[random.integers(len(content), size=2)] = random.choice([0, 1, 127, 255])
        content.tofile(path)
        with suppress(desnow.DesnowError):
            read += len(desnow.read(path).xyz) > 0
    assert 0 < read < 200
