import os
import subprocess
import sys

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
import product.command
from product.kernels import twice
print(twice(0), "cached" if twice.stats.cache_hits else "compiled")
"""


def test_a_kernel_is_compiled_again_only_if_a_source_of_its_own_changes(tmp_path):
    (package := tmp_path / "product").mkdir()
    for name, text in SOURCES.items():
        (package / name).write_text(text)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run():
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert run() == "2 compiled"
    (package / "command.py").write_text("NEW = 1\n")
    assert run() == "2 cached"

    (package / "moved/__pycache__").mkdir(parents=True)
    (package / "moved/__pycache__/gone.kernel-3.py311.nbi").touch()
    (package / "constants.py").write_text("STEP = 5\n")
    assert run() == "10 compiled"
    assert sorted(path.suffix for path in package.rglob("*.nb?")) == [".nbc", ".nbi"]
