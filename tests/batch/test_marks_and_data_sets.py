"""Outputs that keep every row, and data sets that stay whole."""

from dataclasses import replace

import laspy
import numpy as np
import pytest

import desnow
from tests.batch.bags import Ros, padded_rows

COMPANIONS = {"poses.txt": "1 0 0 0 0 1 0 0 0 0 1 0\n", "calib.txt": "P0: 1\n", "times.txt": "0\n"}


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".csv", ".las", ".bin", ".npy"])
def test_mark_keeps_every_row(tmp_path, cli, fall, suffix):
    source, output = tmp_path / "in.bin", tmp_path / f"out{suffix}"
    desnow.write(source, fall.cloud)
    snow = desnow.detect(desnow.read(source))
    assert f"marked {snow.sum():,} of" in cli("clean", source, "-o", output, "--mark").out
    marked = desnow.read(output)
    np.testing.assert_allclose(marked.xyz, fall.cloud.xyz, atol=1e-4)
    if suffix == ".las":
        np.testing.assert_array_equal(laspy.read(output).classification, 7 * snow)
    elif suffix in (".bin", ".npy"):
        assert marked.fields == fall.cloud.fields
        np.testing.assert_array_equal(np.fromfile(f"{output}.snow", "<u4"), snow)
    else:
        np.testing.assert_array_equal(marked["snow"], snow)
        assert "field named snow" in cli("clean", output, "-o", tmp_path / "b.pcd", "--mark").err


def test_mark_adds_a_field_to_a_recording(tmp_path, cli, fall):
    ros, rows = Ros("ros1"), padded_rows(fall.cloud.xyz)
    source = ros.write(tmp_path / "in.bag", [("/points", 1, ros.cloud(rows))])
    assert cli("clean", source, "-o", tmp_path / "out.bag", "--mark", "-m", "dror").status == 0
    (message,) = ros.decoded(tmp_path / "out.bag", "/points")
    table, field = message.data.reshape(len(rows), -1), message.fields[-1]
    assert (field.name, table[:, : rows.itemsize].tobytes()) == ("snow", rows.tobytes())
    np.testing.assert_array_equal(table[:, field.offset], desnow.detect(fall.cloud, "dror"))
    assert "cannot go" in cli("clean", source, "-o", tmp_path / "b.bag", "--mark", "--restore").err


def data_set(root, cloud, suffix=".bin"):
    """Each row's label tells it from the others."""
    drive, labels = root / "sequences/00", np.arange(len(cloud)) << 16 | 40
    desnow.write(drive / f"velodyne/000000{suffix}", cloud)
    desnow.write_labels(drive / "labels/000000.label", labels)
    for name, text in COMPANIONS.items():
        (drive / name).write_text(text)
    return drive


def assert_whole(root, given):
    """Gives the labels. Each one that names a row must be on that row's point."""
    drive = root / "sequences/00"
    assert {name: (drive / name).read_text() for name in COMPANIONS} == COMPANIONS
    cloud = desnow.read(next(p for p in (drive / "velodyne").iterdir() if "." not in p.stem))
    labels = desnow.read_labels(drive / "labels/000000.label", len(cloud))
    own = labels & 0xFFFF == 40
    np.testing.assert_allclose(cloud.xyz[own], given.xyz[labels[own] >> 16], atol=1e-4)
    return labels


@pytest.mark.parametrize("options", [[], ["--restore"], ["--mark"], ["--format", "ply"], ["grid"]])
def test_a_cleaned_data_set_is_whole(tmp_path, cli, fall, options):
    cloud, suffix = fall.cloud[: len(fall.cloud) // 2 * 2], ".bin"
    if options == ["grid"]:
        cloud, suffix, options = replace(cloud, grid=(2, len(cloud) // 2)), ".pcd", []
    data_set(tmp_path / "in", cloud, suffix)
    run = cli("clean", tmp_path / "in", "-o", tmp_path / "out", *options, "--json")
    labels, gone = assert_whole(tmp_path / "out", cloud), run.json["removed"]
    assert np.count_nonzero(labels) == len(cloud) - gone * (options != ["--mark"])
    assert run.json["notes"] == []


def test_labels_are_resumed_and_what_stays_behind_is_named(tmp_path, cli, fall):
    drive = data_set(tmp_path / "in", fall.cloud)
    (drive / "camera.png").touch()
    command = "clean", tmp_path / "in", "-o", tmp_path / "out", "--json", "--overwrite"
    assert "camera.png: not copied" in cli(*command).err
    assert cli(*command).json["resumed"] == 1
    desnow.write_labels(drive / "labels/000000.label", [1, 2])
    run = cli(*command)
    assert (run.json["resumed"], "holds 2 labels" in run.err) == (0, True)


def test_simulate_keeps_the_scenes_classes(tmp_path, cli, street):
    data_set(tmp_path / "in", street.cloud)
    made = cli("simulate", tmp_path / "in", "-o", tmp_path / "out", "--json").json
    classes = assert_whole(tmp_path / "out", street.cloud) & 0xFFFF
    assert (set(classes), np.count_nonzero(classes == 110)) == ({40, 110}, made["particles"])
