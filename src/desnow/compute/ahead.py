"""Compiling kernels in other processes, which hand them over through the cache."""

import atexit
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from numba.core import config

from desnow.compute.jit import before_compiling
from desnow.compute.kernel_cache import writable_folder
from desnow.compute.processors import TARGETS
from desnow.compute.source_digest import file_of
from desnow.compute.threads import default_threads


def start(function: Callable[[], object], target: str | None = None) -> "subprocess.Popen[str]":
    """Call a module's function in a new process, which compiles for a target or this processor."""
    environment = dict(os.environ)
    if config.CACHE_DIR:
        environment["NUMBA_CACHE_DIR"] = str(Path(config.CACHE_DIR).absolute())
    if target:
        environment |= {"NUMBA_CPU_NAME": TARGETS[target].llvm_name, "NUMBA_CPU_FEATURES": ""}
    program = f"from {function.__module__} import {function.__name__} as run; run()"
    process = subprocess.Popen(
        [sys.executable, "-c", program],
        cwd=file_of("desnow").parents[1],  # Python imports from there, so never the user's folder.
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    atexit.register(process.kill)
    return process


@cache
def compile_alongside(function: Callable[[], object]) -> None:
    """If this process has to compile, have another core compile what a function needs.

    That should be the kernels that this process needs last. If it fails, only time is lost.
    """

    def begin() -> None:
        if default_threads() > 1 and writable_folder("desnow"):
            start(function)

    before_compiling.append(begin)
