import csv
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import desnow
from benchmarks.restoring import directions
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import find_samples
from desnow.io.weights import read_weights
from desnow.methods.raynet.training.drives import Posed, with_missed_flakes
from desnow.methods.raynet.training.guard_rules import Case, fitted_rules
from desnow.methods.raynet.training.self_labelling import self_label
from desnow.papers.gans.chamfer import distances_to
from desnow.papers.segmentation.design import PUBLISHED
from desnow.papers.segmentation.recipes import Augmentation
from desnow.training.augmentation import Example
from tests.drives import drive

SMALL = "--device cpu --no-mixed-precision"
TINY = f"{SMALL} --width 4 --sector 45".split()
FITTING = {
    "image": f"{SMALL} --width 8 --sector 15 --epochs 220 --validate-every 110 --rate 0.01 "
    "--dropout 0",
    "grid": f"{SMALL} --width 4 --sector 45 --epochs 50 --validate-every 25 --rate 0.02 "
    "--dropout 0",
}


def f1(cli, dataset, *arguments):
    (scores,) = cli("evaluate", dataset, "--json", *arguments).json["methods"].values()
    return scores["f1"]


def curves(weights):
    return list(csv.DictReader(weights.with_suffix(".curves.csv").read_text().splitlines()))


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_tiny_network_fits_a_small_scene(tmp_path, cli, dataset, name):
    weights = tmp_path / "tiny.safetensors"
    options = FITTING["image" if PUBLISHED[name].channels else "grid"]
    run = cli("train", name, dataset, "-o", weights, *options.split())
    assert run.status == 0, run.err
    assert f1(cli, dataset, "-m", name, "--weights", weights) > 90
    assert sorted(path.name for path in tmp_path.glob("tiny*")) == [
        "tiny.curves.csv",
        "tiny.curves.png",
        "tiny.safetensors",
    ]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("salsanext", "--depth 3 --channels range,intensity --dropout 0 --no-augment"),
        ("weathernet", "--mixed-precision"),
        ("cylinder3d", "--depth 3 --mixed-precision"),
        ("polarnet", "--depth 2 --mixed-precision"),
    ],
)
def test_the_thesis_recipes_and_the_options_of_its_tables(tmp_path, cli, dataset, name, options):
    weights = tmp_path / "a.safetensors"
    run = cli(
        "train",
        name,
        dataset,
        "-o",
        weights,
        *TINY,
        "--preset",
        "thesis",
        "--epochs",
        2,
        *options.split(),
    )
    assert run.status == 0, run.err
    stored = read_weights(weights)
    assert stored.card["recipe"]["optimiser"] in ("sgd", "adam", "amsgrad")
    assert stored.config["design"]["depth"] == (
        int(options.split()[1]) if "depth" in options else 5
    )
    assert stored.card["drives"] == ["11", "12"]


def test_the_best_weights_are_kept_and_not_the_last(tmp_path, cli, dataset):
    # Held-out labels that say the opposite get worse as training goes on.
    for labels in (dataset / "sequences/12/labels").iterdir():
        desnow.write_labels(labels, np.where(desnow.read_labels(labels) == 110, 0, 110))
    weights, held_out = tmp_path / "a.safetensors", dataset / "sequences/12"
    options = ["--drive", 11, "--val", held_out, "--epochs", 12, "--rate", 0.03, "--seed", 1]
    assert cli("train", "weathernet", dataset, "-o", weights, *TINY, *options).status == 0
    scores = [float(row["validation_f1"]) for row in curves(weights)]
    assert max(scores) > scores[-1] + 5
    assert f1(
        cli, held_out, "-m", "weathernet:precision=float32", "--weights", weights
    ) == pytest.approx(max(scores), abs=1)


def test_a_time_budget_ends_the_training(tmp_path, cli, dataset):
    weights = tmp_path / "a.safetensors"
    assert (
        cli(
            "train",
            "salsanext",
            dataset,
            "-o",
            weights,
            *TINY,
            "--epochs",
            10**6,
            "--minutes",
            0.01,
        ).status
        == 0
    )
    assert 0.6 <= float(curves(weights)[-1]["seconds"]) < 60


