import numpy as np
import pytest

import desnow


def radar_bytes(seed):
    """As nuScenes stores them: its kit needs the byte after the points."""
    values = np.random.default_rng(seed).uniform(1, 50, (60, 4)).astype("<f4")
    header = "FIELDS x y z rcs\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 60\nHEIGHT 1\nDATA binary\n"
    return header.encode() + values.tobytes() + b"\n"


@pytest.mark.parametrize("command", [["clean"], ["clean", "--format", "ply"], ["simulate"]])
def test_other_sensors_files_are_copied_byte_for_byte(tmp_path, cli, street, command):
    root, random = tmp_path / "radar-and-lidar", np.random.default_rng(0)
    desnow.write(root / "top/0.bin", street.cloud)
    others = {
        "front/7.pcd": radar_bytes(0),
        "top/rear_1.pcd": radar_bytes(1),
        "radar/velodyne/0.bin": bytes(range(7)) * 3,  # In no layout that we know.
        "depth/0.bin": random.uniform(2, 3, (20_000, 4)).astype("<f4").tobytes(),
        **{f"marks/{number}.xyz": b"1 2 3.000\n\n" for number in range(3)},
    }
    for name, content in others.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    for _ in range(2):  # A second run finds the copies in place.
        run = cli(*command, root, "-o", tmp_path / "out", "--json")
        assert (run.status, run.json["scans"], run.err.count("copied unchanged")) == (0, 1, 5)
        assert {name: (tmp_path / "out" / name).read_bytes() for name in others} == others


def test_files_that_may_be_scans_are_counted(tmp_path, cli, street):
    (tmp_path / "in").mkdir()
    for name in ("a.e57", "b.E57", "c.lvx", "d.jpg"):
        (tmp_path / "in" / name).touch()
    run = cli("clean", tmp_path / "in", "-o", tmp_path / "out")
    assert (run.status, "(2 .e57, 1 .lvx)" in run.err) == (1, True)
    desnow.write(tmp_path / "in/0.bin", street.cloud)
    run = cli("clean", tmp_path / "in", "-o", tmp_path / "out")
    assert (run.status, "(2 .e57, 1 .lvx)" in run.err) == (0, True)
