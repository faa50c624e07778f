import json
import os
import re
import shutil
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import desnow


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "desnow", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "desnow clean" in run.stdout
    assert "numpy" not in run.stderr


def test_cleaning_needs_no_extra_and_a_missing_one_is_named(tmp_path, fall):
    desnow.write(tmp_path / "a.pcd", fall.cloud)
    hide = (
        "import sys; sys.modules |= dict.fromkeys(['torch', 'lightning', 'laspy', 'rosbags', "
        "'distributed'])"
    )

    def run(output):
        program = f"{hide}; from desnow.cli import main; main(['clean', 'a.pcd', '-o', '{output}'])"
        return subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
        )

    assert run("b.ply").returncode == 0
    assert run("b.las").stderr.endswith('pip install "laspy>=2.5" "lazrs>=0.6"\n')


def test_an_install_that_cannot_cache_says_that_it_compiles_and_works(tmp_path):
    package = shutil.copytree(
        Path(desnow.__file__).parent,
        tmp_path / "desnow",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # A file in the way stops even root from writing there.
    desnow.write(tmp_path / "a.bin", np.float32([[1, 2, 3, 0]]))
    nowhere = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "a.bin/cache")
    )
    run = subprocess.run(
        [sys.executable, "-m", "desnow", "info", "a.bin", "--no-weather"],
        cwd=tmp_path,
        env=os.environ | nowhere,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr.count("Compiling"), "1 distinct" in run.stdout) == (
        0,
        1,
        True,
    )


def test_the_demo_writes_its_scans_and_picture(tmp_path, cli):
    run = cli("demo", "-o", tmp_path)
    assert "synthetic" in run.out
    assert len(desnow.read(tmp_path / "demo-cleaned.pcd")) < len(
        desnow.read(tmp_path / "demo-snowy.pcd")
    )
    assert "finds the sensor at 1.4,0,1.9" in run.out
    cleaned = cli("clean", tmp_path / "demo-drive", "-o", tmp_path / "out", "--json").json
    rows = [line.split() for line in run.out.splitlines() if ".pcd " in line]
    assert sum(int(row[2].replace(",", "")) for row in rows) == cleaned["removed"]
    assert [row[3] for row in rows] == [each["level"] for each in cleaned["weather"]]
    (scores,) = (line.split() for line in run.out.splitlines() if line.startswith("raynet"))
    assert float(scores[1]) == pytest.approx(float(scores[2]), abs=3)
    assert scores[1] in (tmp_path / "demo-audit.html").read_text()
    assert [float(row[5]) for row in rows] == [each["visibility"] for each in cleaned["weather"]]
    for page, other in permutations(["demo.html", "demo-audit.html"]):
        text = (tmp_path / page).read_text()
        assert f'href="{other}"' in text
        assert all(words in text for words in ("synthetic", "own method", "baseline"))
        assert re.search(r'[">]\d.pcd', text)
    text = (tmp_path / "demo.html").read_text()
    assert 'id="boxes" autocomplete' in text
    scene = json.loads(re.search(r'id="scene">(.*?)</script>', text)[1])
    f1 = []
    for frame in scene["frames"]:
        tally = frame["panels"][0]["tally"]
        layers = np.bincount(np.take(scene["layerOf"], list(map(int, tally))), [*tally.values()], 9)
        found, *errors = (
            layers[scene["Layer"][n]] for n in ("REMOVED", "MISSED", "WRONGLY_REMOVED")
        )
        f1.append(found / (2 * found + sum(errors)))
    assert scene["first"] == np.argmin(f1)
    assert (tmp_path / "demo-before-after.png").read_bytes().startswith(b"\x89PNG")


def test_info_counts_rows(tmp_path, cli):
    desnow.write(
        tmp_path / "a.bin",
        np.float32([[3, 4, 0, 1], [3, 4, 0, 1], [0, 0, 0, 0], [np.nan, 0, 0, 9]]),
    )
    summary = cli("info", tmp_path / "a.bin", "--json").json
    assert [summary[name] for name in ("rows", "distinct", "duplicate_rows", "empty_rows")] == [
        4,
        1,
        1,
        2,
    ]
    assert (summary["range"]["max"], summary["fields"]["intensity"]["max"]) == (5, 9)


def test_methods_lists_names_parameters_and_cards(cli):
    assert "lior-dsor" in cli("methods").out
    assert "Preset original" in cli("methods", "dror").out
    assert "CC BY-NC-SA" in cli("methods", "raynet").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "dsro"], "Did you mean 'dsor'"),
        (["-m", "dsor", "--set", "radius=1"], "unknown dsor parameter 'radius'"),
        (["-m", "dsor:k"], "KEY=VALUE"),
        (["-m", "dsor", "--threshold", "0.4"], "unknown dsor parameter 'threshold'"),
        (["-m", "dsor", "-m", "sor"], "need --vote"),
        (["--origin", "1,2"], "three finite numbers"),
        (["--format", "obj"], "unknown scan format"),
        (["--encoding", "ascii"], "unknown .bin encoding"),
        (["--topic", "/points"], "belong to recordings"),
        (["--columns", "a,b,c,d"], "x, y and z"),
    ],
)
def test_a_bad_option_is_one_clear_line(tmp_path, cli, arguments, message):
    desnow.write(tmp_path / "a.bin", np.float32([[1, 2, 3, 0]]))
    run = cli("clean", tmp_path / "a.bin", "-o", tmp_path / "b.bin", *arguments)
    assert (run.status, run.err.count("error: "), message in run.err) == (1, 1, True)
    assert not (tmp_path / "b.bin").exists()


def test_a_file_name_cannot_command_the_terminal(tmp_path, cli):
    assert "\\x1b[2J.bin: No such file" in cli("info", tmp_path / "\x1b[2J.bin").err