def test_a_killed_training_resumes_to_the_same_weights(tmp_path, cli, dataset):
    def command(name, *more):
        return [
            "train",
            "salsanext",
            str(dataset),
            "-o",
            str(tmp_path / name),
            *TINY,
            "--epochs",
            "25",
            "--validate-every",
            "25",
            *more,
        ]

    # Sums round by the number of threads, and Dask changes these variables for its own workers.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(torch.get_num_threads()))
    with subprocess.Popen(
        [sys.executable, "-m", "desnow", *command("killed.safetensors")], env=os.environ | threads
    ) as process:
        while not list(tmp_path.glob("*.checkpoints/*.safetensors")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert "other data or settings" in cli(*command("killed.safetensors", "--seed", "5")).err
    assert "resuming after epoch" in cli(*command("killed.safetensors")).err
    assert cli(*command("whole.safetensors")).status == 0
    assert (
        read_weights(tmp_path / "killed.safetensors").digest
        == read_weights(tmp_path / "whole.safetensors").digest
    )


def test_two_processes_train_together(tmp_path, cli, dataset):
    weights = tmp_path / "a.safetensors"
    options = f"{FITTING['image']} --epochs 140 --devices 2 --batch 1 --minutes 5".split()
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "desnow",
            "train",
            "weathernet",
            dataset,
            "-o",
            weights,
            *options,
        ],
        env=os.environ | loopback,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert (run.returncode, run.stdout.count("Wrote")) == (0, 1), run.stderr
    assert f1(cli, dataset, "-m", "weathernet", "--weights", weights) > 90


def test_augmentation_turns_flips_and_stretches_about_the_vertical(street):
    xyz, random = street.cloud.xyz, np.random.default_rng(0)
    same, kept = Augmentation().apply(xyz, random)
    assert (same == xyz).all()
    assert kept.all()
    moved, kept = Augmentation(1, 0.5, 1, 1).apply(xyz, random)
    stretch = np.hypot(*moved.T[:2]) / np.hypot(*xyz.T[:2])
    assert (np.ptp(stretch) < 1e-4, 0 < abs(stretch[0] - 1) <= 0.05, 0.75 < kept.mean() < 1) == (
        True,
        True,
        True,
    )
    assert (moved[:, 2] == xyz[:, 2]).all()


def test_raynet_learns_from_nothing_and_reproducibly(tmp_path, cli, dataset):
    for name in "ab":
        assert (
            cli(
                "train",
                "raynet",
                "-o",
                tmp_path / f"{name}.safetensors",
                "--examples",
                32,
                "--epochs",
                6,
            ).status
            == 0
        )
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert f1(cli, dataset, "--weights", tmp_path / "a.safetensors") > 90


def test_raynets_memory_is_fitted_and_stored(tmp_path, cli, monkeypatch, fall):
    from desnow.methods.raynet.training import networks

    monkeypatch.setattr(networks, "_FEWEST_DRIVES", 2)
    path = tmp_path / "a.safetensors"
    options = "--from", "simulated", "--examples", 16, "--epochs", 1
    assert cli("train", "raynet", *options, "-o", path).status == 0
    start, tuned = (desnow.load_method(weights=each) for each in ("simulated", path))
    assert (tuned.model.memory.layers[0][0] != start.model.memory.layers[0][0]).any()
    assert Confusion.of(tuned.detect(fall.cloud), fall.snow).f1 > 95


def test_fitted_rules_tell_snow_from_thinned_scenes():
    random, columns = np.random.default_rng(0), 6
    cases = {kind: random.normal(3 * (kind is Case.SNOW), 1, (60, columns)) for kind in Case}
    for rows in cases.values():
        rows[:, -1] = 0.1
    rules = fitted_rules(cases, None)
    for kind, rows in cases.items():
        passed = (rows[:, :-1] @ rules[:, :-1].T + rules[:, -1] > 0).all(axis=1)
        assert (passed == (kind is Case.SNOW)).mean() > 0.95
    assert fitted_rules({kind: rows[:5] for kind, rows in cases.items()}, rules) is rules


