"""What a cloud keeps on its way from one format to another, and the notes on what it does not."""

import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest

import desnow
from desnow import PointCloud
from desnow.io.formats import save
from tests.clouds import assert_same_fields

XYZ = {axis: np.float32([1, 2, 3, 4]) + index for index, axis in enumerate("xyz")}
COLOURS = np.uint8([[255, 0, 0], [0, 128, 0], [1, 2, 255], [200, 100, 50]])
PACKED = COLOURS.astype("u4") @ np.uint32([1 << 16, 1 << 8, 1])
CHANNELS = ("red", "green", "blue")
VIEWPOINT = "VIEWPOINT 8 4 1.8 0.6 0 0 0.8"


def convert(source, target, **options):
    return save(target, desnow.read(source), overwrite=True, **options) or ""


def las_of(path, levels):
    las = laspy.create(point_format=2)
    las.x, las.y, las.z = XYZ.values()
    las.red, las.green, las.blue = levels.T
    las.write(path)


def coloured(folder, name):
    path = folder / name
    if name.endswith("las"):
        las_of(path, COLOURS.astype("u2") * int(path.stem))
        return path
    fields = {
        "float.pcd": {"rgb": (PACKED | 0xFF000000).view("f4")},
        "uint.pcd": {"rgb": PACKED},
        "alpha.pcd": {"rgba": PACKED | 0x80000000},
        "bytes.ply": dict(zip(CHANNELS, COLOURS.T, strict=True)),
        "cloudcompare.csv": dict(zip("RGB", COLOURS.T, strict=True)),
        "fractions.csv": dict(zip(CHANNELS, COLOURS.T / 255, strict=True)),
    }[name]
    kind = "text" if path.suffix == ".csv" else path.suffix[1:]
    desnow.write(path, replace(PointCloud.from_fields(XYZ | fields), header={"format": kind}))
    return path


SOURCES = ["float.pcd", "uint.pcd", "alpha.pcd", "bytes.ply", "cloudcompare.csv", "fractions.csv"]
SOURCES += ["1.las", "256.las", "257.las"]


@pytest.mark.parametrize(
    ("source", "target"),
    [(s, t) for s in SOURCES for t in ("pcd", "ply", "las", "csv") if not s.endswith(t)],
)
def test_colour_takes_each_formats_form(tmp_path, source, target):
    note = convert(coloured(tmp_path, source), path := tmp_path / f"out.{target}")
    assert "rounds r" not in note.lower()
    if target == "las":
        las = laspy.read(path)
        np.testing.assert_array_equal(np.c_[las.red, las.green, las.blue] >> 8, COLOURS)
    elif target == "pcd":
        assert desnow.read(path)["rgb"].tobytes() == PACKED.tobytes()
    else:
        cloud = desnow.read(path)
        np.testing.assert_array_equal(np.transpose([cloud[name] for name in CHANNELS]), COLOURS)
        assert target == "csv" or cloud["red"].dtype == np.uint8


@pytest.mark.parametrize("middle", ["ply", "las", "csv"])
def test_alpha_comes_back(tmp_path, middle):
    convert(coloured(tmp_path, "alpha.pcd"), tmp_path / f"a.{middle}")
    convert(tmp_path / f"a.{middle}", tmp_path / "b.pcd")
    assert desnow.read(tmp_path / "b.pcd")["rgba"].tolist() == (PACKED | 0x80000000).tolist()


def test_sixteen_bits_of_colour_are_kept_or_noted(tmp_path):
    las_of(tmp_path / "a.las", np.full((4, 3), 40_001))
    assert "rounds red, green, blue" in convert(tmp_path / "a.las", tmp_path / "b.ply")
    assert not convert(tmp_path / "a.las", tmp_path / "b.csv")
    assert desnow.read(tmp_path / "b.csv")["red"].tolist() == [40_001] * 4


@pytest.fixture
def posed(tmp_path):
    (tmp_path / "posed.pcd").write_text(
        f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 3\nHEIGHT 2\n{VIEWPOINT}\nDATA ascii\n"
        + "1 2 3\n" * 6
    )
    return tmp_path / "posed.pcd"


