import subprocess
import sys

import laspy
import numpy as np
import pytest

import desnow
from desnow import DesnowError, DesnowWarning, PointCloud
from tests.clouds import assert_same_fields


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_real_las_files_keep_their_points_scales_and_records(tmp_path, data, suffix):
    def records(las):
        every = [*las.header.vlrs, *(las.header.evlrs or ())]
        return [
            (each.user_id, each.record_data_bytes())
            for each in every
            if each.user_id not in ("copc", "LASF_Spec")
        ]

    for path in sorted(data.glob("formats/las/*")):
        original, cloud = laspy.read(path), desnow.read(path)
        np.testing.assert_array_equal(cloud.xyz, original.xyz)
        desnow.write(tmp_path / f"a.{suffix}", cloud[::2])
        copy = laspy.read(tmp_path / f"a.{suffix}")
        assert copy.points.array.tobytes() == original.points.array[::2].tobytes(), path.name
        assert (copy.header.scales == original.header.scales).all()
        assert (copy.header.version, records(copy)) == (original.header.version, records(original))
        assert copy.header.are_points_compressed == (suffix == "laz")


def test_another_formats_fields_become_extra_dimensions(tmp_path):
    fields = {
        "x": [5e5 + 0.125, 5e5, np.nan],
        "y": [5e6 + 1e-10 * 9, 5e6 + 90, 0],
        "z": [1.0, 2, 0],
    }
    fields |= {"intensity": np.float32([0.25, 1, 0]), "ring": np.uint16([3, 4, 5])}
    with pytest.warns(
        DesnowWarning,
        match="rows without coordinates; stores intensity as original_intensity; rounds y",
    ):
        desnow.write(tmp_path / "a.las", PointCloud.from_fields(fields))
    las = laspy.read(tmp_path / "a.las")
    np.testing.assert_allclose(
        las.xyz, [[5e5 + 0.125, 5e6, 1], [5e5, 5e6 + 90, 2]], rtol=0, atol=1e-6
    )
    assert (las.ring.tolist(), las.original_intensity.tolist(), las.intensity.tolist()) == (
        [3, 4],
        [0.25, 1],
        [16384, 65535],
    )


@pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")
@pytest.mark.parametrize("suffix", ["las", "laz", "npy"])
def test_empty_files_work_and_truncated_ones_do_not(tmp_path, street, suffix):
    path = tmp_path / f"a.{suffix}"
    desnow.write(path, street.cloud[:0])
    assert len(desnow.read(path)) == 0
    desnow.write(path, street.cloud)
    content = path.read_bytes()
    for size in (0, 50, len(content) // 2, len(content) - 34):
        path.write_bytes(content[:size])
        with pytest.raises(DesnowError, match="truncated"):
            desnow.read(path)


def test_a_las_header_of_a_billion_points_is_refused(tmp_path):
    desnow.write(tmp_path / "a.las", [[1, 2, 3]])
    content = bytearray((tmp_path / "a.las").read_bytes())
    content[247:255] = (10**9).to_bytes(8, "little")
    (tmp_path / "a.las").write_bytes(content)
    with pytest.raises(DesnowError, match="over the limit"):
        desnow.read(tmp_path / "a.las")


@pytest.mark.parametrize("shape", [(7, 3), (7, 4), (9, 7), (2, 5, 4)])
def test_a_plain_npy_keeps_its_shape(tmp_path, shape):
    np.save(tmp_path / "a.npy", array := np.asfortranarray(np.random.default_rng(0).random(shape)))
    desnow.write(tmp_path / "b.npy", desnow.read(tmp_path / "a.npy"))
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), array, strict=True)


def test_mixed_fields_make_a_structured_npy(tmp_path):
    cloud = PointCloud.from_fields({"x": [1.0], "y": [2.0], "z": [3.0], "ring": np.uint8([4])})
    desnow.write(tmp_path / "a.npy", cloud)
    assert_same_fields(desnow.read(tmp_path / "a.npy"), cloud)


def test_a_pickled_npy_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, 1, 2]], object))
    with pytest.raises(DesnowError, match="of numbers"):
        desnow.read(tmp_path / "a.npy")


@pytest.mark.parametrize(("minor", "point_format", "written"), [(0, 1, "1.1"), (1, 3, "1.2")])
def test_a_version_that_cannot_be_written_rises(tmp_path, minor, point_format, written):
    las = laspy.create(point_format=point_format)
    las.x, las.y, las.z = [1, 2], [3, 4], [5, 6]
    las.write(path := tmp_path / "a.las")
    path.write_bytes(path.read_bytes()[:25] + bytes([minor]) + path.read_bytes()[26:])
    with pytest.warns(DesnowWarning, match=f"is LAS {written}, not 1.{minor}"):
        desnow.write(tmp_path / "b.las", desnow.read(path))
    assert laspy.read(tmp_path / "b.las").points.array.tobytes() == las.points.array.tobytes()


@pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")
@pytest.mark.parametrize(
    ("fields", "numbers", "totals"),
    [
        ({}, [1, 1], [1, 1]),
        ({"return_number": [1, 2]}, [1, 2], [2, 2]),
        ({"return_number": [0, 1], "number_of_returns": [0, 2]}, [1, 1], [1, 1]),
        ({"return_number": [1, 3], "number_of_returns": [2, 2]}, [1, 3], [2, 3]),
    ],
)
def test_las_from_another_format_keeps_the_rules_of_1_4(tmp_path, fields, numbers, totals):
    cloud = PointCloud.from_fields({"x": [1.0, 2], "y": [1.0, 2], "z": [1.0, 2]} | fields)
    desnow.write(tmp_path / "a.las", cloud)
    las = laspy.read(tmp_path / "a.las")
    assert (list(las.return_number), list(las.number_of_returns)) == (numbers, totals)
    assert las.header.number_of_points_by_return.sum() == 2
    assert (tmp_path / "a.las").read_bytes()[6] & 16  # The WKT bit.
    for name, values in fields.items():
        assert list(getattr(las, f"original_{name}", las[name])) == values


def run(script, folder):
    """In a new process: this one's state must neither matter nor change."""
    command = [sys.executable, "-W", "ignore", "-c", script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.splitlines()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_reads_and_writes_laz_after_its_parent(tmp_path):
    script = """
import os, signal, numpy, desnow
desnow.write("a.laz", numpy.ones((110_000, 3)))
desnow.read("a.laz")
if not os.fork():
    signal.alarm(30)
    desnow.write("b.laz", desnow.read("a.laz"))
    os._exit(0)
print(os.wait()[1])
"""
    assert run(script, tmp_path) == ["0"]


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_failed_write_names_its_file_and_cause(tmp_path):
    names = [f"a.{suffix}" for suffix in ("laz", "las", "npy", "pcd", "ply", "csv", "bin")]
    script = f"""
import resource, numpy, desnow
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for name in {names}:
    try:
        desnow.write(name, numpy.random.default_rng(0).random((9000, 3)))
    except desnow.DesnowError as error:
        print(error)
"""
    assert run(script, tmp_path) == [f"{name}: cannot be written: File too large" for name in names]
    assert not list(tmp_path.iterdir())


def test_a_las_header_in_another_alphabet_is_written_back(tmp_path):
    desnow.write(path := tmp_path / "a.las", [[1, 2, 3]])
    path.write_bytes(path.read_bytes().replace(b"OTHER", name := "Köln".encode()))
    desnow.write(tmp_path / "b.laz", desnow.read(path))
    assert name in (tmp_path / "b.laz").read_bytes()