def test_missed_flakes_are_those_amid_the_snow_that_never_come_again():
    scans = drive(speed=0)[:3]
    true = [Example.of(desnow.PointCloud.from_array(each.rows), each.snow) for each in scans]
    labelled = [replace(e, snow=e.snow & (np.arange(len(e.snow)) % 20 > 0)) for e in true]
    mended = with_missed_flakes([Posed(each, np.eye(4)) for each in labelled])[1].example
    assert mended.snow[true[1].snow & ~labelled[1].snow].mean() > 0.6
    assert mended.snow[~true[1].snow].mean() < 0.001


def test_fine_tuning_raynet_learns_a_users_labels(tmp_path, cli, dataset):
    # This user wants only the nearer flakes removed.
    for scan in dataset.rglob("*.bin"):
        labels = scan.parent.with_name("labels") / f"{scan.stem}.label"
        near = np.linalg.norm(desnow.read(scan).xyz, axis=1) < 6
        desnow.write_labels(labels, desnow.read_labels(labels) * near)
    tuned = tmp_path / "mine.safetensors"
    assert (
        cli(
            "train",
            "raynet",
            dataset,
            "--drive",
            11,
            "--from",
            "default",
            "-o",
            tuned,
            "--examples",
            24,
        ).status
        == 0
    )
    assert (
        f1(cli, dataset, "--drive", 12, "--weights", tuned) > f1(cli, dataset, "--drive", 12) + 10
    )
    card = cli("info", tuned, "--json").json
    assert (card["drives"], "NC" in card["started_from"]["terms"]) == (["11", "36"], True)


@pytest.mark.parametrize("start", [(), ("--from", "simulated")])
def test_raynet_learns_from_unlabelled_scans(tmp_path, cli, dataset, street, start):
    for seed in range(2):
        made = desnow.simulate_snow(street.cloud, 1.5, seed=10 + seed)
        desnow.write(tmp_path / "winter" / f"{seed}.pcd", made.cloud)
    weights, brief = tmp_path / "a.safetensors", ("--examples", 32, "--epochs", 6)
    run = cli("train", "raynet", "--unlabelled", tmp_path / "winter", "-o", weights, *brief, *start)
    assert run.status == 0, run.err
    assert f1(cli, dataset, "--weights", weights) > 90
    card = read_weights(weights).card
    assert (card["labelled_scans"], card["model_labelled_scans"]) == (0, 2)
    assert ("started_from" in card) == bool(start)


def test_self_labelling_finds_the_gusts_that_the_teacher_misses(data):
    example = Example.of(*find_samples(data / "wads/val")[0].read())
    # The shipped weights miss too few gusts to show it, so the teacher is a briefly trained one.
    teacher = desnow.load_method(weights=Path(__file__).parents[1] / "released/raynet.safetensors")
    alone = Confusion.of(teacher.detect(example.xyz), example.snow)
    thinned = Confusion.of(self_label(teacher.model, example).snow, example.snow)
    assert thinned.recall > alone.recall + 2
    assert thinned.precision > alone.precision - 1


def test_the_restorer_learns_from_scans_without_labels(tmp_path, cli, dataset, fall):
    weights = tmp_path / "a.safetensors"
    run = cli("train", "restorer", dataset, "-o", weights, "--examples", 10, "--epochs", 6)
    assert run.status == 0, run.err
    restored = desnow.restore(fall.cloud, fall.snow, weights=str(weights))
    # The simulator also puts flakes on rays that had no echo, whose truth is not known.
    is_known = distances_to(directions(fall.hidden.xyz), directions(restored.xyz)) < 1e-4
    assert is_known.sum() > 0.2 * len(fall.hidden)
    assert np.mean(distances_to(fall.hidden.xyz, restored.xyz[is_known]) < 0.2) > 0.8