@pytest.mark.parametrize("suffix", ["bin", "las", "csv", "npy"])
def test_a_lost_grid_or_viewpoint_is_noted(tmp_path, posed, suffix):
    note = convert(posed, tmp_path / f"a.{suffix}")
    assert "cannot hold the viewpoint" in note
    assert ("cannot hold the grid" in note) == (desnow.read(tmp_path / f"a.{suffix}").grid is None)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "big-endian"])
def test_ply_keeps_the_grid_and_the_viewpoint(tmp_path, posed, encoding):
    assert not convert(posed, tmp_path / "a.ply", encoding=encoding)
    assert not convert(tmp_path / "a.ply", tmp_path / "b.pcd", encoding="ascii")
    assert f"WIDTH 3\nHEIGHT 2\n{VIEWPOINT}\n" in (tmp_path / "b.pcd").read_text()


def test_a_ply_without_its_grid_claims_none(tmp_path, posed):
    convert(posed, tmp_path / "a.ply")
    desnow.write(tmp_path / "b.ply", desnow.read(tmp_path / "a.ply")[1:])
    assert "num_" not in (tmp_path / "b.ply").read_text()


def test_a_viewpoint_is_told_from_a_users_origin(tmp_path, posed):
    cloud = desnow.read(posed)
    assert not cloud[1:].origin_is_given
    assert desnow.read(posed, origin=cloud.origin).origin_is_given
    centred = replace(cloud, origin=(0, 0, 0))
    desnow.write(tmp_path / "a.pcd", centred)
    assert VIEWPOINT in (tmp_path / "a.pcd").read_text()


@pytest.mark.parametrize("suffix", ["pcd", "ply", "las", "csv", "npy"])
def test_a_flag_reaches_every_format(tmp_path, suffix):
    cloud = PointCloud.from_fields(XYZ | {"valid": [True, False, True, True]})
    assert not save(tmp_path / f"a.{suffix}", cloud, overwrite=True)
    assert desnow.read(tmp_path / f"a.{suffix}")["valid"].tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("encoding", ["ascii", "binary", "compressed"])
def test_a_pcd_with_a_bool_and_padding_of_no_bytes(tmp_path, encoding):
    (tmp_path / "a.pcd").write_bytes(
        b"FIELDS x y z _ valid _\nSIZE 4 4 4 1 1 1\nTYPE F F F U B U\nCOUNT 1 1 1 0 1 3\n"
        b"WIDTH 2\nDATA binary\n" + struct.pack("<3f?3x3f?3x", 1, 2, 3, True, 4, 5, 6, False)
    )
    assert not convert(tmp_path / "a.pcd", tmp_path / "b.pcd", encoding=encoding)
    cloud = desnow.read(tmp_path / "b.pcd")
    assert (cloud.rows.tolist(), cloud["valid"].dtype) == ([(1, 2, 3, 1), (4, 5, 6, 0)], bool)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "big-endian"])
@pytest.mark.parametrize("lists", [[[0.5, 1.5]] * 3, [[0.5], [], [1.5, 2.5, 3.5]], [[]] * 3])
def test_a_plys_lists_come_back(tmp_path, encoding, lists):
    header = (
        "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
        "property list uchar float echoes\nproperty float z\nend_header\n"
    )
    rows = [" ".join(map(str, [1.0, 2.0, len(each), *each, 3.0])) + "\n" for each in lists]
    (tmp_path / "a.ply").write_text(text := header + "".join(rows))
    assert not convert(tmp_path / "a.ply", tmp_path / "b.ply", encoding=encoding)
    if encoding == "binary":
        packed = (struct.pack(f"<2fB{len(each)}ff", 1, 2, len(each), *each, 3) for each in lists)
        assert (tmp_path / "b.ply").read_bytes().endswith(b"end_header\n" + b"".join(packed))
    cloud = desnow.read(tmp_path / "b.ply")
    assert_same_fields(cloud, desnow.read(tmp_path / "a.ply"))
    assert cloud["echoes"][2, : len(lists[2])].tolist() == lists[2]
    desnow.write(tmp_path / "c.ply", cloud, encoding="ascii")
    assert (tmp_path / "c.ply").read_text() == text
