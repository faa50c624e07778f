"""Recordings and folders, for the commands that do not clean them."""

import numpy as np
import pytest

import desnow
from desnow.datasets.reading import AS_STORED
from desnow.stream.training_scans import scans_under
from tests.batch.bags import Ros, padded_rows


@pytest.fixture
def bag(tmp_path, street):
    ros = Ros("ros1")
    (tmp_path / "in").mkdir()
    scans = [ros.cloud(padded_rows(street.cloud.xyz[n:])) for n in range(3)]
    messages = [("/points", n, each) for n, each in enumerate([scans[0], b"cut", *scans[1:]])]
    return ros.write(tmp_path / "in/drive.bag", messages)


def test_simulate_unpacks_a_recording_into_labelled_scans(tmp_path, cli, bag):
    run = cli("simulate", bag, "-o", tmp_path / "out")
    assert (run.status, "scan 1 of /points" in run.err, "on 3 scans" in run.out) == (1, True, True)
    assert cli("evaluate", tmp_path / "out", "--json").json["methods"]["raynet"]["f1"] > 80
    flakes = [desnow.read_labels(path).sum() for path in (tmp_path / "out").glob("*.label")]
    assert len(set(flakes)) == 3
    assert "need a folder" in cli("simulate", bag, "-o", tmp_path / "out.bag").err


def test_training_reads_recordings_among_files(bag, street):
    desnow.write(bag.with_name("a.pcd"), street.cloud)
    names = [f"drive.bag/00000{n}" for n in (0, 2, 3)]
    assert scans_under([bag], AS_STORED, 500).names() == names
    scans = scans_under([bag.parent], AS_STORED, 500)
    assert scans.names() == ["a.pcd", *names]
    sizes = [len(each.xyz) for each in scans.examples()]
    np.testing.assert_array_equal(sizes, len(street.cloud) - np.array([0, 0, 1, 2]))


def test_info_takes_a_folder(tmp_path, cli, fall):
    for number in range(2):
        desnow.write(tmp_path / f"{number}.pcd", fall.cloud)
    summary = cli("info", tmp_path, "--json").json
    assert (summary["scans"], summary["weather"]["level"]) == (
        2,
        desnow.clean(fall.cloud).weather.level,
    )
    assert "2 scans" in cli("info", tmp_path, "--no-weather").out
