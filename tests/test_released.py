"""Programs and files from the first release keep working, and give what they gave then.

`released/make.py` had that release write the files, and its results beside them.
"""

import csv
import json
import os
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

import desnow
from desnow.batch.journal import Journal
from desnow.batch.plan import Task
from desnow.io.weights import read_weights

RELEASED = Path(__file__).with_name("released")
DRIVE = RELEASED / "prepared/sequences/11"
SCAN = DRIVE / "velodyne/0.bin"
RESULTS = dict(np.load(RELEASED / "results.npz"))
WITHOUT_AVX512 = dict(np.load(RELEASED / "results-avx2.npz"))
"""The release's own results on such a processor, where they differ by more than rounding."""
ROUNDING = 1e-3  # Of a probability: processors differ in how they add and multiply.


def weights(name):
    return str(RELEASED / f"{name}.safetensors")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cloud():
    return desnow.read(SCAN)


@pytest.fixture(scope="module")
def snow():
    return desnow.read_labels(DRIVE / "labels/0.label") == 1


@pytest.mark.parametrize("page", ["readme", "manual"])
def test_the_python_example_runs(page, cloud):
    desnow.write("scan.pcd", cloud)
    exec((RELEASED / f"{page}-example.txt").read_text(), {})
    assert 0 < len(desnow.read("clean.pcd")) < len(cloud)


def test_raynet_weights(cloud, snow):
    scores = desnow.score(cloud, "raynet", weights=weights("raynet"))
    assert scores == pytest.approx(RESULTS["raynet"], abs=ROUNDING)
    assert (scores[snow] > 0.5).mean() > 0.5 > (scores[~snow] > 0.5).mean()


def test_restorer_weights(cloud, snow):
    restored = desnow.restore(cloud, snow, weights=weights("restorer"))
    assert len(restored) > 0
    assert restored.xyz == pytest.approx(RESULTS["restorer"], abs=1e-3)


@pytest.mark.parametrize(("method", "name"), [("salsanext",) * 2, ("style-cyclegan", "gan")])
def test_a_networks_weights(cloud, method, name):
    scores = desnow.score(cloud, method, weights=weights(name))
    assert RESULTS[name].std() > 10 * ROUNDING
    # A point that shares its pixel takes a vote of its neighbours, which rounding can tip.
    released = (each[name] for each in (RESULTS, WITHOUT_AVX512) if name in each)
    assert min(np.mean(abs(scores - each) > ROUNDING) for each in released) < 0.01


@pytest.mark.parametrize("name", ["classifier", "voxnet"])
def test_a_classifiers_weights(name):
    found = desnow.classify(desnow.read(RELEASED / "vehicle.bin"), weights=weights(name))
    probabilities = [found.probabilities[label] for label in ("building", "unknown", "vehicle")]
    assert probabilities == pytest.approx(RESULTS[name], abs=ROUNDING)


def test_a_checkpoint_resumes_to_the_weights_of_a_run_that_never_stopped(cli):
    Path("resumed.safetensors.checkpoints").mkdir()
    shutil.copy(weights("checkpoint"), "resumed.safetensors.checkpoints/salsanext.safetensors")
    options = "--epochs 3 --width 4 --depth 1 --sector 45 --device cpu --no-mixed-precision"
    data = [RELEASED / "prepared", "--val", RELEASED / "prepared"]
    run = cli("train", "salsanext", *data, *options.split(), "-o", "resumed.safetensors")
    assert run.status == 0, run.err
    assert "resuming after epoch 1" in run.err

    (first,) = read_weights(Path(weights("checkpoint"))).config["history"]
    history = list(csv.DictReader(Path("resumed.curves.csv").read_text().splitlines()))
    assert (len(history), float(history[0]["seconds"])) == (3, first["seconds"])
    resumed = read_weights(Path("resumed.safetensors")).arrays
    for name, expected in read_weights(Path(weights("salsanext"))).arrays.items():
        assert np.median(abs(resumed[name] - expected)) < 1e-3, name


