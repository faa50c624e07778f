"""How kernels are compiled and run, and how work is shared among threads."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def _import_numba_without_coverage() -> None:
    """Numba's import fails beside an old `coverage`, such as Ubuntu installs with ROS."""
    coverage = sys.modules.get("coverage")
    sys.modules["coverage"] = None  # type: ignore[assignment]
    try:
        import_module("numba")
    finally:
        del sys.modules["coverage"]
        if coverage:
            sys.modules["coverage"] = coverage


# Only this package imports Numba, which has no use for `coverage` unless that variable is set.
if "numba" not in sys.modules and "NUMBA_JIT_COVERAGE" not in os.environ and find_spec("coverage"):
    _import_numba_without_coverage()
