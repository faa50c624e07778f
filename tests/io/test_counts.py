"""Counts and lengths in headers that do not match their files."""

import struct
import tracemalloc

import laspy
import lazrs
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

import desnow
from desnow import DesnowError

COUNT = 777
LAS_KINDS = [(suffix, form) for suffix in ("las", "laz") for form in (1, 3, 6, 8)]


def las_file(path, point_format, count=COUNT):
    las = laspy.create(point_format=point_format)
    las.x, las.y, las.z = np.random.default_rng(0).uniform(-50, 50, (3, count))
    las.vlrs.append(laspy.VLR("test", 1, record_data=b"first"))
    if point_format >= 6:
        las.evlrs = VLRList([laspy.VLR("test", 2, record_data=b"last" * 50)])
    las.write(path, laz_backend=laspy.LazBackend.Lazrs)
    return path


def patch(path, place, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, place, *values)
    path.write_bytes(content)


def set_count(path, point_format, count):
    patch(path, *((247, "<Q") if point_format >= 6 else (107, "<I")), count)


def number_at(path, place, layout):
    return struct.unpack_from(layout, path.read_bytes(), place)[0]


def assert_refused_in_little_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(DesnowError, match=message):
            desnow.read(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("suffix", "point_format"), LAS_KINDS)
@pytest.mark.parametrize("count", [0, 1, COUNT - 1, COUNT + 1, 40_000_000])
def test_a_wrong_las_count(tmp_path, suffix, point_format, count):
    path = las_file(tmp_path / f"a.{suffix}", point_format)
    assert len(desnow.read(path)) == COUNT
    set_count(path, point_format, count)
    assert_refused_in_little_memory(
        path, "than its header's" if count < COUNT else "damaged|truncated"
    )


@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize("count", [0, 50_000, 50_001])
def test_laz_at_the_edges_of_its_chunks(tmp_path, point_format, count):
    path = las_file(tmp_path / "a.laz", point_format, count)
    assert len(desnow.read(path)) == count
    set_count(path, point_format, abs(count - 1))
    assert_refused_in_little_memory(path, "header's")


@pytest.mark.parametrize(
    ("suffix", "encoding"),
    [("pcd", each) for each in ("binary", "ascii", "compressed")]
    + [("ply", each) for each in ("binary", "ascii", "big-endian")],
)
@pytest.mark.parametrize("count", [0, 5, 19_999])
def test_a_count_that_is_too_low(tmp_path, suffix, encoding, count):
    path, points = tmp_path / f"a.{suffix}", np.zeros((20_000, 3), np.float32)
    points[-1] = 1  # Missing echoes before it look like PCL's padding.
    desnow.write(path, points, encoding=encoding)
    path.write_bytes(path.read_bytes().replace(b" 20000\n", b" %d\n" % count))
    with pytest.raises(DesnowError, match=f"its header's {count:,} points"):
        desnow.read(path)


def ply(count, body, more="", encoding="binary_little_endian"):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    return (
        f"ply\nformat {encoding} 1.0\nelement vertex {count}\n{axes}{more}end_header\n".encode()
        + body
    )


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("ascii", b"1 2 3\n" * 3 + b"3 0 1 2\n"),
        ("binary_little_endian", struct.pack("<9fB3i", *range(9), 3, 0, 1, 2)),
    ],
)
def test_vertices_past_their_count_do_not_pass_for_faces(tmp_path, encoding, body):
    faces = "element face 1\nproperty list uchar int vertex_indices\n"
    (tmp_path / "a.ply").write_bytes(ply(3, body, faces, encoding))
    assert len(desnow.read(tmp_path / "a.ply")) == 3
    (tmp_path / "a.ply").write_bytes(ply(2, body, faces, encoding))
    with pytest.raises(DesnowError, match="header's"):
        desnow.read(tmp_path / "a.ply")


def test_an_npy_with_more_than_its_array(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, np.ones((7, 3)))
        np.save(file, np.ones((7, 3)))
    with pytest.raises(DesnowError, match="more than its header's 7 points"):
        desnow.read(tmp_path / "a.npy")