def test_raynet_trains_on_from_its_checkpoints(cli, monkeypatch):
    torch = pytest.importorskip("torch")
    from desnow.methods.raynet.features import VERSION_1
    from desnow.methods.raynet.stages import Stages
    from desnow.training import fitting

    shutil.copytree(RELEASED / "raynet-checkpoints", "resumed.safetensors.checkpoints")
    take_over, started = fitting._TableTask.take_over, {}

    def recording(task, weights):
        taken = take_over(task, weights)
        started[task.title] = deepcopy(task.network)
        return taken

    monkeypatch.setattr(fitting._TableTask, "take_over", recording)
    run = cli("train", "raynet", "--examples", 8, "--epochs", 2, "-o", "resumed.safetensors")
    assert run.status == 0, run.err

    # Each new network starts out as the function that the old one had learnt.
    for title, key in (("shape", "shape"), ("ray", "rays")):
        names = Stages().inputs()[key]
        old = read_weights(RELEASED / "raynet-checkpoints" / f"{title}-network.safetensors").arrays
        features = np.random.default_rng(0).normal(size=(20, len(names))).astype(np.float32)
        values = features[:, list(map(names.index, VERSION_1[key]))]
        for layer in range(0, len(started[f"{title} network"]), 2):
            values = np.maximum(values, 0) if layer else values
            values = values @ old[f"network/{layer}.weight"].T + old[f"network/{layer}.bias"]
        found = started[f"{title} network"](torch.from_numpy(features)).detach().numpy()
        assert found == pytest.approx(values, abs=ROUNDING)


def test_a_parameter_file(cloud):
    found = desnow.detect(cloud, RELEASED / "parameters.json")
    assert np.array_equal(found, RESULTS["parameters"])
    assert not np.array_equal(found, desnow.detect(cloud, "dsor"))


def test_an_object_list_is_written_as_it_was(cli):
    model = ["--method", "dsor", "--weights", weights("classifier")]
    assert cli("classify", "--scene", SCAN, *model, "-o", "objects.json").status == 0
    old, new = (json.loads((root / "objects.json").read_text()) for root in (RELEASED, Path()))
    assert (new["version"], new["classes"]) == (old["version"], old["classes"])
    assert old["objects"]
    for then, now in zip(old["objects"], new["objects"], strict=True):
        assert (now["label"], now["rows"]) == (then["label"], then["rows"])
        assert now["confidence"] == pytest.approx(then["confidence"], abs=ROUNDING)
        assert now["probabilities"] == pytest.approx(then["probabilities"], abs=ROUNDING)
        for part, value in then["box"].items():
            assert now["box"][part] == pytest.approx(value, abs=1e-6)


def test_a_data_sets_manifest_says_which_label_is_snow(cli, snow):
    run = cli("evaluate", RELEASED / "prepared", "-m", RELEASED / "parameters.json", "--json")
    found = RESULTS["parameters"]
    f1 = 200 * (found & snow).sum() / (found.sum() + snow.sum())
    (result,) = run.json["methods"].values()
    assert result["f1"] == pytest.approx(f1, abs=0.01)


def test_a_journal(cli, cloud):
    entry = json.loads((RELEASED / "journal.jsonl").read_text())
    task = Task(Path("in/0.bin"), Path("out/0.bin"))
    desnow.write(task.source, cloud)
    desnow.write(task.output, cloud[~RESULTS["parameters"]])
    for path, (_, _, changed) in zip((task.source, task.output), entry["files"], strict=False):
        os.utime(path, ns=(changed, changed))
    shutil.copy(RELEASED / "journal.jsonl", "out/.desnow-journal.jsonl")

    account = Journal(Path("out"), entry["settings"]).finished(task)
    assert (account.rows, account.removed) == (len(cloud), RESULTS["parameters"].sum())
    run = cli("clean", "in", "-o", "out", "-m", RELEASED / "parameters.json", "--json")
    assert run.json["removed"] == account.removed
