"""Training the weights that a benchmark's folder lacks, several at once if asked."""

import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import DATA, sized
from desnow.cli import main

WADS = (DATA / sized("wads/train", "wads/val"), "--val", DATA / "wads/val")


def add_options(parser):
    parser.add_argument("folder", type=Path, nargs="?", help="keeps the weights for the next run")
    parser.add_argument("--jobs", type=int, default=1, help="trainings side by side")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, help="the most that one training may take")


@contextmanager
def folder_or_temporary(folder):
    with TemporaryDirectory() as temporary:
        yield folder or Path(temporary)


def limit(minutes):
    return ["--minutes", minutes] if minutes else []


def weights_in(folder, name):
    return folder / f"{name}.safetensors"


def train_what_is_missing(folder, commands, jobs=1, seed=0):
    """`commands` has the arguments of `desnow train` under each weights file's name."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [
        ["train", *map(str, arguments), f"--seed={seed}", "-o", str(weights_in(folder, name))]
        for name, arguments in commands.items()
        if not weights_in(folder, name).exists()
    ]
    if jobs == 1:
        statuses = list(map(_run, missing))
    else:  # A new process for each gives the GPU's memory back.
        with ProcessPoolExecutor(jobs, get_context("spawn"), max_tasks_per_child=1) as pool:
            statuses = list(pool.map(_run, missing))
    if failed := [command[-1] for command, status in zip(missing, statuses, strict=True) if status]:
        sys.exit(f"These were not trained: {', '.join(failed)}")


def _run(command):
    try:
        with redirect_stdout(sys.stderr):  # The tables alone go to the output.
            main(command)
    except SystemExit as ended:
        return ended.code
