import struct
from dataclasses import replace

import lzf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import desnow
from desnow import DesnowError, DesnowWarning, PointCloud
from tests.clouds import assert_same_fields

ENCODINGS = [("pcd", each) for each in ("binary", "ascii", "compressed")] + [
    ("ply", each) for each in ("binary", "ascii", "big-endian")
]


@st.composite
def clouds(draw, suffix):
    count = draw(st.integers(0, 12))
    types = ["f4", "f8", "u1", "i1", "u2", "i2", "u4", "i4"] + ["u8", "i8"] * (suffix == "pcd")
    shapes = [(), (), (3,)] if suffix == "pcd" else [()]
    fields = {axis: draw(arrays(draw(st.sampled_from(["f4", "f8"])), count)) for axis in "xyz"}
    for index in range(draw(st.integers(0, 4))):
        shape = (count, *draw(st.sampled_from(shapes)))
        fields[f"field{index}"] = draw(arrays(draw(st.sampled_from(types)), shape))
    return PointCloud.from_fields(
        {name: fields[name] for name in draw(st.permutations(list(fields)))}
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.mark.parametrize(("suffix", "encoding"), ENCODINGS)
@given(source=st.data())
def test_every_field_round_trips(folder, suffix, encoding, source):
    cloud = source.draw(clouds(suffix))
    desnow.write(folder / f"a.{suffix}", cloud, encoding=encoding)
    back = desnow.read(folder / f"a.{suffix}")
    assert_same_fields(back, cloud)
    desnow.write(folder / f"b.{suffix}", back)
    assert (folder / f"b.{suffix}").read_bytes() == (folder / f"a.{suffix}").read_bytes()


@pytest.mark.parametrize(("suffix", "encoding"), ENCODINGS)
@settings(max_examples=150)
@given(
    place=st.floats(0, 1, exclude_max=True),
    byte=st.none() | st.integers(0, 255) | st.sampled_from(b"0129 \n-"),
)
def test_damage_gives_an_error_and_never_a_shorter_cloud(
    folder, street, suffix, encoding, place, byte
):
    path = folder / f"damaged.{suffix}"
    desnow.write(path, street.cloud[:12], encoding=encoding)
    content = path.read_bytes()
    at = int(place * len(content))
    path.write_bytes(
        content[:at] if byte is None else content[:at] + bytes([byte]) + content[at + 1 :]
    )
    try:
        count = len(desnow.read(path))
    except DesnowError:
        return
    assert count == 12


@pytest.mark.parametrize(("suffix", "encoding"), ENCODINGS)
def test_open3d_reads_what_we_write(tmp_path, street, suffix, encoding):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    desnow.write(tmp_path / f"a.{suffix}", street.cloud, encoding=encoding)
    theirs = open3d.t.io.read_point_cloud(str(tmp_path / f"a.{suffix}")).point
    np.testing.assert_array_equal(theirs.positions.numpy(), street.cloud.xyz)
    np.testing.assert_array_equal(theirs.intensity.numpy().ravel(), street.cloud.intensity)


@pytest.mark.filterwarnings("ignore:.*leaves out the face")
def test_real_files_match_open3d_and_round_trip(tmp_path, data):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    paths = sorted(path for suffix in ("pcd", "ply") for path in data.rglob(f"*.{suffix}"))
    assert len(paths) >= 22
    for path in paths:
        cloud = desnow.read(path)
        theirs = np.asarray(open3d.io.read_point_cloud(str(path)).points)
        np.testing.assert_allclose(cloud.xyz, theirs, rtol=1e-6, err_msg=path.name)
        desnow.write(tmp_path / "a.pcd", cloud, encoding="compressed")
        assert_same_fields(desnow.read(tmp_path / "a.pcd"), cloud)


def pcd(fields, sizes, types, counts, width, height, encoding, body, viewpoint="0 0 0 1 0 0 0"):
    return (
        f"VERSION 0.7\nFIELDS {fields}\nSIZE {sizes}\nTYPE {types}\nCOUNT {counts}\nWIDTH {width}\n"
        f"HEIGHT {height}\nVIEWPOINT {viewpoint}\nPOINTS {width * height}\nDATA {encoding}\n"
    ).encode() + body


def test_padding_between_and_after_fields_of_mixed_sizes(tmp_path):
    body = struct.pack("<3f4sfHB9s", 1, 2, 3, b"junk", 77, 31, 2, b"more junk")
    (tmp_path / "a.pcd").write_bytes(
        pcd(
            "x y z _ intensity ring echo _",
            "4 4 4 1 4 2 1 1",
            "F F F U F U U U",
            "1 1 1 4 1 1 1 9",
            2,
            1,
            "binary",
            body * 2 + bytes(99),
        )
    )
    cloud = desnow.read(tmp_path / "a.pcd")
    assert cloud.rows.tolist() == [(1, 2, 3, 77, 31, 2)] * 2
    desnow.write(tmp_path / "b.pcd", cloud[1:])
    assert_same_fields(desnow.read(tmp_path / "b.pcd"), cloud[1:])


def test_an_organised_compressed_pcd_with_a_viewpoint(tmp_path):
    # PCL stores one field after another, and keeps a field's several values together.
    content = np.arange(12, dtype="<f4").tobytes() + bytes(range(8))
    packed = lzf.compress(content, 99)
    body = struct.pack("<II", len(packed), len(content)) + packed
    (tmp_path / "a.pcd").write_bytes(
        pcd(
            "x y z pair",
            "4 4 4 1",
            "F F F U",
            "1 1 1 2",
            2,
            2,
            "binary_compressed",
            body,
            "1 2 1.8 0 1 0 0",
        )
    )
    cloud = desnow.read(tmp_path / "a.pcd")
    assert (cloud.grid, cloud.origin, cloud.xyz[1].tolist(), cloud["pair"][1].tolist()) == (
        (2, 2),
        (1, 2, 1.8),
        [1, 5, 9],
        [2, 3],
    )
    desnow.write(tmp_path / "b.pcd", cloud)
    assert (
        b"HEIGHT 2\nVIEWPOINT 1 2 1.8 0 1 0 0\nPOINTS 4\nDATA binary_compressed"
        in (tmp_path / "b.pcd").read_bytes()
    )


def test_a_viewpoint_is_the_sensors_origin(tmp_path, fall):
    moved = PointCloud.from_array(fall.cloud.xyz + np.array([40.0, 0, 2]))
    desnow.write(tmp_path / "a.pcd", replace(moved, origin=(40, 0, 2)))
    np.testing.assert_array_equal(
        desnow.detect(desnow.read(tmp_path / "a.pcd"), "dror"), desnow.detect(fall.cloud, "dror")
    )


@pytest.mark.parametrize("count", [10**9, 4 * 10**7])
@pytest.mark.parametrize(("suffix", "encoding"), ENCODINGS)
def test_a_header_that_promises_too_much_is_refused(tmp_path, suffix, encoding, count):
    path = tmp_path / f"a.{suffix}"
    desnow.write(path, np.ones((777, 3)), encoding=encoding)
    path.write_bytes(path.read_bytes().replace(b" 777\n", b" %d\n" % count))
    with pytest.raises(
        DesnowError, match="over the limit" if count == 10**9 else "header's 40,000,000"
    ):
        desnow.read(path)


def test_ply_says_what_it_changes(tmp_path):
    cloud = PointCloud.from_fields(
        {"x": [1.0], "y": [2.0], "z": [3.0], "t": [2**60 + 1], "n": [[4.0, 5]]}
    )
    with pytest.warns(DesnowWarning, match="rounds t; stores n as n_0 to n_1"):
        desnow.write(tmp_path / "a.ply", cloud)
    assert desnow.read(tmp_path / "a.ply")["n_1"].tolist() == [5]


@pytest.mark.parametrize("suffix", ["pcd", "ply"])
@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_an_encoding_may_be_in_capitals(tmp_path, suffix, encoding):
    desnow.write(path := tmp_path / f"a.{suffix}", np.eye(3, dtype="f4"), encoding=encoding)
    path.write_bytes(path.read_bytes().replace(encoding.encode(), encoding.upper().encode()))
    assert np.array_equal(desnow.read(path).xyz, np.eye(3))
