import struct

import numpy as np
import pytest

import desnow
from desnow import DesnowError, DesnowWarning
from tests.clouds import assert_same_fields


def with_ring(cloud):
    return np.c_[cloud.xyz, np.round(cloud.intensity * 255), np.arange(len(cloud)) % 24].astype(
        "f4"
    )


def test_kitti_and_nuscenes_are_plain_float32_rows(tmp_path):
    for name, row in [("a.bin", (1, 2, 3, 0.5)), ("a.pcd.bin", (1, 2, 3, 9, 31))]:
        desnow.write(tmp_path / name, np.float32([row]))
        assert (tmp_path / name).read_bytes() == struct.pack(f"<{len(row)}f", *row)
        assert desnow.read(tmp_path / name).rows.tolist() == [row]


def test_stated_columns_are_read_and_written_back(tmp_path):
    (tmp_path / "a.bin").write_bytes(content := struct.pack("<d3fH", 1e9 + 0.5, 1, 2, 3, 40000))
    cloud = desnow.read(tmp_path / "a.bin", columns="t:f8,x,y,z,ring:u2")
    assert (cloud.xyz.tolist(), cloud["ring"].tolist()) == ([[1, 2, 3]], [40000])
    desnow.write(tmp_path / "b.bin", cloud)
    assert (tmp_path / "b.bin").read_bytes() == content


@pytest.mark.parametrize("count", [4, 8, 40, 1001, 8000])
def test_five_columns_are_never_read_as_four(tmp_path, street, count):
    with_ring(street.cloud)[:count].tofile(tmp_path / "a.bin")
    with pytest.raises(DesnowError, match='`columns="x,y,z,intensity,ring"`'):
        desnow.read(tmp_path / "a.bin")


@pytest.mark.parametrize("layout", ["three", "six", "float64"])
def test_other_layouts_are_refused_too(tmp_path, street, layout):
    rows = with_ring(street.cloud)[:4000]
    {
        "three": rows[:, :3],
        "six": np.c_[rows, rows[:, 4] / 99],
        "float64": rows[:, :4].astype("f8"),
    }[layout].tofile(tmp_path / "a.bin")
    with pytest.raises(DesnowError, match="`columns="):
        desnow.read(tmp_path / "a.bin")


def test_real_layouts_are_told_apart_in_any_stretch(tmp_path, data):
    random = np.random.default_rng(0)
    for path in sorted(data.glob("clear/*/*.bin")) + sorted(data.glob("snow*/**/*.bin")):
        rows = desnow.read(path).rows
        assert rows.tobytes() == path.read_bytes()
        for count in (20, 100, 5000):
            start = random.integers(len(rows) - count)
            rows[start : start + count].tofile(tmp_path / "part.bin")
            if path.name.endswith(".pcd.bin"):
                with pytest.raises(DesnowError, match="5 columns"):
                    desnow.read(tmp_path / "part.bin")
            else:
                assert len(desnow.read(tmp_path / "part.bin")) == count


def test_a_truncated_scan_is_an_error(tmp_path, street):
    (tmp_path / "a.bin").write_bytes(street.cloud.rows.tobytes()[:-4])
    with pytest.raises(DesnowError, match=r"a\.bin: .*truncated"):
        desnow.read(tmp_path / "a.bin")


def test_too_many_points_are_refused_unread(tmp_path):
    with (tmp_path / "a.bin").open("wb") as file:
        file.truncate(16 * 10**10)
    with pytest.raises(DesnowError, match="over the limit of 50,000,000"):
        desnow.read(tmp_path / "a.bin")


def test_lost_and_rounded_fields_are_named(tmp_path):
    cloud = desnow.PointCloud.from_fields({"x": [5e6 + 0.01], "y": [1.0], "z": [2.0], "time": [3]})
    with pytest.warns(DesnowWarning, match="cannot hold time; rounds x$"):
        desnow.write(tmp_path / "a.bin", cloud)


def test_an_empty_scan_round_trips(tmp_path, street):
    desnow.write(tmp_path / "a.bin", street.cloud[:0])
    assert_same_fields(desnow.read(tmp_path / "a.bin"), street.cloud[:0])


def test_labels_keep_their_instance_bits_and_must_fit_their_scan(tmp_path):
    desnow.write_labels(tmp_path / "a.label", [110, 7 << 16 | 10])
    assert (tmp_path / "a.label").read_bytes() == struct.pack("<4H", 110, 0, 10, 7)
    assert desnow.read_labels(tmp_path / "a.label", 2).tolist() == [110, 7 << 16 | 10]
    with pytest.raises(DesnowError, match="2 labels, but its scan has 3 rows"):
        desnow.read_labels(tmp_path / "a.label", 3)
    with pytest.raises(DesnowError, match="whole numbers"):
        desnow.write_labels(tmp_path / "a.label", [-1])
