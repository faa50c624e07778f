import struct

import numpy as np
import pytest

import desnow
from desnow import DesnowError
from desnow.datasets.object_sets import SYDNEY_CLASSES, read_objects
from desnow.io.folders import find_scans

START = 1_320_370_330_881_031


def records(count):
    return b"".join(
        struct.pack("<qBB5fi", START + i, 7, 3, 1.0 + i, 2.0, 3.0, 0.5, 9.0, 40 + i)
        for i in range(count)
    )


@pytest.mark.parametrize("count", [1, 8, 16, 41])  # Eight records are also 17 KITTI rows.
def test_a_binary_object_is_known_by_its_content_and_turned_up(tmp_path, count):
    (tmp_path / "any name.bin").write_bytes(records(count))
    cloud = desnow.read(tmp_path / "any name.bin")
    assert cloud.xyz.tolist() == [[1.0 + i, -2, -3] for i in range(count)]
    assert (cloud["t"][0], cloud.intensity[0], cloud["pid"][-1]) == (START, 7, 39 + count)


def test_a_truncated_object_is_not_read_as_a_kitti_scan(tmp_path):
    (tmp_path / "a.bin").write_bytes(records(9)[:288])
    with pytest.raises(DesnowError, match="truncated Sydney"):
        desnow.read(tmp_path / "a.bin")


def test_a_kitti_scan_of_the_same_size_stays_one(tmp_path, street):
    desnow.write(tmp_path / "car.0.17.bin", street.cloud[: 17 * 20])
    assert (
        desnow.read(tmp_path / "car.0.17.bin").rows.tobytes() == street.cloud[:340].rows.tobytes()
    )


@pytest.mark.parametrize(
    "text",
    [
        "20111104T013210.881031,7,3,1,2,3,0.5,9,40\n",
        "\ufeff20111104T013210.881031;7;3;1,0;2,0;3,0;0,5;9;40\r\n",
        't,intensity,id,x,y,z,azimuth,range,pid\n"20111104T013210.881031",7,3,1,2,3,0.5,9,40\n',
        "20111104T013210.881031,1,2,3,7\n",
    ],
)
def test_text_is_turned_up_once_however_often_it_is_saved(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, newline="")
    desnow.write(tmp_path / "b.csv", desnow.read(tmp_path / "a.csv"))
    for cloud in map(desnow.read, (tmp_path / "a.csv", tmp_path / "b.csv")):
        assert (cloud.xyz.tolist(), cloud["t"][0], cloud.intensity[0]) == ([[1, -2, -3]], START, 7)


def test_real_objects_agree_in_binary_in_text_and_with_their_scan(data):
    stem = data / "sydney/objects/4wd.0.2299"
    binary, text = desnow.read(f"{stem}.bin"), desnow.read(f"{stem}.csv")
    for field in binary.fields:
        np.testing.assert_allclose(text[field], binary[field], rtol=1e-5, atol=1e-5)
    scan = desnow.read(data / "sydney/scans/scan.2299.csv")
    np.testing.assert_allclose(scan.xyz[binary["pid"]], binary.xyz, atol=0.01)
    assert -2.8 < np.median(scan.xyz[np.hypot(*scan.xyz.T[:2]) < 7, 2]) < -2


def test_no_real_file_is_taken_for_the_other_kind(data):
    assert all("pid" in desnow.read(path) for path in (data / "sydney/objects").glob("*.bin"))
    assert not any("pid" in desnow.read(path) for path in find_scans(data / "clear"))


def test_the_official_folds(data):
    objects = read_objects(data / "sydney")
    assert objects.classes == SYDNEY_CLASSES
    assert [len(objects.in_folds([fold])) for fold in range(4)] == [146, 155, 132, 155]
    assert objects.labels.count(SYDNEY_CLASSES.index("pedestrian")) == 152


def test_a_scans_raw_packets_are_named(tmp_path):
    (tmp_path / "scan.0.bin").write_bytes((struct.pack("<q", START) + bytes(1206)) * 8)
    with pytest.raises(DesnowError, match="raw Velodyne packets"):
        desnow.read(tmp_path / "scan.0.bin")
