"""Cells that desnow does not change come back exactly."""

import numpy as np
import pytest

import desnow
from desnow import DesnowWarning, PointCloud

pytestmark = pytest.mark.filterwarnings("error::desnow.DesnowWarning")

TIMES = {
    "seconds": ["1700000000.123456789", "1700000000.123456889", "1700000000.123456790"],
    "nanoseconds with a gap": ["1700000000123456789", "", "1700000000123456889"],
    "unsigned": ["18446744073709551615", "18446744073709551614", "9223372036854775809"],
    "spelling": ["007", "1.50E+2", "n/a"],
    "whole": ["007", "+8", "9"],
}
HEADERS = {
    "pcd": "FIELDS x y z t\nSIZE 4 4 4 8\nTYPE F F F F\nWIDTH 3\nDATA ascii\n",
    "ply": "ply\nformat ascii 1.0\nelement vertex 3\n"
    + "".join(f"property float {axis}\n" for axis in "xyz")
    + "property double t\nend_header\n",
}


def rows_with(times, delimiter=","):
    return [delimiter.join([f"50000{i}.125", "1", "0.10", time]) for i, time in enumerate(times)]


def read(path, header, rows):
    path.write_text(header + "\n".join(rows))
    return desnow.read(path)


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_selected_rows_of_text(tmp_path, kind, delimiter):
    rows = rows_with(TIMES[kind], delimiter)
    rows = [row.replace(".", ",") for row in rows] if delimiter == ";" else rows
    cloud = read(tmp_path / "a.csv", delimiter.join("xyzt") + "\n", rows)
    desnow.write(tmp_path / "b.csv", cloud[[2, 1, 0]].without(np.array([False, False, True])))
    assert (tmp_path / "b.csv").read_text().splitlines()[1:] == [rows[2], rows[1]]


@pytest.mark.parametrize("source", ["pcd", "ply", "xyz"])
@pytest.mark.parametrize("target", ["pcd", "ply", "xyz"])
def test_every_ascii_format_keeps_the_digits_of_every_other(tmp_path, source, target):
    rows = rows_with(TIMES["seconds"], " ")
    cloud = read(tmp_path / f"a.{source}", HEADERS.get(source, "x y z t\n"), rows)
    desnow.write(tmp_path / f"b.{target}", cloud[1:], encoding="ascii")
    assert (tmp_path / f"b.{target}").read_text().splitlines()[-2:] == rows[1:]


def test_only_the_changed_cells_are_spelt_anew(tmp_path):
    cloud = read(tmp_path / "a.csv", "x,y,z,t\n", rows_with(TIMES["seconds"]))
    cloud["z"][1] = 2.5
    desnow.write(tmp_path / "b.csv", cloud.with_field("restored", np.uint8([0, 1, 0]))[:2])
    assert (tmp_path / "b.csv").read_text().splitlines()[1:] == [
        "500000.125,1,0.10,1700000000.123456789,0",
        "500001.125,1,2.5,1700000000.123456889,1",
    ]


def test_another_style_gets_its_own_marks(tmp_path):
    cloud = read(tmp_path / "a.csv", "x;y;z;t\n", ["−1,50;2;3;", "4;5;6;1700000000,123456789"])
    desnow.write(tmp_path / "b.xyz", cloud)
    assert (tmp_path / "b.xyz").read_text().splitlines()[1:] == [
        "-1.50 2 3 nan",
        "4 5 6 1700000000.123456789",
    ]


def test_rows_built_anew_take_no_cell_from_another_line(tmp_path):
    cloud = read(tmp_path / "a.csv", "x,y,z\n", ["1.0,2.0,3.0", "4.00,5.00,6.00"])
    rows = np.zeros(2, cloud.rows.dtype)
    rows[:] = [(4, 5, 6), (7, 8, 9)]
    desnow.write(tmp_path / "b.csv", PointCloud(rows, header=cloud.header))
    assert desnow.read(tmp_path / "b.csv").xyz.tolist() == [[4, 5, 6], [7, 8, 9]]


@pytest.mark.parametrize("kind", ["seconds", "nanoseconds with a gap", "unsigned"])
def test_a_binary_output_names_the_digits_that_it_loses(tmp_path, kind):
    cloud = read(tmp_path / "a.csv", "x,y,z,t\n", rows_with(TIMES[kind]))
    with pytest.warns(DesnowWarning, match="every digit of t$"):
        desnow.write(tmp_path / "b.pcd", cloud)


@pytest.mark.parametrize("style", ["%.18e", "%.6f", "%s"])
def test_doubles_printed_in_full_lose_none(tmp_path, style):
    np.savetxt(tmp_path / "a.xyz", table := np.random.default_rng(0).normal(size=(300, 3)), style)
    desnow.write(tmp_path / "b.npy", desnow.read(tmp_path / "a.xyz"))
    np.testing.assert_allclose(np.load(tmp_path / "b.npy"), table, atol=1e-6)