def first_point(path):
    return number_at(path, 96, "<I")


def laz_settings(path):
    return path.read_bytes().index(b"laszip encoded") + 52


LAS_DAMAGE = {
    "records": (lambda path: 100, "<I", 2**32 - 1),
    "a few records": (lambda path: 100, "<I", 9),
    "a record's length": (lambda path: 375 + 20, "<H", 65535),
    "extended records": (lambda path: 243, "<I", 2**32 - 1),
    "their start": (lambda path: 235, "<Q", 2**63),
    "their length": (lambda path: number_at(path, 235, "<Q") + 20, "<Q", 2**40),
    "the points' start": (lambda path: 96, "<I", 2**32 - 1),
    "a point's size": (lambda path: 105, "<H", 65535),
    "the table's start": (first_point, "<q", 2**50),
    "chunks": (lambda path: number_at(path, first_point(path), "<q") + 4, "<I", 2**32 - 1),
    "a layer's length": (lambda path: first_point(path) + 8 + 30 + 4, "<I", 2**32 - 1),
    "an item's size": (lambda path: laz_settings(path) + 36, "<H", 65535),
}


@pytest.mark.parametrize("what", LAS_DAMAGE)
def test_a_las_length_that_the_file_cannot_hold(tmp_path, what):
    path = las_file(tmp_path / "a.laz", 6)
    place, layout, value = LAS_DAMAGE[what]
    patch(path, place(path), layout, value)
    assert_refused_in_little_memory(path, "damaged|limit")


def test_a_laz_chunk_that_claims_all_the_points(tmp_path):
    path = las_file(tmp_path / "a.laz", 1)
    patch(path, laz_settings(path) + 12, "<I", 50_000_000)
    set_count(path, 1, 50_000_000)
    assert_refused_in_little_memory(path, "damaged")


def test_pointwise_laz_is_named(tmp_path):
    path = las_file(tmp_path / "a.laz", 1)
    patch(path, laz_settings(path), "<H", 1)
    assert_refused_in_little_memory(path, "pointwise")


def test_a_panic_in_the_decoder_is_an_error_like_any_other(tmp_path, monkeypatch):
    def panic(*_):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    monkeypatch.setattr(lazrs, "LasZipDecompressor", panic)
    with pytest.raises(DesnowError, match=r"a\.laz: is damaged"):
        desnow.read(las_file(tmp_path / "a.laz", 1))


def pcd(values, count, data):
    fields = f"FIELDS x y z n\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 {values}\n"
    return f"{fields}WIDTH {count}\nDATA {data}\n".encode()


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


LIST = "property list uint float n\n"
ABSURD = {
    "wide.pcd": (pcd(10**8, 0, "binary"), "over the limit"),
    "expands.pcd": (pcd(21, 4 * 10**7, "binary_compressed") + bytes(99), "limit of 2 GiB"),
    "packed.pcd": (
        pcd(1, 10**7, "binary_compressed") + struct.pack("<3I", 4, 16 * 10**7, 0),
        "header's",
    ),
    "faces.ply": (ply(0, b"", f"element face {10**18}\n{LIST}"), "truncated"),
    "list.ply": (ply(1, struct.pack("<3fI", 1, 2, 3, 2**32 - 1), LIST), "truncated"),
    "ascii_list.ply": (ply(1, b"1 2 3 4000000000 1\n", LIST, "ascii"), "truncated"),
    "long_list.ply": (ply(1, b"1 2 3 20000" + b" 1" * 20000, LIST, "ascii"), "over the limit"),
    "wide.npy": (npy((0, 10**9)), "over the limit"),
    "long.npy": (npy((10**7, 4)), "truncated"),
    "header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff", "too long"),
}


@pytest.mark.parametrize("name", ABSURD)
def test_other_absurd_sizes(tmp_path, name):
    content, message = ABSURD[name]
    (tmp_path / name).write_bytes(content)
    assert_refused_in_little_memory(tmp_path / name, message)
