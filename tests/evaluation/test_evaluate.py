import numpy as np
import pytest

import desnow
from desnow.datasets.semantic_kitti import find_samples


@pytest.mark.parametrize("snow_class", [1, 110])
def test_scores_are_pooled_over_distinct_rows(tmp_path, cli, snow_class):
    #        hit        its repeat  missed      false alarm  right       no echo
    scan = [[3, 0, 0], [3, 0, 0], [7, 0, 0], [50, 0, 0], [8, 0, 0], [0, 0, 0]]
    for drive, rows in (("1", slice(None)), ("2", slice(2))):
        desnow.write(tmp_path / f"set/{drive}/velodyne/a.bin", np.float32(scan)[rows])
        desnow.write_labels(
            tmp_path / f"set/{drive}/labels/a.label", [110, 110, 110, 111, 0, 110][rows]
        )
        predicted = np.array([1, 1, 0, 1, 0, 0])[rows] * snow_class
        desnow.write_labels(tmp_path / f"theirs/sequences/{drive}/predictions/a.label", predicted)
    (scores,) = (
        cli("evaluate", tmp_path / "set", "--predictions", tmp_path / "theirs", "--json")
        .json["methods"]
        .values()
    )
    assert [
        scores[name] for name in ("precision", "recall", "f1", "iou", "points")
    ] == pytest.approx([200 / 3, 200 / 3, 200 / 3, 50, 5])
    assert {drive: each["f1"] for drive, each in scores["by_drive"].items()} == {"1": 50, "2": 100}
    assert [each["f1"] for each in scores["by_range"].values()] == [100, 0, None, None, 0]


def test_the_table_shows_each_method_and_their_vote(cli, dataset):
    lines = cli(
        "evaluate", dataset, "-m", "dror", "-m", "dsor:k=3,r=0.1", "--vote", "unanimous"
    ).out.splitlines()
    assert lines[2].split() == ["Method", "Precision", "Recall", "F1", "IoU", "ms/scan"]
    assert [line.split()[0] for line in lines[3:6]] == ["dror", "dsor:k=3,r=0.1", "unanimous"]


def test_a_wrong_snow_label_is_pointed_out(cli, dataset):
    assert (
        "no point has the class 9" in cli("evaluate", dataset, "-m", "ror", "--snow-label", 9).err
    )


def test_scans_of_a_training_drive_are_flagged(cli, dataset):
    (dataset / "sequences/12").rename(dataset / "sequences/36")
    run = cli("evaluate", dataset, "-m", "raynet", "-m", "raynet:weights=simulated", "--json")
    assert [each["scans_from_training_drives"] for each in run.json["methods"].values()] == [
        {"36": 2},
        {},
    ]
    assert "raynet was trained on a drive 36" in run.err


def test_tuned_parameters_score_what_tune_said(tmp_path, cli, dataset):
    tuned = tmp_path / "dror.json"
    fit = cli(
        "tune",
        dataset,
        "-m",
        "dror",
        "--set",
        "min_radius=0.05",
        "--trials",
        30,
        "-o",
        tuned,
        "--json",
    ).json
    assert fit["f1"] > fit["f1_before"] + 5
    assert fit["parameters"]["min_radius"] == 0.05
    assert (
        cli("evaluate", dataset, "-m", tuned, "--json").json["methods"][str(tuned)]["f1"]
        == fit["f1"]
    )
    scan = find_samples(dataset)[0].scan
    removed = cli("clean", scan, "-o", tmp_path / "a.bin", "-m", tuned, "--json").json["removed"]
    assert removed == desnow.detect(desnow.read(scan), "dror", **fit["parameters"]).sum()
