"""Programs and files from the second release keep working, and give what they gave then.

`make.py` had that release write the files, and its results beside them.
"""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import desnow
from desnow.batch.journal import Journal
from desnow.batch.plan import Task
from desnow.datasets.boxes import find_boxed
from desnow.io.weights import read_weights
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from tests.batch.bags import Ros, padded_rows

HERE = Path(__file__).parent
DRIVE = HERE.parent / "prepared/sequences/11"
AUDITED = HERE / "audited/sequences/audited"
RESULTS = dict(np.load(HERE / "results.npz"))
ROUNDING = 1e-3  # Of a probability: processors differ in how they add and multiply.


def weights(name):
    return str(HERE / f"{name}.safetensors")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cloud():
    return desnow.read(DRIVE / "velodyne/0.bin")


@pytest.fixture(scope="module")
def dense():
    return desnow.read(AUDITED / "velodyne/000000.pcd")


def example(page, **names):
    exec((HERE / f"examples/{page}.txt").read_text(), names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize("page", ["readme", "python"])
def test_the_examples_for_one_scan(page, dense):
    desnow.write("scan.pcd", dense)
    example(page)
    assert 0 < len(desnow.read("clean.pcd")) < len(dense)


def test_the_examples_for_a_stream(dense):
    desnow.write("scan.pcd", dense)
    assert example("weather").weather.severity > 0
    assert example("memory", desnow=desnow, cloud=dense, matrix=np.eye(4)).result.snow.any()
    sent = []
    node = example("node", desnow=desnow, publisher=SimpleNamespace(publish=sent.append))
    node.on_scan(Ros("sqlite").cloud(padded_rows(dense.xyz)))
    assert 0 < sent[0].width < len(dense)


def test_the_examples_with_sequences():
    example("simulator")
    assert len(list(Path("street").iterdir())) == 5
    frames = scan_sequence(3, Sensor(spinning(np.linspace(-18, 10, 32), 0.4)), scans=5)
    for seed, frame in enumerate(frames):
        desnow.write(f"consecutive/{seed}.bin", desnow.simulate_snow(frame.cloud, seed=seed).cloud)
    assert example("audit").own.counts.f1 > 0


def test_raynet_weights_with_and_without_intensity(dense):
    for name, cloud in (("raynet", dense), ("raynet_without_intensity", dense.xyz)):
        scores = desnow.score(cloud, weights=weights("raynet"))
        assert scores == pytest.approx(RESULTS[name], abs=ROUNDING)
        assert (scores > 0.5).mean() > 0.05
    assert abs(RESULTS["raynet"] - RESULTS["raynet_without_intensity"]).max() > 0.5


def test_terms_in_prose_keep_their_meaning():
    assert read_weights(Path(weights("raynet"))).card["non_commercial"] is True
    assert read_weights(Path(weights("restorer"))).card["non_commercial"] is False


def test_restorer_weights(cloud):
    snow = desnow.read_labels(DRIVE / "labels/0.label") == 1
    restored = desnow.restore(cloud, snow, weights=weights("restorer"))
    assert restored.xyz == pytest.approx(RESULTS["restorer"], abs=1e-3)


def test_a_classifiers_weights():
    vehicle = desnow.read(HERE.parent / "vehicle.bin")
    found = desnow.classify(vehicle, weights=weights("classifier")).probabilities
    assert [found[name] for name in sorted(found)] == pytest.approx(
        RESULTS["classifier"], abs=ROUNDING
    )


def test_a_detectors_weights_and_their_object_list(cli):
    model = ["--method", "none", "--weights", weights("detector")]
    assert (
        cli("classify", "--scene", HERE / "boxed/0.pcd", *model, "-o", "objects.json").status == 0
    )
    old, new = (json.loads((root / "objects.json").read_text()) for root in (HERE, Path()))
    assert old["classes"].items() <= new["classes"].items()

    def detected(listing):
        """The detector alone says what may be a pedestrian."""
        found = (each for each in listing["objects"] if each["probabilities"].get("pedestrian"))
        return {tuple(each["rows"]): each["probabilities"]["pedestrian"] for each in found}

    assert len(detected(old)) > 5
    assert detected(new) == pytest.approx(detected(old), abs=ROUNDING)
    assert old["objects"][0].keys() <= new["objects"][0].keys()


def test_boxes():
    (file,) = find_boxed(HERE / "boxed")
    stored = json.loads((HERE / "boxed/0.json").read_text())["boxes"]
    assert list(file.kinds) == [each["kind"] for each in stored]
    assert [list(box.centre) for box in file.boxes] == [each["centre"] for each in stored]


def test_raynet_trains_on_from_its_checkpoints(cli):
    from desnow.training.checkpoint import Checkpoint

    shutil.copytree(HERE / "raynet-checkpoints", "resumed.safetensors.checkpoints")
    for path in HERE.glob("raynet-checkpoints/*"):
        opened = Checkpoint.read(path)
        parts = opened.network, opened.best, opened.moments
        assert sum(map(len, parts)) == len(read_weights(path).arrays) > 0
    run = cli("train", "raynet", "--examples", 8, "--epochs", 2, "-o", "resumed.safetensors")
    assert run.status == 0, run.err


def test_a_parameter_file(cloud):
    found = desnow.detect(cloud, HERE / "parameters.json")
    assert np.array_equal(found, RESULTS["parameters"])
    assert not np.array_equal(found, desnow.detect(cloud, "dror"))


def test_a_manifest_leaves_out_the_points_without_a_verdict(cli, dense):
    labels = desnow.read_labels(AUDITED / "labels/000000.label")
    found, snow = desnow.detect(dense, "dsor")[labels != 2], labels[labels != 2] == 1
    (result,) = cli("evaluate", HERE / "audited", "-m", "dsor", "--json").json["methods"].values()
    assert (labels == 2).any()
    assert result["f1"] == pytest.approx(
        200 * (found & snow).sum() / (found.sum() + snow.sum()), abs=0.01
    )


def test_a_journal(cloud):
    entry = json.loads((HERE / "journal.jsonl").read_text())
    task = Task(Path("in/0.bin"), Path("out/0.bin"))
    desnow.write(task.source, cloud)
    desnow.write(task.output, cloud[~RESULTS["parameters"]])
    for path, (_, _, changed) in zip((task.source, task.output), entry["files"], strict=False):
        os.utime(path, ns=(changed, changed))
    shutil.copy(HERE / "journal.jsonl", "out/.desnow-journal.jsonl")

    account = Journal(Path("out"), entry["settings"]).finished(task)
    assert (account.rows, account.removed) == (len(cloud), RESULTS["parameters"].sum())
