"""Where results go, and what is taken for an input."""

import itertools
import subprocess
import sys

import pytest

import desnow
from desnow.io import atomic
from tests.batch.bags import Ros, padded_rows


@pytest.fixture
def inputs(tmp_path, monkeypatch, fall):
    monkeypatch.chdir(tmp_path)
    desnow.write("scans/a.pcd", fall.cloud)
    (tmp_path / "bags").mkdir()
    for kind in ("ros1", "mcap"):
        ros = Ros(kind)
        message = ros.cloud(padded_rows(fall.cloud.xyz))
        ros.write(tmp_path / f"bags/a{ros.suffix}", [("/points", 1, message)])
    return tmp_path


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("source", ["bags/a.bag", "bags/a", "bags", "scans", "scans/a.pcd"])
def test_the_snow_never_replaces_the_cleaned_scans(inputs, cli, source):
    (inputs / "link").symlink_to("out")
    command = ["clean", source, "-o", "out", "--format", "pcd", "--overwrite"]
    for same in ("out", "out/", inputs / "out", "link"):
        run = cli(*command, "--removed", same)
        assert (run.status, "two results" in run.err, files(inputs / "out")) == (1, True, set())
    assert cli(*command, "--labels", "out/", "--removed", "out/snow").status == 0


def test_no_two_outputs_share_a_file(inputs, cli):
    cleaned = {"-o": "o.bin", "--removed": "r.bin", "--labels": "l.label", "--report": "r.html"}
    for first, second in itertools.combinations(cleaned, 2):
        (inputs / cleaned[first]).write_text("old")
        (inputs / cleaned[second]).symlink_to(cleaned[first])
        run = cli("clean", "scans/a.pcd", *itertools.chain(*cleaned.items()), "--overwrite")
        assert "two results" in run.err
        for name in (first, second):
            (inputs / cleaned[name]).unlink()
    assert "flags" in cli("clean", "scans/a.pcd", "-o", "o.bin", "--labels", "o.bin.restored").err


def test_simulated_results_share_no_file(inputs, cli, street):
    assert "two results" in cli("simulate", "scans", "-o", "out", "--hidden", "out").err
    own_labels = cli("simulate", "scans/a.pcd", "-o", inputs / "scans/a.bin", "--overwrite")
    assert "the clear scan's labels" in own_labels.err
    desnow.write("scans/a.ply", street.cloud)
    assert "a.label: two results" in cli("simulate", "scans", "-o", "out", "--overwrite").err


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("clean scans/a.pcd -o run.1/", {"a.pcd"}),
        ("clean scans/a.pcd -o b.pcd --removed run.1/ --labels run.1/", {"a.pcd", "a.label"}),
        ("clean bags/a.bag -o run.1/", {"a.bag"}),
        ("simulate scans/a.pcd -o run.1/", {"a.pcd", "a.label"}),
        ("simulate scans/a.pcd -o b.pcd --hidden run.1/", {"a.pcd"}),
    ],
)
def test_a_trailing_slash_means_a_folder(inputs, cli, command, expected):
    assert cli(*command.split()).status == 0
    assert files(inputs / "run.1") == expected


@pytest.mark.parametrize(
    "command",
    [
        "clean scans -o out --report a.html/",
        "view scans -o a.html/",
        "classify --scene scans/a.pcd -o a.json/",
        "classify --scene scans/a.pcd --labels a.label/",
        "tune scans -m dror -o a.json/",
        "export salsanext -o a.onnx/",
        "train restorer -o a.safetensors/",
    ],
)
def test_a_folder_is_refused_where_one_file_is_written(inputs, cli, command):
    run = cli(*command.split())
    assert (run.status, "names a folder" in run.err) == (1, True)


def test_a_file_in_a_folders_place_is_named(inputs, cli):
    (inputs / "run.1").write_text("mine")
    assert "run.1 is not a folder" in cli("clean", "scans/a.pcd", "-o", "run.1/").err


def test_documents_are_no_scans(inputs, cli, fall):
    (inputs / "bags/weather.txt").write_text("Heavy snow.")
    assert cli("clean", "bags", "-o", "a", "--json").json["scans"] == 2
    desnow.write("texts/0.txt", fall.cloud.xyz)
    (inputs / "texts/README.txt").write_text("One scan.")
    assert cli("clean", "texts", "-o", "b", "--json").json["scans"] == 1


@pytest.mark.parametrize(("source", "output"), [("scans/a.pcd", "b.pcd"), ("bags/a.bag", "b.bag")])
def test_a_second_run_is_told_of_the_first(inputs, cli, monkeypatch, source, output):
    monkeypatch.setattr(atomic, "_LOCK_TIMEOUT", 0)
    with atomic.atomic(inputs / output) as partial:
        partial.write_text("first")
        run = cli("clean", source, "-o", output, "--overwrite")
    assert f"{output}: another run is writing it" in run.err
    assert (inputs / output).read_text() == "first"
    assert not list(inputs.glob(".*"))


def test_runs_that_race_for_an_output_take_turns(tmp_path):
    program = """if True:
        import pathlib, sys
        from desnow.io import atomic
        atomic._LOCK_TIMEOUT, target = 60, pathlib.Path(sys.argv[1])
        for _ in range(200):
            with atomic.atomic(target) as partial:
                partial.write_text(target.read_text() + ".")
            atomic.remove_partials([target])
    """
    (target := tmp_path / "a").touch()
    runs = [subprocess.Popen([sys.executable, "-c", program, target]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert (len(target.read_text()), list(tmp_path.iterdir())) == (600, [target])
