"""Every benchmark runs, in the tiny form that benchmarks/common.py describes."""

import runpy
import shlex
import sys
from pathlib import Path

import pytest
import typer

import benchmarks
from desnow.cli import app

PATHS = Path(benchmarks.__file__).parent.glob("[!_]*.py")
NAMES = sorted({path.stem for path in PATHS} - {"common", "node"})  # tests/ros runs the node's.


@pytest.fixture
def tiny(monkeypatch):
    """Benchmarks that other tests import keep their full size, and are put back afterwards."""

    def unload():
        names = [name for name in sys.modules if name.partition(".")[0] == "benchmarks"]
        return {name: sys.modules.pop(name) for name in names}

    monkeypatch.setenv("DESNOW_TINY", "1")
    full = unload()
    yield
    unload()
    sys.modules.update(full)


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_prints_its_table(name, data, tiny, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_module(f"benchmarks.{name}", run_name="__main__")
    assert "---|\n| " in capsys.readouterr().out


def test_the_command_takes_every_line_that_is_timed():
    from benchmarks.interfaces import COMMANDS, TRAINING

    for line in (*COMMANDS, *TRAINING):
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert not command.make_context(line, words).args
