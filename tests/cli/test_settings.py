import numpy as np
import pytest
import typer

import desnow
from desnow.cli import app
from desnow.datasets.semantic_kitti import Dataset, hold_out
from desnow.stream.training_scans import scans_under


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


def test_every_command_that_reads_scans_takes_their_columns_and_units():
    without = {
        command.name
        for command in commands(typer.main.get_command(app))
        if not {"--columns", "--units"} <= {name for each in command.params for name in each.opts}
    }
    assert without == {"compile", "demo", "methods", "export", "node"}


def test_help_puts_everyday_entries_first(cli):
    top, clean = cli("--help").out, cli("clean", "--help").out
    assert top.index("Everyday commands:") < top.index("  view ") < top.index("Comparing methods:")
    assert clean.index("--method NAME") < clean.index("Reading:") < clean.index("--units")


def test_a_data_set_in_other_units_scores_the_same(cli, dataset):
    def counts(*options):
        scores = cli("evaluate", dataset, "-m", "dror", "--json", *options).json["methods"]["dror"]
        return scores["true_positives"], scores["false_positives"]

    def scale(factor):
        for path in dataset.rglob("*.bin"):
            (np.fromfile(path, "<f4").reshape(-1, 4) * np.float32([*[factor] * 3, 1])).tofile(path)

    scale(100)
    in_centimetres = counts("--units", "cm")
    scale(0.01)  # Rounded as those were when they were read.
    assert counts() == in_centimetres


def test_an_object_in_other_units_gets_the_same_name(cli, tmp_path):
    xyz = np.random.default_rng(0).random((500, 3)) * (0.4, 0.4, 1.7)
    desnow.write(tmp_path / "mm.npy", 1000 * xyz)
    (named,) = cli("classify", tmp_path / "mm.npy", "--units", "mm", "--json").json
    assert named["probabilities"] == pytest.approx(desnow.classify(xyz).probabilities, abs=0.01)


def test_notes_on_scans_are_lines_and_no_python_warnings(cli, dataset):
    greedy = ("-m", "ror:radius=0.01")
    scan = next(dataset.rglob("*.bin"))
    for run in (cli("classify", "--scene", scan, *greedy), cli("evaluate", dataset, *greedy)):
        (line,) = run.err.splitlines()
        assert line.startswith("note: ")
        assert "removed over a third" in line


def test_cards_get_names_within_the_data_set(dataset):
    training, validation = hold_out(Dataset(dataset))
    assert [each.name for each in training] == ["11/000000.bin", "11/000001.bin", "12/000002.bin"]
    assert [each.name for each in validation] == ["12/000003.bin"]
    scans = scans_under([dataset / "sequences/11", validation[0].scan])
    assert scans.names() == ["velodyne/000000.bin", "velodyne/000001.bin", "000003.bin"]


def test_a_report_speaks_of_options(cli, tmp_path, fall):
    desnow.write(tmp_path / "in/a.npy", 1000 * fall.cloud.xyz)
    run = cli("clean", tmp_path / "in", "-o", tmp_path / "out", "--report", tmp_path / "a.html")
    assert "--units" in run.err
    assert "--units" in (tmp_path / "a.html").read_text()


def test_view_shows_the_notes_on_its_scans(cli, dataset, tmp_path):
    scan = next(dataset.rglob("*.bin"))
    run = cli("view", scan, "-m", "ror:radius=0.01", "-o", tmp_path / "a.html")
    assert run.err.startswith(f"note: {scan.name}: ")


def test_snow_is_simulated_in_the_scans_own_units(cli, tmp_path, street):
    def particles(scale, units):
        desnow.write(tmp_path / "clear.npy", scale * street.cloud.xyz)
        options = ("-o", tmp_path / f"{units}.npy", "--units", units, "--json")
        return cli("simulate", tmp_path / "clear.npy", *options).json["particles"]

    assert particles(100, "cm") == pytest.approx(particles(1, "m"), rel=0.1)
