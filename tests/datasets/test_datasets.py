import shutil

import numpy as np
import pytest

import desnow
from desnow import DesnowError
from desnow.datasets.semantic_kitti import Dataset, find_samples
from desnow.datasets.wads import in_split


def test_every_level_of_a_data_set_opens(dataset):
    for root, drives in [
        (dataset, "11 11 12 12"),
        (dataset / "sequences", "11 11 12 12"),
        (dataset / "sequences/12", "12 12"),
    ]:
        assert [sample.drive for sample in find_samples(root)] == drives.split()


def test_splits_and_drives_choose_scans(dataset):
    assert {sample.drive for sample in find_samples(Dataset(dataset, "later-test"))} == {"12"}
    assert {sample.drive for sample in find_samples(Dataset(dataset, drives=["011"]))} == {"11"}
    with pytest.raises(DesnowError, match="no scans in the split thesis-test"):
        find_samples(Dataset(dataset, "thesis-test"))


@pytest.mark.parametrize(
    ("paper", "val", "test"),
    [
        ("thesis", [28], [30, 34, 35, 36, 76]),
        ("later", [11, 16], [12, 13, 17, 22, 23, 26, 30, 35, 76]),
    ],
)
def test_the_published_splits(paper, val, test):
    parts = {
        part: [drive for drive in range(80) if in_split(str(drive), f"{paper}-{part}")]
        for part in ("train", "val", "test")
    }
    assert (parts["val"], parts["test"]) == (val, test)
    assert parts["train"] == sorted(set(range(80)) - {*val, *test, 37})


def test_missing_or_misfit_labels_are_errors(dataset, cli):
    labels = dataset / "sequences/11/labels/000001.label"
    labels.write_bytes(labels.read_bytes()[4:])
    assert f"{labels}: holds" in cli("evaluate", dataset, "-m", "ror").err
    labels.unlink()
    assert f"expected {labels}" in cli("evaluate", dataset, "-m", "ror").err


def test_prepare_drops_every_kind_of_repeat(tmp_path, dataset, cli):
    drives = dataset / "sequences"
    cloud, snow = find_samples(dataset)[0].read()
    rows = np.r_[np.arange(len(cloud)), 5, 5, 7]
    desnow.write(drives / "11/velodyne/000000.bin", cloud[rows])
    desnow.write_labels(drives / "11/labels/000000.label", np.where(snow[rows], 110 | 3 << 16, 111))
    shutil.copytree(drives / "12", drives / "13")
    shutil.copy(drives / "11/velodyne/000001.bin", drives / "11/velodyne/000009.bin")
    shutil.copy(drives / "11/labels/000001.label", drives / "11/labels/000009.label")

    report = cli("prepare", dataset, "-o", tmp_path / "out", "--json").json
    assert (report["scans"], report["duplicate_rows"], report["repeated_drives"]) == (
        4,
        3,
        {"13": ["12"]},
    )
    assert report["repeated_files"] == {
        str(drives / "11/velodyne/000009.bin"): str(drives / "11/velodyne/000001.bin")
    }
    prepared = find_samples(tmp_path / "out/sequences/11")[0]
    assert prepared.scan.read_bytes() == cloud.rows.tobytes()
    np.testing.assert_array_equal(desnow.read_labels(prepared.labels), snow)
    np.testing.assert_array_equal(prepared.read()[1], snow)
    assert "the output is the input" in cli("prepare", dataset, "-o", dataset, "--overwrite").err


def test_snowykittis_folders_and_label_are_known(data):
    assert [sample.read()[1].any() for sample in find_samples(data / "snowykitti")] == [True] * 3


@pytest.mark.parametrize("command", ["tune -m dror", "train raynet", "train polarnet"])
def test_nothing_is_fitted_to_scans_without_snow(tmp_path, dataset, cli, command):
    run = cli(*command.split(), dataset, "--snow-label", 9, "-o", tmp_path / "a.json")
    assert (run.status, "no point is labelled snow" in run.err) == (1, True)
