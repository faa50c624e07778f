"""The Point Cloud Library's own tools read what we write, and we read what they do."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import desnow
from desnow import PointCloud

pytestmark = pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")

COUNT = 12
RANDOM = np.random.default_rng(0)
COLOURS = RANDOM.integers(0, 256, (COUNT, 3), np.uint8)
PACKED = COLOURS.astype("u4") @ np.uint32([1 << 16, 1 << 8, 1])
PLAIN = {axis: RANDOM.integers(-99, 99, COUNT).astype("f4") / 8 for axis in "xyz"}
PLAIN |= {kind: np.arange(COUNT, dtype=kind) for kind in ("u1", "i1", "u2", "i2", "u4", "i4", "f8")}
FORMS = {
    "channels": dict(zip(("red", "green", "blue"), COLOURS.T, strict=True)),
    "packed": {"rgb": PACKED.view("f4")},
    "opaque": {"rgb": (PACKED | 0xFF000000).view("f4")},
    "alpha": {"rgba": PACKED | 0x80000000},
}
ODD = {
    "normal": np.arange(3 * COUNT, dtype="f4").reshape(-1, 3),
    "valid": np.arange(COUNT) % 2 == 0,
    "stamp": np.arange(COUNT, dtype="u8") + 2**40,
    "scan angle": np.arange(COUNT, dtype="f2"),
}


@pytest.fixture(autouse=True)
def _installed():
    if not shutil.which("pcl_ply2pcd"):
        (pytest.fail if "CI" in os.environ else pytest.skip)("needs Debian's pcl-tools")


def pcl(tool, *arguments):
    subprocess.run([f"pcl_{tool}", *map(str, arguments)], check=True, capture_output=True)


def organised(fields):
    cloud = replace(PointCloud.from_fields(PLAIN | fields), grid=(3, 4), origin=(8, 4, 1.5))
    return cloud.without(np.arange(COUNT) == 5)


def as_printed(path):
    """The header and columns of PCL's ascii PCD, parsed without our reader."""
    header, body = path.read_text().split("DATA ascii\n")
    entries = {line.split()[0]: line.split()[1:] for line in header.splitlines()}
    table = np.loadtxt(body.splitlines(), ndmin=2)
    columns = np.split(table, np.cumsum([int(n) for n in entries["COUNT"]])[:-1], axis=1)
    return entries, dict(zip(entries["FIELDS"], map(np.squeeze, columns), strict=True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("suffix", "encoding"),
    [("pcd", each) for each in ("binary", "ascii", "compressed")]
    + [("ply", each) for each in ("binary", "ascii", "big-endian")],
)
def test_pcl_reads_every_value(tmp_path, suffix, encoding, form):
    cloud, ours, theirs = organised(FORMS[form] | ODD), tmp_path / f"a.{suffix}", tmp_path / "b.pcd"
    desnow.write(ours, cloud, encoding=encoding)
    if suffix == "ply":
        pcl("ply2pcd", ours, ours := tmp_path / "a.pcd")
    pcl("convert_pcd_ascii_binary", ours, theirs, 0, 17)
    entries, columns = as_printed(theirs)
    assert (entries["HEIGHT"], entries["WIDTH"]) == (["3"], ["4"])
    if suffix == "pcd":  # pcl_ply2pcd drops the pose that it reads.
        assert entries["VIEWPOINT"] == ["8", "4", "1.5", "1", "0", "0", "0"]
    else:
        columns["normal"] = np.transpose([columns[f"normal_{index}"] for index in range(3)])
    for name in PLAIN | ODD:
        np.testing.assert_array_equal(columns[name.replace(" ", "_")], cloud[name], err_msg=name)
    word = columns["rgba" if form == "alpha" else "rgb"].astype("u4")
    np.testing.assert_array_equal(word & 0xFFFFFF, PACKED)
    assert form != "alpha" or (word >> 24 == 0x80).all()


@pytest.mark.parametrize("rows", [0, 11])
def test_pcl_reads_a_ply_that_has_lost_its_grid(tmp_path, rows):
    desnow.write(tmp_path / "a.ply", organised({}))
    desnow.write(tmp_path / "b.ply", desnow.read(tmp_path / "a.ply")[:rows])
    pcl("ply2pcd", tmp_path / "b.ply", tmp_path / "c.pcd")
    np.testing.assert_array_equal(desnow.read(tmp_path / "c.pcd").xyz, organised({}).xyz[:rows])


@pytest.mark.parametrize("encoding", [0, 1, 2])
def test_we_read_pcls_pcd(tmp_path, encoding):
    cloud = replace(organised(FORMS["opaque"] | ODD), header={"format": "pcd"})
    desnow.write(tmp_path / "a.pcd", cloud)
    pcl("convert_pcd_ascii_binary", tmp_path / "a.pcd", tmp_path / "b.pcd", encoding)
    back = desnow.read(tmp_path / "b.pcd")
    assert (back.grid, back.origin, back["valid"].dtype) == (cloud.grid, cloud.origin, bool)
    assert back["rgb"].tobytes() == cloud["rgb"].tobytes()
    for name in PLAIN | ODD:
        np.testing.assert_array_equal(back[name.replace(" ", "_")], cloud[name], err_msg=name)


@pytest.mark.parametrize("binary", [0, 1])
def test_we_read_pcls_ply(tmp_path, binary):
    cloud = organised(FORMS["channels"] | {"normal": ODD["normal"]})
    desnow.write(tmp_path / "a.pcd", cloud)
    pcl("pcd2ply", "-format", binary, tmp_path / "a.pcd", tmp_path / "b.ply")
    back = desnow.read(tmp_path / "b.ply")
    assert back.grid == cloud.grid
    for name in cloud.fields:
        np.testing.assert_array_equal(back[name], cloud[name], err_msg=name)
