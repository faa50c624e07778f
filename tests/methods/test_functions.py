"""A function of one's own as a method, and the calls that compare methods."""

import pickle
from functools import partial

import numpy as np
import pytest

import desnow
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence

MINE = """
from limits import NEAR

def near(cloud):
    return (cloud.xyz**2).sum(axis=1) < NEAR**2

def likely(cloud):
    return near(cloud) * 0.7

def broken(cloud):
    return {}["none"]
"""


def near(cloud, limit=4):
    return (cloud.xyz**2).sum(axis=1) < limit**2


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "limits.py").write_text("NEAR = 4\n")
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def test_a_mask_or_probabilities_of_the_rows(fall):
    torch = pytest.importorskip("torch")
    cloud = fall.cloud[np.random.default_rng(0).integers(len(fall.cloud), size=9000)]
    expected = near(cloud)
    for function in (
        near,
        lambda c: near(c).tolist(),
        lambda c: torch.tensor(near(c))[:, None] * 0.6,
    ):
        assert np.array_equal(desnow.detect(cloud, function), expected)
    assert np.array_equal(desnow.score(cloud, lambda c: near(c) / 2), expected / 2)
    assert not desnow.detect(cloud, lambda c: near(c) * 0.6, threshold=0.7).any()
    jury = desnow.vote([near, partial(near, limit=3)], "unanimous")
    assert np.array_equal(desnow.load_method(jury).detect(cloud), near(cloud, 3))


def test_a_function_moves_no_point_and_may_give_an_image(fall):
    def careless(cloud):
        image = np.asarray(cloud)
        cloud["x"][:] = 0
        return image[..., 0] > 9

    image = np.asarray(fall.cloud)[:9600].reshape(24, 400, 4)
    before, result = image.copy(), desnow.clean(image, careless)
    assert np.array_equal(result.snow, before[..., 0] > 9)
    assert result.probability.shape == (24, 400)
    assert np.array_equal(image, before)
    assert np.array_equal(np.asarray(result.removed), before[result.snow])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda cloud: near(cloud)[1:],
            "for each of the cloud's 50 rows, but gave bool of the shape",
        ),
        (lambda cloud: cloud[near(cloud)], "but gave float32 of the shape"),
        (lambda cloud: None, "but gave object"),
        (lambda cloud: np.full(len(cloud), 110), "not from 0 to 1"),
        (lambda cloud: np.full(len(cloud), np.nan), "not from 0 to 1"),
        (lambda cloud: 1 // 0, r"failed in test_functions\.py, line \d+, with ZeroDivisionError"),
    ],
)
def test_a_wrong_result_is_named(street, function, message):
    with pytest.raises(desnow.DesnowError, match=message):
        desnow.detect(street.cloud[:50], function)


def test_evaluate_names_each_method_and_counts_as_the_command_does(cli, dataset, mine, tmp_path):
    assert (
        cli(
            "clean",
            dataset,
            "-o",
            tmp_path / "out",
            "--labels",
            tmp_path / "theirs",
            "-m",
            f"{mine}:near",
        ).status
        == 0
    )
    found = desnow.evaluate(dataset, [near, "dsor"], predictions=tmp_path / "theirs", drives=[12])
    scans = sorted(dataset.glob("sequences/12/velodyne/*"))
    said = np.concatenate([near(desnow.read(each)) for each in scans])
    labels = sorted(dataset.glob("sequences/12/labels/*"))
    snow = np.concatenate([desnow.read_labels(each) == 110 for each in labels])
    f1 = 200 * (said & snow).sum() / (said.sum() + snow.sum())
    assert (found.scans, found.points, found.snow) == (2, len(snow), snow.sum())
    assert found.methods["near"].counts.f1 == pytest.approx(f1)
    assert found.methods[str(tmp_path / "theirs")].counts == found.methods["near"].counts
    methods = ["-m", f"{mine}:likely", "-m", f"{mine}:likely:threshold=0.8", "-m", "dsor"]
    low, high, dsor = (
        cli("evaluate", dataset, "--drive", 12, *methods, "--json").json["methods"].values()
    )
    assert (low["f1"], high["recall"]) == (pytest.approx(f1, abs=0.01), 0)
    assert dsor["by_range"] == found.as_dict()["methods"]["dsor"]["by_range"]
    with pytest.raises(desnow.DesnowError, match="same name"):
        desnow.evaluate(dataset, [lambda cloud: 0, lambda cloud: 1])


