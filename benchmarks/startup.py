"""The time to start, with an empty kernel cache and with a full one.

Each command runs in a new process, on a copy of the package that has no compiled kernels yet.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import desnow
from benchmarks.common import DATA, SCANS, TINY, few, print_header, print_row

COMMANDS = {
    "`desnow clean`, one WADS scan": ["-m", "desnow", "clean", DATA / SCANS["WADS"], "-o"],
    "`Cleaner().warm_up()`": ["-c", "import desnow; desnow.Cleaner().warm_up()"],
    "The same with `restore=True`": ["-c", "import desnow; desnow.Cleaner(restore=True).warm_up()"],
    "`desnow compile`": ["-m", "desnow", "compile"],
}


@contextmanager
def empty_cache():
    """The environment of a fresh install. The tiny form keeps the kernels that there are."""
    with tempfile.TemporaryDirectory() as folder:
        if TINY:
            yield os.environ
            return
        package = Path(desnow.__file__).parent
        shutil.copytree(package, f"{folder}/desnow", ignore=shutil.ignore_patterns("*.nb[ic]"))
        places = "PYTHONPATH", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"
        yield os.environ | dict.fromkeys(places, folder)


def seconds(arguments, environment):
    with tempfile.TemporaryDirectory() as folder:
        output = [f"{folder}/clean.bin"] if arguments[-1] == "-o" else []
        command, start = [sys.executable, *arguments, *output], time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start


def main():
    print_header("Command", "Empty cache, s", "Full cache, s", "Ratio")
    for name, arguments in few(COMMANDS.items()):
        with empty_cache() as environment:
            cold = seconds(arguments, environment)
            warm = np.median([seconds(arguments, environment) for _ in few(range(5))])
        print_row(name, cold, f"{warm:.2f}", cold / warm)


if __name__ == "__main__":
    main()
