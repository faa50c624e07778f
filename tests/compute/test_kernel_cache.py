import os
import shutil
import subprocess
import sys

import pytest

from desnow.compute import kernel_cache, processors
from desnow.compute.processors import TARGETS, runnable_targets

SOURCES = {
    "__init__.py": "",
    "command.py": "",
    "constants.py": "STEP = 1\n",
    "helpers.py": """
from desnow.compute.jit import inline
from product import (
    constants,
)

@inline
def step(value):
    return value + constants.STEP
""",
    "kernels.py": """
from desnow.compute.jit import kernel
from .helpers import step

@kernel
def twice(value):
    return step(step(value))
""",
}
PROGRAM = """
import sys, product.command
from desnow.compute import kernel_cache
exec(sys.argv[1])
from product.kernels import twice
print(twice(0), "cached" if twice.stats.cache_hits else "compiled")
"""
# Root may write anywhere, so permissions would show nothing.
READ_ONLY = """
def refuse(dir): raise PermissionError(dir)
kernel_cache.tempfile.TemporaryFile = refuse
"""
FILLING = "kernel_cache.KernelCache.filling = kernel_cache.writable_folder('product')"


@pytest.fixture
def package(tmp_path):
    (package := tmp_path / "site" / "product").mkdir(parents=True)
    for name, text in SOURCES.items():
        (package / name).write_text(text)
    return package


def run(package, setup="", **variables):
    usual = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment = usual | {"XDG_CACHE_HOME": package.parent / "home"} | variables
    command = [sys.executable, "-B", "-c", PROGRAM, setup]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


def test_a_kernel_is_compiled_again_only_if_a_source_of_its_own_changes(package):
    assert run(package) == "2 compiled"
    (package / "command.py").write_text("NEW = 1\n")
    assert run(package) == "2 cached"

    (package / "__pycache__/product.gone-0-0.nbc").touch()
    (package / "constants.py").write_text("STEP = 5\n")
    assert run(package) == "10 compiled"
    (file,) = (package / "__pycache__").iterdir()

    file.write_bytes(file.read_bytes()[:-9])
    assert run(package) == "10 compiled"


def test_a_cache_serves_a_moved_and_read_only_install(package, tmp_path):
    assert run(package) == "2 compiled"
    moved = shutil.copytree(package, tmp_path / "image/product", copy_function=shutil.copyfile)
    assert run(moved, READ_ONLY, NUMBA_CACHE_DIR=tmp_path / "empty") == "2 cached"

    assert run(package, FILLING, NUMBA_CACHE_DIR=tmp_path / "kernels") == "2 compiled"
    shutil.rmtree(moved / "__pycache__")
    assert run(moved, READ_ONLY, NUMBA_CACHE_DIR=tmp_path / "kernels") == "2 cached"
    assert run(moved, READ_ONLY) == "2 compiled"


def test_portable_code_runs_only_on_processors_that_have_its_features(package):
    if not runnable_targets():
        pytest.skip("this processor belongs to no portable family")
    portable = TARGETS[runnable_targets()[-1]].llvm_name
    assert run(package, NUMBA_CPU_NAME=portable, NUMBA_CPU_FEATURES="") == "2 compiled"
    assert run(package) == "2 cached"
    assert run(package, READ_ONLY + "kernel_cache.runnable_targets = list") == "2 compiled"
    assert run(package, FILLING) == "2 compiled"
    assert len(list(package.rglob("*.nbc"))) == 2


def test_an_old_coverage_stops_no_kernel_and_can_still_be_imported(package):
    (package.parent / "coverage.py").write_text("OLD = True\n")  # It lacks `types.Tracer`.
    assert run(package, "from coverage import OLD") == "2 compiled"


def test_a_processor_without_avx2_is_given_no_code_for_it(monkeypatch):
    features = dict.fromkeys(TARGETS["x86-64-v4"].features.split(), True) | {"avx2": False}
    monkeypatch.setattr(processors.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(processors.binding, "get_host_cpu_features", lambda: features)
    assert runnable_targets.__wrapped__() == ["x86-64-v2"]


@pytest.mark.parametrize(
    ("name", "message"), [("pentium", "unknown processor"), ("foreign", "cannot run")]
)
def test_the_command_refuses_a_processor_that_it_cannot_serve(cli, name, message):
    foreign = next(each for each in TARGETS if each not in runnable_targets())
    ended = cli("compile", "--processor", foreign if name == "foreign" else name)
    assert ended.status == 1
    assert message in ended.err


def test_the_command_names_the_folder_or_the_lack_of_one(cli, monkeypatch):
    ended = cli("compile", "--processor", "native")
    assert ended.status == 0, ended.err
    assert f"is in {kernel_cache.writable_folder('desnow')}," in ended.out

    monkeypatch.setattr(kernel_cache, "folders", lambda package: [])
    assert "NUMBA_CACHE_DIR" in cli("compile").err