def test_a_function_in_a_file_travels_and_an_edit_ends_resuming(cli, dataset, mine, tmp_path, fall):
    method = pickle.loads(pickle.dumps(desnow.load_method(f"{mine}:near")))
    assert (method.name, method.detect(fall.cloud).tolist()) == ("near", near(fall.cloud).tolist())
    command = [
        "clean",
        dataset,
        "-o",
        tmp_path / "out",
        "-m",
        f"{mine}:near",
        "--json",
        "--overwrite",
    ]
    first = cli(*command).json
    assert cli(*command).json["resumed"] == 4
    mine.write_text(MINE.replace("NEAR**2", "49"))
    edited = cli(*command).json
    assert (edited["resumed"], edited["removed"] > first["removed"]) == (0, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mine.py", "name its function too"),
        ("mine.py:nera", "Did you mean 'near'"),
        ("mine.py:broken", "mine.py, line 11, with KeyError"),
        ("absent.py:near", "No such file"),
        ("wrong.py:near", "cannot be run: SyntaxError"),
    ],
)
def test_a_fault_in_a_file_is_named(cli, dataset, mine, text, message):
    mine.with_name("wrong.py").write_text("def near(:\n")
    run = cli("evaluate", dataset, "-m", mine.parent / text)
    assert (run.status, message in run.err) == (1, True)


def test_tune_fits_a_functions_threshold(cli, dataset, mine, monkeypatch):
    monkeypatch.chdir(mine.parent)
    run = cli("tune", dataset, "-m", "mine.py:likely", "--trials", 3, "--json")
    assert run.json["parameters"]["threshold"] < 0.7
    assert not list(mine.parent.glob("*.json"))


def test_view_and_audit_take_predictions(cli, tmp_path, mine):
    frames = scan_sequence(
        3, Sensor(spinning(np.linspace(-18, 10, 32), 0.4)), scans=5, traffic=False
    )
    for seed, frame in enumerate(frames):
        cloud = desnow.simulate_snow(frame.cloud, 1, seed=seed).cloud
        desnow.write(tmp_path / f"drive/{seed}.bin", cloud)
        desnow.write_labels(tmp_path / f"theirs/{seed}.label", 7 * near(cloud))
    theirs = ["--predictions", tmp_path / "theirs", "--predicted-label", 7]
    run = cli("audit", tmp_path / "drive", "-m", f"{mine}:near", *theirs, "--json")
    own, other = run.json["methods"].values()
    assert own == other
    assert own["recall"] > 1

    run = cli("view", tmp_path / "drive", *theirs, "--frames", 1, "-o", tmp_path / "a.html")
    assert (run.status, "theirs" in (tmp_path / "a.html").read_text()) == (0, True)
    desnow.write_labels(tmp_path / "theirs/0.label", [7])
    assert (
        "theirs/0.label"
        in cli("view", tmp_path / "drive/0.bin", *theirs, "-o", tmp_path / "b.html").err
    )


def test_show_takes_a_cloud_or_several(tmp_path, fall):
    desnow.show(fall.cloud, [near, "dror"], tmp_path / "one.html", snow=fall.snow)
    desnow.show([fall.cloud, np.asarray(fall.cloud)[::2]], near, tmp_path / "two.html")
    one, two = ((tmp_path / f"{name}.html").read_text() for name in ("one", "two"))
    assert ['"near"' in one, '"dror"' in one, "scan 1" in one, "scan 1" in two] == [1, 1, 0, 1]
    with pytest.raises(desnow.DesnowError, match="is for one cloud"):
        desnow.show([fall.cloud] * 2, output=tmp_path / "a.html", snow=fall.snow)
